// The calls of WASI on descriptors and paths.
/* global BigInt */

import { inability } from "./failure.js";
import { Errno, Place } from "./files.js";
import { INPUTS, MODEL, OUTPUT } from "./task.js";

/** @typedef {import("./files.js").Inode} Inode */
/** @typedef {import("./memory.js").GuestMemory} GuestMemory */
/** @typedef {import("./wasi.js").Calls} Calls */

/**
 * @typedef {object} Descriptor
 * @property {Inode} [node] none for the standard streams
 * @property {Uint8Array} [preopened] the name under which the module was given it
 * @property {boolean} reads
 * @property {boolean} writes for a folder, whether what it holds may change
 * @property {number} flags
 * @property {number} position
 */

const UNKNOWN = 0, FOLDER = 3, FILE = 4;
const CREATE = 1, ONLY_FOLDER = 2, EXCLUSIVE = 4, TRUNCATE = 8;
const APPEND = 1, SYNC_FLAGS = 2 | 8 | 16;
const READ_RIGHT = 1 << 1, WRITE_RIGHT = 1 << 6, LIST_RIGHT = 1 << 14, ALL_RIGHTS = 2 ** 30 - 1;
const SET_TIME = 1, SET_NOW = 2;
const ENTRY_SIZE = 24, MAX_DESCRIPTORS = 65536;

/** @param {Inode} [node] */
const typeOf = (node) => !node ? UNKNOWN : node.entries ? FOLDER : FILE;

/** @param {bigint} number */
const unsigned = (number) => Number(BigInt.asUintN(64, number));

class Table {
  /** @param {import("./files.js").Disk} disk */
  constructor(disk) {
    /** @type {(Descriptor | undefined)[]} */
    this.open = [true, false, false].map((reads) =>
      ({ reads, writes: !reads, flags: 0, position: 0 }));
    for (const path of [".", ...disk.folders.keys()]) {
      const node = disk.folder(path === "." ? OUTPUT : path);
      const preopened = new TextEncoder().encode(path), writes = path !== INPUTS && path !== MODEL;
      this.add({ node, preopened, reads: true, writes, flags: 0, position: 0 });
    }
  }

  /** @param {Descriptor & {node: Inode}} descriptor */
  add(descriptor) {
    const free = this.open.lastIndexOf(undefined), number = free < 0 ? this.open.length : free;
    if (number === MAX_DESCRIPTORS) throw inability("it has too many files open for a browser");
    descriptor.node.opens++;
    this.open[number] = descriptor;
    return number;
  }

  /** @param {number} fd */
  close(fd) {
    const { node } = this.get(fd);
    this.open[fd] = undefined;
    if (!node) return;
    node.opens--;
    node.release();
  }

  /** @param {number} fd @param {"reads" | "writes"} [right] */
  get(fd, right) {
    const found = this.open[fd];
    if (!found || (right && !found[right])) throw new Errno("BADF");
    return found;
  }

  /** @param {number} fd @param {"reads" | "writes"} [right] */
  file(fd, right) {
    const { node } = this.get(fd, right);
    if (!node || node.entries) throw new Errno(node ? "BADF" : "SPIPE");
    return node;
  }

  /** @param {number} fd @param {boolean} changes */
  folder(fd, changes) {
    const { node, writes } = this.get(fd);
    if (!node || !node.entries) throw new Errno(node ? "NOTDIR" : "BADF");
    if (changes && !writes) throw new Errno("PERM");
    return node;
  }
}

/** @param {GuestMemory} memory @param {number} out @param {Inode} [node] */
const putStatus = (memory, out, node) => !node ? memory.put64(out, 0, 0, UNKNOWN, 0, 0, 0, 0, 0) :
  memory.put64(out, 1, node.number, typeOf(node), node.links, node.length, node.accessedNs,
    node.modifiedNs, node.modifiedNs);

/** @param {Inode} node @param {bigint} accessed @param {bigint} modified @param {number} flags */
function setTimes(node, accessed, modified, flags) {
  /** @type {(old: number, given: bigint, wish: number) => number} */
  const choose = (old, given, wish) => {
    if (wish === (SET_TIME | SET_NOW)) throw new Errno("INVAL");
    return wish === SET_TIME ? unsigned(given) : wish === SET_NOW ? Date.now() * 1e6 : old;
  };
  [node.accessedNs, node.modifiedNs] =
    [choose(node.accessedNs, accessed, flags & 3), choose(node.modifiedNs, modified, flags >> 2)];
}

/**
 * Wasmtime serves only the first buffer that is not empty, and callers ask again for the rest.
 * @param {GuestMemory} memory @param {Table} table @param {import("./log.js").Log} log
 * @returns {Calls}
 */
