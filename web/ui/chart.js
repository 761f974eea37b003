// One figure over time, as steps: each value holds until the next.

import { useState } from "../vendor/preact-hooks.js";
import { el } from "../lib/dom.js";
import { clock, moment } from "../lib/format.js";

/**
 * @typedef {object} ChartProps
 * @property {string} title
 * @property {{time: number, value: number}[]} points Oldest first; at least one.
 * @property {number} until
 * @property {number} limit
 * @property {number} least The smallest top of the scale.
 * @property {(value: number) => string} format
 */

/** @param {ChartProps} props */
export function Chart({ title, points, until, limit, least, format }) {
  const [pointer, setPointer] = useState(/** @type {number | null} */ (null));
  const since = points[0].time;
  const length = Math.max(until - since, 1);
  const peak = Math.max(...points.map(({ value }) => value));
  const top = least * 2 ** Math.ceil(Math.log2(Math.max(peak / least, 1)));
  const steps = points.map(
    ({ time, value }) => `H${(100 * (time - since)) / length}V${100 - (100 * value) / top}`,
  );
  const line = `M0 ${100 - (100 * points[0].value) / top}${steps.join("")}H100`;
  const time = since + (pointer ?? 1) * length;
  const { value } = points.findLast((point) => point.time <= time) ?? points[0];

  /** @param {PointerEvent & {currentTarget: Element}} event */
  function onPointerMove({ clientX, currentTarget }) {
    const { left, width } = currentTarget.getBoundingClientRect();
    setPointer((clientX - left) / width);
  }

  return el(
    "section.card.chart",
    { "aria-label": title },
    el("h2", null, title),
    el(
      "p",
      null,
      el("strong", null, format(value)),
      el("span.muted", null, pointer === null ? ` of ${format(limit)}` : ` at ${clock(time)}`),
    ),
    el(
      "div.scale",
      null,
      [top, top / 2, 0].map((mark) => el("span", null, format(mark))),
    ),
    el(
      "svg",
      {
        viewBox: "0 0 100 100",
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": `${title} since ${moment(since)}: at most ${format(peak)}`,
        onPointerMove,
        onPointerLeave: () => setPointer(null),
      },
      el("path.rule", { d: "M0 0H100M0 50H100M0 100H100" }),
      el("path.area", { d: `${line}V100H0Z` }),
      el("path.line", { d: line }),
      pointer !== null && el("path.cursor", { d: `M${pointer * 100} 0V100` }),
    ),
    el("div.times", null, el("span", null, moment(since)), el("span", null, moment(until))),
  );
}
