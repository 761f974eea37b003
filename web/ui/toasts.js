// What became of an action.

import { el } from "../lib/dom.js";
import { Store, useStore } from "../lib/store.js";
import { icon } from "./icons.js";

/** @typedef {{id: number, text: string, tone: string}} Toast */

const toasts = new Store(/** @type {Toast[]} */ ([]));
let made = 0;

/** @param {number} id */
const dismiss = (id) => toasts.set(toasts.value.filter((each) => each.id !== id));

/** One that is `bad` stays until it is dismissed. @param {string} text */
export function toast(text, tone = "") {
  const id = ++made;
  toasts.set([...toasts.value.slice(-3), { id, text, tone }]);
  if (tone !== "bad") setTimeout(dismiss, 5000, id);
}

export function Toasts() {
  return el(
    "div.toasts",
    { "aria-live": "polite" },
    useStore(toasts).map(({ id, text, tone }) =>
      el(
        "div.toast",
        { key: id, class: tone },
        el("span", null, text),
        el("button.quiet", { "aria-label": "Dismiss", onClick: () => dismiss(id) }, icon("close")),
      ),
    ),
  );
}
