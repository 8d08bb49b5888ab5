import { type LabProcess, mustRun, type Outcome, type ProcessOptions, startProcess } from "../support/processes.ts";

export type NamespaceKind = "net" | "uts" | "mount";

/** A set of namespaces, kept alive by a sleeping process. They have no name, so nothing can collide or be left over. */
export class Namespaces {
  readonly #holder: LabProcess;
  readonly #kinds: readonly NamespaceKind[];
  readonly #children = new Set<LabProcess>();

  private constructor(holder: LabProcess, kinds: readonly NamespaceKind[]) {
    this.#holder = holder;
    this.#kinds = kinds;
  }

  static async create(kinds: readonly NamespaceKind[]): Promise<Namespaces> {
    const hold = "ip link set lo up && echo ready && exec sleep infinity";
    const holder = startProcess(["unshare", ...kinds.map((kind) => `--${kind}`), "sh", "-c", hold]);
    await holder.waitForOutput(/^ready$/m, { intervalMs: 5 });
    return new Namespaces(holder, kinds);
  }

  get pid(): number {
    return this.#holder.pid;
  }

  /** The command line that runs `argv` inside. nsenter replaces itself, so the process ID is the program's own. */
  command(argv: readonly string[], cwd = process.cwd()): string[] {
    // nsenter's own --wd would open the folder outside, and lead back to the outer mounts.
    const enter = ["nsenter", `--target=${this.pid}`, ...this.#kinds.map((kind) => `--${kind}`)];
    return [...enter, "env", `--chdir=${cwd}`, ...argv];
  }

  /** Starts a program, which `destroy` ends if nothing else has. */
  spawn(argv: readonly string[], options?: ProcessOptions): LabProcess {
    const child = startProcess(this.command(argv, options?.cwd), options);
    this.#children.add(child);
    void child.exited.then(() => this.#children.delete(child));
    return child;
  }

  /** Runs to the end, whatever the exit code. */
  exec(argv: readonly string[], options?: ProcessOptions): Promise<Outcome> {
    return this.spawn(argv, options).exited;
  }

  /** Returns stdout, and throws on failure. */
  mustRun(argv: readonly string[], options?: ProcessOptions): Promise<string> {
    return mustRun(this.command(argv, options?.cwd), options);
  }

  ip(...args: string[]): Promise<string> {
    return this.mustRun(["ip", ...args]);
  }

  /** Many `ip` commands in one process. */
  async ipBatch(commands: readonly string[]): Promise<void> {
    await this.mustRun(["ip", "-batch", "-"], { input: `${commands.join("\n")}\n` });
  }

  async destroy(): Promise<void> {
    await Promise.all([...this.#children, this.#holder].map((child) => child.stop("SIGKILL")));
  }
}
