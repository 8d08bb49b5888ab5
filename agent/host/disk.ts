import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { errorCode } from "../../src/runtime/text.ts";

/** Where the launcher copies what the container cannot see. */
export const COPIES = "/run/rollcall-host";

/** The host's files, under the folder that `--root` names. Writes are atomic and survive a power failure. */
export class Disk {
  readonly #root: string;

  constructor(root = "/") {
    this.#root = root;
  }

  path(path: string): string {
    return join(this.#root, path);
  }

  /** Gives nothing for a file that is absent. */
  read(path: string): string | undefined {
    return this.#unlessAbsent(path, (full) => fs.readFileSync(full, "utf8"));
  }

  /** The names in a folder, sorted; none if it is absent. */
  list(path: string): string[] {
    return this.#unlessAbsent(path, (full) => fs.readdirSync(full))?.toSorted((a, b) => (a < b ? -1 : 1)) ?? [];
  }

  /** Follows one symlink by hand: kubelet's is absolute, and under `--root` it would lead out of the root. */
  readLinked(path: string): string | undefined {
    const isLink = fs.lstatSync(this.path(path), { throwIfNoEntry: false })?.isSymbolicLink();
    const target = isLink ? fs.readlinkSync(this.path(path)) : path;
    return (target.startsWith("/") ? this.read(target) : undefined) ?? this.read(path);
  }

  write(path: string, text: string, mode: number): void {
    this.#place(path, fs.renameSync, (temporary) => fs.writeFileSync(temporary, text, { mode, flush: true }));
  }

  /** Leaves a file that is already there as it is, even if another process has only just made it. */
  create(path: string, text: string, mode: number): void {
    const link = (temporary: string, full: string) => {
      try {
        fs.linkSync(temporary, full);
      } catch (error) {
        if (errorCode(error) !== "EEXIST") throw error;
      }
    };
    this.#place(path, link, (temporary) => fs.writeFileSync(temporary, text, { mode, flush: true }));
  }

  symlink(path: string, target: string): void {
    this.#place(path, fs.renameSync, (temporary) => fs.symlinkSync(target, temporary));
  }

  remove(path: string): void {
    fs.rmSync(this.path(path), { force: true });
  }

  #place(path: string, move: (temporary: string, full: string) => void, make: (temporary: string) => void): void {
    const full = this.path(path);
    const temporary = `${full}.${process.pid}.tmp`;
    try {
      const firstMade = fs.mkdirSync(dirname(full), { recursive: true });
      fs.rmSync(temporary, { force: true });
      try {
        make(temporary);
        move(temporary, full);
      } finally {
        fs.rmSync(temporary, { force: true });
      }
      syncFolder(dirname(full));
      if (firstMade !== undefined) syncFolder(dirname(firstMade));
    } catch (cause) {
      throw new Error(`cannot write ${full}`, { cause });
    }
  }

  #unlessAbsent<T>(path: string, read: (full: string) => T): T | undefined {
    try {
      return read(this.path(path));
    } catch (cause) {
      if (errorCode(cause) === "ENOENT" || errorCode(cause) === "ENOTDIR") return undefined;
      throw new Error(`cannot read ${this.path(path)}`, { cause });
    }
  }
}

function syncFolder(path: string): void {
  const folder = fs.openSync(path, "r");
  try {
    fs.fsyncSync(folder);
  } finally {
    fs.closeSync(folder);
  }
}
