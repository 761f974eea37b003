// Small pieces that the views share.

import { explain } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { href } from "../lib/router.js";
import { icon } from "./icons.js";
import { toast } from "./toasts.js";

/** @param {string} title @param {Child} note @param {...Child} tools */
export function heading(title, note, ...tools) {
  return el(
    "header.heading",
    null,
    el("div", null, el("h1", null, title), el("p.muted", null, note)),
    el("div.tools", null, tools),
  );
}

/** @param {string} title @param {...Child} children */
export function card(title, ...children) {
  return el("section.card", { "aria-label": title }, el("h2", null, title), children);
}

/** @param {string} text @param {string} tone */
export const badge = (text, tone = "") => el("span.badge", { class: tone }, text);

const TONES = new Map([
  ["running", "good"],
  ["failed", "bad"],
  ["stopped", "bad"],
  ["ended", "off"],
]);

/** @param {Box} box */
export function stateOf({ state, stop, reason }) {
  const word = state === "paused" && stop ? "frozen" : state;
  const why = state === "ended" && reason !== "exited" ? reason : null;
  return el("span.state", { class: TONES.get(state) ?? "warn", title: why }, word);
}

/** @param {Box} box */
export function tierOf({ isolation, emulated }) {
  return emulated ? badge(`${isolation}, emulated`, "warn") : badge(isolation);
}

/** @param {string} id @param {string | null} [name] */
export const boxLink = (id, name) => el("a", { href: href(`boxes/${id}`) }, name ?? id);

/**
 * How much of a limit is in use.
 * @param {number | undefined} used @param {number | null | undefined} limit
 * @param {(n: number) => string} format
 * @param {number | undefined} usedByAll If others share the limit.
 */
export function meter(used, limit, format, usedByAll = used) {
  const figure = el("span", null, used === undefined ? "–" : format(used));
  if (limit === null || limit === undefined) return el("div.meter", null, figure);
  const share = (n = 0) => (limit ? Math.min(n / limit, 1) : 1);
  const all = share(usedByAll);
  const bars = [all, share(used)].map((each) => el("div", { style: { width: `${each * 100}%` } }));
  return el(
    "div.meter",
    null,
    figure,
    el("span.muted", null, ` / ${format(limit)}`),
    el("div.track", { class: all >= 0.95 ? "bad" : all >= 0.75 ? "warn" : "" }, bars),
  );
}

/** @param {[string, Child][]} rows Those without a value are left out. */
export function facts(rows) {
  const given = rows.filter(([, value]) => value);
  return el(
    "dl.facts",
    null,
    given.map(([name, value]) => [el("dt", null, name), el("dd", null, value)]),
  );
}

/** A command to type, with a button that copies it. @param {string} text */
export function command(text) {
  const copy = () => navigator.clipboard.writeText(text).then(() => toast("Copied."));
  return el(
    "div.command",
    null,
    el("code", null, text),
    navigator.clipboard &&
      el("button.quiet", { "aria-label": "Copy the command", onClick: copy }, icon("copy")),
  );
}

/** @param {import("./icons.js").IconName} name @param {string} title @param {string} text @param {...Child} next */
export function empty(name, title, text, ...next) {
  return el("div.empty", null, icon(name), el("h2", null, title), el("p", null, prose(text)), next);
}

/** Sets what is between backticks as code. @param {string} text */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? el("code", null, part) : part));
}

/** @param {string} tone @param {...Child} children */
export function notice(tone, ...children) {
  const role = tone === "bad" ? "alert" : "status";
  return el("div.notice", { class: tone, role }, icon("alert"), el("div", null, children));
}

/** In place of what has not been loaded. @param {unknown} error */
export function pending(error) {
  return error ? notice("bad", prose(explain(error))) : el("p.loading", null, "Loading…");
}

/**
 * @param {string} label @param {string} value @param {string[][]} options Each a value and a text.
 * @param {(value: string) => void} onChange
 */
export function select(label, value, options, onChange) {
  return el(
    "select",
    { "aria-label": label, value, onChange: withValue(onChange) },
    options.map(([each, text]) => el("option", { value: each }, text)),
  );
}

/** @param {string} label @param {string} value @param {(value: string) => void} onInput */
export function search(label, value, onInput) {
  const input = { type: "search", "aria-label": label, placeholder: label, spellcheck: false };
  return el(
    "div.search",
    null,
    icon("search"),
    el("input", { ...input, value, onInput: withValue(onInput) }),
    el("kbd", { "aria-hidden": true }, "/"),
  );
}

/** @param {(value: string) => void} use */
export function withValue(use) {
  return (/** @type {{currentTarget: {value: string}}} */ event) => use(event.currentTarget.value);
}

/** @param {string[]} columns @param {Child[][]} rows @param {string} kind */
export function table(columns, rows, kind = "") {
  const heads = columns.map((name) => el("th", { scope: "col" }, name));
  const body = rows.map((cells) =>
    el(
      "tr",
      null,
      cells.map((cell) => el("td", null, cell)),
    ),
  );
  return el(
    "div.table",
    { class: kind },
    el("table", null, el("thead", null, el("tr", null, heads)), el("tbody", null, body)),
  );
}
