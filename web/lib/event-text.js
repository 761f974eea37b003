// One line for each event. A type that is not known here shows its data as pairs.

import { count, dollars, duration, size } from "./format.js";
import { cut } from "./text.js";

/** @typedef {HutchEvent["data"]} Data */

/** @param {unknown} value */
const word = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** @param {...unknown} parts */
const line = (...parts) => parts.filter(Boolean).map(word).join(" · ");

/** @param {Data} data */
const address = ({ host, port }) => (port ? `${host}:${port}` : host);

/** @param {string} label @param {unknown[]} [items] */
const listed = (label, items) => items?.length && `${label} ${items.map(word).join(", ")}`;

/** @param {Data} data */
function pairs(data) {
  const given = Object.entries(data).filter(([, value]) => value !== null);
  /** @param {[string, any]} pair */
  const phrase = ([name, value]) =>
    name === "duration_ms" ? duration(value) : `${name} ${word(value)}`;
  return line(...given.map(phrase));
}

/** @param {Data} data */
const action = ({ action: name, outcome, ...rest }) => line(name, outcome, pairs(rest));

/** @type {Record<string, (data: Data) => string>} */
const FORMS = {
  "box.created": (d) => line(d.name, d.image, d.isolation, d.parent && `fork of ${d.parent}`),
  "box.forked": (d) => line(listed("into", d.children)),
  "box.ended": (d) => line(d.reason, d.detail),
  "command.started": (d) => `#${d.process} ${d.command}`,
  "command.ended": (d) =>
    line(
      `#${d.process} ${d.error ?? `exit ${d.exit_code}`}`,
      d.reason !== "exited" && d.reason,
      d.duration_ms >= 0 && duration(d.duration_ms),
    ),
  "command.changed": (d) =>
    `#${d.process} ${line(
      ...["created", "modified", "removed"].map((what) => listed(what, d[what])),
      d.omitted && `${d.omitted} more`,
      d.incomplete && "incomplete",
    )}`,
  "network.denied": (d) => d.message,
  "network.connected": (d) => line(address(d), d.rule && `rule ${d.rule}`),
  "network.request": (d) =>
    line(`${d.method} ${address(d)}${d.path}`, d.status, listed("with", d.secrets)),
  "network.closed": (d) => line(address(d), `${size(d.bytes_up)} up`, `${size(d.bytes_down)} down`),
  "network.failed": (d) => line(address(d), d.message),
  "model.called": (d) =>
    line(
      d.model ?? d.host,
      `${count(d.input_tokens ?? 0)} in, ${count(d.output_tokens ?? 0)} out`,
      `${dollars(d.usd ?? 0)}${d.estimated ? " (estimated)" : ""}`,
    ),
  "tool.called": (d) => line(d.tool, d.decision, d.is_error && "failed", d.message, d.arguments),
  "browser.action": action,
  "browser.ended": action,
  "desktop.action": action,
  "approval.asked": (d) => line(d.kind, d.subject, d.arguments),
  "approval.answered": (d) => line(d.answer, d.by && `by ${d.by}`, d.for_session && "for session"),
  "policy.changed": (d) => line(...["allowed", "revoked", "secrets"].map((k) => listed(k, d[k]))),
};

/** @param {Data} data */
const fileCall = ({ path, bytes, ...rest }) => line(path, bytes && size(bytes), pairs(rest));

/** @type {WeakMap<HutchEvent, string>} */
const summaries = new WeakMap();

/** @param {HutchEvent} event */
export function summaryOf(event) {
  let summary = summaries.get(event);
  if (summary === undefined) {
    const known = Object.hasOwn(FORMS, event.type) && FORMS[event.type];
    const form = known || (event.type.startsWith("file.") ? fileCall : pairs);
    summary = cut(form(event.data) || pairs(event.data), 1000);
    summaries.set(event, summary);
  }
  return summary;
}

/** @param {HutchEvent} event */
export function toneOf({ type, data }) {
  if (/(denied|failed|lost|exhausted|\.hit|\.stopped)$/.test(type)) return "bad";
  if (data.exit_code || data.error || data.is_error || type === "approval.asked") return "warn";
  return "";
}
