import { h } from "../vendor/preact.js";
import { useMemo } from "../vendor/preact-hooks.js";
import { useBoxes, useCpuRates } from "../lib/boxes.js";
import { el } from "../lib/dom.js";
import { forkTree } from "../lib/fork-tree.js";
import { age, cores, count, dollars, nameOf, plural, size } from "../lib/format.js";
import { go, href, setQuery } from "../lib/router.js";
import { Grid } from "../ui/grid.js";
import { command, empty, heading, meter, notice, pending, search, select } from "../ui/parts.js";
import { stateOf, tierOf } from "../ui/parts.js";

/** @typedef {import("../lib/fork-tree.js").Branch} Branch */

const COLUMNS = ["Box", "State", "Tier", "Workflow", "CPUs", "Memory", "Disk", "Spend", "Age"];
const SHOWN = [
  ["", "Live"],
  ["all", "Live and ended"],
];

/** @param {Box} box @param {string[]} words */
function matches(box, words) {
  const { id, name, state, isolation, image, workflow, session, principal, profile } = box;
  const labels = Object.entries(box.labels).map((pair) => pair.join("="));
  const all = [id, name, state, isolation, image, workflow, session, principal, profile, ...labels];
  const text = all.join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}

/** A box's name, behind the lines that lead to it from its parent. @param {Branch} branch */
export function branchName({ box, lines }, tabIndex = 0) {
  const twigs = lines.map((goesOn, i) =>
    el("span.twig", { class: `${goesOn ? "on" : ""} ${i === lines.length - 1 ? "tip" : ""}` }),
  );
  const server = box.labels["hutch.server"];
  const source = server ? `tool server ${server}` : box.image;
  const origin = box.parent && !lines.length ? `fork of ${box.parent}` : source;
  return el(
    "div.branch",
    null,
    twigs,
    el(
      "div.stack",
      null,
      el("a", { href: href(`boxes/${box.id}`), tabIndex }, nameOf(box)),
      el("small.muted", null, box.name ? `${box.id} · ${origin}` : origin),
    ),
  );
}

/** Its own spend, against the tightest budget that binds it, which others may share. @param {Box} box */
function spend({ spending }) {
  const cap = spending?.caps.usd;
  const title = cap && `All who share this ${cap.scope}'s budget have spent ${dollars(cap.used)}`;
  return el("div", { title }, meter(spending?.usd, cap?.limit, dollars, cap?.used));
}

/** @param {Branch} branch @param {number | undefined} cpus */
function cells(branch, cpus) {
  const { box } = branch;
  const { usage, limits } = box;
  const isLive = box.state !== "ended";
  return [
    branchName(branch, -1),
    el("div.stack", null, stateOf(box), !isLive && el("small.muted", null, box.reason)),
    tierOf(box),
    el("span", { title: box.workflow }, box.workflow),
    isLive && meter(cpus, limits.cpus, cores),
    isLive && meter(usage.memory, limits.memory, size),
    isLive && meter(usage.disk, limits.disk, size),
    spend(box),
    el("span.muted", null, age(box.created_at)),
  ];
}

/** @param {Box[]} boxes */
function summary(boxes) {
  /** @type {Map<string, number>} */
  const states = new Map();
  for (const { state } of boxes) states.set(state, (states.get(state) ?? 0) + 1);
  const live = boxes.filter(({ state }) => state !== "ended");
  const memory = live.reduce((sum, { usage }) => sum + (usage.memory ?? 0), 0);
  const counts = [...states].sort(([, a], [, b]) => b - a).map(([s, n]) => `${count(n)} ${s}`);
  return [...counts, ...(memory ? [`${size(memory)} of memory in use`] : [])].join(" · ");
}

/** @param {{query: URLSearchParams}} props */
export function Boxes({ query }) {
  const [filter, shown] = [query.get("q") ?? "", query.get("show") ?? ""];
  const { data, error } = useBoxes({ spending: true, all: shown === "all" });
  const cpusOf = useCpuRates(data?.items);
  const branches = useMemo(() => {
    const words = filter.toLowerCase().split(/\s+/);
    return forkTree(data?.items.filter((box) => matches(box, words)) ?? []);
  }, [data, filter]);

  const grid = () =>
    h(
      Grid,
      {
        label: "Boxes",
        kind: "boxes",
        columns: COLUMNS,
        items: branches,
        rowHeight: 52,
        keyOf: ({ box }) => box.id,
        cells: (branch) => cells(branch, cpusOf(branch.box)),
        onOpen: ({ box }) => go(href(`boxes/${box.id}`)),
      },
      !branches.length && empty("search", "No box matches", "Try a name, a workflow or a label."),
    );
  const none = () =>
    empty(
      "box",
      shown ? "No boxes yet" : "No box is running",
      "Make one, and it shows here at once.",
      command("hutch create --name work"),
    );
  return [
    heading(
      "Boxes",
      data?.items.length ? summary(data.items) : "Each is a disposable Linux machine.",
      search("Filter boxes", filter, (value) => setQuery("q", value)),
      select("Which boxes", shown, SHOWN, (value) => setQuery("show", value)),
    ),
    data?.next &&
      notice("warn", `Only the oldest ${plural(data.items.length, "box", "boxes")} show.`),
    data ? (data.items.length ? grid() : none()) : pending(error),
  ];
}
