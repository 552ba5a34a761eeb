// Reads a job as the kind `wasm` does, in plugins/runner/wasm and plugins/runner/sandbox.

import { Failure, inability } from "./failure.js";
import { numeralText } from "./numbers.js";

/**
 * All that a thread needs to run a module.
 * @typedef {object} Task
 * @property {string} entry
 * @property {string[]} argv the first is the module's path
 * @property {string[]} environment
 * @property {string[]} folders
 * @property {[string, Uint8Array][]} files by path
 * @property {number} memory the most for the module's own
 * @property {boolean} isMemoryAsked whether that limit is the job's, and not this browser's
 * @property {number} fileRoom the most for all files
 * @property {number} disk the job's limit on those that it writes
 * @property {number} maxLog
 * @property {number} maxOutput
 */

export const INPUTS = "/job/inputs", MODEL = "/job/model", OUTPUT = "/job/output";
export const CHECKPOINTS = "/job/checkpoints", CHECKPOINT_PREFIX = "checkpoints/";

/* `processes` and `network` change nothing, as WASI gives a module neither. */
const PARAMETERS = "module entry arguments environment timeout processes disk network".split(" ");
const DAY_S = 86400;
const SECONDS = { ns: 1e-9, us: 1e-6, ms: 1e-3, s: 1, min: 60, h: 3600, d: DAY_S };
const BYTES = {
  "": 1, B: 1, kB: 1e3, KB: 1e3, MB: 1e6, GB: 1e9, TB: 1e12,
  KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40,
};

/** @param {any} parameters @param {string} key @param {Record<string, number>} units */
function readQuantity(parameters, key, units) {
  const given = parameters[key];
  const [, number, unit] = /^(\d[\d.]*(?:e[+-]?\d+)?) *(\w*)$/i.exec(given) || [];
  const quantity = typeof given === "number" ? given : Number(number) * units[unit];
  if (quantity >= 0) return quantity;
  throw new Failure(`"${key}" takes a number, or one with a unit, and not ${given}`);
}

/** @param {string[]} names @param {unknown} named */
function findModule(names, named) {
  const found = names.filter((name) =>
    named === undefined ? name === "module" || /.\.wasm$/s.test(name) : name === named);
  if (found.length === 1) return found[0];
  throw new Failure(named !== undefined ? `"module": the job has no input "${named}"` :
    `it has ${found.length} inputs whose names end in .wasm; the parameter "module" names the ` +
    "one to run");
}

/** @param {unknown} list its numbers are as `parseWithNumerals` gives them */
function readArguments(list = []) {
  const refusal = new Failure("\"arguments\" takes a list of texts or numbers");
  if (!Array.isArray(list)) throw refusal;
  return list.map((each) => {
    const text = typeof each === "string" ? each : numeralText(each);
    if (text === undefined) throw refusal;
    return text;
  });
}

/** @param {any} order @returns {[string, string][]} each file's path and CID */
function listFiles({ spec, manifest, checkpoints }) {
  const inputs = Object.entries(spec.inputs), carried = Object.entries(checkpoints || {});
  const model = manifest ? manifest.files : spec.model ? { "model.onnx": spec.model } : {};
  const isCheckpoint = (/** @type {[string, string]} */ [name]) =>
    name.startsWith(CHECKPOINT_PREFIX);
  /** @type {(folder: string, files: [string, string][]) => [string, string][]} */
  const within = (folder, files) => files.map(([name, cid]) => {
    if (name.split("/").every((part) => !["", ".", ".."].includes(part))) {
      return [`${folder}/${name}`, cid];
    }
    throw new Failure(`"${name}" is not a plain relative path, with no ".."`);
  });
  return [
    ...within(INPUTS, inputs.filter((each) => !isCheckpoint(each))),
    ...within(MODEL, Object.entries(model)),
    ...within("/job", (carried.length ? carried : inputs).filter(isCheckpoint)),
  ];
}

/** @param {any} order @param {unknown} own the job's variables */
function listEnvironment({ spec, manifest, job, attempt }, own = {}) {
  const { cores } = spec.requirements;
  if (typeof own !== "object" || !own || Array.isArray(own) || Object.entries(own).some(
    ([name, value]) => !name || name.includes("=") || typeof value !== "string")) {
    throw new Failure("\"environment\" takes names without \"=\" and texts");
  }
  return Object.entries({
    PATH: "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    HOME: "/tmp",
    LANG: "C.UTF-8",
    MOTLEY_INPUTS: INPUTS,
    ...spec.model && { MOTLEY_MODEL: `${MODEL}/${manifest ? manifest.model : "model.onnx"}` },
    MOTLEY_OUTPUT: OUTPUT,
    MOTLEY_CHECKPOINTS: CHECKPOINTS,
    MOTLEY_JOB: job,
    MOTLEY_ATTEMPT: attempt,
    ...cores && { MOTLEY_CORES: cores, OMP_NUM_THREADS: cores, GOMAXPROCS: cores },
    PYTHONUNBUFFERED: 1,
    ...own,
  }).map((pair) => pair.join("="));
}

/**
 * The caller fetches `cids` into the task's `files`.
 * @param {any} order @param {any} shift @param {number} pledgedMemory
 */
export function readTask(order, shift, pledgedMemory) {
  const { spec } = order;
  const given = Object.entries(spec.parameters).filter(([, value]) =>
    value !== null && value !== undefined);
  const unknown = given.find(([key]) => !PARAMETERS.includes(key));
  if (unknown) throw inability(`a browser does not take the parameter "${unknown[0]}"`);
  /** @type {any} */
  const parameters = { entry: "_start", timeout: DAY_S, disk: Infinity,
    ...Object.fromEntries(given) };
  const module = findModule(Object.keys(spec.inputs), parameters.module);
  /** @type {Task} */
  const task = {
    entry: String(parameters.entry),
    argv: [`${INPUTS}/${module}`, ...readArguments(parameters.arguments)],
    environment: listEnvironment(order, parameters.environment),
    folders: [INPUTS, ...spec.model ? [MODEL] : [], OUTPUT, CHECKPOINTS, "/tmp"],
    files: [],
    memory: Math.min(shift.memory || Infinity, pledgedMemory),
    isMemoryAsked: shift.memory > 0,
    fileRoom: pledgedMemory,
    disk: readQuantity(parameters, "disk", BYTES),
    maxLog: shift.max_log,
    maxOutput: shift.max_output,
  };
  const timeoutMs = readQuantity(parameters, "timeout", SECONDS) * 1000;
  return { task, cids: listFiles(order), timeoutMs };
}
