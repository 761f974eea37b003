// The token. A login is shared by the origin's tabs; a key lasts longer, so it stays in its tab.

import { Store } from "./store.js";

const ITEM = "hutch.token";

/** @type {Store<{token: string | null, why?: string}>} */
export const session = new Store({
  token: sessionStorage.getItem(ITEM) ?? localStorage.getItem(ITEM),
});

/** @param {string} token @param {Storage} storage */
export function keepToken(token, storage) {
  sessionStorage.removeItem(ITEM);
  storage.setItem(ITEM, token);
  session.set({ token });
}

/** @param {string | null} token @param {string} [why] */
export function dropToken(token, why) {
  for (const storage of [sessionStorage, localStorage]) {
    if (storage.getItem(ITEM) === token) storage.removeItem(ITEM);
  }
  if (session.value.token === token) session.set({ token: null, why });
}

addEventListener("storage", ({ key, newValue }) => {
  if (key === ITEM && !sessionStorage.getItem(ITEM)) session.set({ token: newValue });
});
