// The routes under /v1/worker, which docs/workers.md describes. The token stays in this object.

import { CallError } from "../api.js";

/** A transfer also gets a millisecond for each of so many bytes. */
const PATIENCE_MS = 10000, SLOWEST_BYTES_PER_MS = 20;

/** @typedef {{node: number, epoch: number, job: number, generation: number}} Lease */

/**
 * Whether the same call may succeed later.
 * @param {unknown} error
 */
export const mayPass = (error) => error instanceof CallError &&
  (error.status === 0 || error.status === 429 || (error.status >= 500 && error.status !== 507));

/** @param {Response} response @param {ArrayBuffer} body */
function refusalOf({ status }, body) {
  let cause = `HTTP status ${status}`;
  try {
    cause = JSON.parse(new TextDecoder().decode(body)).error || cause;
  } catch { /* a proxy's own page */ }
  return new CallError(status, status === 401 ? "That token is wrong, or was revoked." :
    `The pool refuses: ${cause}`);
}

/** @param {Lease} lease */
const queryOf = (lease) => Object.entries(lease).map((pair) => pair.join("=")).join("&");

export class Coordinator {
  /** @param {string} token */
  constructor(token) {
    this.token = token;
  }

  /**
   * @param {string} route
   * @param {RequestInit} request
   * @param {number} extraMs for which the answer may take longer than usual
   */
  async exchange(route, request, extraMs) {
    const stop = new AbortController(), abort = () => stop.abort();
    const timer = setTimeout(abort, PATIENCE_MS + extraMs);
    if (request.signal) request.signal.addEventListener("abort", abort);
    let response, body;
    try {
      response = await fetch(`v1/worker/${route}`, {
        ...request,
        headers: { Authorization: `Bearer ${this.token}` },
        cache: "no-store",
        redirect: "error",
        signal: stop.signal,
      });
      body = await response.arrayBuffer();
    } catch {
      throw new CallError(0, "The pool does not answer.");
    } finally {
      clearTimeout(timer);
      if (request.signal) request.signal.removeEventListener("abort", abort);
    }
    if (!response.ok) throw refusalOf(response, body);
    return body;
  }

  /**
   * As `exchange`, for an answer in JSON, whose source it adds as `text`.
   * @param {string} route @param {RequestInit} request @param {number} extraMs
   * @returns {Promise<any>}
   */
  async ask(route, request, extraMs = 0) {
    const text = new TextDecoder().decode(await this.exchange(route, request, extraMs));
    try {
      return { ...JSON.parse(text), text };
    } catch {
      throw new CallError(0, "The answer is no coordinator's.");
    }
  }

  account() {
    return this.ask("account", {});
  }

  /** @param {"join" | "sync" | "leave"} route @param {object} message @param {number} waitMs */
  send(route, message, waitMs = 0) {
    const body = JSON.stringify(message);
    return this.ask(route, { method: "POST", body, keepalive: route === "leave" },
      waitMs + body.length / SLOWEST_BYTES_PER_MS);
  }

  /** @param {Lease} lease @param {string} cid @param {number} size @param {AbortSignal} signal */
  async download(lease, cid, size, signal) {
    const body = await this.exchange(`blobs/${cid}?${queryOf(lease)}`, { signal },
      size / SLOWEST_BYTES_PER_MS);
    if (body.byteLength !== size) throw new CallError(0, `The blob ${cid} was cut short.`);
    return new Uint8Array(body);
  }

  /**
   * @param {Lease} lease @param {Uint8Array} body @param {AbortSignal} signal
   * @returns {Promise<string>} its CID
   */
  async upload(lease, body, signal) {
    const request = { method: "POST", body, signal };
    const extraMs = body.length / SLOWEST_BYTES_PER_MS;
    return (await this.ask(`blobs?${queryOf(lease)}`, request, extraMs)).cid;
  }
}