function transferCalls(memory, table, log) {
  /** @type {(list: number, count: number) => Uint8Array} */
  const first = (list, count) =>
    memory.buffers(list, count).find(({ length }) => length) || new Uint8Array(0);
  /** @type {(file: Inode, buffer: Uint8Array, offset: number) => number} */
  const read = (file, buffer, offset) => {
    const bytes = file.content().subarray(offset, offset + buffer.length);
    buffer.set(bytes);
    return bytes.length;
  };
  return {
    fd_read(fd, list, count, out) {
      const open = table.get(fd, "reads");
      const size = open.node ? read(table.file(fd), first(list, count), open.position) : 0;
      open.position += size;
      memory.put32(out, size);
    },
    fd_pread: (fd, list, count, offset, out) =>
      memory.put32(out, read(table.file(fd, "reads"), first(list, count), unsigned(offset))),
    fd_write(fd, list, count, out) {
      const open = table.get(fd, "writes"), bytes = first(list, count);
      if (open.node) {
        const file = table.file(fd), offset = open.flags & APPEND ? file.length : open.position;
        file.write(bytes, offset);
        open.position = offset + bytes.length;
      } else {
        log.write(bytes);
      }
      memory.put32(out, bytes.length);
    },
    fd_pwrite(fd, list, count, offset, out) {
      const file = table.file(fd, "writes"), bytes = first(list, count);
      file.write(bytes, table.get(fd).flags & APPEND ? file.length : unsigned(offset));
      memory.put32(out, bytes.length);
    },
    fd_seek(fd, offset, whence, out) {
      const open = table.get(fd);
      const position = [0, open.position, table.file(fd).length][whence] + Number(offset);
      if (!(position >= 0)) throw new Errno("INVAL");
      memory.put64(out, open.position = position);
    },
    fd_tell(fd, out) {
      table.file(fd);
      memory.put64(out, table.get(fd).position);
    },
    fd_readdir(fd, buffer, size, cookie, out) {
      const folder = table.folder(fd, false), target = memory.bytes(buffer, size);
      /** @type {[string, Inode][]} */
      const entries = [[".", folder], ["..", folder], ...folder.entries || []];
      let used = 0;
      for (let i = unsigned(cookie); i < entries.length && used < size; i++) {
        const name = new TextEncoder().encode(entries[i][0]), node = entries[i][1];
        const entry = new Uint8Array(ENTRY_SIZE + name.length), head = new DataView(entry.buffer);
        [i + 1, 0, node.number, 0, name.length, typeOf(node)].forEach((value, j) =>
          head.setUint32(4 * j, value, true));
        entry.set(name, ENTRY_SIZE);
        target.set(entry.subarray(0, size - used), used);
        used = Math.min(size, used + entry.length);
      }
      memory.put32(out, used);
    },
  };
}

/** @param {GuestMemory} memory @param {Table} table @returns {Calls} */
function descriptorCalls(memory, table) {
  /** @param {number} fd */
  const nameOf = (fd) => {
    const { preopened } = table.get(fd);
    if (!preopened) throw new Errno("BADF");
    return preopened;
  };
  return {
    fd_advise: (fd) => table.file(fd),
    fd_allocate(fd) {
      table.file(fd);
      throw new Errno("NOTSUP");
    },
    fd_close: (fd) => table.close(fd),
    fd_datasync: (fd) => table.get(fd),
    fd_sync: (fd) => table.get(fd),
    fd_fdstat_get(fd, out) {
      const { node, flags, reads, writes } = table.get(fd), isFolder = typeOf(node) === FOLDER;
      const access = (reads ? READ_RIGHT : 0) | (writes ? WRITE_RIGHT : 0);
      const others = node ? ALL_RIGHTS & ~(READ_RIGHT | WRITE_RIGHT | (reads ? 0 : LIST_RIGHT)) : 0;
      memory.put64(out, typeOf(node) | flags << 16, others | (isFolder ? 0 : access),
        isFolder ? ALL_RIGHTS : others | access);
    },
    fd_fdstat_set_flags(fd, flags) {
      if (typeOf(table.get(fd).node) !== FILE) throw new Errno("BADF");
      if (flags & SYNC_FLAGS) throw new Errno("INVAL");
      table.get(fd).flags = flags;
    },
    fd_fdstat_set_rights(fd) {
      table.get(fd);
      throw new Errno("NOTSUP");
    },
    fd_filestat_get: (fd, out) => putStatus(memory, out, table.get(fd).node),
    fd_filestat_set_size(fd, size) {
      const file = table.file(fd);
      if (!table.get(fd).writes || size < 0) throw new Errno("INVAL");
      file.resize(Number(size));
    },
    fd_filestat_set_times(fd, accessed, modified, flags) {
      const { node } = table.get(fd);
      if (!node) throw new Errno("BADF");
      setTimes(node, accessed, modified, flags);
    },
    fd_prestat_get: (fd, out) => memory.put32(out, 0, nameOf(fd).length),
    fd_prestat_dir_name(fd, buffer, size) {
      if (size < nameOf(fd).length) throw new Errno("NAMETOOLONG");
      memory.bytes(buffer, size).set(nameOf(fd));
    },
    fd_renumber(from, to) {
      const moved = table.get(from);
      if (from === to) return;
      table.close(to);
      [table.open[from], table.open[to]] = [undefined, moved];
    },
  };
}

