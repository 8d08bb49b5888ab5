/** A host whose resident agent reaches the API through a proxy, with a disk, a clock and a TPM that can fail. */
import assert from "node:assert/strict";
import { createHash, createPublicKey } from "node:crypto";
import { writeFileSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import type { LabHost } from "../hosts/rollcall-host.ts";
import { LabTpm } from "../hosts/tpm.ts";
import { type LabProcess, mustRun, startProcess } from "../support/processes.ts";
import { missing } from "../support/requirements.ts";
import type { Programs } from "./programs.ts";

export const CAN_FILL_DISKS = missing("root").length === 0;

const DISK_BYTES = 256 * 1024;
const WRITTEN_FOLDERS = ["var", "run"];

export class Joiner {
  readonly host: LabHost;
  tpm: LabTpm | undefined;
  readonly #programs: Programs;
  #agent: LabProcess | undefined;
  #restart = Promise.resolve();
  #isOff = false;

  private constructor(host: LabHost, programs: Programs, tpm: LabTpm | undefined) {
    this.host = host;
    this.#programs = programs;
    this.tpm = tpm;
  }

  static async boot(host: LabHost, kubeconfig: string, programs: Programs, tpm?: LabTpm): Promise<Joiner> {
    const joiner = new Joiner(host, programs, tpm);
    await host.write({ "etc/kubernetes/kubeconfig": kubeconfig, clock: "0" });
    for (const folder of joiner.#disks) {
      await mkdir(folder, { recursive: true });
      await mustRun(["mount", "-t", "tmpfs", "-o", `size=${DISK_BYTES}`, "lab", folder]);
    }
    await joiner.restartAgent();
    return joiner;
  }

  get log(): string {
    return this.#agent?.stderr ?? "";
  }

  /** False if the agent has ended of its own accord. */
  get isAlive(): boolean {
    return this.#agent?.running ?? true;
  }

  /** Kills it, and starts it again as systemd would. */
  restartAgent(): Promise<void> {
    return (this.#restart = this.#restart.then(() => this.#killAndStart()));
  }

  async #killAndStart(): Promise<void> {
    const old = this.#agent;
    this.#agent = undefined;
    await old?.stop("SIGKILL");
    await this.tpm?.stop();
    if (this.#isOff) return;
    // The kernel would drop what a killed agent left in the TPM. The lab's device does not, so the TPM starts afresh.
    this.tpm &&= await LabTpm.start(this.host.root, { copyOf: this.tpm });
    await this.tpm?.plugInto(this.host.root);
    const preload = `--require=${JSON.stringify(join(import.meta.dirname, "moved-clock.cjs"))}`;
    const env = { NODE_OPTIONS: preload, LAB_CLOCK_FILE: join(this.host.root, "clock") };
    this.#agent = startProcess([...this.#programs.command("agent"), `--root=${this.host.root}`, "run"], { env });
  }

  moveClock(offsetMs: number): void {
    writeFileSync(join(this.host.root, "clock"), String(offsetMs));
  }

  fillDisks(): void {
    for (const folder of this.#isOff ? [] : this.#disks) {
      assert.throws(() => writeFileSync(join(folder, "ballast"), Buffer.alloc(DISK_BYTES + 1)), /ENOSPC/);
    }
  }

  async freeDisks(): Promise<void> {
    for (const folder of this.#disks) await rm(join(folder, "ballast"), { force: true });
  }

  /** Kubelet's client certificate, with its key. */
  certificate(): Promise<string> {
    return this.host.read("var/lib/kubelet/pki/kubelet-client-current.pem");
  }

  /** Worked out here from the key on disk, with no code of the product's. */
  async fingerprint(): Promise<string> {
    const key = createPublicKey(await this.host.read("var/lib/rollcall/host-key.pem"));
    const digest = createHash("sha256").update(key.export({ type: "spki", format: "der" }));
    return `SHA256:${digest.digest("base64").replace("=", "")}`;
  }

  async powerOff(): Promise<void> {
    if (this.#isOff) return;
    this.#isOff = true;
    await this.restartAgent();
    await this.host.stop();
    for (const folder of this.#disks) await mustRun(["umount", "--lazy", folder]);
  }

  get #disks(): string[] {
    return CAN_FILL_DISKS ? WRITTEN_FOLDERS.map((folder) => join(this.host.root, folder)) : [];
  }
}
