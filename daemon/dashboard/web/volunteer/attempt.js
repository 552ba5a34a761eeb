// One attempt at a job: it fetches the blobs, has a thread run the module, and sends the outputs.

import { fromBase64, toBase64 } from "./blobs.js";
import { mayPass } from "./coordinator.js";
import { endingOf, Failure, inability } from "./failure.js";
import { readTask } from "./task.js";
import { runInThread } from "./threads.js";

const MAX_ENCLOSED = 16 << 10, MAX_ALL_ENCLOSED = 256 << 10;
const NEWS_MS = 250, RETRY_MS = 500, LEASES_OF_RETRIES = 4, LONGEST_TIMER_MS = 2 ** 31 - 1;

/** @typedef {{outcome: string, reason?: string, files?: object}} Result */

export class Attempt {
  /**
   * @param {import("./link.js").Link} link
   * @param {import("./coordinator.js").Lease} lease
   * @param {any} shift @param {any} order
   * @param {Record<string, {size: number, data?: string}>} blobs
   */
  constructor(link, lease, shift, order, blobs) {
    this.link = link;
    this.lease = lease;
    this.shift = shift;
    this.order = order;
    this.blobs = blobs;
    this.stopper = new AbortController();
    this.hasBegun = this.hasNews = false;
    /** @type {[number, string][]} each with its time */
    this.lines = [];
    this.progress = -1;
    this.startMs = this.endMs = 0;
    /** @type {number[]} */
    this.timers = [];
    /** @type {Result & {duration_us: number} | undefined} */
    this.result = undefined;
    if (order.deadline_in_us !== undefined) {
      this.limit(order.deadline_in_us / 1000, new Failure("its deadline passed while it ran"));
    }
  }

  tenure() {
    return [this.lease.job, this.lease.generation, this.result !== undefined, false];
  }

  takeNews() {
    const { job, generation } = this.lease, nowMs = performance.now();
    const lines = this.lines.splice(0).map(([ms, text]) => [Math.round((nowMs - ms) * 1000), text]);
    this.hasNews = false;
    return { job, generation, progress: this.progress, lines };
  }

  /**
   * The first result stands.
   * @param {Result} result
   */
  end(result) {
    if (this.result) return;
    const ms = this.startMs && (this.endMs || performance.now()) - this.startMs;
    this.result = { ...result, duration_us: Math.round(ms * 1000) };
    this.timers.forEach(clearTimeout);
    this.stopper.abort();
    this.link.wake();
  }

  interrupt() {
    this.end({
      outcome: this.hasBegun ? "interrupted" : "not_begun",
      reason: "its browser has stopped working on it, so it starts again",
    });
  }

  /** @param {number} ms @param {Failure} failure */
  limit(ms, failure) {
    if (ms > LONGEST_TIMER_MS) return;
    this.timers.push(setTimeout(() => this.endMs || this.end(endingOf(failure)), ms));
  }

  /** @param {import("./log.js").News} news */
  note({ line, progress }) {
    if (line !== undefined) this.lines.push([performance.now(), line]);
    if (progress !== undefined) this.progress = progress;
    if (!this.hasNews) setTimeout(() => this.hasNews && this.link.wake(), NEWS_MS);
    this.hasNews = true;
  }

  /**
   * It tries for as long as the pool might be without a coordinator and the lease still hold.
   * @template T @param {() => Promise<T>} transfer
   */
  async persist(transfer) {
    const lastMs = performance.now() + LEASES_OF_RETRIES * this.link.leaseMs;
    for (;;) {
      if (this.result) throw new Error("it was stopped");
      try {
        return await transfer();
      } catch (error) {
        if (!mayPass(error) || performance.now() > lastMs) throw error;
      }
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }

  /** @param {string} cid */
  async fetchBlob(cid) {
    const { size, data } = this.blobs[cid], { cache, coordinator } = this.link;
    return data !== undefined ? fromBase64(data) : cache.get(cid, () =>
      this.persist(() => coordinator.download(this.lease, cid, size, this.stopper.signal)));
  }

  /** @param {[string, Uint8Array][]} outputs */
  async sendOutputs(outputs) {
    const files = [];
    let enclosed = 0;
    for (const [name, bytes] of outputs) {
      const isSmall =
        bytes.length <= MAX_ENCLOSED && (enclosed += bytes.length) <= MAX_ALL_ENCLOSED;
      files.push([name, isSmall || !bytes.length ? { data: toBase64(bytes) } : await this.persist(
        () => this.link.coordinator.upload(this.lease, bytes, this.stopper.signal))]);
    }
    return Object.fromEntries(files);
  }

  /** @returns {Promise<Result>} */
  async work() {
    const { task, cids, timeoutMs } = readTask(this.order, this.shift, this.link.memory);
    if (cids.reduce((sum, [, cid]) => sum + this.blobs[cid].size, 0) > task.fileRoom) {
      throw inability("its inputs are more than this browser has room for");
    }
    for (const [path, cid] of cids) task.files.push([path, await this.fetchBlob(cid)]);
    if (this.result) return this.result;
    this.startMs = performance.now();
    this.limit(timeoutMs, inability(`it ran past its timeout, ${timeoutMs / 1000} s`));
    if (this.shift.max_run_us >= 0) {
      this.limit(this.shift.max_run_us / 1000,
        new Failure("it ran longer than its owner's max_run_time"));
    }
    const { outcome, reason, outputs } =
      await runInThread(task, this.stopper.signal, (news) => this.note(news));
    this.endMs = performance.now();
    return { outcome, reason, files: await this.sendOutputs(outputs || []) };
  }

  async run() {
    if (this.result) return;
    this.hasBegun = true;
    this.link.onChange();
    this.end(await this.work().catch(endingOf));
  }
}
