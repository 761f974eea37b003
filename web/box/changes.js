// How a box's copy of a project differs from what it was given.

import { h } from "../vendor/preact.js";
import { useState } from "../vendor/preact-hooks.js";
import { get, hasCode, request } from "../lib/api.js";
import { bytesOf, readable, textOf } from "../lib/bytes.js";
import { readChanges } from "../lib/changes.js";
import { el, verbatim } from "../lib/dom.js";
import { count, plural, size } from "../lib/format.js";
import { hunks } from "../lib/hunks.js";
import { useLoad } from "../lib/poll.js";
import { badge, command, empty, notice, pending, prose } from "../ui/parts.js";

/** @typedef {import("../lib/changes.js").Change} Change */
/** @typedef {import("../lib/changes.js").Version} Version */

const FILES_STEP = 20;
const LINES_STEP = 400;
const TONES = new Map([
  ["+", "added"],
  ["-", "removed"],
  ["gap", "gap"],
]);

/** @param {Version} version */
const contentOf = ({ kind, bytes }) => (kind === "absent" ? "" : bytes && textOf(bytes));

/** @param {string} id @param {Change} now @param {AbortSignal} signal */
async function compare(id, now, signal) {
  const { base64, ...rest } = await get(`/v1/projects/${id}/original`, { path: now.path, signal });
  /** @type {Version} */
  const was = { ...rest, bytes: base64 === null ? null : bytesOf(atob(base64)) };
  const [before, after] = [contentOf(was), contentOf(now)];
  return { was, patch: before === null || after === null ? null : hunks(before, after) };
}

/** @param {import("../lib/hunks.js").Line} line */
function patchLine({ sign, text, was, now }) {
  const isGap = sign === "gap";
  const isOpen = !isGap && !text.endsWith("\n");
  return el(
    "div",
    { class: TONES.get(sign) },
    el("span.number", null, was),
    el("span.number", null, now),
    el("span.sign", null, isGap ? "" : sign),
    el(
      "span",
      null,
      verbatim(text.replace(/\n$/, "")),
      isOpen && el("i.muted", null, " no newline"),
    ),
  );
}

/** @param {Version} was @param {Version} now */
function marks(was, now) {
  if (now.kind === "absent") return badge("deleted", "bad");
  if (now.kind === "unreadable") return badge("unreadable", "warn");
  if (was.kind !== "absent")
    return was.kind !== now.kind && badge(`${was.kind} → ${now.kind}`, "warn");
  return [badge("new", "good"), now.kind !== "file" && badge(now.kind, "warn")];
}

/** @param {{id: string, change: Change}} props */
function FileChange({ id, change }) {
  const { data, error } = useLoad((signal) => compare(id, change, signal), []);
  const [most, setMost] = useState(LINES_STEP);
  const patch = data?.patch;
  const rest = (patch?.lines.length ?? 0) - most;
  const sizes = data && `${size(data.was.size)} before, ${size(change.size)} now`;
  return el(
    "details.change",
    { open: true, "aria-label": readable(change.path) },
    el(
      "summary",
      null,
      el("code", null, readable(change.path)),
      data && marks(data.was, change),
      patch && el("span.aside.good", null, `+${count(patch.added)}`),
      patch && el("span.bad", null, `−${count(patch.removed)}`),
    ),
    !data && pending(error),
    data && !patch && el("p.muted", null, `Binary, or too large to show: ${sizes}.`),
    patch && el("div.patch", null, patch.lines.slice(0, most).map(patchLine)),
    rest > 0 &&
      el(
        "button.more",
        { onClick: () => setMost(most * 4) },
        `Show more of ${plural(rest, "line")}`,
      ),
  );
}

/** @param {{id: string}} props */
function Report({ id }) {
  const [turn, setTurn] = useState(0);
  const [most, setMost] = useState(FILES_STEP);
  /** @param {AbortSignal} signal */
  const load = (signal) =>
    request("GET", `/v1/projects/${id}/changes`, { signal }).then(readChanges);
  const { data, error } = useLoad(load, [id, turn]);
  const again = el("button", { onClick: () => setTurn(turn + 1) }, "Refresh");
  if (hasCode(error, "no_project")) {
    return empty(
      "diff",
      "No changes are kept",
      "It left none, or they were applied or have expired.",
    );
  }
  if (!data) return [pending(error), Boolean(error) && el("div.tools", null, again)];
  const { files, omitted, hasCommits } = data;
  if (!files.length && !hasCommits) {
    return empty("diff", "No changes", "The box's copy is as it was given.", again);
  }
  const changed = `${plural(files.length + omitted, "file")} changed`;
  const rest = files.length - most;
  return [
    el(
      "div.tools",
      null,
      el("strong", null, hasCommits ? `${changed}, with new commits` : changed),
      el(
        "span.muted",
        null,
        prose(`To take them: \`hutch diff ${id}\`, then \`hutch apply ${id}\``),
      ),
      el("span.aside", null, again),
    ),
    omitted > 0 &&
      notice("warn", prose(`${count(omitted)} of them show only in \`hutch diff ${id}\`.`)),
    files.slice(0, most).map((change, i) => h(FileChange, { key: `${turn} ${i}`, id, change })),
    rest > 0 &&
      el(
        "button.more",
        { onClick: () => setMost(most + FILES_STEP) },
        `Show more of ${plural(rest, "file")}`,
      ),
  ];
}

/** @param {{box: Box}} props */
export function Changes({ box }) {
  if (box.project) return h(Report, { id: box.id });
  return empty(
    "diff",
    "This box has no project",
    "Give a box a private copy of a directory, and review here what it changes.",
    command("hutch create --name work --project ."),
  );
}
