// Joins, and then syncs until it is stopped. While it has nothing to say, its request waits at the
// coordinator. When it has, it sends another, and only the answer to the latest counts.

import { CallError } from "../api.js";
import { Attempt } from "./attempt.js";
import { BlobCache } from "./blobs.js";
import { mayPass } from "./coordinator.js";
import { parseWithNumerals } from "./numbers.js";
import { closeThreads } from "./threads.js";

const FIRST_PAUSE_MS = 100, LONGEST_PAUSE_MS = 15000;

/** A shift is of jobs that were expected to be short. After so long, the rest go back. */
const SHIFT_MS = 250;

/** @param {number} size */
const randomHex = (size) => [...crypto.getRandomValues(new Uint8Array(size))]
  .map((byte) => byte.toString(16).padStart(2, "0")).join("");

export class Link {
  /**
   * @param {import("./coordinator.js").Coordinator} coordinator
   * @param {number} cores
   * @param {number} memory for each job
   * @param {() => void} onChange
   */
  constructor(coordinator, cores, memory, onChange) {
    this.coordinator = coordinator;
    this.cores = cores;
    this.memory = memory;
    this.onChange = onChange;
    this.instance = randomHex(16);
    this.name = `browser-${randomHex(4)}`;
    /** @type {{node: number, epoch: number} | undefined} */
    this.member = undefined;
    this.leaseMs = this.failures = this.done = this.undone = this.batchCount = 0;
    this.state = "online";
    this.warning = this.refusal = "";
    this.hasEnded = false;
    /** @type {Set<Attempt>} each until its result is in a batch */
    this.attempts = new Set();
    /** @type {{number: number, news: object[], results: {outcome: string}[]} | undefined} */
    this.batch = undefined;
    this.cache = new BlobCache();
    this.toldCache = -1;
    /** Ends the wait of the latest request. */
    this.wake = () => {};
  }

  running() {
    return [...this.attempts].filter((each) => each.hasBegun && !each.result).length;
  }

  async run() {
    while (!this.hasEnded) {
      this.onChange();
      try {
        await (this.member ? this.sync() : this.join());
        this.failures = 0;
      } catch (error) {
        if (!this.hasEnded) await this.recover(/** @type {Error} */ (error));
      }
    }
  }

  /** @param {Error} error */
  async recover(error) {
    if (this.member && error instanceof CallError && error.status === 409) {
      this.dropWork();
    } else if (mayPass(error)) {
      /* While it has a lease to lose, it calls often enough to keep it. */
      const longestMs = this.attempts.size ? this.leaseMs / 10 : LONGEST_PAUSE_MS;
      const pauseMs = Math.min(FIRST_PAUSE_MS * 2 ** this.failures++, longestMs);
      this.onChange();
      await new Promise((resume) => setTimeout(resume, pauseMs * (1 - Math.random() / 2)));
    } else {
      this.refusal = error.message;
      this.abandon();
    }
  }

  async join() {
    const { cores, memory, name, instance } = this;
    const description = { version: "browser", cores, memory, kinds: ["wasm"], lacks: ["fuel"] };
    const { node, name: listed, epoch, lease, warning } =
      await this.coordinator.send("join", { protocol: 1, name, instance, description });
    this.member = { node, epoch };
    this.name = listed;
    this.leaseMs = lease * 1000;
    this.toldCache = -1;
    this.warning = warning ? `The market does not list this device yet: ${warning}` : "";
    if (this.hasEnded) this.abandon();
  }

  /** A batch is sent as it is until it is acknowledged. */
  seal() {
    if (this.batch) return;
    const news = [], results = [];
    for (const attempt of this.attempts) {
      if (attempt.result) {
        results.push({ ...attempt.takeNews(), ...attempt.result });
        this.attempts.delete(attempt);
      } else if (attempt.hasNews) {
        news.push(attempt.takeNews());
      }
    }
    if (news.length || results.length) this.batch = { number: ++this.batchCount, news, results };
  }

  async sync() {
    this.seal();
    const { batch, member } = this, cacheVersion = this.cache.version;
    const wait = !batch && !this.failures;
    const answer = await new Promise((resolve, reject) => {
      this.wake = () => wait && resolve(undefined);
      this.coordinator.send("sync", {
        ...member,
        wait,
        batch,
        taking: !this.hasEnded,
        held: [...this.attempts].map((each) => each.tenure()),
        cached: cacheVersion === this.toldCache ? undefined : this.cache.list(),
      }, this.leaseMs / 5).then(resolve, reject);
    });
    if (!answer) return;
    if (batch && batch === this.batch) {
      const ended = batch.results.filter(({ outcome }) => outcome !== "not_begun");
      const done = ended.filter(({ outcome }) => outcome === "completed").length;
      this.done += done;
      this.undone += ended.length - done;
      this.batch = undefined;
    }
    this.toldCache = cacheVersion;
    this.state = answer.state;
    this.leaseMs = answer.lease * 1000;
    if (member && !this.hasEnded) this.follow(member, answer);
  }

  /** @param {{node: number, epoch: number}} member @param {any} answer */
  follow(member, answer) {
    const exact = answer.shifts && parseWithNumerals(answer.text).shifts;
    for (const [i, shift] of (answer.shifts || []).entries()) {
      const orders = /** @type {any[]} */ (shift.jobs);
      this.runShift(orders.map((order, j) => {
        const { parameters } = order.spec;
        if (parameters) parameters.arguments = exact[i].jobs[j].spec.parameters.arguments;
        const lease = { ...member, job: order.job, generation: order.generation };
        return new Attempt(this, lease, shift, order, answer.blobs);
      }));
    }
    for (const [job, generation] of answer.stop || []) {
      for (const each of this.attempts) {
        if (each.lease.job === job && each.lease.generation === generation) each.interrupt();
      }
    }
  }

  /** @param {Attempt[]} shift */
  async runShift(shift) {
    for (const attempt of shift) this.attempts.add(attempt);
    const timer = setTimeout(() => shift.forEach((each) => each.hasBegun || each.interrupt()),
      SHIFT_MS);
    for (const attempt of shift) await attempt.run();
    clearTimeout(timer);
  }

  dropWork() {
    for (const attempt of this.attempts) attempt.interrupt();
    this.attempts.clear();
    this.member = this.batch = undefined;
  }

  /** Ends the jobs that run, hands in those that have ended, and leaves. */
  async stop() {
    this.hasEnded = true;
    for (const attempt of this.attempts) attempt.interrupt();
    this.onChange();
    try {
      while (this.member && (this.batch || this.attempts.size)) await this.sync();
    } catch { /* its jobs go back when it leaves, or when its lease runs out */ }
    this.abandon();
  }

  /** Leaves with one request, which outlasts the page. */
  abandon() {
    const { member } = this;
    this.hasEnded = true;
    this.dropWork();
    closeThreads();
    if (member) this.coordinator.send("leave", { ...member, forget: true }).catch(() => {});
    this.onChange();
  }
}
