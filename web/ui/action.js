// A button that changes something.

import { h } from "../vendor/preact.js";
import { useLayoutEffect, useRef, useState } from "../vendor/preact-hooks.js";
import { explain } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { refresh } from "../lib/poll.js";
import { toast } from "./toasts.js";

const SETTLE_MS = 700;

/** Where it is on the page, and how long that is: one that shrinks scrolls by itself. @param {HTMLElement} element */
function position(element) {
  let { top } = element.getBoundingClientRect();
  for (let above = element.parentElement; above; above = above.parentElement)
    top += above.scrollTop;
  return `${Math.round(top)} of ${element.closest("main")?.scrollHeight}`;
}

/**
 * A box decides when rows come and go, and so could slide another button beneath the pointer. This
 * one is dead for a moment after it has appeared, moved or changed its meaning.
 * @param {string} meaning
 */
function useSettled(meaning) {
  const ref = useRef(/** @type {HTMLElement | null} */ (null));
  const last = useRef({ spot: "", timer: 0 });
  const [isSettled, setSettled] = useState(false);
  useLayoutEffect(() => {
    const spot = `${ref.current && position(ref.current)} ${meaning}`;
    if (spot === last.current.spot) return;
    clearTimeout(last.current.timer);
    last.current = { spot, timer: setTimeout(setSettled, SETTLE_MS, true) };
    setSettled(false);
  });
  return { ref, isSettled };
}

/**
 * @typedef {object} ActionProps
 * @property {string} label
 * @property {() => Promise<string | void>} run Resolves with what to tell the user.
 * @property {string} [tone]
 * @property {string} [about] Tells it from others with the same label.
 */

/** @param {ActionProps} props */
function Action({ label, run, tone, about }) {
  const name = about ? `${label} ${about}` : label;
  const { ref, isSettled } = useSettled(name);
  const [isBusy, setBusy] = useState(false);
  const isDead = isBusy || !isSettled;
  async function onClick() {
    if (isDead) return;
    setBusy(true);
    try {
      const outcome = await run();
      if (outcome) toast(outcome);
    } catch (error) {
      toast(explain(error), "bad");
    }
    setBusy(false);
    refresh();
  }
  // Not `disabled`, which would take the focus away.
  const state = { "aria-disabled": isDead, "aria-busy": isBusy, "aria-label": name };
  return el("button", { ref, type: "button", class: tone, onClick, ...state }, label);
}

/** @param {ActionProps} props */
export const action = (props) => h(Action, props);
