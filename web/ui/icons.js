import { el } from "../lib/dom.js";

const PATHS = {
  box: "M8 1.8 13.7 5v6L8 14.2 2.3 11V5zM2.3 5 8 8.2 13.7 5M8 8.2v6",
  check: "M14 8A6 6 0 1 1 2 8a6 6 0 0 1 12 0M5.4 8.2l1.8 1.8 3.4-3.8",
  ban: "M14 8A6 6 0 1 1 2 8a6 6 0 0 1 12 0M3.8 3.8l8.4 8.4",
  stop: "M5.5 2h5L14 5.5v5L10.5 14h-5L2 10.5v-5zM5.5 8h5",
  cost: "M2.5 13.5h11M4.5 11V8M8 11V3M11.5 11V6",
  clock: "M14 8A6 6 0 1 1 2 8a6 6 0 0 1 12 0M8 4.8V8l2.2 1.4",
  folder: "M2 3.5h4.2L7.7 5H14v7.5H2z",
  file: "M4 2h5l3 3v9H4zM9 2v3h3",
  link: "M3 12.5v-3A3.5 3.5 0 0 1 6.5 6H13M10 3l3 3-3 3",
  terminal: "M2 3h12v10H2zM4.8 6.2 6.8 8l-2 1.8M8.5 10h2.7",
  screen: "M2 3h12v8H2zM5.5 13.5h5M8 11v2.5",
  diff: "M8 2.5v7M4.5 6h7M4.5 13h7",
  search: "M11.5 7a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0M10.3 10.3 13.5 13.5",
  copy: "M5.5 5.5h8v8h-8zM10.5 3.5v-1h-8v8h1",
  close: "M4 4l8 8M12 4l-8 8",
  theme: "M14 8A6 6 0 1 1 2 8a6 6 0 0 1 12 0M8 2v12M8 5.5l2.8-2.8M8 9l5-4.5M8 12.5l6-5.2",
  keys: "M1.5 4h13v8h-13zM4 6.5h.1M6.7 6.5h.1M9.3 6.5h.1M12 6.5h.1M5 9.5h6",
  leave: "M6.5 2.5H3v11h3.5M7 8h7M11.5 5.5 14 8l-2.5 2.5",
  alert: "M8 2.3 14.3 13.3H1.7zM8 6.5v3M8 11.4v.1",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const path = el("path", { d: PATHS[name] });
  return el("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, path);
}
