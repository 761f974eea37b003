// What surrounds every view.

import { h } from "../vendor/preact.js";
import { useErrorBoundary, useLayoutEffect, useRef } from "../vendor/preact-hooks.js";
import { BoxPage } from "../box/page.js";
import { lostSince } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { href, place } from "../lib/router.js";
import { useStore } from "../lib/store.js";
import { nextTheme, theme } from "../lib/theme.js";
import { Dialogs } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { notice, pending, prose } from "../ui/parts.js";
import { Toasts } from "../ui/toasts.js";
import { Approvals, useApprovals } from "./approvals.js";
import { Boxes } from "./boxes.js";
import { Cost } from "./cost.js";
import { Denials } from "./denials.js";
import { SECTIONS } from "./sections.js";
import { showShortcuts, useShortcuts } from "./shortcuts.js";
import { signOut } from "./sign-in.js";
import { Stops } from "./stops.js";
import { AllEvents } from "./timeline.js";

/** @param {import("../ui/icons.js").IconName} name @param {string} label @param {() => void} onClick */
function footButton(name, label, onClick) {
  return el("button.quiet", { onClick, "aria-label": label }, icon(name), el("span", null, label));
}

/** @param {{section: string, waiting: number}} props */
function Sidebar({ section, waiting }) {
  const links = SECTIONS.map(({ path, label, picture }) =>
    el(
      "a",
      { href: href(path), "aria-current": path === section ? "page" : undefined },
      icon(picture),
      el("span.label", null, label),
      path === "approvals" && waiting > 0 && el("span.count", null, waiting),
    ),
  );
  return el(
    "aside.sidebar",
    null,
    el("div.brand", null, el("img", { src: "icon.svg", alt: "" }), el("span", null, "hutch")),
    el("nav", { "aria-label": "Sections" }, links),
    el(
      "footer",
      null,
      footButton("theme", `Theme: ${useStore(theme)}`, nextTheme),
      footButton("keys", "Shortcuts", showShortcuts),
      footButton("leave", "Sign out", signOut),
    ),
  );
}

/** A view that fails leaves the others within reach. @param {{children?: Child}} props */
function Guarded({ children }) {
  const [error] = useErrorBoundary((thrown) => console.error(thrown));
  return error ? pending(error) : children;
}

/** @param {Date} since */
function lossNotice(since) {
  return notice(
    "bad",
    el("strong", null, `The daemon has not answered since ${clock(since)}. `),
    prose("What you see may be out of date. `hutch ls` starts it, and this page then carries on."),
  );
}

export function Frame() {
  const { parts, query } = useStore(place);
  const lost = useStore(lostSince);
  const approvals = useApprovals();
  const waiting = approvals.data?.items ?? [];
  const { path: section, label } = SECTIONS.find(({ path }) => path === parts[0]) ?? SECTIONS[0];
  const id = section === "boxes" ? parts[1] : undefined;
  const main = useRef(/** @type {HTMLElement | null} */ (null));
  useShortcuts();

  document.title = `${waiting.length ? `(${waiting.length}) ` : ""}${id ?? label} · hutch`;
  useLayoutEffect(() => {
    main.current?.scrollTo(0, 0);
    main.current?.focus();
  }, [section, id]);

  /** @type {Record<string, () => Child>} */
  const views = {
    boxes: () => (id ? h(BoxPage, { id, tab: parts[2], query, waiting }) : h(Boxes, { query })),
    approvals: () => h(Approvals, approvals),
    denials: () => h(Denials, null),
    stops: () => h(Stops, null),
    cost: () => h(Cost, { query }),
    timeline: () => h(AllEvents, { query }),
  };
  return el(
    "div.frame",
    null,
    h(Sidebar, { section, waiting: waiting.length }),
    el(
      "main",
      { ref: main, tabIndex: -1 },
      lost && lossNotice(lost),
      h(Guarded, { key: `${section}/${id}` }, views[section]()),
    ),
    h(Dialogs, null),
    h(Toasts, null),
  );
}
