// xterm.js, within the page's content security policy, and deaf to what a box should not ask.

import "./scripted-styles.js";

const [OSC_LINK, OSC_CLIPBOARD] = [8, 52];
const THEME = {
  background: "#151716",
  foreground: "#e4e6e3",
  cursor: "#5eead4",
  selectionBackground: "#2f5f59",
};
let failures = 0;

/** @returns {Promise<[typeof import("../vendor/xterm.js"), typeof import("../vendor/xterm-fit.js")]>} */
async function loadLibrary() {
  // A browser remembers an import that failed, as one does while the daemon is lost.
  const anew = failures ? `#${failures}` : "";
  try {
    return await Promise.all([
      import(`../vendor/xterm.js${anew}`),
      import(`../vendor/xterm-fit.js${anew}`),
    ]);
  } catch (error) {
    failures++;
    throw error;
  }
}

/** It fills `parent` until the signal is aborted. @param {HTMLElement} parent @param {AbortSignal} signal */
export async function openEmulator(parent, signal) {
  const [{ Terminal }, { FitAddon }] = await loadLibrary();
  signal.throwIfAborted();
  const emulator = new Terminal({
    fontFamily: getComputedStyle(parent).getPropertyValue("--mono"),
    fontSize: 13,
    lineHeight: 1.2,
    scrollback: 5000,
    minimumContrastRatio: 3,
    logLevel: "off",
    theme: THEME,
  });
  for (const code of [OSC_LINK, OSC_CLIPBOARD])
    emulator.parser.registerOscHandler(code, () => true);
  emulator.attachCustomKeyEventHandler((event) => {
    const leaves = event.ctrlKey && event.key === "]";
    if (leaves) /** @type {HTMLElement} */ (document.querySelector(".tabs [aria-current]")).focus();
    return !leaves;
  });
  const fit = new FitAddon();
  emulator.loadAddon(fit);
  emulator.open(parent);
  fit.fit();
  emulator.focus();
  const observer = new ResizeObserver(() => fit.fit());
  observer.observe(parent);
  signal.addEventListener("abort", () => {
    observer.disconnect();
    emulator.dispose();
  });
  return emulator;
}