/**
 * A native node mounts each of the job's folders apart, and Wasmtime gives EIO for EXDEV.
 * @param {Place} from @param {Place} to
 */
function rename(from, to) {
  if (from.folder.mount !== to.folder.mount) throw new Errno("IO");
  const node = from.existing(), old = to.node;
  if (node === old) return;
  if (!from.name || node.contains(to.folder)) throw new Errno("INVAL");
  if (!node.entries && to.needsFolder) throw new Errno("NOTDIR");
  if (old && typeOf(old) !== typeOf(node)) throw new Errno(old.entries ? "ISDIR" : "NOTDIR");
  if (old && old.entries && old.entries.size) throw new Errno("NOTEMPTY");
  to.set(node);
  from.set(undefined);
}

/** @param {GuestMemory} memory @param {Table} table @returns {Calls} */
function pathCalls(memory, table) {
  /** @type {(fd: number, path: number, size: number, changes?: boolean) => Place} */
  const find = (fd, path, size, changes = true) =>
    new Place(table.folder(fd, changes), memory.text(path, size));
  return {
    path_create_directory: (fd, path, size) => find(fd, path, size).create(true),
    path_filestat_get: (fd, lookup, path, size, out) =>
      putStatus(memory, out, find(fd, path, size, false).existing()),
    path_filestat_set_times: (fd, lookup, path, size, accessed, modified, flags) =>
      setTimes(find(fd, path, size).existing(), accessed, modified, flags),
    path_link(fd, lookup, path, size, newFd, newPath, newSize) {
      const to = find(newFd, newPath, newSize), node = find(fd, path, size).existing();
      if (to.node) throw new Errno("EXIST");
      if (node.mount !== to.folder.mount) throw new Errno("IO");
      if (node.entries) throw new Errno("PERM");
      to.set(node);
    },
    path_open(fd, lookup, path, size, how, rights, inherited, flags, out) {
      const access = Number(BigInt.asUintN(32, rights));
      const changes = Boolean(access & WRITE_RIGHT || how & (CREATE | TRUNCATE));
      if (flags & SYNC_FLAGS) throw new Errno("NOTSUP");
      if (how & ONLY_FOLDER && how !== ONLY_FOLDER) throw new Errno("INVAL");
      const place = find(fd, path, size, changes);
      const isNew = how & CREATE && (how & EXCLUSIVE || !place.node);
      const node = isNew ? place.create(false) : place.existing();
      if (how & ONLY_FOLDER && !node.entries) throw new Errno("NOTDIR");
      if (node.entries && changes) throw new Errno("ISDIR");
      if (how & TRUNCATE) node.resize(0);
      const reads = Boolean(access & READ_RIGHT || !(access & WRITE_RIGHT));
      const writes = node.entries ? table.get(fd).writes : changes;
      memory.put32(out, table.add({ node, reads, writes, flags, position: 0 }));
    },
    path_readlink(fd, path, size) {
      find(fd, path, size, false).existing();
      throw new Errno("INVAL");
    },
    path_remove_directory(fd, path, size) {
      const place = find(fd, path, size), { entries } = place.existing();
      if (!entries) throw new Errno("NOTDIR");
      if (place.name && entries.size) throw new Errno("NOTEMPTY");
      place.set(undefined);
    },
    path_rename: (fd, path, size, newFd, newPath, newSize) =>
      rename(find(fd, path, size), find(newFd, newPath, newSize)),
    path_unlink_file(fd, path, size) {
      const place = find(fd, path, size);
      if (place.existing().entries) throw new Errno("ISDIR");
      place.set(undefined);
    },
  };
}

/**
 * @param {GuestMemory} memory
 * @param {import("./files.js").Disk} disk
 * @param {import("./log.js").Log} log
 */
export function fileCalls(memory, disk, log) {
  const table = new Table(disk);
  return {
    ...transferCalls(memory, table, log),
    ...descriptorCalls(memory, table),
    ...pathCalls(memory, table),
  };
}
