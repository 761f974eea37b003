import { h } from "../vendor/preact.js";
import { boxRoute, get } from "../lib/api.js";
import { useBoxes } from "../lib/boxes.js";
import { el } from "../lib/dom.js";
import { forkTree } from "../lib/fork-tree.js";
import { age, CAPS, cores, count, moment, size, span, timeLeft } from "../lib/format.js";
import { useLoad } from "../lib/poll.js";
import { sentence } from "../lib/text.js";
import { Chart } from "../ui/chart.js";
import { boxLink, card, facts, meter, notice, pending, prose, stateOf } from "../ui/parts.js";
import { branchName } from "../views/boxes.js";

const MOST_RELATIVES = 30;
const QUIET_MS = 3000;

/** Samples come only when something has changed, so a silence is a box at rest. @param {Sample[]} samples @param {number} now */
function cpuPoints(samples, now) {
  const known = samples.map(({ time, cpu_ms }) => ({ time: Date.parse(time), ms: cpu_ms }));
  const points = known.slice(1).flatMap(({ time, ms }, i) => {
    const before = known[i];
    if (ms === null || before.ms === null || time <= before.time) return [];
    return { time: before.time, value: Math.max(ms - before.ms, 0) / (time - before.time) };
  });
  const last = known.at(-1);
  if (last && last.ms !== null && (!points.length || now - last.time > QUIET_MS)) {
    points.push({ time: last.time, value: 0 });
  }
  return points;
}

/** @param {{box: Box}} props */
function Charts({ box }) {
  /** @param {AbortSignal} signal @returns {Promise<{samples: Sample[]}>} */
  const load = (signal) => get(`${boxRoute(box.id)}/usage`, { signal });
  const { data, error } = useLoad(load, [box.id], 2000);
  const samples = data?.samples ?? [];
  const until = Math.max(Date.now(), ...samples.map(({ time }) => Date.parse(time)));
  const memory = samples.flatMap(({ time, memory: value }) =>
    value === null ? [] : { time: Date.parse(time), value },
  );
  const { limits } = box;
  return [
    {
      title: "CPUs",
      points: cpuPoints(samples, until),
      limit: limits.cpus,
      least: 0.1,
      format: cores,
    },
    { title: "Memory", points: memory, limit: limits.memory, least: 8 << 20, format: size },
  ].map((chart) =>
    chart.points.length
      ? h(Chart, { ...chart, until })
      : card(chart.title, data ? el("p.muted", null, "Nothing is measured yet.") : pending(error)),
  );
}

/** @param {{box: Box}} props */
function Spend({ box }) {
  /** @param {AbortSignal} signal @returns {Promise<Budget>} */
  const load = (signal) => get("/v1/budget", { query: { box: box.id }, signal });
  const { data, error } = useLoad(load, [box.id], 2000);
  if (!data) return card("Budget", pending(error));
  const rows = [data, ...(data.within ?? [])].flatMap((budget) =>
    /** @type {Cap[]} */ (Object.keys(CAPS)).flatMap((cap) => {
      const { used, limit } = budget[cap];
      const isOwn = budget === data;
      if (limit === null && !(isOwn && (used || cap === "usd"))) return [];
      const whose = isOwn ? "" : ` of ${budget.scope} ${budget.name}`;
      /** @type {[string, Child]} */
      const row = [CAPS[cap].label + whose, meter(used, limit, CAPS[cap].format)];
      return [row];
    }),
  );
  const isUncapped = box.state !== "ended" && data.usd.limit === null && !data.within?.length;
  const hint = el("p.muted", null, prose(`To cap it: \`hutch budget ${box.id} usd=5\``));
  return card("Budget", facts(rows), isUncapped && hint);
}

/** @param {{box: Box}} props */
function Family({ box }) {
  const { data } = useBoxes({ all: true, session: box.session }, 5000);
  const family = forkTree(data?.items.filter((each) => each.family === box.family) ?? []);
  if (family.length < 2) return null;
  const at = family.findIndex((branch) => branch.box.id === box.id);
  const from = Math.max(0, at - MOST_RELATIVES / 2);
  const rows = family.slice(from, from + MOST_RELATIVES).map((branch) => {
    const props = { key: branch.box.id, "aria-current": branch.box.id === box.id };
    return el("li", props, branchName(branch), stateOf(branch.box));
  });
  const rest = family.length - rows.length;
  return card(
    "Forks",
    el("ul.family", null, rows),
    rest > 0 && el("p.muted", null, `And ${rest} more.`),
  );
}

/** @param {Box} box */
function limitsOf({ usage, limits, network, usage_by_guest: byGuest = [] }) {
  return card(
    "Limits",
    facts([
      ["Memory at its peak", meter(usage.peak_memory, limits.memory, size)],
      ["Disk", meter(usage.disk, limits.disk, size)],
      ["Processes", meter(usage.pids, limits.pids, count)],
      ["CPU time", usage.cpu_ms !== undefined && span(usage.cpu_ms / 1000)],
      ["Traffic", `${size(network.bytes_up)} up, ${size(network.bytes_down)} down`],
    ]),
    byGuest.length > 0 && el("p.muted", null, `The box's own word: ${byGuest.join(", ")}.`),
  );
}

/** @param {Box} box */
function about(box) {
  const labels = Object.entries(box.labels).map((pair) => el("code", null, pair.join("=")));
  const isLive = box.state !== "ended";
  return card(
    "About",
    facts([
      ["Profile", box.profile],
      ["Session", box.session],
      ["Principal", box.principal],
      ["Fork of", box.parent && boxLink(box.parent)],
      ["Made", `${moment(box.created_at)}, ${age(box.created_at)} ago`],
      ["Expires", isLive && box.expires_at && `In ${timeLeft(box.expires_at)}`],
      ["Ended", box.ended_at && `${moment(box.ended_at)}, ${box.reason}`],
      ["Labels", labels.length > 0 && el("div.tools", null, labels)],
    ]),
  );
}

/** @param {{box: Box}} props */
export function Overview({ box }) {
  return [
    box.detail && notice("bad", sentence(box.detail)),
    el(
      "div.cards",
      null,
      box.state !== "ended" && h(Charts, { box }),
      h(Spend, { box }),
      limitsOf(box),
      about(box),
      h(Family, { box }),
    ),
    box.warnings.map((warning) => notice("warn", prose(sentence(warning)))),
  ];
}
