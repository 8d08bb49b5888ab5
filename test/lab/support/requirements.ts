import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** Debian keeps Ignition inside its dracut module, off the PATH. */
const EXTRA_FOLDERS = ["/usr/sbin", "/sbin", "/usr/lib/dracut/modules.d/30ignition"];

export function findProgram(name: string): string | undefined {
  const folders = [...(process.env.PATH ?? "").split(delimiter), ...EXTRA_FOLDERS];
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

export function findConda(): string | undefined {
  return findProgram("micromamba") ?? findProgram("mamba") ?? findProgram("conda");
}

/** Root in a container often may not make namespaces, so ask the kernel instead of trusting the user ID. */
function isRootWithNamespaces(): boolean {
  return process.getuid?.() === 0 && spawnSync("unshare", ["--net", "--mount", "ip", "link"]).status === 0;
}

/** Which of these are absent. A need is "root" (on Linux, with namespaces and `ip`), "conda", or a program's name. */
export function missing(...needs: string[]): string[] {
  return needs.filter((need) => {
    if (need === "root") return !isRootWithNamespaces();
    return (need === "conda" ? findConda() : findProgram(need)) === undefined;
  });
}

/** For `describe.skipIf(lacks("root", "containerd"))`. It says what is absent, and in CI that is a failure. */
export function lacks(...needs: string[]): boolean {
  const absent = missing(...needs).join(", ");
  if (absent === "") return false;
  if (process.env.CI === "true") throw new Error(`CI skips nothing, and these tests need: ${absent}`);
  process.stderr.write(`SKIPPED: some tests need what this machine lacks: ${absent}\n`);
  return true;
}
