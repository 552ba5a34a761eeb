// Numbers as the C of a native node reads and writes them, since outputs are compared as bytes.
/* global BigInt */

import { Failure, inability } from "./failure.js";

export const I32 = 0x7f, I64 = 0x7e, F32 = 0x7d, F64 = 0x7c;

const SMALLEST_NORMAL = 2 ** -1022;

/**
 * printf's %.*g.
 * @param {number} number finite @param {number} precision
 */
function formatReal(number, precision) {
  const sign = number < 0 || Object.is(number, -0) ? "-" : "", size = Math.abs(number);
  /* JavaScript rounds a tie up, and C to the even digit. */
  const exact = size.toExponential(100);
  const isTieAtEven = /^[02468]50*e/.test(exact.slice(precision));
  const [mantissa, power] = (isTieAtEven ? exact : size.toExponential(precision - 1)).split("e");
  const digits = mantissa.replace(".", "").slice(0, precision), exponent = Number(power);
  const isPlain = exponent >= -4 && exponent < precision;
  const padded = "0".repeat(isPlain ? Math.max(0, -exponent) : 0) + digits;
  const point = isPlain ? Math.max(exponent, 0) + 1 : 1;
  const text = `${padded.slice(0, point)}.${padded.slice(point)}`.replace(/\.?0*$/, "");
  return sign + text + (isPlain ? "" : `e${power[0]}${power.slice(1).padStart(2, "0")}`);
}

/**
 * Gives each number as {"": its source}, since a double can hold neither 2^60 + 1 nor the
 * difference between 1 and 1.0.
 * @param {string} json
 */
export const parseWithNumerals = (json) => JSON.parse(
  json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/gi, (token) =>
    token[0] === "\"" ? token : `{"":"${token}"}`));

/**
 * As Jansson writes it, with the fewest digits.
 * @param {any} numeral
 */
export function numeralText(numeral) {
  const source = numeral ? numeral[""] : undefined;
  if (typeof source !== "string") return undefined;
  if (/^-?\d+$/.test(source)) return source;
  const number = Number(source);
  const precision = [15, 16].find((each) => Number(formatReal(number, each)) === number) || 17;
  const text = formatReal(number, precision);
  return /[.e]/.test(text) ? text.replace(/e\+?(-?)0*/, "e$1") : `${text}.0`;
}

/**
 * As strtod.
 * @param {string} text
 */
function readReal(text) {
  if (/^[+-]?(0x|nan\()|^-nan/i.test(text)) throw inability(`a browser cannot read "${text}"`);
  if (/^[+-]?inf(inity)?$/i.test(text)) return text[0] === "-" ? -Infinity : Infinity;
  if (/^\+?nan$/i.test(text)) return NaN;
  const [, mantissa] = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.exec(text) || [];
  const size = Math.abs(Number(text));
  const isInRange = size < Infinity && (size >= SMALLEST_NORMAL || !/[1-9]/.test(mantissa));
  return mantissa && isInRange ? Number(text) : undefined;
}

/**
 * An i32 may be given with or without a sign.
 * @param {string} text @param {number} type
 */
function readWhole(text, type) {
  if (!/^[+-]?\d+$/.test(text)) return undefined;
  const whole = BigInt(text);
  if (type === I64) return BigInt.asIntN(64, whole) === whole ? whole : undefined;
  return whole >= -(2 ** 31) && whole < 2 ** 32 ? Number(whole) : undefined;
}

/** @param {number} type @param {string} text */
export function readValue(type, text) {
  const bare = text.replace(/^[ \t-\r]+/, "");
  const value = type === F32 || type === F64 ? readReal(bare) :
    type === I32 || type === I64 ? readWhole(bare, type) : undefined;
  if (value !== undefined) return value;
  throw new Failure(`the argument "${text.slice(0, 100)}" does not suit its parameter`);
}

/**
 * JSON has no infinity and no reference.
 * @param {number} type @param {any} value
 */
export function writeValue(type, value) {
  if (type === I32 || type === I64) return String(value);
  return (type === F32 || type === F64) && Number.isFinite(value) ? formatReal(value, 17) : "null";
}
