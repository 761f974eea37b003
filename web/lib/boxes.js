// The list of boxes, kept fresh.

import { useMemo } from "../vendor/preact-hooks.js";
import { list } from "./api.js";
import { useLoad } from "./poll.js";

const CPU_WINDOW_MS = 5000;

/** @param {Query} query */
export function useBoxes(query, ms = 2000) {
  /** @param {AbortSignal} signal @returns {Promise<Page<Box>>} */
  const load = (signal) => list("/v1/boxes", { query, signal });
  return useLoad(load, [query], ms);
}

/** @param {Query} query */
export function useBoxesById(query, ms = 2000) {
  const { data, error } = useBoxes(query, ms);
  const boxes = useMemo(() => data && new Map(data.items.map((box) => [box.id, box])), [data]);
  return { boxes, error };
}

/**
 * How many CPUs each box has used over the last few lists. The API gives only a running total.
 * @param {Box[] | undefined} boxes
 * @returns {(box: Box) => number | undefined}
 */
export function useCpuRates(boxes) {
  /** @type {{time: number, totals: Map<string, number | undefined>}[]} */
  const past = useMemo(() => [], []);
  return useMemo(() => {
    const time = performance.now();
    past.push({ time, totals: new Map(boxes?.map((box) => [box.id, box.usage.cpu_ms])) });
    while (past.length > 2 && time - past[1].time > CPU_WINDOW_MS) past.shift();
    return ({ id, usage, limits }) => {
      const then = past.find(({ totals }) => totals.get(id) !== undefined);
      if (!then || time - then.time < 1000 || usage.cpu_ms === undefined) return undefined;
      const rate = (usage.cpu_ms - (then.totals.get(id) ?? 0)) / (time - then.time);
      return Math.min(Math.max(rate, 0), limits.cpus);
    };
  }, [boxes]);
}
