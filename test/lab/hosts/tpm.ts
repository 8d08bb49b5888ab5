/** A TPM for a lab host: swtpm, behind a terminal that stands in for the kernel's device. */
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { cp, mkdir, mkdtemp, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { connect, createServer, type Server, type Socket } from "node:net";
import { join } from "node:path";
import { type LabProcess, mustRun, startProcess } from "../support/processes.ts";
import { findProgram } from "../support/requirements.ts";

/** For `lacks(...TPM_PROGRAMS)`. */
export const TPM_PROGRAMS = ["swtpm", "swtpm_setup", "socat", "tpm2_createek"];

export interface TpmOptions {
  /** Another TPM whose state this one starts from, as a cloned virtual machine's does. */
  readonly copyOf?: LabTpm;
  /** Who stores an endorsement key and its certificate in it. By default nobody does. */
  readonly vendor?: TpmVendor;
  readonly version?: "1.2" | "2.0";
  /** Whether to make `device`. Default: true. */
  readonly bridge?: boolean;
  /** Sees the code of each command. If it gives a response code, that is the answer, and swtpm sees nothing. */
  readonly fault?: (commandCode: number) => number | undefined;
}

/** Unlike the kernel's device, the terminal has no resource manager: it serves one user at a time. */
export class LabTpm {
  readonly dir: string;
  readonly socket: string;
  readonly device: string;
  readonly #state: string;
  readonly #processes: LabProcess[] = [];
  #proxy: Server | undefined;

  private constructor(dir: string) {
    this.dir = dir;
    this.socket = join(dir, "socket");
    this.device = join(dir, "tpmrm0");
    this.#state = join(dir, "state");
  }

  /** Its files go into a new folder in `parent`. */
  static async start(parent: string, options: TpmOptions = {}): Promise<LabTpm> {
    const { copyOf, vendor, version = "2.0", bridge = true, fault } = options;
    const tpm = new LabTpm(await mkdtemp(join(parent, "tpm-")));
    await (copyOf ? cp(copyOf.#state, tpm.#state, { recursive: true }) : mkdir(tpm.#state));
    await vendor?.provision(tpm.#state);
    await tpm.#run(tpm.socket, [
      "swtpm",
      "socket",
      ...(version === "2.0" ? ["--tpm2"] : []),
      `--tpmstate=dir=${tpm.#state}`,
      `--server=type=unixio,path=${tpm.socket}`,
      "--flags=not-need-init,startup-clear",
    ]);
    // swtpm's socket exists a moment before it listens.
    const far = `UNIX-CONNECT:${fault ? await tpm.#startProxy(fault) : tpm.socket},retry=100,interval=0.01`;
    if (bridge) await tpm.#run(tpm.device, ["socat", `PTY,link=${tpm.device},rawer`, far]);
    return tpm;
  }

  /** Makes it the TPM of the host whose agent has this `--root`. */
  async plugInto(root: string): Promise<void> {
    await unplugTpm(root);
    await mkdir(join(root, "dev"), { recursive: true });
    await symlink(this.device, join(root, "dev/tpmrm0"));
  }

  /** Runs a command of tpm2-tools in `dir`, and unloads the objects that it leaves behind. */
  async tool(command: string, ...args: string[]): Promise<string> {
    const output = await this.toolKeepingObjects(command, ...args);
    await this.toolKeepingObjects("flushcontext", "--transient-object");
    return output;
  }

  toolKeepingObjects(command: string, ...args: string[]): Promise<string> {
    return mustRun([`tpm2_${command}`, ...args], { cwd: this.dir, env: { TPM2TOOLS_TCTI: `device:${this.device}` } });
  }

  /** The ID as tpm2-tools finds it. Leaves the key in `ek.ctx` and its public half in `ek.der`. */
  async id(): Promise<string> {
    await this.tool("createek", "-G", "rsa", "-c", "ek.ctx", "-f", "der", "-u", "ek.der");
    const spki = await readFile(join(this.dir, "ek.der"));
    return createHash("sha256").update(spki).digest("hex");
  }

  /** It takes commands and answers none, until `resume`. */
  pause(): void {
    this.#processes[0]!.signal("SIGSTOP");
  }

  resume(): void {
    this.#processes[0]!.signal("SIGCONT");
  }

  async stop(): Promise<void> {
    await Promise.all(this.#processes.map((child) => child.stop("SIGKILL")));
    this.#proxy?.close();
  }

  async #startProxy(fault: NonNullable<TpmOptions["fault"]>): Promise<string> {
    const path = join(this.dir, "proxy");
    this.#proxy = createServer((user) => {
      let swtpm: Socket | undefined;
      user.on("error", () => {}).on("close", () => swtpm?.destroy());
      user.on("data", (command: Buffer) => {
        const code = fault(command.readUInt32BE(6));
        if (code !== undefined) return user.write(`80010000000a${code.toString(16).padStart(8, "0")}`, "hex");
        swtpm ??= connect(this.socket).on("data", (response) => user.write(response));
        swtpm.write(command);
      });
    });
    await once(this.#proxy.listen(path), "listening");
    return path;
  }

  async #run(makes: string, argv: string[]): Promise<void> {
    const child = startProcess(argv);
    this.#processes.push(child);
    await child.until(() => assert.ok(existsSync(makes)), { intervalMs: 5 });
  }
}

export function unplugTpm(root: string): Promise<void> {
  return rm(join(root, "dev/tpmrm0"), { force: true });
}

/** A maker of TPMs, with a root and an intermediate authority that swtpm makes for its first TPM. */
export class TpmVendor {
  readonly #dir: string;

  private constructor(dir: string) {
    this.#dir = dir;
  }

  static async create(parent: string): Promise<TpmVendor> {
    const dir = await mkdtemp(join(parent, "tpm-vendor-"));
    const files = {
      "setup.conf": [
        `create_certs_tool = ${findProgram("swtpm_localca")}`,
        `create_certs_tool_config = ${dir}/ca.conf`,
        `create_certs_tool_options = ${dir}/ca.options`,
      ],
      "ca.conf": [
        `statedir = ${dir}`,
        `signingkey = ${dir}/intermediate-key.pem`,
        `issuercert = ${dir}/intermediate.pem`,
        `certserial = ${dir}/serial`,
      ],
      "ca.options": ["--platform-manufacturer Lab", "--platform-version 1", "--platform-model Lab"],
    };
    for (const [name, lines] of Object.entries(files)) await writeFile(join(dir, name), `${lines.join("\n")}\n`);
    return new TpmVendor(dir);
  }

  async provision(state: string): Promise<void> {
    const config = join(this.#dir, "setup.conf");
    await mustRun(["swtpm_setup", "--tpm2", "--tpmstate", state, "--create-ek-cert", "--config", config]);
  }

  async authorities(): Promise<{ root: string; intermediate: string }> {
    const read = (name: string) => readFile(join(this.#dir, name), "utf8");
    return { root: await read("swtpm-localca-rootca-cert.pem"), intermediate: await read("intermediate.pem") };
  }
}
