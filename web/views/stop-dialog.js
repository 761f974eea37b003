import { h } from "../vendor/preact.js";
import { useState } from "../vendor/preact-hooks.js";
import { explain, post } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { refresh } from "../lib/poll.js";
import { closeDialog, openDialog } from "../ui/dialog.js";
import { notice, prose, select, withValue } from "../ui/parts.js";
import { toast } from "../ui/toasts.js";

/** @typedef {{kind: string, name: string, shown?: string, principal?: string}} Scope */

const KINDS = ["box", "session", "workflow", "tool"];

/** @param {string} name @param {boolean} checked @param {() => void} onChange @param {Child} label @param {string} [note] */
function radio(name, checked, onChange, label, note) {
  return el(
    "label.choice",
    null,
    el("input", { type: "radio", name, checked, onChange }),
    el("span.stack", null, el("span", null, label), note && el("small.muted", null, note)),
  );
}

/** @param {Scope} scope @param {(scope: Scope) => void} setScope */
function anyScope(scope, setScope) {
  const options = KINDS.map((kind) => [kind, kind.replace(/^./, (c) => c.toUpperCase())]);
  return el(
    "div.tools",
    null,
    select("Kind", scope.kind, options, (kind) => setScope({ ...scope, kind })),
    el("input", {
      "aria-label": "Name",
      placeholder: scope.kind === "tool" ? "SERVER.TOOL or SERVER.*" : "Its name",
      required: true,
      maxLength: 255,
      spellcheck: false,
      value: scope.name,
      onInput: withValue((name) => setScope({ ...scope, name })),
    }),
  );
}

/** @param {Stop} stop @param {Scope} scope */
function report({ freeze, boxes = [], warnings = [] }, { kind, name, shown = name }) {
  const isWide = kind === "session" || kind === "workflow";
  const extent = isWide ? `, with ${plural(boxes.length, "box", "boxes")}` : "";
  toast(`${freeze ? "Froze" : "Stopped"} the ${kind} ${shown}${extent}.`);
  for (const warning of warnings) toast(warning, "bad");
}

/** @param {{scopes: Scope[]}} props */
function StopForm({ scopes }) {
  const [scope, setScope] = useState(scopes[0] ?? { kind: "workflow", name: "" });
  const [wantsFreeze, setFreeze] = useState(false);
  const [reason, setReason] = useState("");
  const [status, setStatus] = useState({ isBusy: false, problem: "" });
  const isTool = scope.kind === "tool";
  const freeze = wantsFreeze && !isTool;

  /** @param {SubmitEvent} event */
  async function onSubmit(event) {
    event.preventDefault();
    if (status.isBusy) return;
    setStatus({ isBusy: true, problem: "" });
    const { kind, name, principal } = scope;
    try {
      const json = { [kind]: name, principal, freeze: freeze || null, reason: reason || null };
      report(await post("/v1/stops", json), scope);
      closeDialog();
      refresh();
    } catch (error) {
      setStatus({ isBusy: false, problem: explain(error) });
    }
  }

  const choices = scopes.map((each) => {
    const label = [`The ${each.kind} `, el("code", null, each.shown ?? each.name)];
    return radio("scope", each === scope, () => setScope(each), label);
  });
  const ends = "Processes end. /out and a project's changes are saved.";
  const freezes = "Memory and processes are kept, with no network, until you lift the stop.";
  const how = [
    radio("how", !freeze, () => setFreeze(false), "End", ends),
    radio("how", freeze, () => setFreeze(true), "Freeze", freezes),
  ];
  const why = { maxLength: 200, value: reason, onInput: withValue(setReason) };
  return el(
    "form",
    { onSubmit },
    el(
      "fieldset",
      null,
      el("legend", null, "What"),
      scopes.length ? choices : anyScope(scope, setScope),
    ),
    isTool
      ? el("p.muted", null, "Its calls fail until you lift the stop. Boxes run on.")
      : el("fieldset", null, el("legend", null, "How"), how),
    el("label.field", null, "Reason (optional)", el("input", why)),
    status.problem && notice("bad", prose(status.problem)),
    el(
      "div.tools.end",
      null,
      el("button", { type: "button", onClick: closeDialog }, "Cancel"),
      el("button.primary.danger", { "aria-busy": status.isBusy }, freeze ? "Freeze" : "Stop"),
    ),
  );
}

/** @param {Scope[]} scopes To choose from. With none, the user names one. */
export const askToStop = (scopes) => openDialog("Stop work", h(StopForm, { scopes }));
