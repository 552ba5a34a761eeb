// What a browser will not tell of a module or do to it: its functions' types, and a cap on memory.
// The bytes have been validated.

import { inability } from "./failure.js";

const HEADER_SIZE = 8, PAGE_SIZE = 65536, MOST_PAGES = 65536;
const TYPES = 1, IMPORTS = 2, FUNCTIONS = 3, MEMORIES = 5, EXPORTS = 7;
const FUNCTION_KIND = 0, FUNCTION_FORM = 0x60, REFERENCE_FORMS = [0x63, 0x64], HAS_MAXIMUM = 1;

class Reader {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  byte() {
    return this.bytes[this.at++];
  }

  number() {
    let number = 0;
    for (let scale = 1, byte = 0x80; byte & 0x80; scale *= 0x80) {
      byte = this.byte();
      number += (byte & 0x7f) * scale;
    }
    return number;
  }

  /** Bytes that follow their count. */
  sized() {
    const size = this.number();
    return this.bytes.subarray(this.at, this.at += size);
  }

  /** @template T @param {(from: Reader) => T} readItem */
  list(readItem) {
    return Array.from({ length: this.number() }, () => readItem(this));
  }
}

/** @param {Uint8Array} module @param {number} id */
function findSection(module, id) {
  const reader = new Reader(module);
  for (reader.at = HEADER_SIZE; reader.at < module.length;) {
    const start = reader.at, found = reader.byte(), body = reader.sized();
    if (found === id) return { start, end: reader.at, body };
  }
  return { start: 0, end: 0, body: Uint8Array.of(0) };
}

/** @template T @param {Uint8Array} module @param {number} id @param {(from: Reader) => T} read */
const readSection = (module, id, read) => new Reader(findSection(module, id).body).list(read);

/** @param {Reader} from */
function readValueType(from) {
  const form = from.byte();
  if (REFERENCE_FORMS.includes(form)) from.number();
  return form;
}

/** @param {Reader} from */
function readType(from) {
  if (from.byte() !== FUNCTION_FORM) throw inability("a browser takes no garbage-collected types");
  return { takes: from.list(readValueType), gives: from.list(readValueType) };
}

/** @param {Uint8Array} module whose imports are all functions @param {string} name */
export function typeOfExport(module, name) {
  const decoder = new TextDecoder();
  const found = readSection(module, EXPORTS, (from) =>
    ({ name: decoder.decode(from.sized()), kind: from.byte(), index: from.number() }))
    .find((each) => each.name === name && each.kind === FUNCTION_KIND);
  const typeIndices = [
    ...readSection(module, IMPORTS, (from) =>
      (from.sized(), from.sized(), from.byte(), from.number())),
    ...readSection(module, FUNCTIONS, (from) => from.number()),
  ];
  return found && readSection(module, TYPES, readType)[typeIndices[found.index]];
}

/** @param {number} number @returns {number[]} */
const encode = (number) =>
  number < 0x80 ? [number] : [number % 0x80 + 0x80, ...encode(Math.floor(number / 0x80))];

/**
 * Gives a module whose memories cannot together grow past `limit` bytes, and whether that is less
 * than they could before. Gives none if they start with more.
 * @param {Uint8Array} module @param {number} limit
 */
export function capMemory(module, limit) {
  const { start, end, body } = findSection(module, MEMORIES);
  const memories = new Reader(body).list((from) => {
    const flags = from.byte(), least = from.number();
    return { flags, least, most: flags & HAS_MAXIMUM ? from.number() : Infinity };
  });
  if (!memories.length) return { bytes: module, isCapped: false };
  const spare = memories.reduce((left, { least }) => left - least, limit / PAGE_SIZE);
  if (spare < 0) return undefined;
  const growth = Math.floor(spare / memories.length);
  const entries = [...encode(memories.length), ...memories.flatMap(({ flags, least, most }) =>
    [flags | HAS_MAXIMUM, ...encode(least), ...encode(Math.min(most, least + growth, MOST_PAGES))],
  )];
  const section = [MEMORIES, ...encode(entries.length), ...entries];
  const bytes = new Uint8Array(start + section.length + module.length - end);
  bytes.set(module.subarray(0, start));
  bytes.set(section, start);
  bytes.set(module.subarray(end), start + section.length);
  return { bytes, isCapped: memories.some(({ least, most }) => most > least + growth) };
}
