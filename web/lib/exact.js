// JSON as a person who approves it must see it: whole, in ASCII, and with no number rounded.

import { ascii } from "./text.js";

class Digits {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }
}

/** Numbers become objects that only exactJson() reads. @param {string} text */
export function parseExactly(text) {
  /** @param {string} _ @param {unknown} value @param {{source?: string}} [context] */
  function keep(_, value, context) {
    if (typeof value !== "number") return value;
    const isExact = Math.abs(value) <= Number.MAX_SAFE_INTEGER;
    return new Digits(context?.source ?? `${value}${isExact ? "" : " (rounded by this browser)"}`);
  }
  return JSON.parse(text, keep);
}

/** @param {unknown} value @returns {string} */
export function exactJson(value, indent = "") {
  if (value instanceof Digits) return value.text;
  if (value === null || typeof value !== "object") return ascii(JSON.stringify(value));
  // Deep nesting must not push the text out of sight.
  const inner = indent.length < 24 ? `${indent}  ` : indent;
  const isArray = Array.isArray(value);
  const members = Object.entries(value).map(
    ([key, member]) => `${inner}${isArray ? "" : `${exactJson(key)}: `}${exactJson(member, inner)}`,
  );
  const [open, close] = isArray ? "[]" : "{}";
  return members.length ? `${open}\n${members.join(",\n")}\n${indent}${close}` : open + close;
}

/** As JSON.parse(), but an integer that it would round stays whole in JSON.stringify(). @param {string} text */
export function parseKeepingDigits(text) {
  const { rawJSON } = /** @type {{rawJSON?: (text: string) => object}} */ (JSON);
  // A reviver is slow, and seldom needed.
  if (!rawJSON || !/[:,[]-?\d{16}/.test(text)) return JSON.parse(text);
  /** @param {string} _ @param {unknown} value @param {{source?: string}} [context] */
  function keep(_, value, context) {
    const isLarge = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
    return isLarge && context?.source ? rawJSON?.(context.source) : value;
  }
  return JSON.parse(text, keep);
}
