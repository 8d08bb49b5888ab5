import { existsSync } from "node:fs";
import { mkdtemp, readFile } from "node:fs/promises";
import { join } from "node:path";
import { eventually } from "./eventually.ts";
import { mustRun } from "./processes.ts";

/** A new child of this process's own cgroup v2. */
export async function createCgroup(): Promise<string> {
  const mountPoint = /^\S+ (\S+) cgroup2 /m.exec(await readFile("/proc/self/mounts", "utf8"))?.[1];
  const own = /^0::(.*)$/m.exec(await readFile("/proc/self/cgroup", "utf8"))?.[1];
  if (mountPoint === undefined || own === undefined) throw new Error("cannot boot a host: cgroup v2 is not mounted");
  return mkdtemp(join(mountPoint, own, "rollcall-lab-"));
}

export async function removeCgroup(path: string): Promise<void> {
  await removeTree(path);
  // On a machine that also has cgroup v1, systemd-nspawn makes a twin there.
  const twin = path.replace("/sys/fs/cgroup/unified/", "/sys/fs/cgroup/systemd/");
  if (existsSync(twin)) await removeTree(twin);
}

/** A cgroup's files cannot be unlinked; it goes with `rmdir` once its children and processes are gone. */
async function removeTree(path: string): Promise<void> {
  await eventually(() => mustRun(["find", path, "-depth", "-type", "d", "-delete"]));
}
