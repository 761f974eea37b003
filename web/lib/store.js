import { useLayoutEffect, useState } from "../vendor/preact-hooks.js";

/**
 * A value that components can follow.
 * @template T
 */
export class Store {
  /** @type {Set<() => void>} */
  #listeners = new Set();

  /** @param {T} value */
  constructor(value) {
    this.value = value;
  }

  /** @param {T} value */
  set(value) {
    if (value === this.value) return;
    this.value = value;
    for (const listener of [...this.#listeners]) listener();
  }

  /** Returns what stops it. @param {() => void} listener */
  listen(listener) {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }
}

/** @template T @param {Store<T>} store */
export function useStore(store) {
  const [, setSeen] = useState(store.value);
  useLayoutEffect(() => {
    setSeen(store.value);
    return store.listen(() => setSeen(store.value));
  }, [store]);
  return store.value;
}
