import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rm, symlink } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, join } from "node:path";

export function cacheFolder(): string {
  const usual = process.platform === "darwin" ? join(homedir(), "Library", "Caches") : join(homedir(), ".cache");
  return join(process.env.XDG_CACHE_HOME || usual, "rollcall-lab");
}

/**
 * The cache's folder of this name, which `fill` creates the first time. It is published by a symlink: an interrupted
 * or concurrent fill is never seen, and conda's environments, which cannot be moved, stay where they were made.
 */
export async function cached(name: string, fill: (folder: string) => Promise<unknown>): Promise<string> {
  const published = join(cacheFolder(), name);
  if (existsSync(published)) return published;

  process.stderr.write(`Fetching ${name} into ${cacheFolder()}; this happens once.\n`);
  await mkdir(cacheFolder(), { recursive: true });
  const attempt = await mkdtemp(join(cacheFolder(), `.${name}-`));
  try {
    await fill(join(attempt, "content"));
    await symlink(join(basename(attempt), "content"), published);
  } catch (error) {
    await rm(attempt, { recursive: true, force: true });
    if (!existsSync(published)) throw error;
  }
  return published;
}
