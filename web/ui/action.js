// A button that changes something.

import { h } from "../vendor/preact.js";
import { useLayoutEffect, useRef, useState } from "../vendor/preact-hooks.js";
import { explain } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { refresh } from "../lib/poll.js";
import { toast } from "./toasts.js";

const SETTLE_MS = 700;

/** @param {HTMLElement} element */
function measure(element) {
  const { scrollTop = 0, scrollHeight = 0 } = element.closest("main") ?? {};
  const inView = element.getBoundingClientRect().top;
  return { inView, onPage: inView + scrollTop, pageHeight: scrollHeight };
}

/**
 * A person's scrolling does not count, but a page that shrinks may scroll by itself.
 * @param {ReturnType<typeof measure>} was @param {ReturnType<typeof measure>} now
 */
function hasMoved(was, now) {
  const hasSlid = now.pageHeight < was.pageHeight && now.inView !== was.inView;
  return hasSlid || Math.abs(now.onPage - was.onPage) >= 1;
}

/**
 * A box decides when rows come and go, and so could slide another button beneath the pointer. One
 * that is about a row is dead for a moment after it has appeared, moved or changed its meaning.
 * @param {string | undefined} about
 */
function useSettled(about) {
  const ref = useRef(/** @type {HTMLElement | null} */ (null));
  const last = useRef({ about: "", spot: { inView: 0, onPage: 0, pageHeight: 0 } });
  const timer = useRef(0);
  const [isSettled, setSettled] = useState(!about);
  useLayoutEffect(() => {
    if (!about || !ref.current) return;
    const was = last.current;
    last.current = { about, spot: measure(ref.current) };
    if (about === was.about && !hasMoved(was.spot, last.current.spot)) return;
    clearTimeout(timer.current);
    timer.current = setTimeout(setSettled, SETTLE_MS, true);
    setSettled(false);
  });
  return { ref, isSettled };
}

/**
 * @typedef {object} ActionProps
 * @property {string} label
 * @property {() => Promise<string | void>} run Resolves with what to tell the user.
 * @property {string} [tone]
 * @property {string} [about] In a list, what tells its row from the others.
 */

/** @param {ActionProps} props */
function Action({ label, run, tone, about }) {
  const name = about ? `${label} ${about}` : label;
  const { ref, isSettled } = useSettled(about);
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
