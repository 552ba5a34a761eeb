// WASI preview 1, with the answers that Wasmtime gives. descriptors.js has the calls on files.
/* global BigInt */

import { fileCalls } from "./descriptors.js";
import { inability } from "./failure.js";
import { Errno } from "./files.js";

/** @typedef {import("./memory.js").GuestMemory} GuestMemory */

/** Each takes unsigned numbers for i32, and BigInts for i64. */
/** @typedef {Record<string, (...parameters: any[]) => void>} Calls */

export const WASI = "wasi_snapshot_preview1";

/** Their answers are another node's to give. */
const UNSUPPORTED = ["path_symlink", "proc_raise", "sock_accept", "sock_recv", "sock_send",
  "sock_shutdown"];
const REAL_TIME = 0, MONOTONIC = 1, CLOCK_EVENT = 0, IS_ABSOLUTE = 1;
const SUBSCRIPTION_SIZE = 48, EVENT_SIZE = 32, MOST_RANDOM = 65536;

export class Exit {
  /** @param {number} status */
  constructor(status) {
    this.status = status;
  }
}

/** @param {number} clock */
function readClock(clock) {
  if (clock > MONOTONIC) throw new Errno("BADF");
  const ms = performance.now() + (clock === REAL_TIME ? performance.timeOrigin : 0);
  return BigInt(Math.floor(ms * 1e6));
}

/** @param {GuestMemory} memory @param {string} name @param {string[]} texts @returns {Calls} */
function listCalls(memory, name, texts) {
  const items = texts.map((text) => new TextEncoder().encode(`${text}\0`));
  return {
    [`${name}_sizes_get`](countOut, sizeOut) {
      memory.put32(countOut, items.length);
      memory.put32(sizeOut, items.reduce((sum, { length }) => sum + length, 0));
    },
    [`${name}_get`](pointers, buffer) {
      for (const [i, item] of items.entries()) {
        memory.put32(pointers + 4 * i, buffer);
        memory.bytes(buffer, item.length).set(item);
        buffer += item.length;
      }
    },
  };
}

/**
 * Files are always ready. It spins until a clock is, since a thread of a page that is not isolated
 * from other origins has no way to sleep.
 * @param {GuestMemory} memory @param {number} list @param {number} count
 */
function awaitEvents(memory, list, count) {
  if (!count) throw new Errno("INVAL");
  memory.bytes(list, SUBSCRIPTION_SIZE * count);
  const wishes = Array.from({ length: count }, (_, i) => {
    const wish = memory.view(list + SUBSCRIPTION_SIZE * i, SUBSCRIPTION_SIZE);
    const tag = wish.getBigUint64(0, true), type = wish.getUint8(8);
    if (type !== CLOCK_EVENT) return { tag, type, isReady: () => true };
    const clock = wish.getUint32(16, true);
    if (clock > MONOTONIC) throw new Errno("INVAL");
    const start = wish.getUint16(40, true) & IS_ABSOLUTE ? BigInt(0) : readClock(clock);
    const due = start + wish.getBigUint64(24, true);
    return { tag, type, isReady: () => readClock(clock) >= due };
  });
  for (;;) {
    const ready = wishes.filter((wish) => wish.isReady());
    if (ready.length) return ready;
  }
}

/** @param {GuestMemory} memory @returns {Calls} */
const systemCalls = (memory) => ({
  clock_res_get(clock, out) {
    readClock(clock);
    memory.put64(out, 1e5);
  },
  clock_time_get: (clock, precision, out) => memory.put64(out, readClock(clock)),
  poll_oneoff(list, events, count, countOut) {
    const ready = awaitEvents(memory, list, count);
    ready.forEach(({ tag, type }, i) =>
      memory.put64(events + EVENT_SIZE * i, tag, type << 16, Number(type !== CLOCK_EVENT), 0));
    memory.put32(countOut, ready.length);
  },
  proc_exit(status) {
    throw new Exit(status);
  },
  random_get(pointer, size) {
    const bytes = memory.bytes(pointer, size);
    for (let at = 0; at < size; at += MOST_RANDOM) {
      bytes.set(crypto.getRandomValues(new Uint8Array(Math.min(MOST_RANDOM, size - at))), at);
    }
  },
  sched_yield() {},
  ...Object.fromEntries(UNSUPPORTED.map((name) => [name, () => {
    throw inability(`it calls ${name}, which a browser lacks`);
  }])),
});

/**
 * The functions that a module may import. What they throw ends the job, even if the module catches
 * it: each later call throws it again, and so does `check`.
 * @param {import("./task.js").Task} task
 * @param {GuestMemory} memory
 * @param {import("./files.js").Disk} disk
 * @param {import("./log.js").Log} log
 */
export function makeWasi(task, memory, disk, log) {
  /** @type {unknown} */
  let thrown;
  const check = () => {
    if (thrown) throw thrown;
  };
  const calls = Object.entries({
    ...listCalls(memory, "args", task.argv),
    ...listCalls(memory, "environ", task.environment),
    ...systemCalls(memory),
    ...fileCalls(memory, disk, log),
  });
  const imports = Object.fromEntries(calls.map(([name, call]) =>
    [name, (/** @type {(number | bigint)[]} */ ...parameters) => {
      check();
      try {
        call(...parameters.map((each) => typeof each === "number" ? each >>> 0 : each));
        return 0;
      } catch (error) {
        if (error instanceof Errno) return error.number;
        throw thrown = error;
      }
    }]));
  return { imports, check };
}
