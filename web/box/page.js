// One box: its heading, and its tabs.

import { h } from "../vendor/preact.js";
import { boxRoute, get, hasCode, post } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { nameOf, plural } from "../lib/format.js";
import { useLoad } from "../lib/poll.js";
import { href } from "../lib/router.js";
import { action } from "../ui/action.js";
import { heading, pending, stateOf, tierOf } from "../ui/parts.js";
import { askToStop } from "../views/stop-dialog.js";
import { liftButton } from "../views/stops.js";
import { Timeline } from "../views/timeline.js";
import { Access } from "./access.js";
import { Changes } from "./changes.js";
import { Files } from "./files.js";
import { Overview } from "./overview.js";
import { Screen } from "./screen.js";
import { Terminal } from "./terminal.js";

/** @type {Record<string, (box: Box, query: URLSearchParams) => Child>} */
const TABS = {
  Overview: (box) => h(Overview, { box }),
  Timeline: (box, query) => h(Timeline, { box: box.id, query }),
  Terminal: (box) => h(Terminal, { box }),
  Files: (box, query) => h(Files, { box, query }),
  Changes: (box) => h(Changes, { box }),
  Screen: (box) => h(Screen, { box }),
  Access: (box) => h(Access, { box }),
};

/** @param {Box} box */
function controls(box) {
  const { id, state, session, workflow, principal } = box;
  const scopes = [
    ...(state === "ended" ? [] : [{ kind: "box", name: id, shown: nameOf(box) }]),
    { kind: "session", name: session, principal },
    { kind: "workflow", name: workflow, principal },
  ];
  /** @param {string} label */
  const simply = (label) =>
    action({ label, run: async () => void (await post(`${boxRoute(id)}/${label.toLowerCase()}`)) });
  return el(
    "div.tools",
    null,
    box.stop && state !== "ended" && liftButton(box.stop),
    state === "running" && simply("Pause"),
    !box.stop && (state === "paused" || state === "failed") && simply("Resume"),
    el("button.danger", { onClick: () => askToStop(scopes) }, "Stop…"),
  );
}

/** @param {Box} box @param {number} asked */
function title(box, asked) {
  const waits = `Waits for ${plural(asked, "approval")}`;
  const parts = [box.name && box.id, box.image, `workflow ${box.workflow}`].filter(Boolean);
  return el(
    "header.heading",
    null,
    el(
      "div",
      null,
      el(
        "div.tools",
        null,
        el("a.crumb", { href: href("boxes") }, "Boxes"),
        el("h1", null, nameOf(box)),
        stateOf(box),
        tierOf(box),
        asked > 0 && el("a.badge.warn", { href: href("approvals") }, waits),
      ),
      el(
        "p.muted.parts",
        null,
        parts.map((part) => el("bdi", null, part)),
      ),
    ),
    controls(box),
  );
}

/** @param {{id: string, tab?: string, query: URLSearchParams, waiting: Approval[]}} props */
export function BoxPage({ id, tab, query, waiting }) {
  /** @param {AbortSignal} signal @returns {Promise<Box>} */
  const load = (signal) => get(boxRoute(id), { signal });
  const { last: box, error } = useLoad(load, [id], 2000);
  if (hasCode(error, "no_such_box")) {
    const note = "There is no such box now. One that was removed leaves its events.";
    return [heading(id, note), h(Timeline, { box: id, query })];
  }
  if (!box) return pending(error);

  const current = Object.keys(TABS).find((name) => name.toLowerCase() === tab) ?? "Overview";
  const links = Object.keys(TABS).map((name) => {
    const to = href(`boxes/${box.id}/${name.toLowerCase()}`);
    return el("a", { href: to, "aria-current": name === current ? "page" : undefined }, name);
  });
  const asked = waiting.filter((approval) => approval.box === box.id).length;
  return [
    title(box, asked),
    Boolean(error) && pending(error),
    el("nav.tabs", { "aria-label": "This box" }, links),
    // A name can come to mean another box.
    el("div.tab", { key: box.id }, TABS[current](box, query)),
  ];
}
