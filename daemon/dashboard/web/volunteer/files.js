// A job's files and folders, in memory.

import { bytes as sizeText } from "../format.js";
import { Failure, inability } from "./failure.js";

/** WASI's numbers. */
export const ERRNO = {
  BADF: 8, EXIST: 20, ILSEQ: 25, INVAL: 28, IO: 29, ISDIR: 31, NAMETOOLONG: 37, NOENT: 44,
  NOTDIR: 54, NOTEMPTY: 55, NOTSUP: 58, PERM: 63, SPIPE: 70,
};

/** A call's answer, where a Failure ends the job. */
export class Errno {
  /** @param {keyof typeof ERRNO} name */
  constructor(name) {
    this.number = ERRNO[name];
  }
}

/** What each entry counts for at least, so that empty ones have a limit too. */
const ENTRY_SIZE = 4096;
const MAX_NAME = 255;

/** @param {{length: number}} file */
const weightOf = ({ length }) => Math.max(length, ENTRY_SIZE);

/** A file, or with `entries` a folder. */
export class Inode {
  /** @param {Disk} disk @param {boolean} isFolder @param {Inode} [mount] the job's folder above */
  constructor(disk, isFolder, mount) {
    this.disk = disk;
    this.number = ++disk.inodeCount;
    /** @type {Inode} */
    this.mount = mount || this;
    /** @type {Map<string, Inode> | undefined} */
    this.entries = isFolder ? new Map() : undefined;
    this.buffer = new Uint8Array(0);
    this.length = this.links = this.opens = 0;
    this.accessedNs = this.modifiedNs = Date.now() * 1e6;
    disk.charge(ENTRY_SIZE);
  }

  content() {
    return this.buffer.subarray(0, this.length);
  }

  /** @param {number} length */
  resize(length) {
    this.disk.charge(weightOf({ length }) - weightOf(this));
    if (length > this.buffer.length || length < this.length / 2) {
      const kept = this.content().subarray(0, length);
      this.buffer = new Uint8Array(Math.max(length, Math.floor(kept.length * 1.25)));
      this.buffer.set(kept);
    }
    this.buffer.fill(0, length, this.length);
    this.length = length;
    this.modifiedNs = Date.now() * 1e6;
  }

  /** @param {Uint8Array} bytes @param {number} offset */
  write(bytes, offset) {
    if (!bytes.length) return;
    this.resize(Math.max(this.length, offset + bytes.length));
    this.buffer.set(bytes, offset);
  }

  /** After it has lost a name or a descriptor. */
  release() {
    if (!this.links && !this.opens) this.disk.charge(-weightOf(this));
  }

  /** @param {string} prefix @returns {[string, Uint8Array][]} the files below it */
  list(prefix) {
    return [...this.entries || []].flatMap(([name, node]) =>
      node.entries ? node.list(`${prefix}${name}/`) : [[prefix + name, node.content()]]);
  }

  /** @param {Inode} other @returns {boolean} */
  contains(other) {
    return other === this || [...this.entries || []].some(([, node]) => node.contains(other));
  }
}

/** Where a path leads: a name in a folder, which may or may not have it. */
export class Place {
  /**
   * @param {Inode} start a folder, which the path may not leave
   * @param {string} path
   */
  constructor(start, path) {
    if (path.startsWith("/")) throw new Errno("PERM");
    if (!path) throw new Errno("NOENT");
    if (path.includes("\0")) throw new Errno("INVAL");
    /** @type {(Inode | undefined)[]} */
    const trail = [start];
    this.folder = start;
    /** Empty where the path ends in "." or "..". */
    this.name = "";
    for (const part of path.split("/").filter(Boolean)) {
      const folder = trail[trail.length - 1];
      if (!folder || !folder.entries) throw new Errno(folder ? "NOTDIR" : "NOENT");
      if (new TextEncoder().encode(part).length > MAX_NAME) throw new Errno("NAMETOOLONG");
      this.folder = folder;
      this.name = part === "." || part === ".." ? "" : part;
      if (this.name) trail.push(folder.entries.get(part));
      else if (part === "..") trail.pop();
      if (!trail.length) throw new Errno("PERM");
    }
    this.node = trail.pop();
    this.needsFolder = path.endsWith("/");
    if (this.needsFolder && this.node && !this.node.entries) throw new Errno("NOTDIR");
  }

  existing() {
    if (!this.node) throw new Errno("NOENT");
    return this.node;
  }

  /**
   * Gives the name to `node`, or to nothing.
   * @param {Inode} [node]
   */
  set(node) {
    const { entries } = this.folder, old = this.node;
    if (!this.name || !entries) throw new Errno("INVAL");
    if (node) {
      entries.set(this.name, node);
      node.links++;
    } else {
      entries.delete(this.name);
    }
    this.node = node;
    if (!old) return;
    old.links--;
    old.release();
  }

  /** @param {boolean} isFolder */
  create(isFolder) {
    if (this.node) throw new Errno("EXIST");
    if (!this.folder.links) throw new Errno("NOENT");
    if (this.needsFolder && !isFolder) throw new Errno("ISDIR");
    this.set(new Inode(this.folder.disk, isFolder, this.folder.mount));
    return this.existing();
  }
}

export class Disk {
  /** @param {import("./task.js").Task} task */
  constructor(task) {
    this.inodeCount = this.used = 0;
    this.room = task.fileRoom;
    this.limit = task.disk;
    this.given = Infinity;
    this.folders = new Map(task.folders.map((path) => [path, new Inode(this, true)]));
    for (const folder of this.folders.values()) folder.links = 1;
    for (const [path, bytes] of task.files) this.add(path, bytes);
    /** What it came with does not count against the job's own limit. */
    this.given = this.used;
  }

  /** @param {string} path one of the task's */
  folder(path) {
    return /** @type {Inode} */ (this.folders.get(path));
  }

  /**
   * Takes `bytes`.
   * @param {string} path @param {Uint8Array} bytes
   */
  add(path, bytes) {
    const top = [...this.folders.keys()].find((each) => path.startsWith(`${each}/`)) || "";
    const parts = path.slice(top.length + 1).split("/");
    const file = parts.reduce((folder, part, i) => {
      const place = new Place(folder, part);
      return place.node || place.create(i < parts.length - 1);
    }, this.folder(top));
    if (file.entries) throw new Failure(`"${path}" is both a file and a folder`);
    this.charge(weightOf(bytes) - weightOf(file));
    file.buffer = bytes;
    file.length = bytes.length;
  }

  /** @param {number} size */
  charge(size) {
    this.used += size;
    if (this.used - this.given > this.limit) {
      throw new Failure(`its files passed its limit on disk space, ${sizeText(this.limit)}`);
    }
    if (this.used > this.room) {
      throw inability(`its files passed what this browser has room for, ${sizeText(this.room)}`);
    }
  }
}
