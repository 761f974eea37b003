// A box's files. They are shown as text or saved, and never rendered.

import { h } from "../vendor/preact.js";
import { useState } from "../vendor/preact-hooks.js";
import { boxRoute, list, request } from "../lib/api.js";
import { ByteReader, rawOfText, readable, textOf } from "../lib/bytes.js";
import { el, verbatim } from "../lib/dom.js";
import { count, moment, size } from "../lib/format.js";
import { useLoad } from "../lib/poll.js";
import { go, href } from "../lib/router.js";
import { visible } from "../lib/text.js";
import { action } from "../ui/action.js";
import { Grid } from "../ui/grid.js";
import { icon } from "../ui/icons.js";
import { command, empty, notice, pending } from "../ui/parts.js";

const MOST_SHOWN = 256 << 10;
const MOST_SAVED = 256 << 20;
const ICONS = /** @type {const} */ ({
  directory: "folder",
  symlink: "link",
  file: "file",
  other: "file",
});

/** @typedef {{id: string, path: string, turn: number}} At A new turn reads it again. */

/** @param {string} id @param {string} path @param {AbortSignal} [signal] */
async function open(id, path, signal) {
  return new ByteReader(await request("GET", `${boxRoute(id)}/files`, { path, signal }));
}

/** @param {string} id @param {string} path */
async function download(id, path) {
  const reader = await open(id, path);
  const pieces = [];
  for await (const piece of reader.pieces(MOST_SAVED + 1)) pieces.push(piece.slice());
  reader.close();
  // With any other type, the blob could be opened as a page of this origin.
  const blob = new Blob(pieces, { type: "application/octet-stream" });
  if (blob.size > MOST_SAVED) throw new Error(`it is over ${size(MOST_SAVED)}: use hutch cp`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = visible(readable(path.slice(path.lastIndexOf("/") + 1)));
  link.click();
  setTimeout(URL.revokeObjectURL, 60000, link.href);
}

/** @param {At} props */
function Content({ id, path, turn }) {
  /** @param {AbortSignal} signal */
  async function load(signal) {
    const reader = await open(id, path, signal);
    const bytes = await reader.take(MOST_SHOWN + 1).finally(() => reader.close());
    return { text: textOf(bytes.subarray(0, MOST_SHOWN)), isCut: bytes.length > MOST_SHOWN };
  }
  const { data, error } = useLoad(load, [id, path, turn]);
  if (!data) return pending(error);
  if (data.text === null) return empty("file", "This is not text", "Download it to look inside.");
  if (!data.text) return empty("file", "This file is empty", "");
  return [
    data.isCut &&
      notice("warn", `This is the first ${size(MOST_SHOWN)}. Download it for the rest.`),
    el("pre.content", { tabIndex: 0, "aria-label": "Content" }, verbatim(data.text)),
  ];
}

/** @param {Entry} entry */
const leadsToDirectory = (entry) => (entry.target_type ?? entry.type) === "directory";

/** @param {At} props */
function Listing({ id, path, turn }) {
  /** @param {AbortSignal} signal @returns {Promise<Page<Entry>>} */
  async function load(signal) {
    const page = await list(`${boxRoute(id)}/files/list`, {
      path,
      query: { details: true },
      signal,
    });
    page.items.sort((a, b) => Number(leadsToDirectory(b)) - Number(leadsToDirectory(a)));
    return page;
  }
  const { data, error } = useLoad(load, [id, path, turn]);
  /** @param {Entry} entry */
  function placeOf(entry) {
    const inner = `${path.replace(/\/$/, "")}/${rawOfText(entry.name)}`;
    return href(`boxes/${id}/files`, { [leadsToDirectory(entry) ? "path" : "file"]: inner });
  }
  /** @param {Entry} entry */
  const cells = (entry) => [
    [
      icon(ICONS[entry.type]),
      el("a", { href: placeOf(entry), tabIndex: -1 }, readable(rawOfText(entry.name))),
      entry.target && el("bdi.muted", null, ` → ${readable(rawOfText(entry.target))}`),
    ],
    entry.type === "file" && size(entry.size),
    el("span.muted", null, entry.mode),
    el("span.muted", null, moment(entry.modified_at)),
  ];
  if (error) return pending(error);
  const copy = command(`hutch cp FILE ${id}:/workspace/`);
  // The grid stays while the next directory loads, and so keeps the focus.
  return h(
    Grid,
    {
      label: "Files",
      kind: "files",
      columns: ["Name", "Size", "Mode", "Modified"],
      items: data?.items ?? [],
      rowHeight: 34,
      keyOf: (entry) => rawOfText(entry.name),
      cells,
      onOpen: (entry) => go(placeOf(entry)),
    },
    !data && pending(null),
    data?.next && el("p.loading", null, `Only the first ${count(data.items.length)} are listed.`),
    data?.items.length === 0 &&
      empty("folder", "This directory is empty", "To copy a file in:", copy),
  );
}

/** @param {string} id @param {string} path */
function trail(id, path) {
  const names = path.split("/").filter(Boolean);
  const steps = ["", ...names].map((name, i) => {
    const text = i ? readable(name) : "root";
    const to = href(`boxes/${id}/files`, { path: `/${names.slice(0, i).join("/")}` });
    return i === names.length ? el("strong", null, text) : el("a.crumb", { href: to }, text);
  });
  return el("nav.trail", { "aria-label": "Path" }, steps);
}

/** Each look is an event on the box's timeline, so nothing here polls. @param {{box: Box, query: URLSearchParams}} props */
export function Files({ box, query }) {
  const [turn, setTurn] = useState(0);
  const { id } = box;
  if (box.state === "ended") {
    return empty(
      "folder",
      "Its files are gone",
      "A box's files end with it. A project's changes are kept.",
    );
  }
  const file = query.get("file");
  const path = file ?? query.get("path") ?? (box.at_home ? "/home/user" : "/workspace");
  return [
    el(
      "div.tools",
      null,
      trail(id, path),
      el("button.aside", { onClick: () => setTurn(turn + 1) }, "Refresh"),
      file && action({ label: "Download", run: () => download(id, file) }),
    ),
    h(file ? Content : Listing, { id, path, turn }),
  ];
}
