/** A host whose resident agent reaches the API through a proxy, with a disk that can fill and a clock that can move. */
import assert from "node:assert/strict";
import { createHash, createPublicKey } from "node:crypto";
import { writeFileSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Credential } from "../cluster/client.ts";
import { agentCommand, type LabHost } from "../hosts/rollcall-host.ts";
import { type LabProcess, mustRun, startProcess } from "../support/processes.ts";
import { missing } from "../support/requirements.ts";
import type { FaultProxy } from "./fault-proxy.ts";

export const CAN_FILL_DISKS = missing("root").length === 0;

const DISK_BYTES = 256 * 1024;
const WRITTEN_FOLDERS = ["var", "run"];

export class Joiner {
  readonly host: LabHost;
  #agent: LabProcess | undefined;
  #isOff = false;

  private constructor(host: LabHost) {
    this.host = host;
  }

  static async boot(host: LabHost, proxy: FaultProxy, bootstrap: Credential): Promise<Joiner> {
    const joiner = new Joiner(host);
    await host.write({ "etc/kubernetes/kubeconfig": proxy.kubeconfigText(bootstrap), clock: "0" });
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
  async restartAgent(): Promise<void> {
    const old = this.#agent;
    this.#agent = undefined;
    await old?.stop("SIGKILL");
    if (this.#isOff) return;
    const preload = `--require=${JSON.stringify(join(import.meta.dirname, "moved-clock.cjs"))}`;
    const env = { NODE_OPTIONS: preload, LAB_CLOCK_FILE: join(this.host.root, "clock") };
    this.#agent ??= startProcess(agentCommand(this.host.root, "run"), { env });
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
