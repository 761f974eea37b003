// One modal dialog at a time. The browser keeps the focus inside it, and closes it on Escape.

import { useLayoutEffect, useRef } from "../vendor/preact-hooks.js";
import { el } from "../lib/dom.js";
import { Store, useStore } from "../lib/store.js";

const shown = new Store(/** @type {{title: string, content: Child} | null} */ (null));

/** @param {string} title @param {Child} content */
export const openDialog = (title, content) => shown.set({ title, content });
export const closeDialog = () => shown.set(null);

export function Dialogs() {
  const dialog = useStore(shown);
  const ref = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => (dialog ? ref.current?.showModal() : ref.current?.close()), [dialog]);
  return el(
    "dialog",
    { ref, "aria-label": dialog?.title, onClose: () => ref.current?.open || closeDialog() },
    dialog && [el("h2", null, dialog.title), dialog.content],
  );
}
