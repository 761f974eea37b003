// The page polls. A browser has six connections for all the tabs of an origin, and streams would
// use them up.

import { useLayoutEffect, useState } from "../vendor/preact-hooks.js";
import { hasCode, lostSince } from "./api.js";
import { Store } from "./store.js";

const RETRY_MS = 2000;
const nudges = new Store(0);

/** Has all that polls do so now. */
export const refresh = () => nudges.set(nudges.value + 1);

document.addEventListener("visibilitychange", refresh);
lostSince.listen(() => lostSince.value || refresh());

/** Ends early on refresh() or an abort. @param {number} ms @param {AbortSignal} signal */
export function rest(ms, signal) {
  return new Promise((resolve) => {
    const timer = ms === Infinity ? undefined : setTimeout(wake, ms);
    const stopListening = nudges.listen(wake);
    signal.addEventListener("abort", wake);
    if (signal.aborted) wake();
    function wake() {
      clearTimeout(timer);
      stopListening();
      signal.removeEventListener("abort", wake);
      resolve(undefined);
    }
  });
}

/**
 * Runs `step`, which must not throw, for as long as the page is in view. A slow step is run less
 * often, so that a page takes only a fifth of the daemon's time.
 * @param {() => Promise<void>} step @param {number} ms @param {AbortSignal} signal
 */
export async function repeat(step, ms, signal, alsoHidden = false) {
  while (!signal.aborted) {
    const [began, nudged] = [performance.now(), nudges.value];
    await step();
    const pause = Math.max(ms, Math.min(4 * (performance.now() - began), 15000));
    if (nudges.value === nudged) await rest(pause, signal);
    while (document.hidden && !alsoHidden && !signal.aborted) await rest(Infinity, signal);
  }
}

/** @template T @typedef {{data?: T, error?: unknown, last?: T}} Loaded `last` outlives an error. */

/**
 * Loads anew when `inputs` change, and every `ms` if that is given. What was loaded stays while
 * the daemon is lost.
 * @template T
 * @param {(signal: AbortSignal) => Promise<T>} load
 * @param {unknown[]} inputs
 * @param {number} [ms]
 * @returns {Loaded<T>}
 */
export function useLoad(load, inputs, ms, alsoHidden = false) {
  const key = JSON.stringify(inputs);
  const [state, setState] = useState(/** @type {Loaded<T> & {key?: string}} */ ({}));
  useLayoutEffect(() => {
    const running = new AbortController();
    const { signal } = running;
    async function step() {
      try {
        const data = await load(signal);
        if (!signal.aborted) setState({ key, data, last: data });
      } catch (error) {
        if (signal.aborted || hasCode(error, "unreachable")) return;
        setState((was) => ({ key, error, last: was.key === key ? was.last : undefined }));
      }
      if (!ms) running.abort();
    }
    repeat(step, ms ?? RETRY_MS, signal, alsoHidden);
    return () => running.abort();
  }, [key, ms]);
  return state.key === key ? state : {};
}
