// A file's name may be any bytes. Those are kept as `raw` strings, with a character for each byte.

const strict = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const lossy = new TextDecoder("utf-8", { ignoreBOM: true });

/** @param {string} raw */
export const bytesOf = (raw) => Uint8Array.from(raw, (c) => c.charCodeAt(0));

/** @param {Uint8Array} bytes */
export const rawOf = (bytes) => Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");

/** @param {ApiText} text */
export function rawOfText(text) {
  return typeof text === "string" ? rawOf(new TextEncoder().encode(text)) : atob(text.base64);
}

/** @param {string} character */
const hex = (character) => character.charCodeAt(0).toString(16).padStart(2, "0");

/** @param {string} raw */
export const percentEncoded = (raw) => raw.replace(/[^\w./-]/g, (c) => `%${hex(c)}`);

/** @param {string} raw */
export function readable(raw) {
  try {
    return strict.decode(bytesOf(raw));
  } catch {
    return raw.replace(/[^\0-\x7f]/g, (c) => `\\x${hex(c)}`);
  }
}

/**
 * Null for what is binary. As in `hutch diff`, one NUL does not hide a script.
 * @param {Uint8Array} bytes
 */
export function textOf(bytes) {
  const isScript = bytes[0] === 0x23 && bytes[1] === 0x21;
  if (!isScript && bytes.includes(0)) {
    const controls = bytes.reduce((n, byte) => n + Number(byte < 9 || (byte > 13 && byte < 32)), 0);
    if (controls > bytes.length / 20) return null;
  }
  return lossy.decode(bytes);
}

/** Reads a response a piece at a time, and never holds more of it than is asked for. */
export class ByteReader {
  #reader;
  /** @type {Uint8Array} */
  #held = new Uint8Array();

  /** @param {Response} response */
  constructor(response) {
    this.#reader = (response.body ?? new Blob().stream()).getReader();
  }

  /** Gives out up to `size` bytes, and fewer only at the end. @param {number} size */
  async *pieces(size) {
    for (let left = size; left > 0;) {
      if (!this.#held.length) {
        const { value } = await this.#reader.read();
        if (!value) return;
        this.#held = value;
      }
      const piece = this.#held.subarray(0, left);
      this.#held = this.#held.subarray(piece.length);
      left -= piece.length;
      yield piece;
    }
  }

  /** @param {number} size */
  async take(size) {
    const bytes = new Uint8Array(size);
    let filled = 0;
    for await (const piece of this.pieces(size)) {
      bytes.set(piece, filled);
      filled += piece.length;
    }
    return bytes.subarray(0, filled);
  }

  /** @param {number} size */
  async skip(size) {
    for await (const piece of this.pieces(size)) void piece;
  }

  close() {
    this.#reader.cancel().catch(() => {});
  }
}
