// Events, newest first: new ones arrive by themselves, and older ones on request.

import { useLayoutEffect, useMemo } from "../vendor/preact-hooks.js";
import { get, hasCode } from "./api.js";
import { parseKeepingDigits } from "./exact.js";
import { repeat } from "./poll.js";
import { Store, useStore } from "./store.js";

export const MOST_EVENTS = 200000;
const FIRST_PAGE = 300;
const PAGE = 1000;

/** @typedef {{events?: HutchEvent[], hasOlder?: boolean, error?: unknown}} FeedState */

class Feed {
  state = new Store(/** @type {FeedState} */ ({}));
  running = new AbortController();
  #query;
  #isPaging = false;

  /** @param {Query} query */
  constructor(query) {
    this.#query = query;
  }

  /** @param {Query} more @returns {Promise<Page<HutchEvent>>} */
  #page(more) {
    const query = { ...this.#query, ...more };
    return get("/v1/events", { query, parse: parseKeepingDigits, signal: this.running.signal });
  }

  /** @param {FeedState} change */
  #update(change) {
    this.state.set({ ...this.state.value, error: undefined, ...change });
  }

  /** @param {unknown} error */
  #fail(error) {
    if (!hasCode(error, "unreachable")) this.#update({ error });
  }

  async #begin() {
    const { items, next } = await this.#page({ newest: true, limit: FIRST_PAGE });
    this.#update({ events: items, hasOlder: Boolean(next) });
  }

  async #catchUp() {
    const newest = this.state.value.events?.[0];
    if (!newest) return this.#begin();
    for (let after = newest.seq, pages = 0; pages < 10; pages++) {
      const { items, next } = await this.#page({ after, limit: PAGE });
      const { events = [], hasOlder, error } = this.state.value;
      if (!items.length) return error ? this.#update({}) : undefined;
      const all = items.reverse().concat(events);
      const hasDropped = all.splice(MOST_EVENTS).length > 0;
      this.#update({ events: all, hasOlder: hasOlder || hasDropped });
      if (!next) return;
      after = all[0].seq;
    }
    // It is too far behind to be worth the wait.
    return this.#begin();
  }

  /** @param {number} ms */
  follow(ms) {
    repeat(() => this.#catchUp().catch((error) => this.#fail(error)), ms, this.running.signal);
  }

  loadOlder = async () => {
    const { events = [], hasOlder } = this.state.value;
    if (this.#isPaging || !hasOlder || events.length >= MOST_EVENTS) return;
    this.#isPaging = true;
    try {
      const oldest = events.at(-1);
      const { items, next } = await this.#page({ newest: true, after: oldest?.seq, limit: PAGE });
      const now = this.state.value.events ?? [];
      const fits = now.at(-1) === oldest;
      if (fits) this.#update({ events: now.concat(items), hasOlder: Boolean(next) });
    } catch (error) {
      this.#fail(error);
    } finally {
      this.#isPaging = false;
    }
  };
}

/** @param {Query} query */
export function useEvents(query, ms = 1000) {
  const feed = useMemo(() => new Feed(query), [JSON.stringify(query)]);
  useLayoutEffect(() => {
    feed.follow(ms);
    return () => feed.running.abort();
  }, [feed]);
  return { ...useStore(feed.state), loadOlder: feed.loadOlder };
}
