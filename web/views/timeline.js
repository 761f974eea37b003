import { h } from "../vendor/preact.js";
import { useMemo, useState } from "../vendor/preact-hooks.js";
import { useBoxesById } from "../lib/boxes.js";
import { el, verbatim } from "../lib/dom.js";
import { MOST_EVENTS, useEvents } from "../lib/event-feed.js";
import { summaryOf, toneOf } from "../lib/event-text.js";
import { clock, count, moment, plural } from "../lib/format.js";
import { href, setQuery } from "../lib/router.js";
import { cut } from "../lib/text.js";
import { Grid } from "../ui/grid.js";
import { icon } from "../ui/icons.js";
import { boxLink, command, empty, facts, heading, pending, search, select } from "../ui/parts.js";

const TYPES = [
  ["", "All events"],
  ["command.*", "Commands"],
  ["file.*", "File calls"],
  ["network.*", "Network"],
  ["network.denied", "Denials"],
  ["model.*", "Model calls"],
  ["tool.*", "Tool calls"],
  ["approval.*", "Approvals"],
  ["browser.*", "Browser"],
  ["desktop.*", "Desktop"],
  ["policy.*", "Policy"],
  ["budget.*", "Budget"],
  ["limit.*", "Limits"],
  ["box.*", "Life cycle"],
];
const PERIODS = [
  ["", "Any time"],
  ["15m", "Last 15 minutes"],
  ["1h", "Last hour"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
];

/** @type {WeakMap<HutchEvent, string>} */
const searchable = new WeakMap();

/** @param {HutchEvent} event @param {string[]} words */
function matches(event, words) {
  const { type, box, session, workflow } = event;
  const text =
    searchable.get(event) ??
    [type, box, session, workflow, summaryOf(event)].join(" ").toLowerCase();
  searchable.set(event, text);
  return words.every((word) => text.includes(word));
}

/** @param {HutchEvent} event @param {() => void} close */
function details(event, close) {
  return el(
    "aside.card.details",
    { "aria-label": "Event" },
    el(
      "header",
      null,
      el("h2", null, event.type),
      el("button.quiet", { "aria-label": "Close", onClick: close }, icon("close")),
    ),
    facts([
      ["Time", event.time],
      ["Number", String(event.seq)],
      ["Source", event.source === "guest" ? "The box's own word" : "Seen by the host"],
      ["Box", event.box && boxLink(event.box)],
      ["Session", event.session],
      ["Workflow", event.workflow],
    ]),
    el("pre", null, verbatim(JSON.stringify(event.data, null, 2))),
  );
}

/** Of one box, or of all with their names. @param {{query: URLSearchParams, box?: string, boxes?: Map<string, Box>}} props */
export function Timeline({ query, box, boxes }) {
  const [type, since, filter] = ["type", "since", "q"].map((name) => query.get(name) ?? "");
  const { events, hasOlder, error, loadOlder } = useEvents({ box, type, since });
  const [chosen, choose] = useState(/** @type {HutchEvent | null} */ (null));
  const items = useMemo(() => {
    const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
    return (words.length ? events?.filter((event) => matches(event, words)) : events) ?? [];
  }, [events, filter]);
  const loaded = events?.length ?? 0;

  /** @param {HutchEvent} event */
  function cells(event) {
    const link = { href: href(`boxes/${event.box}`), tabIndex: -1 };
    return [
      el("time.muted", { title: event.time }, moment(event.time)),
      ...(box ? [] : [event.box && el("a", link, boxes?.get(event.box)?.name ?? event.box)]),
      el("span.type", { class: toneOf(event) }, event.type),
      cut(summaryOf(event), 300),
    ];
  }

  function foot() {
    if (hasOlder && loaded < MOST_EVENTS) return el("p.loading", null, "Looking further back…");
    if (hasOlder) return el("p.loading", null, "Choose a type or a period to see older events.");
    if (items.length) return null;
    if (type || since || filter) return empty("search", "No event matches", "Try a wider filter.");
    const text = "All that hutch does or sees is noted here.";
    return empty("clock", "Nothing has happened yet", text, command("hutch run -- echo hello"));
  }

  const total = hasOlder ? `the newest ${count(loaded)}` : plural(loaded, "event");
  const oldest = items.at(-1)?.time;
  const isDated = oldest && moment(oldest) !== clock(oldest);
  const grid = {
    label: "Events",
    kind: `events ${box ? "" : "named"} ${isDated ? "dated" : ""}`,
    columns: ["Time", ...(box ? [] : ["Box"]), "Type", "What happened"],
    items,
    cells,
    rowHeight: 32,
    keyOf: (/** @type {HutchEvent} */ event) => event.seq,
    onOpen: choose,
    onMove: chosen ? choose : undefined,
    onNearEnd: error ? undefined : loadOlder,
  };
  return [
    el(
      "div.tools",
      null,
      search("Search events", filter, (value) => setQuery("q", value)),
      select("Type", type, TYPES, (value) => setQuery("type", value)),
      select("Period", since, PERIODS, (value) => setQuery("since", value)),
      events && el("span.muted.aside", null, filter ? `${count(items.length)} of ${total}` : total),
    ),
    Boolean(error || !events) && pending(error),
    events &&
      el("div.split", null, h(Grid, grid, foot()), chosen && details(chosen, () => choose(null))),
  ];
}

/** @param {{query: URLSearchParams}} props */
export function AllEvents({ query }) {
  const { boxes } = useBoxesById({}, 5000);
  return [heading("Timeline", "All boxes' events, newest first."), h(Timeline, { query, boxes })];
}
