// Figures as text. One that the daemon does not know is a dash.

/** @typedef {number | null | undefined} Figure */

export const NONE = "–";

/** @param {number} number */
const rounded = (number) => number.toLocaleString("en", { maximumSignificantDigits: 3 });

/** @param {number} number a price or a quantity, where its size matters and not its digits */
export const amount = (number) => number.toLocaleString("en", { maximumSignificantDigits: 4 });

/** @param {Figure} number */
export const count = (number) => (typeof number === "number" ? number.toLocaleString("en") : NONE);

/** @param {Figure} share */
export const percent = (share) =>
  typeof share === "number" ? `${Math.floor(share * 100)}%` : NONE;

/**
 * @param {Figure} number
 * @param {[number, string][]} units each with its size, the smallest first
 */
function inUnits(number, units) {
  if (typeof number !== "number" || !Number.isFinite(number)) return NONE;
  const [size, unit] = units.filter(([least]) => number >= least).pop() || units[0];
  return `${rounded(number / size)}\u00a0${unit}`;
}

/** @param {Figure} size */
export const bytes = (size) =>
  inUnits(size, ["B", "KiB", "MiB", "GiB", "TiB"].map((unit, power) => [1024 ** power, unit]));

/** @param {Figure} seconds */
export const duration = (seconds) =>
  seconds === 0 ? "0\u00a0s" : inUnits(seconds,
    [[1e-6, "µs"], [1e-3, "ms"], [1, "s"], [60, "min"], [3600, "h"], [86400, "d"]]);

/** @param {Figure} joules */
export const energy = (joules) => inUnits(joules, [[1, "J"], [1e3, "kJ"], [1e6, "MJ"]]);

/** @param {Figure} celsius */
export const temperature = (celsius) =>
  typeof celsius === "number" ? `${Math.round(celsius)} °C` : NONE;

/**
 * In the viewer's zone, with the day unless it is today.
 * @param {string | number | null | undefined} when RFC 3339, or milliseconds since 1970
 */
export function time(when) {
  if (!when) return NONE;
  const date = new Date(when);
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday ? date.toLocaleTimeString() : date.toLocaleString();
}

/** @param {number} number @param {string} noun */
export const several = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
