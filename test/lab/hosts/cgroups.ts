import { existsSync } from "node:fs";
import { mkdtemp, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { eventually } from "../support/eventually.ts";
import { mustRun } from "../support/processes.ts";

const V2 = { mount: /^\S+ (\S+) cgroup2 /m, own: /^0::(.*)$/m };
const V1_CPU = { mount: /^\S+ (\S+) cgroup \S*\bcpu\b/m, own: /^\d+:[^:]*\bcpu\b[^:]*:(.*)$/m };

async function createChild(hierarchy: typeof V2): Promise<string | undefined> {
  const mountPoint = hierarchy.mount.exec(await readFile("/proc/self/mounts", "utf8"))?.[1];
  const own = hierarchy.own.exec(await readFile("/proc/self/cgroup", "utf8"))?.[1];
  return mountPoint && own && mkdtemp(join(mountPoint, own, "rollcall-lab-"));
}

/**
 * New children of this process's own cgroups, for one booted host. A favoured host gets a hundred times the usual share
 * of the CPU, where the machine lets us say so.
 */
export async function createCgroups({ favoured }: { favoured: boolean }): Promise<string[]> {
  const unified = await createChild(V2);
  if (unified === undefined) throw new Error("cannot boot a host: cgroup v2 is not mounted");
  if (!favoured) return [unified];

  if (existsSync(join(unified, "cpu.weight"))) await writeFile(join(unified, "cpu.weight"), "10000");
  const cpu = await createChild(V1_CPU);
  if (cpu === undefined) return [unified];
  await writeFile(join(cpu, "cpu.shares"), "102400");
  return [unified, cpu];
}

export async function removeCgroups(paths: readonly string[]): Promise<void> {
  // On a machine that also has cgroup v1, systemd-nspawn makes a twin there.
  const twins = paths.map((path) => path.replace("/sys/fs/cgroup/unified/", "/sys/fs/cgroup/systemd/"));
  for (const path of new Set([...paths, ...twins])) {
    // A cgroup's files cannot be unlinked; it goes as a folder, once its children and processes are gone.
    if (existsSync(path)) await eventually(() => mustRun(["find", path, "-depth", "-type", "d", "-delete"]));
  }
}
