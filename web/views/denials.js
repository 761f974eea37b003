import { h } from "../vendor/preact.js";
import { useMemo, useState } from "../vendor/preact-hooks.js";
import { boxRoute, post } from "../lib/api.js";
import { useBoxesById } from "../lib/boxes.js";
import { el } from "../lib/dom.js";
import { useEvents } from "../lib/event-feed.js";
import { age, count, nameOf } from "../lib/format.js";
import { ascii } from "../lib/text.js";
import { action } from "../ui/action.js";
import { badge, boxLink, command, empty, heading, pending } from "../ui/parts.js";

const STEP = 50;
// Long enough for the buttons to settle between rows, even in a flood.
const POLL_MS = 2500;

/** @typedef {{key: string, event: HutchEvent, rule?: string, times: number, first: number}} Denial */

/**
 * The rule in an option such as `--allow '{host: …}'`. A plain name would open ports 80 and 443.
 * @param {HutchEvent["data"]} denial
 */
function ruleOf({ grant, host, port }) {
  const [, quoted, bare] = /^--allow (?:'([^']+)'|([^\s']+))$/.exec(grant ?? "") ?? [];
  return bare && bare === host && port ? `${host}:${port}` : (quoted ?? bare);
}

/** One for each box and rule, in an order that a repeat does not change. @param {HutchEvent[]} events */
function gather(events) {
  /** @type {Map<string, Denial>} */
  const denials = new Map();
  for (const event of events) {
    const rule = ruleOf(event.data);
    const key = `${event.box} ${rule ?? event.data.message}`;
    const denial = denials.get(key) ?? { key, event, rule, times: 0, first: 0 };
    denials.set(key, { ...denial, times: denial.times + 1, first: event.seq });
  }
  return [...denials.values()].sort((a, b) => b.first - a.first);
}

/** @param {string | undefined} rule @param {Box | undefined} box */
function remedy(rule, box) {
  if (!rule) return el("span.muted", null, "No rule would help");
  if (!box || box.state === "ended") return el("span.muted", null, "The box has ended");
  const covering = [rule, rule.replace(/:(80|443)$/, "")];
  if (box.network.allow.some((each) => covering.includes(each.rule)))
    return badge("Granted", "good");
  const about = `${ascii(rule)} to ${nameOf(box)}`;
  async function run() {
    await post(`${boxRoute(box?.id ?? "")}/allow`, { allow: [rule] });
    return `Granted ${about}`;
  }
  return action({ label: "Grant", about, run });
}

/** @param {Denial} denial @param {Box | undefined} box @param {boolean} namesBox */
function row({ key, event, rule, times }, box, namesBox) {
  return el(
    "li",
    { key },
    el(
      "div",
      null,
      rule && el("code.rule", null, ascii(rule)),
      rule?.includes("private: true") && badge("private address", "warn"),
      el("p", null, event.data.message),
      el(
        "p.muted.parts",
        null,
        namesBox && el("span", null, boxLink(event.box, box?.name)),
        el("span", null, times > 1 ? `${count(times)} times` : "once"),
        el("span", null, `${age(event.time)} ago`),
      ),
    ),
    remedy(rule, box),
  );
}

/** @param {{boxes: Map<string, Box>, only?: string, none: Child}} props */
export function DenialList({ boxes, only, none }) {
  const query = { type: "network.denied", box: only };
  const { events, hasOlder, error, loadOlder } = useEvents(query, POLL_MS);
  const denials = useMemo(() => gather(events ?? []), [events]);
  const [most, setMost] = useState(STEP);
  if (!events || error) return pending(error);
  if (!denials.length) return none;
  function showMore() {
    setMost(most + STEP);
    if (most + STEP > denials.length) loadOlder();
  }
  const rows = denials.slice(0, most).map((each) => row(each, boxes.get(each.event.box), !only));
  return [
    el("ul.items", { "aria-label": "Denials" }, rows),
    (hasOlder || denials.length > most) && el("button.more", { onClick: showMore }, "Show older"),
  ];
}

export function Denials() {
  const { boxes, error } = useBoxesById({});
  const none = empty(
    "ban",
    "Nothing has been denied",
    "A box reaches nothing until a rule allows it. What it tries in vain shows here.",
    command("hutch run -- curl https://example.org"),
  );
  return [
    heading(
      "Denials",
      "A grant adds the rule that is shown, to that one box. The box chose the host.",
    ),
    boxes ? el("div.column", null, h(DenialList, { boxes, none })) : pending(error),
  ];
}
