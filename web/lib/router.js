// Where the page is: #/PART/PART?QUERY.

import { Store } from "./store.js";

/** @typedef {{parts: string[], query: URLSearchParams}} Place */

/** @returns {Place} */
function read() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  // Ids and names need no escapes, and anything else must not find its way into a route.
  const parts = path.split("/").filter((part) => /^\w[\w.-]*$/.test(part));
  return { parts, query: new URLSearchParams(query) };
}

export const place = new Store(read());
addEventListener("hashchange", () => place.set(read()));

/** @param {string} path @param {Record<string, string>} query */
export function href(path, query = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return `#/${path}${search.size ? `?${search}` : ""}`;
}

/** @param {string} hash */
export function go(hash) {
  location.hash = hash;
}

/** Changes the place with no step in the history. @param {string} hash */
export function replace(hash) {
  history.replaceState(null, "", hash);
  place.set(read());
}

/** @param {string} name @param {string} value */
export function setQuery(name, value) {
  const { parts, query } = place.value;
  replace(href(parts.join("/"), { ...Object.fromEntries(query), [name]: value }));
}
