// Text from a box, made fit to read: nothing in it may hide, or reorder what is around it.

const UNSEEN = /((?:[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]|(?! )\p{Zs})+)/u;
const SHORT = new Map([
  ["\n", "\\n"],
  ["\r", "\\r"],
  ["\t", "\\t"],
]);

/** @param {number} code @param {number} digits */
const hex = (code, digits) => code.toString(16).padStart(digits, "0");

/** @param {string} character */
function spell(character) {
  const code = character.codePointAt(0) ?? 0;
  if (code < 0x80) return SHORT.get(character) ?? `\\x${hex(code, 2)}`;
  return code > 0xffff ? `\\u{${hex(code, 5)}}` : `\\u${hex(code, 4)}`;
}

/**
 * Ordinary text at the even indexes; at the odd ones, what could not be seen, spelled out.
 * @param {string} text
 */
export function pieces(text) {
  return text.split(UNSEEN).map((piece, i) => (i % 2 ? Array.from(piece, spell).join("") : piece));
}

/** For where there can be no markup. @param {string} text */
export const visible = (text) => pieces(text).join("");

/** All but printable ASCII is escaped, so no letter passes for another. @param {string} text */
export const ascii = (text) => text.replace(/[^ -~]/g, (c) => `\\u${hex(c.charCodeAt(0), 4)}`);

/** @param {string} text @param {number} most */
export const cut = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

/** The daemon's causes have no capital and no full stop. @param {string} text */
export function sentence(text) {
  return text
    .replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1))
    .replace(/[^.?!]$/, "$&.");
}
