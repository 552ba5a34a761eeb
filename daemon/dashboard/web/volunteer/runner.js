// The script of a thread. It runs a module for each message, as plugins/runner/wasm/host.c does.

import { bytes as sizeText } from "../format.js";
import { capMemory, typeOfExport } from "./binary.js";
import { endingOf, Failure, inability } from "./failure.js";
import { Disk, Place } from "./files.js";
import { Log } from "./log.js";
import { GuestMemory } from "./memory.js";
import { readValue, writeValue } from "./numbers.js";
import { CHECKPOINT_PREFIX, CHECKPOINTS, INPUTS, OUTPUT } from "./task.js";
import { Exit, makeWasi, WASI } from "./wasi.js";

/** @typedef {import("./task.js").Task} Task */
/** @typedef {{outcome: string, reason?: string, outputs?: [string, Uint8Array][]}} Ending */

const MAX_VALUES = 64, MAX_OUTPUTS = 4096, TRY_AGAIN_STATUS = 75;

/** @param {Task} task @param {Uint8Array} source */
async function compile(task, source) {
  const start = String.fromCharCode(...source.subarray(0, 4));
  if (/^[(;]/.test(start)) throw inability("a browser cannot read a module's text format");
  if (start !== "\0asm") throw new Failure("the module is not WebAssembly");
  const valid = WebAssembly.validate(source);
  const capped = valid ? capMemory(source, task.memory) : { bytes: source, isCapped: false };
  if (!capped) throw inability(`it starts above its limit on memory, ${sizeText(task.memory)}`);
  /* It may use a feature that only this browser lacks. */
  const module = await WebAssembly.compile(capped.bytes).catch((error) => {
    throw inability(`the module cannot be compiled: ${error.message}`);
  });
  return { module, isCapped: capped.isCapped };
}

/**
 * Gives the text of its results, which is empty if it has none; or undefined if there is no such
 * function. One without parameters has its arguments from WASI alone.
 * @param {Uint8Array} source @param {WebAssembly.Instance} instance
 * @param {string} name @param {string[]} texts
 */
function call(source, instance, name, texts) {
  const type = typeOfExport(source, name);
  if (!type) return undefined;
  const { takes, gives } = type, entry = /** @type {Function} */ (instance.exports[name]);
  if ((takes.length && takes.length !== texts.length) ||
      Math.max(takes.length, gives.length) > MAX_VALUES) {
    throw new Failure(`"${name}" takes ${takes.length} arguments, not ${texts.length}; and at ` +
      `most ${MAX_VALUES} are passed either way`);
  }
  const returned = entry(...takes.map((each, i) => readValue(each, texts[i])));
  return gives.map((each, i) => writeValue(each, gives.length > 1 ? returned[i] : returned))
    .join(", ");
}

/**
 * A module cannot tell that it was refused memory except by failing. So where that may have been
 * this browser's doing, the failure is not the job's last.
 * @param {unknown} error @param {Task} task @param {boolean} isCapped @param {string} lastLine
 */
function explain(error, task, isCapped, lastLine) {
  const cause = error instanceof WebAssembly.RuntimeError ? `it was stopped: ${error.message}` :
    error instanceof Exit ? `it ended with status ${error.status}${lastLine && ": "}${lastLine}` :
    "";
  if (!cause) return error;
  const reason = isCapped ? `${cause} (its limit on memory was ${sizeText(task.memory)})` : cause;
  const asksAgain = error instanceof Exit && error.status === TRY_AGAIN_STATUS;
  return asksAgain || (isCapped && !task.isMemoryAsked) ? inability(reason) : new Failure(reason);
}

/** @param {Task} task @param {Disk} disk @param {Log} log */
async function runModule(task, disk, log) {
  const [path, ...texts] = task.argv;
  const source = new Place(disk.folder(INPUTS), path.slice(INPUTS.length + 1)).existing().content();
  const { module, isCapped } = await compile(task, source);
  const memory = new GuestMemory(), wasi = makeWasi(task, memory, disk, log);
  for (const { module: from, name, kind } of WebAssembly.Module.imports(module)) {
    if (from === WASI && kind === "function" && Object.keys(wasi.imports).includes(name)) continue;
    throw new Failure(`the module cannot start: unknown import \`${from}::${name}\``,
      from.startsWith("wasi") ? "failed_for_now" : "failed");
  }
  try {
    const instance = await WebAssembly.instantiate(module, { [WASI]: wasi.imports });
    memory.exported = instance.exports.memory;
    if (!["_start", "_initialize"].includes(task.entry)) call(source, instance, "_initialize", []);
    const results = call(source, instance, task.entry, texts);
    wasi.check();
    if (results === undefined) throw new Failure(`the module exports no function "${task.entry}"`);
    if (results) disk.add(`${OUTPUT}/result.json`, new TextEncoder().encode(`[${results}]\n`));
  } catch (error) {
    log.flush();
    if (error instanceof Exit && !error.status) return;
    throw explain(error, task, isCapped, log.lastLine);
  }
  log.flush();
}

/** @param {Task} task @returns {Promise<Ending>} */
async function run(task) {
  const disk = new Disk(task);
  await runModule(task, disk, new Log(task.maxLog, (news) => postMessage(news)));
  const outputs =
    [...disk.folder(OUTPUT).list(""), ...disk.folder(CHECKPOINTS).list(CHECKPOINT_PREFIX)];
  if (outputs.length > MAX_OUTPUTS) throw new Failure(`a job has at most ${MAX_OUTPUTS} outputs`);
  if (new Map(outputs).size < outputs.length) throw new Failure("two outputs have the same name");
  if (outputs.reduce((sum, [, { length }]) => sum + length, 0) > task.maxOutput) {
    throw new Failure(
      "its outputs are more than blobs.max_size or its owner's max_stored_bytes allows");
  }
  return { outcome: "completed", outputs };
}

onmessage = async ({ data }) => {
  /** @type {Ending} */
  const ending = await run(data).catch(endingOf);
  const buffers = new Set((ending.outputs || []).map(([, { buffer }]) => buffer));
  postMessage(ending, { transfer: [...buffers] });
};
