// Makes lines of what a module prints, as plugins/runner/sandbox/box.c does.

import { Failure } from "./failure.js";

/** @typedef {{line?: string, progress?: number}} News */

const MAX_LINE = 4096, LINE_OVERHEAD = 32, NEWLINE = 10, RETURN = 13, SPACE = 32;
const PROGRESS = /^motley:progress \s*([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)/i;

export class Log {
  /** @param {number} room @param {(news: News) => void} tell */
  constructor(room, tell) {
    this.room = room;
    this.tell = tell;
    this.line = new Uint8Array(MAX_LINE);
    this.size = this.progress = 0;
    this.hasReturned = false;
    this.lastLine = "";
  }

  endLine() {
    const { size } = this, line = new TextDecoder().decode(this.line.subarray(0, size));
    const mark = PROGRESS.exec(line);
    this.size = 0;
    if (mark) {
      /* Progress has no limit, so only a change that can be seen is worth a message. */
      const progress = Math.min(Math.max(Number(mark[1]), 0), 1);
      if (progress >= this.progress + 0.001) this.tell({ progress: this.progress = progress });
      return;
    }
    if ((this.room -= size + LINE_OVERHEAD) < 0) {
      throw new Failure("its log is longer than jobs.max_log allows");
    }
    this.lastLine = line || this.lastLine;
    this.tell({ line });
  }

  /**
   * A bar that is drawn over and over keeps only its last state.
   * @param {Uint8Array} bytes
   */
  write(bytes) {
    for (const byte of bytes) {
      const isText = byte !== NEWLINE && byte !== RETURN;
      if (this.hasReturned && isText) this.size = 0;
      this.hasReturned = byte === RETURN;
      if (byte === NEWLINE || this.size === MAX_LINE) this.endLine();
      if (isText) this.line[this.size++] = byte || SPACE;
    }
  }

  flush() {
    if (this.size) this.endLine();
  }
}
