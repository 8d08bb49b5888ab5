/** The bundles of release 0.1.0, built from its commit and its own lockfile, so that today's packages cannot alter them. */
import { existsSync } from "node:fs";
import { cp, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { cached, cacheFolder } from "../support/cache.ts";
import { mustRun, runProcess } from "../support/processes.ts";
import { lacks } from "../support/requirements.ts";

const COMMIT = "15df44700cf807b52f49a50523dea7052a167784";
const NAME = `rollcall-${COMMIT}`;
const GIT = ["git", "-C", join(import.meta.dirname, "../../..")];

/** A shallow clone lacks the commit, and fetches it. A copy with no history has no way to get it. */
export async function canBuildRelease(): Promise<boolean> {
  if ((await runProcess([...GIT, "cat-file", "-e", COMMIT])).exitCode === 0) return true;
  const env = { GIT_TERMINAL_PROMPT: "0" };
  return (await runProcess([...GIT, "fetch", "--depth=1", "origin", COMMIT], { env })).exitCode === 0;
}

/** The folder that holds the bundles. The first call needs the network. */
export function releaseFolder(): Promise<string> {
  return cached(NAME, async (folder) => {
    const cwd = await mkdtemp(join(tmpdir(), "rollcall-release-"));
    try {
      await mustRun([...GIT, "archive", `--output=${join(cwd, "source.tar")}`, COMMIT]);
      await mustRun(["tar", "-xf", "source.tar"], { cwd });
      const flags = ["--include=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", `--prefix=${cwd}`];
      await mustRun(["npm", "ci", ...flags], { cwd });
      await mustRun([process.execPath, "scripts/build.js"], { cwd });
      await cp(join(cwd, "dist"), folder, { recursive: true });
    } finally {
      await rm(cwd, { recursive: true, force: true });
    }
  });
}

/** For `describe.skipIf`, like `lacks`: it says so aloud, and in CI it is a failure. */
export function lacksRelease(): boolean {
  return !existsSync(join(cacheFolder(), NAME)) && lacks(`a Git history with the commit ${COMMIT}`);
}
