import { diffArrays } from "../vendor/diff.js";

const CONTEXT = 3;
const PATIENCE_MS = 200;

/** @typedef {{sign: "+" | "-" | " " | "gap", text: string, was?: number, now?: number}} Line */

/** Each with its line break. @param {string} text */
const linesOf = (text) => (text ? text.split(/(?<=\n)/) : []);

/**
 * The lines that differ and a few around them. If a short answer is slow to find, it is that every
 * line was replaced.
 * @param {string} before @param {string} after
 */
export function hunks(before, after) {
  const [old, fresh] = [linesOf(before), linesOf(after)];
  const parts = diffArrays(old, fresh, { timeout: PATIENCE_MS }) ?? [
    { removed: true, added: false, value: old },
    { removed: false, added: true, value: fresh },
  ];
  /** @type {Line[]} */
  const lines = [];
  const totals = { added: 0, removed: 0 };
  let [was, now] = [0, 0];
  parts.forEach(({ added, removed, value }, index) => {
    const lead = index > 0 ? CONTEXT : 0;
    const trail = value.length - (index < parts.length - 1 ? CONTEXT : 0);
    value.forEach((text, i) => {
      if (added) {
        totals.added++;
        lines.push({ sign: "+", text, now: ++now });
      } else if (removed) {
        totals.removed++;
        lines.push({ sign: "-", text, was: ++was });
      } else {
        [was, now] = [was + 1, now + 1];
        if (i < lead || i >= trail) lines.push({ sign: " ", text, was, now });
        else if (i === lead) lines.push({ sign: "gap", text: `${trail - lead} unchanged` });
      }
    });
  });
  return { lines, ...totals };
}
