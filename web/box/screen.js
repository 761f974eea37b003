// What a box's browser or desktop shows, about once a second.

import { h } from "../vendor/preact.js";
import { useLayoutEffect, useMemo, useState } from "../vendor/preact-hooks.js";
import { boxRoute, call, explain, get, hasCode, post, request } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { useLoad } from "../lib/poll.js";
import { cut } from "../lib/text.js";
import { action } from "../ui/action.js";
import { badge, command, empty, notice, pending, prose, select } from "../ui/parts.js";

/** @typedef {{running: boolean, tabs?: {url: string, title: string, current: boolean}[], taken_over?: boolean}} Source */

const SOURCES = [
  ["desktop", "Desktop"],
  ["browser", "Browser"],
];

/** @param {{route: string, name: string}} props */
function Picture({ route, name }) {
  /** @param {AbortSignal} signal */
  async function load(signal) {
    const query = { format: "jpeg" };
    const response = await request("GET", `${route}/screenshot`, { query, signal });
    // Whatever the box sent, it must not become a document of this origin.
    return new Blob([await response.arrayBuffer()], { type: "image/jpeg" });
  }
  const { last, error } = useLoad(load, [route], 1000);
  const url = useMemo(() => last && URL.createObjectURL(last), [last]);
  useLayoutEffect(() => () => void (url && setTimeout(URL.revokeObjectURL, 5000, url)), [url]);
  const isStale = Boolean(error) && !hasCode(error, "no_browser", "no_desktop");
  return el(
    "div.screen",
    null,
    url ? el("img", { src: url, alt: `The box's ${name}` }) : !isStale && pending(null),
    isStale && notice("warn", prose(explain(error))),
  );
}

/** A page chose its title and address, so neither is a link. @param {Source} browser */
function pageLine({ tabs = [] }) {
  const tab = tabs.find(({ current }) => current);
  return [
    tab &&
      el(
        "div.stack.grow",
        null,
        el("strong", null, cut(tab.title, 200) || "Untitled"),
        el("small.muted", null, cut(tab.url, 300)),
      ),
    tabs.length > 1 && badge(`${tabs.length} tabs`),
  ];
}

/** @param {{route: string, isTakenOver: boolean}} props */
function DesktopControls({ route, isTakenOver }) {
  const [link, setLink] = useState("");
  /** @param {boolean} control */
  const view = (control) => async () => {
    const url = new URL((await post(`${route}/view`, { control })).url);
    if (url.origin === location.origin || !/^https?:$/.test(url.protocol)) {
      throw new Error("the live view has no origin of its own");
    }
    setLink(url.href);
    open(url, "_blank", "noopener,noreferrer");
  };
  async function handBack() {
    await call("DELETE", `${route}/control`);
    setLink("");
    return "The agent has the desktop again.";
  }
  const again = { href: link, target: "_blank", rel: "noopener noreferrer" };
  return [
    isTakenOver ? badge("A person has control", "warn") : badge("The agent has control"),
    el("span.aside", null, link && el("a", again, "The live view is in another tab")),
    action({ label: isTakenOver ? "Open with control" : "Watch live", run: view(isTakenOver) }),
    isTakenOver
      ? action({ label: "Hand back", tone: "primary", run: handBack })
      : action({ label: "Take over", tone: "primary", run: view(true) }),
  ];
}

/** @param {{box: Box}} props */
export function Screen({ box }) {
  const [wanted, setWanted] = useState("");
  const [last, setLast] = useState("");
  const route = boxRoute(box.id);
  const isLive = box.state !== "ended";
  /** @param {AbortSignal} signal @returns {Promise<Source[]>} */
  const load = (signal) =>
    Promise.all(isLive ? SOURCES.map(([name]) => get(`${route}/${name}`, { signal })) : []);
  const { data, error } = useLoad(load, [route, isLive], 1000);
  const running = SOURCES.filter((_, i) => data?.[i]?.running);
  const [name] = running.find(([each]) => each === wanted) ?? running[0] ?? [];
  useLayoutEffect(() => void (name && setLast(name)), [name]);

  if (!isLive) return empty("screen", "The box has ended", "Its screen went with it.");
  if (!data) return pending(error);
  if (!name) {
    return [
      last && notice("warn", `The ${last} has closed or crashed. The next action starts another.`),
      empty(
        "screen",
        "Nothing is on screen",
        "A browser or a desktop shows here from its first action on. These boxes have one:",
        command("hutch create --profile browser"),
        command("hutch create --profile desktop"),
      ),
    ];
  }
  const [desktop, browser] = data;
  const source = `${route}/${name}`;
  return [
    el(
      "div.tools",
      null,
      running.length > 1 && select("Screen", name, running, setWanted),
      name === "browser"
        ? pageLine(browser)
        : h(DesktopControls, { route: source, isTakenOver: Boolean(desktop.taken_over) }),
    ),
    h(Picture, { route: source, name }),
  ];
}
