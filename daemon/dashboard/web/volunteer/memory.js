// A module's memory, as WASI calls read and write it. Where a pointer leads outside, they trap.
/* global BigInt */

import { Failure } from "./failure.js";
import { Errno } from "./files.js";

export class GuestMemory {
  constructor() {
    /** @type {unknown} the module's export "memory", once it has started */
    this.exported = undefined;
  }

  /** @param {number} pointer @param {number} size */
  bytes(pointer, size) {
    if (!(this.exported instanceof WebAssembly.Memory)) {
      throw new Failure("it calls WASI, but exports no \"memory\"", "failed_for_now");
    }
    const { buffer } = this.exported;
    if (pointer + size > buffer.byteLength) throw new Failure("it gave WASI a wrong pointer");
    return new Uint8Array(buffer, pointer, size);
  }

  /** @param {number} pointer @param {number} size */
  view(pointer, size) {
    return new DataView(this.bytes(pointer, size).buffer, pointer, size);
  }

  /** @param {number} pointer @param {number} size */
  text(pointer, size) {
    const bytes = this.bytes(pointer, size).slice();
    try {
      return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
    } catch {
      throw new Errno("ILSEQ");
    }
  }

  /**
   * The buffers that a list of iovecs names.
   * @param {number} pointer @param {number} count
   */
  buffers(pointer, count) {
    const list = this.view(pointer, 8 * count);
    return Array.from({ length: count }, (_, i) =>
      this.bytes(list.getUint32(8 * i, true), list.getUint32(8 * i + 4, true)));
  }

  /** @param {number} pointer @param {number[]} values */
  put32(pointer, ...values) {
    const view = this.view(pointer, 4 * values.length);
    values.forEach((value, i) => view.setUint32(4 * i, value, true));
  }

  /** @param {number} pointer @param {(number | bigint)[]} values */
  put64(pointer, ...values) {
    const view = this.view(pointer, 8 * values.length);
    values.forEach((value, i) => view.setBigUint64(8 * i, BigInt(value), true));
  }
}
