// The only way that the page makes elements, so that every string is text, and visible.

import { h } from "../vendor/preact.js";
import { pieces, visible } from "./text.js";

const MOST_MARKS = 200;

/** @param {string} text @returns {Child} */
function marked(text) {
  const parts = pieces(text);
  if (parts.length === 1 || parts.length > 2 * MOST_MARKS) return parts.join("");
  return parts.map((part, i) => (i % 2 ? h("span", { class: "escape" }, part) : part));
}

/** @param {Child} child @returns {Child} */
function safe(child) {
  if (typeof child === "string") return marked(child);
  return Array.isArray(child) ? child.map(safe) : child;
}

/**
 * @param {string} selector A tag and its classes, such as `p.note`.
 * @param {Record<string, any> | null} [attributes]
 * @param {...Child} children
 */
export function el(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const props = { ...attributes };
  if (props.class) classes.push(props.class);
  if (classes.length) props.class = classes.join(" ");
  for (const name of ["title", "aria-label", "alt"]) {
    if (props[name]) props[name] = visible(props[name]);
  }
  return h(tag, props, ...children.map(safe));
}

/** Text whose line breaks and tabs are meant as such. @param {string} text */
export function verbatim(text) {
  const parts = text.split(/([\n\t]+)/);
  const whole = () => parts.map((part, i) => (i % 2 ? part : visible(part))).join("");
  const isLong = parts.length > 2 * MOST_MARKS;
  return h("span", null, isLong ? whole() : parts.map((part, i) => (i % 2 ? part : marked(part))));
}
