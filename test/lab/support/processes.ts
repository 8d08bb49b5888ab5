import { type ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { eventually, type Patience } from "./eventually.ts";

export interface ProcessOptions {
  readonly cwd?: string;
  /** Added to this process's environment; `undefined` removes a variable. */
  readonly env?: Record<string, string | undefined>;
  readonly input?: string;
}

export interface Outcome {
  /** Null when a signal ended the process. */
  readonly exitCode: number | null;
  readonly signal: NodeJS.Signals | null;
  readonly stdout: string;
  readonly stderr: string;
}

const KEPT_OUTPUT_CHARS = 32 * 1024 * 1024;
const STOP_GRACE_MS = 5_000;

const living = new Set<number>();
let reaper: ChildProcess | undefined;

/**
 * Exit handlers do not run after SIGKILL or a crash, but the kernel always closes our pipes. So a shell remembers the
 * last list of children that we sent it, and kills them when its input ends.
 */
function tellReaper(): void {
  if (reaper === undefined) {
    const script = 'while read -r line; do pids=$line; done; [ -z "$pids" ] || kill -9 $pids';
    reaper = spawn("sh", ["-c", script], { detached: true, stdio: ["pipe", "ignore", "ignore"] });
    reaper.unref();
    (reaper.stdin as Socket).unref();
  }
  reaper.stdin?.write(`${[...living].join(" ")}\n`);
}

export function killLeftovers(): void {
  reaper?.stdin?.end();
  reaper = undefined;
}

/** A child process with captured output. It cannot outlive this process. */
export class LabProcess {
  readonly argv: readonly string[];
  /** Never rejects: a program that cannot be started has the reason in `stderr`. */
  readonly exited: Promise<Outcome>;
  readonly #child: ChildProcess;
  stdout = "";
  stderr = "";
  running = true;

  constructor(argv: readonly string[], { cwd, env, input }: ProcessOptions = {}) {
    this.argv = argv;
    const child = spawn(argv[0]!, argv.slice(1), { cwd, env: { ...process.env, ...env } });
    this.#child = child;
    for (const stream of ["stdout", "stderr"] as const) {
      child[stream].setEncoding("utf8").on("data", (text: string) => {
        this[stream] += text;
        if (this[stream].length > 2 * KEPT_OUTPUT_CHARS) this[stream] = this[stream].slice(-KEPT_OUTPUT_CHARS);
      });
    }
    // A child may exit without reading its input; its exit code tells the story.
    child.stdin.on("error", () => {}).end(input);
    child.on("error", (error) => (this.stderr += `${error.message}\n`));

    const { pid } = child;
    if (pid !== undefined) {
      living.add(pid);
      tellReaper();
      child.once("exit", () => {
        living.delete(pid);
        tellReaper();
      });
    }
    this.exited = new Promise((resolve) => {
      child.once("close", (exitCode, signal) => {
        this.running = false;
        resolve({ exitCode, signal, stdout: this.stdout, stderr: this.stderr });
      });
    });
  }

  get pid(): number {
    if (this.#child.pid === undefined) throw new Error(`cannot start ${this.argv[0]}`);
    return this.#child.pid;
  }

  get output(): string {
    return this.stdout + this.stderr;
  }

  /** Like `eventually`, but gives up at once if the process exits, and shows the end of its output. */
  async until<T>(attempt: () => T | Promise<T>, patience?: Patience): Promise<T> {
    try {
      const result = await eventually(async () => (this.running ? { value: await attempt() } : undefined), patience);
      return result === undefined ? await attempt() : result.value;
    } catch (cause) {
      const state = this.running ? "is not ready" : "exited";
      throw new Error(`${this.argv.join(" ")} ${state}:\n${this.output.slice(-4000)}`, { cause });
    }
  }

  waitForOutput(pattern: RegExp, patience?: Patience): Promise<RegExpExecArray> {
    return this.until(() => {
      const match = pattern.exec(this.output);
      if (match === null) throw new Error(`no output matches ${pattern}`);
      return match;
    }, patience);
  }

  signal(signal: NodeJS.Signals): void {
    this.#child.kill(signal);
  }

  /** Signals the process and waits for its exit. One that ignores the signal is killed. */
  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<Outcome> {
    this.signal(signal);
    const timer = setTimeout(() => this.signal("SIGKILL"), STOP_GRACE_MS);
    return this.exited.finally(() => clearTimeout(timer));
  }
}

export function startProcess(argv: readonly string[], options?: ProcessOptions): LabProcess {
  return new LabProcess(argv, options);
}

/** Runs to the end, whatever the exit code. */
export function runProcess(argv: readonly string[], options?: ProcessOptions): Promise<Outcome> {
  return startProcess(argv, options).exited;
}

/** Runs to the end and returns stdout. Any exit code but 0 is thrown. */
export async function mustRun(argv: readonly string[], options?: ProcessOptions): Promise<string> {
  const { exitCode, signal, stdout, stderr } = await runProcess(argv, options);
  if (exitCode !== 0) throw new Error(`${argv.join(" ")} failed (${signal ?? exitCode}):\n${stderr || stdout}`);
  return stdout;
}
