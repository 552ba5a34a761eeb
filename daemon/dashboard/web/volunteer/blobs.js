// Blobs that were fetched, so that a module and its data travel once for many jobs.

const MAX_BYTES = 64 * 2 ** 20, MAX_COUNT = 256;

/** @param {string} text */
export const fromBase64 = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

/** @param {Uint8Array} bytes few enough to be a call's arguments */
export const toBase64 = (bytes) => btoa(String.fromCharCode(...bytes));

export class BlobCache {
  constructor() {
    /** @type {Map<string, Uint8Array>} the least recently used first */
    this.blobs = new Map();
    this.size = this.version = 0;
  }

  /** @param {string} cid @param {() => Promise<Uint8Array>} download */
  async get(cid, download) {
    const bytes = this.blobs.get(cid) || await download();
    if (bytes.length > MAX_BYTES) return bytes;
    if (!this.blobs.delete(cid)) {
      this.size += bytes.length;
      this.version++;
    }
    this.blobs.set(cid, bytes);
    for (const [oldest, { length }] of this.blobs) {
      if (this.size <= MAX_BYTES && this.blobs.size <= MAX_COUNT) break;
      this.blobs.delete(oldest);
      this.size -= length;
    }
    return bytes;
  }

  list() {
    return Object.fromEntries([...this.blobs.keys()].map((cid) => [cid, true]));
  }
}
