import { get, post } from "../lib/api.js";
import { el, verbatim } from "../lib/dom.js";
import { exactJson, parseExactly } from "../lib/exact.js";
import { age, timeLeft } from "../lib/format.js";
import { useLoad } from "../lib/poll.js";
import { ascii } from "../lib/text.js";
import { action } from "../ui/action.js";
import { badge, boxLink, command, empty, heading, pending } from "../ui/parts.js";
import { askToStop } from "./stop-dialog.js";

const PATIENCE_MS = 15000;
const KINDS = new Map([
  ["host", "wants one connection to"],
  ["rule", "wants a lasting rule for"],
  ["budget", "wants more budget:"],
  ["tool", "wants to call"],
  ["command", "wants to run a command, by"],
  ["file", "wants to use a file, by"],
]);

/** Every page polls this, also out of view, so it is what notices a daemon that hangs. */
export function useApprovals() {
  /** @returns {Promise<Page<Approval>>} */
  function load() {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    return get("/v1/approvals", { query: { limit: 100 }, parse: parseExactly, signal });
  }
  return useLoad(load, [], 1500, true);
}

/** @param {Approval} approval */
function buttons({ id, kind, subject, principal }) {
  /** @param {string} verb @param {string} outcome @param {object} [json] */
  const answer = (verb, outcome, json) => async () => {
    const { state } = await post(`/v1/approvals/${id}/${verb}`, json);
    if (state === "refused") throw new Error("the ceiling or the box's rules no longer allow it");
    return `${outcome}: ${ascii(subject)}`;
  };
  const stopTool = () => askToStop([{ kind: "tool", name: subject, principal }]);
  return el(
    "div.tools",
    null,
    action({ label: "Approve", about: id, tone: "primary", run: answer("approve", "Approved") }),
    !["rule", "budget"].includes(kind) &&
      action({
        label: "Approve for the session",
        about: id,
        run: answer("approve", "Approved for the session", { for_session: true }),
      }),
    action({ label: "Reject", about: id, tone: "danger", run: answer("reject", "Rejected") }),
    kind === "tool" && el("button.quiet.aside", { onClick: stopTool }, "Stop this tool…"),
  );
}

/** The arguments never scroll: the buttons come after the last of them. @param {Approval} approval */
function approvalCard(approval) {
  const { id, kind, box, workflow, session, principal, on_behalf_of: behalf } = approval;
  const who = behalf ? `${principal} for ${behalf}` : principal;
  return el(
    "article.card.approval",
    { key: id, "aria-label": `Request ${id}` },
    el(
      "header",
      null,
      el(
        "h2",
        null,
        boxLink(box, approval.box_name),
        ` ${KINDS.get(kind) ?? "asks for"} `,
        el("code", null, ascii(approval.subject)),
      ),
      badge(`${timeLeft(approval.expires_at)} left`, "warn"),
    ),
    el(
      "p.muted.parts",
      null,
      [
        `Asked ${age(approval.asked_at)} ago`,
        `workflow ${workflow}`,
        `session ${session}`,
        who,
      ].map((part) => el("bdi", null, part)),
    ),
    el("pre", { "aria-label": "Arguments" }, verbatim(exactJson(approval.arguments))),
    buttons(approval),
  );
}

/** @param {import("../lib/poll.js").Loaded<Page<Approval>>} props */
export function Approvals({ data, error }) {
  const none = () =>
    empty(
      "check",
      "Nothing waits for you",
      "Hosts under a profile's `network.ask`, and tools that it marks `ask`, wait here.",
      command("hutch create --policy careful.yaml"),
    );
  return [
    heading("Approvals", "The box chose what each request says. Silence denies it."),
    !data && pending(error),
    data && (data.items.length ? el("div.column", null, data.items.map(approvalCard)) : none()),
    data?.next && el("p.muted", null, "More are waiting, and show as these are answered."),
  ];
}
