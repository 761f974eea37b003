// Reads the archive in which a box reports its changes (src/tree/project/archive.h). The box wrote
// it, so all of it is bounded.

import { ByteReader, bytesOf, rawOf } from "./bytes.js";

const BLOCK = 512;
const MOST_FILES = 5000;
const MOST_CONTENT = 1 << 20;
const MOST_HELD = 64 << 20;
const MOST_READ = 1 << 30;
const MOST_NOTES = 8 << 20;
const [REMOVED, UNREADABLE, TIP] = [1, 2, 3];

/**
 * @typedef {object} Version
 * @property {"absent" | "file" | "executable" | "link" | "unreadable"} kind
 * @property {number} size
 * @property {Uint8Array | null} bytes Null if it is too large to show.
 */
/** @typedef {Version & {path: string}} Change The path is raw bytes. */

/** @param {string} what */
const refusal = (what) => new Error(`the box's report of its changes ${what}: use \`hutch diff\``);

/** @param {Uint8Array} block @param {number} at @param {number} length */
const field = (block, at, length) => rawOf(block.subarray(at, at + length)).split("\0")[0];

/** @param {Uint8Array} bytes */
function paxRecords(bytes) {
  /** @type {Map<string, string>} */
  const records = new Map();
  for (let rest = rawOf(bytes); rest;) {
    const [head, length, key] = /^(\d+) ([^=]+)=/.exec(rest) ?? [];
    if (!head || Number(length) <= head.length) throw refusal("is damaged");
    records.set(key, rest.slice(head.length, Number(length) - 1));
    rest = rest.slice(Number(length));
  }
  return records;
}

/** What the consumer does not take of an entry is skipped. @param {ByteReader} reader */
async function* entries(reader) {
  let pax = new Map();
  for (let read = 0, headers = 0; ; headers++) {
    const block = await reader.take(BLOCK);
    if (block.length < BLOCK || !block[0]) return;
    const size = Number(pax.get("size") ?? parseInt(field(block, 124, 12), 8));
    // Our guest writes no prefix, and with one `hutch apply` would see another path than this page.
    if (!Number.isSafeInteger(size) || size < 0 || block[345]) throw refusal("is damaged");
    let left = Math.ceil(size / BLOCK) * BLOCK;
    read += BLOCK + left;
    if (read > MOST_READ || headers > 50 * MOST_FILES) throw refusal("is too large for this page");
    const content = () => ((left -= size), reader.take(size));
    const type = field(block, 156, 1);
    if (type === "x" && size <= 64 << 10 && !pax.size) {
      pax = paxRecords(await content());
    } else if (["0", "2", "5"].includes(type)) {
      const path = pax.get("path") ?? field(block, 0, 100);
      const link = pax.get("linkpath") ?? field(block, 157, 100);
      pax = new Map();
      yield { type, path, link, size, content, mode: parseInt(field(block, 100, 8), 8) };
    } else {
      throw refusal("is damaged");
    }
    await reader.skip(left);
  }
}

/** The fields of a message (src/wire/msg.h). @param {Uint8Array} bytes */
function* fields(bytes) {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  for (let at = 0; at + 5 <= bytes.length;) {
    const end = at + 5 + view.getUint32(at + 1);
    yield { tag: bytes[at], value: rawOf(bytes.subarray(at + 5, Math.min(end, at + 4101))) };
    at = end;
  }
}

/** @param {Response} response */
export async function readChanges(response) {
  const reader = new ByteReader(response);
  const report = { files: /** @type {Change[]} */ ([]), omitted: 0, hasCommits: false };
  /** @param {Change} change */
  const add = (change) =>
    report.files.length < MOST_FILES ? report.files.push(change) : report.omitted++;
  let held = 0;
  try {
    for await (const { type, path, link, size, mode, content } of entries(reader)) {
      if (path === "summary") {
        if (size > MOST_NOTES) throw refusal("is too large for this page");
        for (const { tag, value } of fields(await content())) {
          if (tag === REMOVED) add({ path: value, kind: "absent", size: 0, bytes: null });
          if (tag === UNREADABLE) add({ path: value, kind: "unreadable", size: 0, bytes: null });
          if (tag === TIP && value) report.hasCommits = true;
        }
        report.files.sort((a, b) => (a.path < b.path ? -1 : 1));
        return report;
      }
      const name = path.slice("files/".length);
      if (!path.startsWith("files/") || type === "5") continue;
      if (type === "2") {
        add({ path: name, kind: "link", size: link.length, bytes: bytesOf(link) });
      } else {
        const fits = size <= MOST_CONTENT && (held += size) <= MOST_HELD;
        const kind = mode & 0o100 ? "executable" : "file";
        add({ path: name, kind, size, bytes: fits ? await content() : null });
      }
    }
  } finally {
    reader.close();
  }
  throw refusal("was cut short");
}
