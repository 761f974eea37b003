// Figures and times, for people.

const grouped = new Intl.NumberFormat("en");

/** @param {number} n */
export const count = (n) => grouped.format(n);

/** @param {number} n @param {string} one */
export const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

/** @param {number} n */
const short = (n) => String(n < 10 ? Number(n.toFixed(1)) : Math.round(n));

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${short(bytes / 1024 ** power)} ${units[power]}`;
}

/** A sum that is not zero never looks like it. @param {number} usd */
export function dollars(usd) {
  if (usd > 0 && usd < 0.0001) return "<$0.0001";
  const maximumFractionDigits = usd > 0 && usd < 0.01 ? 4 : 2;
  return `$${usd.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits })}`;
}

/** @param {number} share */
export const percent = (share) => `${Math.round(share * 100)}%`;

/** @param {number} cpus */
export const cores = (cpus) => String(Number(cpus.toFixed(2)));

/** @param {number} seconds */
export function span(seconds) {
  const s = Math.max(0, Math.round(seconds));
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m`;
  const [hours, minutes] = [Math.floor(s / 3600), Math.floor(s / 60) % 60];
  if (hours < 48) return minutes ? `${hours}h ${minutes}m` : `${hours}h`;
  return `${Math.floor(hours / 24)}d`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${ms} ms`;
  return ms < 60000 ? `${short(ms / 1000)} s` : span(ms / 1000);
}

/** @param {string} time */
export const age = (time) => span((Date.now() - Date.parse(time)) / 1000);

/** @param {string} time */
export const timeLeft = (time) => span((Date.parse(time) - Date.now()) / 1000);

/** @param {...number} numbers */
const twoDigits = (...numbers) => numbers.map((n) => String(n).padStart(2, "0"));

/** @param {string | number | Date} time */
export function clock(time) {
  const date = new Date(time);
  return twoDigits(date.getHours(), date.getMinutes(), date.getSeconds()).join(":");
}

/** Local time, with the date unless it is today. @param {string | number | Date} time */
export function moment(time) {
  const date = new Date(time);
  if (date.toDateString() === new Date().toDateString()) return clock(date);
  const day = twoDigits(date.getFullYear(), date.getMonth() + 1, date.getDate()).join("-");
  return `${day} ${clock(date)}`;
}

/** @type {Record<Cap, {label: string, format: (n: number) => string}>} */
export const CAPS = {
  usd: { label: "Dollars", format: dollars },
  time: { label: "Time", format: span },
  net: { label: "Traffic", format: size },
  tool_calls: { label: "Tool calls", format: count },
  retries: { label: "Retries", format: count },
};

/** @param {Box} box */
export const nameOf = (box) => box.name ?? box.id;
