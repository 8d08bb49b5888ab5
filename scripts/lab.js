// Runs the tests, the demo or the benchmarks from a fresh clone: `node scripts/lab.js test|demo|bench [arguments]`.
// This file starts on the system's Node 20 with no packages installed, so it is plain JavaScript.
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";

const PROGRAMS = {
  test: ["node_modules/vitest/vitest.mjs", "run"],
  demo: ["test/demo/main.ts"],
  bench: ["bench/main.ts"],
};

// The shell stays as process 1 to reap orphans. When it ends, the kernel ends everything else in the namespace.
const ISOLATE = [
  ["setpriv", "--pdeathsig", "KILL"],
  ["unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"],
  ["sh", "-c", 'mount --bind test/lab/support/resolv.conf /etc/resolv.conf; ip link set lo up && "$@"; exit $?', "lab"],
].flat();

function run([command, ...args], stdio = "inherit") {
  const { status, error } = spawnSync(command, args, { stdio });
  if (error && stdio === "inherit") console.error(`cannot run ${command}: ${error.message}`);
  return status ?? 1;
}

function prepare(argv) {
  // Preparation reports on stderr, which leaves stdout to the program's own results.
  const status = run(argv, ["inherit", 2, 2]);
  if (status === 0) return;
  console.error(`"${argv.join(" ")}" failed`);
  process.exit(status);
}

const [job, ...args] = process.argv.slice(2);
if (!Object.hasOwn(PROGRAMS, job)) {
  console.error(`usage: node scripts/lab.js ${Object.keys(PROGRAMS).join("|")} [arguments]`);
  process.exit(2);
}

process.chdir(join(import.meta.dirname, ".."));
const tools = join(process.cwd(), "node_modules", ".bin");
const node = join(tools, "node");
if (!existsSync(node)) prepare(["npm", "ci", "--include=dev"]);
process.env.PATH = tools + delimiter + process.env.PATH;
prepare([node, "scripts/build.js"]);
prepare([node, "test/lab/prepare.ts", job]);

// Nothing is downloaded from here on, and Node would read these certificates again at each of thousands of starts.
delete process.env.NODE_EXTRA_CA_CERTS;

// A cluster that is kept for exploring has to be reachable from the user's other terminals.
const isolated = !args.includes("--keep") && process.getuid?.() === 0 && run([...ISOLATE, "true"], "ignore") === 0;

// Ctrl-C reaches the program too. Outliving it lets us remove whatever it left behind.
process.on("SIGINT", () => {});
const scratch = mkdtempSync(join(tmpdir(), "lab-"));
process.env.TMPDIR = scratch;
if (job === "test") process.env.NODE_COMPILE_CACHE = join(scratch, "compiled");
process.exitCode = run([...(isolated ? ISOLATE : []), node, ...PROGRAMS[job], ...args]);
rmSync(scratch, { recursive: true, force: true });
