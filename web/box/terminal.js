// A shell in the box. It outlives the page, and is found again by its tag.

import { h } from "../vendor/preact.js";
import { useLayoutEffect, useRef, useState } from "../vendor/preact-hooks.js";
import { boxRoute, call, list, post } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { useLoad } from "../lib/poll.js";
import { action } from "../ui/action.js";
import { command, empty, pending } from "../ui/parts.js";
import { openEmulator } from "./emulator.js";
import { relay } from "./relay.js";

const TAG = "hutch dashboard";
const SHELL = {
  argv: ["/bin/sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"],
  env: { TERM: "xterm-256color" },
  tty: { rows: 24, cols: 80 },
  stdin: true,
  tag: TAG,
};

/** @param {{route: string, again: Child}} props */
function Session({ route, again }) {
  const ref = useRef(/** @type {HTMLElement | null} */ (null));
  const [end, setEnd] = useState(/** @type {{text?: string, error?: unknown} | null} */ (null));
  useLayoutEffect(() => {
    const running = new AbortController();
    const { signal } = running;
    openEmulator(/** @type {HTMLElement} */ (ref.current), signal)
      .then((emulator) => relay(emulator, route, signal))
      .then((text) => setEnd({ text }))
      .catch((error) => setEnd({ error }));
    return () => running.abort();
  }, [route]);

  const leave = [el("kbd", null, "Ctrl"), " ", el("kbd", null, "]"), " leaves the terminal"];
  const close = action({ label: "Close the shell", run: () => call("DELETE", route) });
  return [
    el(
      "div.tools",
      null,
      el("span.muted", { role: "status" }, end ? end.text : leave),
      el("span.aside", null, end ? again : close),
    ),
    Boolean(end?.error) && pending(end?.error),
    el("div.console", null, el("div", { ref })),
  ];
}

/** @param {{box: Box}} props */
export function Terminal({ box }) {
  const processes = `${boxRoute(box.id)}/processes`;
  const [started, setStarted] = useState(/** @type {Process | null} */ (null));
  /** @param {AbortSignal} signal @returns {Promise<Page<Process>>} */
  const load = (signal) => list(processes, { signal });
  const { data, error } = useLoad(load, [processes]);
  const shell = started ?? data?.items.findLast(({ tag, tty }) => tty && tag === TAG);
  const start = action({
    label: "Open a shell",
    tone: "primary",
    run: async () => setStarted(await post(processes, SHELL)),
  });
  if (shell) return h(Session, { key: shell.id, route: `${processes}/${shell.id}`, again: start });
  if (box.state === "ended")
    return empty("terminal", "The box has ended", "Nothing can run in it.");
  if (!data) return pending(error);
  return empty(
    "terminal",
    "A shell in this box",
    "It has the box's rules and limits, and runs until you close it.",
    start,
    command(`hutch shell ${box.id}`),
  );
}
