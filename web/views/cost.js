import { get } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { count, dollars, percent, plural } from "../lib/format.js";
import { useLoad } from "../lib/poll.js";
import { href, setQuery } from "../lib/router.js";
import { command, empty, heading, pending, prose, select, table } from "../ui/parts.js";

const MOST_ROWS = 500;
const PERIODS = [
  ["", "All time"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
];
const OUTCOMES = /** @type {const} */ (["successes", "failures", "infrastructure", "unrated"]);
const COLUMNS = ["Workflow", "Outcomes", "Boxes", "Success rate", "Models", "Tools", "Box time"];

/** @param {number | null} value @param {(n: number) => string} format */
const orDash = (value, format) => (value === null ? "–" : format(value));

/** @param {CostRow} row */
function outcomeBar(row) {
  const label = OUTCOMES.map((name) => `${name}: ${count(row[name])}`).join(", ");
  const shares = OUTCOMES.filter((name) => row[name]).map((name) =>
    el("span", { class: name, style: { flexGrow: row[name] } }),
  );
  return el("div.outcomes", { role: "img", "aria-label": label, title: label }, shares);
}

/** @param {CostRow} row */
function cells(row) {
  const { workflow = "", profile, principal } = row;
  return [
    el(
      "div.stack",
      null,
      el("a", { href: href("boxes", { q: workflow, show: "all" }) }, workflow),
      el("small.muted", null, `${profile} · ${principal}`),
    ),
    outcomeBar(row),
    count(row.boxes),
    orDash(row.success_rate, percent),
    ...[row.model_usd, row.tools_usd, row.box_usd, row.total_usd].map(dollars),
    el("strong", null, orDash(row.usd_per_success, dollars)),
  ];
}

/** @param {string} label @param {string} figure @param {string} note */
function tile(label, figure, note) {
  return el(
    "section.card.tile",
    { "aria-label": label },
    el("h2", null, label),
    el("strong", null, figure),
    el("p.muted", null, note),
  );
}

/** @param {{rows: CostRow[], total: CostRow}} report */
function figures({ rows, total }) {
  const dearest = rows.toSorted((a, b) => b.total_usd - a.total_usd).slice(0, MOST_ROWS);
  const rated = `${count(total.successes)} of ${count(total.successes + total.failures)} rated`;
  const legend = OUTCOMES.map((name) => el("span", null, el("i", { class: name }), name));
  return [
    el(
      "div.tiles",
      null,
      tile("Cost of a success", orDash(total.usd_per_success, dollars), "Failed work counts too"),
      tile("Total", dollars(total.total_usd), `For ${plural(total.boxes, "box", "boxes")}`),
      tile("Success rate", orDash(total.success_rate, percent), rated),
    ),
    table([...COLUMNS, "Total", "Per success"], dearest.map(cells), "cost"),
    el("p.legend.muted", null, legend),
    rows.length > MOST_ROWS &&
      el("p.muted", null, prose(`These are the dearest ${MOST_ROWS}. \`hutch cost\` has all.`)),
    total.unrated === total.boxes &&
      el("p.muted", null, prose("Say how a box's work turned out: `hutch outcome ID success`")),
  ];
}

/** @param {{query: URLSearchParams}} props */
export function Cost({ query }) {
  const since = query.get("since") ?? "";
  const load = (/** @type {AbortSignal} */ signal) => get("/v1/cost", { query: { since }, signal });
  const { data, error } = useLoad(load, [since], 5000);
  const none = () =>
    empty(
      "cost",
      "No work to count yet",
      "Give boxes a workflow, and say how each turned out.",
      command("hutch create --name work --workflow triage"),
      command("hutch outcome work success"),
    );
  return [
    heading(
      "Cost",
      "What each workflow spends, and what a success costs.",
      select("Period", since, PERIODS, (value) => setQuery("since", value)),
    ),
    data ? (data.rows.length ? figures(data) : none()) : pending(error),
  ];
}
