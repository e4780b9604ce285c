// Numbers, sizes and times as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const number = (n) => whole.format(n);

/** @param {number} n */
export const compact = (n) => short.format(n < 10 ? Math.round(n * 10) / 10 : n);

/**
 * @param {number} n
 * @param {string} noun
 */
export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1024) return counted(bytes, "byte");
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), 3);
  return `${(bytes / 1024 ** power).toFixed(1)} ${["KiB", "MiB", "GiB"][power - 1]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds > 0 && seconds < 1) return `${Math.ceil(seconds * 1000)}ms`;
  const s = Math.max(Math.floor(seconds), 0);
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${s % 60}s`;
  if (s < 86400) return `${Math.floor(s / 3600)}h ${Math.floor(s / 60) % 60}m`;
  return `${Math.floor(s / 86400)}d ${Math.floor(s / 3600) % 24}h`;
}

let skew = 0;

/**
 * Follows the host's clock where the browser's is wrong.
 * @param {string | null} date the Date header of an answer, which has whole seconds
 */
export function setClock(date) {
  const difference = Date.parse(date ?? "") - Date.now();
  skew = Math.abs(difference) > 3000 ? difference : 0;
}

/** @param {string} time */
export const secondsSince = (time) => (Date.now() + skew - Date.parse(time)) / 1000;

/** @param {string} time */
export function relative(time) {
  const seconds = Math.trunc(secondsSince(time));
  if (seconds === 0) return "now";
  return seconds > 0 ? `${duration(seconds)} ago` : `in ${duration(-seconds)}`;
}

/**
 * @param {string} time
 * @param {string} [timeZone] the browser's unless given
 */
export function absolute(time, timeZone) {
  try {
    // Swedish dates are written as ISO 8601 has them.
    const date = new Date(time);
    const hours = date.toLocaleTimeString("en-GB", { timeZone, timeZoneName: "short", hour: "2-digit", minute: "2-digit", second: "2-digit" });
    return `${date.toLocaleDateString("sv", { timeZone })} ${hours}`;
  } catch {
    return time; // The browser does not know the zone.
  }
}

/** @param {string | number} time */
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");
