// Keys only ever move about. None approves, grants or stops.

import { useLayoutEffect } from "../vendor/preact-hooks.js";
import { el } from "../lib/dom.js";
import { go, href } from "../lib/router.js";
import { closeDialog, openDialog } from "../ui/dialog.js";
import { SECTIONS } from "./sections.js";

export function showShortcuts() {
  const shortcuts = [
    ...SECTIONS.map(({ path, label }) => [`g ${path[0]}`, `Go to ${label}`]),
    ["/", "Filter"],
    ["j k", "Next and previous row; also the arrows"],
    ["Enter", "Open the row"],
    ["1 … 7", "A box's tabs"],
    ["Ctrl ]", "Leave the terminal"],
    ["?", "This list"],
  ];
  const rows = shortcuts.map(([keys, meaning]) => [
    el(
      "dt",
      null,
      keys.split(" ").map((key) => (key === "…" ? key : el("kbd", null, key))),
    ),
    el("dd", null, meaning),
  ]);
  openDialog("Keyboard shortcuts", [
    el("dl.facts.shortcuts", null, rows),
    el("div.tools.end", null, el("button", { onClick: closeDialog }, "Close")),
  ]);
}

/** @param {string} selector @returns {HTMLElement | null} */
const find = (selector) => document.querySelector(`main ${selector}`);

/** @param {string} key */
function enterGrid(key) {
  find(".grid")?.focus();
  find(".grid")?.dispatchEvent(new KeyboardEvent("keydown", { key }));
}

/** Returns whether the key meant anything. @param {string} key @param {string} previous */
function obey(key, previous) {
  const section = previous === "g" && SECTIONS.find(({ path }) => path[0] === key);
  if (section) go(href(section.path));
  else if (key === "?") showShortcuts();
  else if (key === "/") find("input[type=search]")?.focus();
  else if (key === "j" || key === "k") enterGrid(key);
  else if (/^[1-9]$/.test(key)) find(`.tabs a:nth-child(${key})`)?.click();
  else return false;
  return true;
}

export function useShortcuts() {
  useLayoutEffect(() => {
    let previous = "";
    /** @param {KeyboardEvent} event */
    function onKeyDown(event) {
      const { key, target } = event;
      if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
      if (!(target instanceof Element)) return;
      if (key === "ArrowDown" && target.matches("input[type=search]")) {
        event.preventDefault();
        return enterGrid(key);
      }
      if (target.closest("input, select, textarea, dialog")) return;
      if (obey(key, previous)) event.preventDefault();
      previous = key;
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);
}
