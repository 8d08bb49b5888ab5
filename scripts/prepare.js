// npm runs this before it packs Rollcall, and when it installs it from a git URL.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import { basename, join } from "node:path";

// For `npm install --global git+…`, npm prepares its temporary clone with a second install that is global by mistake.
// So the clone gets no development packages, and the installation becomes a link to it, which npm then deletes.
if (!existsSync("node_modules/esbuild")) {
  const npm = [process.env.npm_execpath, "ci", "--include=dev", "--ignore-scripts", "--global=false", "--prefix=."];
  const { status } = spawnSync(process.execPath, npm, { stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

const clone = realpathSync(".");
const { npm_config_global_prefix: prefix = "" } = process.env;
const installed = join(prefix, process.platform === "win32" ? "" : "lib", "node_modules", "rollcall");
if (basename(clone).startsWith("git-clone") && existsSync(installed) && realpathSync(installed) === clone) {
  unlinkSync(installed);
  mkdirSync(installed);
}

await import("./build.js");
