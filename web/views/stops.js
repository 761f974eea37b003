import { call, list } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { age } from "../lib/format.js";
import { useLoad } from "../lib/poll.js";
import { action } from "../ui/action.js";
import { badge, boxLink, command, empty, heading, pending } from "../ui/parts.js";
import { toast } from "../ui/toasts.js";
import { askToStop } from "./stop-dialog.js";

/** @param {string} id @param {string} [about] */
export function liftButton(id, about) {
  async function run() {
    /** @type {Stop} */
    const { kind, name, warnings = [] } = await call("DELETE", `/v1/stops/${id}`);
    for (const warning of warnings) toast(warning, "bad");
    return `Lifted the stop of the ${kind} ${name}.`;
  }
  return action({ label: "Lift the stop", about, run });
}

/** @param {Stop} stop */
function row({ id, kind, name, principal, freeze, reason, by, created_at }) {
  return el(
    "li",
    { key: id },
    el(
      "div",
      null,
      el("span.kind", null, kind),
      el("code.rule", null, kind === "box" ? boxLink(name) : name),
      freeze ? badge("frozen", "warn") : badge("stopped", "bad"),
      reason && el("p", null, reason),
      el(
        "p.muted.parts",
        null,
        el("bdi", null, `By ${by.principal}`),
        el("span", null, `${age(created_at)} ago`),
        kind !== "box" && el("bdi", null, principal ? `for ${principal}` : "for all principals"),
      ),
    ),
    liftButton(id, `of ${name}`),
  );
}

export function Stops() {
  const { data, error } = useLoad((signal) => list("/v1/stops", { signal }), [], 2000);
  const none = () =>
    empty(
      "stop",
      "No stop is in force",
      "Stop a box, a session, a workflow or a tool here, or from a shell.",
      command("hutch stop --workflow nightly --freeze"),
    );
  const rows = data?.items.map(row).reverse();
  return [
    heading(
      "Stops",
      "A stop ends or freezes the work in its scope, and refuses more until it is lifted.",
      el("button.danger", { onClick: () => askToStop([]) }, "New stop…"),
    ),
    !rows && pending(error),
    rows &&
      el(
        "div.column",
        null,
        rows.length ? el("ul.items", { "aria-label": "Stops" }, rows) : none(),
      ),
  ];
}
