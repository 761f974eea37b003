// Calls of the daemon's API.

import { percentEncoded } from "./bytes.js";
import { dropToken, session } from "./session.js";
import { Store } from "./store.js";
import { sentence } from "./text.js";

/** When the daemon stopped answering; null while it answers. @type {Store<Date | null>} */
export const lostSince = new Store(/** @type {Date | null} */ (null));

export class ApiError extends Error {
  /** @param {{code: string, message: string, remedy?: string}} detail */
  constructor({ code, message, remedy = "" }) {
    super(message);
    this.code = code;
    this.remedy = remedy;
  }
}

/** @param {unknown} error @param {...string} codes */
export const hasCode = (error, ...codes) => error instanceof ApiError && codes.includes(error.code);

/** The cause and the remedy, as sentences. @param {unknown} error */
export function explain(error) {
  const cause = sentence(error instanceof Error ? error.message : String(error));
  return error instanceof ApiError ? `${cause} ${error.remedy}`.trim() : cause;
}

/**
 * @typedef {object} Options
 * @property {Query} [query]
 * @property {string} [path] The parameter of that name, as raw bytes.
 * @property {object} [json]
 * @property {BodyInit} [body]
 * @property {string} [accept]
 * @property {(text: string) => unknown} [parse] In place of JSON.parse().
 * @property {string | null} [token]
 * @property {AbortSignal} [signal]
 */

/** @param {string} route @param {Options} options */
function target(route, { query = {}, path }) {
  const pairs = Object.entries(query)
    .filter(([, value]) => value !== undefined && value !== null && value !== "")
    .map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
  if (path !== undefined) pairs.push(`path=${percentEncoded(path)}`);
  return pairs.length ? `${route}?${pairs.join("&")}` : route;
}

function noteLoss() {
  if (!lostSince.value) lostSince.set(new Date());
  return new ApiError({
    code: "unreachable",
    message: "the daemon does not answer",
    remedy: "Any hutch command starts it again.",
  });
}

/** @param {Error} error @returns {never} */
function cutOff(error) {
  throw error.name === "AbortError" ? error : noteLoss();
}

/** Resolves with a response that succeeded. @param {string} method @param {string} route @param {Options} options */
export async function request(method, route, options = {}) {
  const { json, accept, signal, token = session.value.token } = options;
  const headers = new Headers();
  if (token) headers.set("Authorization", `Bearer ${token}`);
  if (json) headers.set("Content-Type", "application/json");
  if (accept) headers.set("Accept", accept);
  const body = json ? JSON.stringify(json) : options.body;
  const response = await fetch(target(route, options), {
    method,
    headers,
    body,
    signal,
    cache: "no-store",
    redirect: "error",
  }).catch(cutOff);
  const detail = response.ok ? null : (await response.json().catch(() => null))?.error;
  // What stands in front of a daemon answers for it when it is gone.
  if (response.status >= 502 && !detail) throw noteLoss();
  lostSince.set(null);
  if (response.ok) return response;
  if (response.status === 401 && token) dropToken(token, "You have been signed out.");
  throw new ApiError(detail ?? { code: "http", message: `the answer was ${response.status}` });
}

/** @param {string} method @param {string} route @param {Options} [options] @returns {Promise<any>} */
export async function call(method, route, options) {
  const response = await request(method, route, options);
  const parse = options?.parse ?? JSON.parse;
  return response.status === 204 ? null : parse(await response.text().catch(cutOff));
}

/** @param {string} route @param {Options} [options] */
export const get = (route, options) => call("GET", route, options);

/** @param {string} route @param {object} [json] */
export const post = (route, json = {}) => call("POST", route, { json });

/**
 * A list's pages, until there are `most` items.
 * @param {string} route @param {Options} options
 * @returns {Promise<Page<any>>}
 */
export async function list(route, options = {}, most = 20000) {
  /** @type {Page<any>} */
  const all = { items: [], next: null };
  do {
    const query = { ...options.query, limit: 1000, after: all.next };
    const page = await get(route, { ...options, query });
    all.items.push(...page.items);
    all.next = page.next;
  } while (all.next && all.items.length < most);
  return all;
}

/** @param {string} id */
export const boxRoute = (id) => `/v1/boxes/${encodeURIComponent(id)}`;
