import assert from "node:assert/strict";
import { chmod, chown, mkdir, mkdtemp, readFile, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Json } from "../cluster/client.ts";
import { kubeconfigText } from "../cluster/kubeconfig.ts";
import { createCgroups, removeCgroups } from "../hosts/cgroups.ts";
import { type Firmware, firmwareFiles, nodeIpFiles, resolverFiles, writeFiles } from "../hosts/host-files.ts";
import { GUEST_FILES } from "../hosts/machine.ts";
import { Namespaces } from "../hosts/namespaces.ts";
import type { Network } from "../hosts/network.ts";
import { kubernetesBinary } from "../support/binaries.ts";
import { type LabProcess, mustRun, type Outcome, runProcess } from "../support/processes.ts";
import { platformConfig, runIgnition } from "./ignition.ts";
import { osImage } from "./os-image.ts";

export interface BootedHostOptions extends Firmware {
  /** With none, the host boots as localhost. */
  readonly hostname?: string;
  readonly address: string;
  /** Leaves the link without its address, for NetworkManager to lease. */
  readonly dhcp?: boolean;
  /** The properties at the root of its device tree, if it has one. */
  readonly deviceTree?: Record<string, string>;
  /** The terminal of a LabTpm, which the host has as /dev/tpmrm0. */
  readonly tpmDevice?: string;
  /** Ignition configs, merged in order after the platform's own. */
  readonly configs: readonly Json[];
}

interface Power {
  readonly nspawn: LabProcess;
  readonly cgroups: string[];
  initPid?: number;
}

/** Where a booted host has Node.js, for `--node-path`. It is not on the PATH. */
export const HOST_NODE_PATH = "/lab/node";

/** The user and the group that own the TPM on RHCOS. */
const TSS = 59;

/** A host with a disk, provisioned by Ignition and booted by systemd, behind units with OpenShift's names. */
export class BootedHost {
  readonly #inside: Namespaces;
  readonly #dir: string;
  readonly #nspawnFlags: string[] = [];
  #power: Power | undefined;

  private constructor(inside: Namespaces, dir: string) {
    this.#inside = inside;
    this.#dir = dir;
  }

  /** The host is left powered off. */
  static async provision(network: Network, options: BootedHostOptions): Promise<BootedHost> {
    const dir = await mkdtemp(join(tmpdir(), "rollcall-host-"));
    const inside = await Namespaces.create(["net", "mount"]);
    const host = new BootedHost(inside, dir);
    network.onStop(() => host.#destroy());
    await network.attach(inside, { addresses: options.dhcp ? [] : [options.address] });

    for (const folder of ["upper", "work", "root", "containers"]) await mkdir(join(dir, folder));
    await writeFiles(join(dir, "upper"), {
      ...resolverFiles(),
      ...firmwareFiles(options, "lab/dmi/id"),
      ...(options.hostname && { "lab/hostname": `${options.hostname}\n` }),
      "etc/hostname": "localhost\n",
      "etc/selinux/config": "SELINUXTYPE=targeted\n",
    });
    await writeFiles(join(dir, "upper/lab/firmware/devicetree/base"), options.deviceTree ?? {});
    if (options.dhcp) host.#nspawnFlags.push("--capability=CAP_NET_ADMIN");
    if (options.tpmDevice !== undefined) await host.#plugIn(options.tpmDevice);
    await writeFiles(join(dir, "upper/lab/node-ip"), nodeIpFiles([options.address]));
    await inside.mustRun(["sh", join(GUEST_FILES, "mount-disk.sh"), await osImage(), dir]);

    const { cluster } = network;
    const kubeconfig = kubeconfigText(network.apiUrl, cluster.caPem, await cluster.bootstrapCredential());
    await runIgnition(inside, dir, join(dir, "root"), [await platformConfig(kubeconfig), ...options.configs]);
    return host;
  }

  /** Resolves once systemd answers, which is long before the boot has finished. Favour a host to time it. */
  async powerOn({ favoured = false } = {}): Promise<void> {
    const cgroups = await createCgroups({ favoured });
    // A guest outlives a killed systemd-nspawn, but not the PID namespace around it.
    const mortal = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"];
    const nspawn = this.#inside.spawn([
      ...mortal,
      "sh",
      join(GUEST_FILES, "power-on.sh"),
      cgroups.join(" "),
      `--directory=${this.#dir}/root`,
      `--bind-ro=${GUEST_FILES}:/lab/guest`,
      `--bind-ro=${await kubernetesBinary("kubelet")}:/lab/kubelet`,
      `--bind-ro=${process.execPath}:${HOST_NODE_PATH}`,
      // podman's overlays cannot lie on the disk's own.
      `--bind=${this.#dir}/containers:/var/lib/containers`,
      ...this.#nspawnFlags,
    ]);
    const power: Power = { nspawn, cgroups };
    this.#power = power;
    await nspawn.until(async () => {
      const pid = await onlyChild(await onlyChild(nspawn.pid));
      assert.equal(await readFile(`/proc/${pid}/comm`, "utf8"), "systemd\n");
      power.initPid = pid;
      await this.mustRun("test", "-S", "/run/systemd/private");
    });
  }

  /** Pulls the plug: nothing gets to shut down. */
  async powerOff(): Promise<void> {
    if (this.#power === undefined) return;
    const { nspawn, cgroups } = this.#power;
    this.#power = undefined;
    await nspawn.stop("SIGKILL");
    await removeCgroups(cgroups);
  }

  /** All that the console has shown since power-on. */
  get console(): string {
    return this.#power?.nspawn.output ?? "";
  }

  /** Runs as root in the booted host, whatever the exit code. */
  exec(...argv: string[]): Promise<Outcome> {
    return runProcess(this.#command(argv));
  }

  mustRun(...argv: string[]): Promise<string> {
    return mustRun(this.#command(argv));
  }

  /** Replaces a file by rename, as the MachineConfig daemon and NetworkManager do. */
  async replaceFile(path: string, input: string, mode = 0o644): Promise<void> {
    const script = 'mkdir -p "${1%/*}" && cat >"$1.new" && chmod "$2" "$1.new" && mv "$1.new" "$1"';
    await mustRun(this.#command(["sh", "-c", script, "sh", path, mode.toString(8)]), { input });
  }

  /** This boot's messages, from all units or from one. */
  journal(unit?: string): Promise<string> {
    return this.mustRun("journalctl", "--boot", "--output=cat", ...(unit ? [`--unit=${unit}`] : []));
  }

  async unit(name: string): Promise<Record<string, string>> {
    const lines = (await this.mustRun("systemctl", "show", name)).trim().split("\n");
    return Object.fromEntries(lines.map((line) => /^([^=]*)=(.*)$/.exec(line)!.slice(1)));
  }

  /** As on a real host, the device belongs to a user and a group of its own. */
  async #plugIn(tpmDevice: string): Promise<void> {
    await chown(tpmDevice, TSS, TSS);
    await chmod(tpmDevice, 0o660);
    this.#nspawnFlags.push(`--bind=${await realpath(tpmDevice)}:/dev/tpmrm0`);
    // podman's --device makes a new node, and a terminal answers only through its own. So that one is laid over it.
    await writeFiles(join(this.#dir, "upper"), {
      "etc/containers/containers.conf.d/tpm.conf": '[containers]\nvolumes = ["/dev/tpmrm0:/dev/tpmrm0"]\n',
    });
  }

  #command(argv: string[]): string[] {
    if (this.#power?.initPid === undefined) throw new Error("the host is powered off");
    const path = "PATH=/usr/local/bin:/usr/sbin:/usr/bin";
    return ["nsenter", `--target=${this.#power.initPid}`, "--all", "/usr/bin/env", "-i", path, ...argv];
  }

  async #destroy(): Promise<void> {
    await this.powerOff();
    await this.#inside.destroy();
    await rm(this.#dir, { recursive: true, force: true });
  }
}

async function onlyChild(pid: number): Promise<number> {
  return Number(await readFile(`/proc/${pid}/task/${pid}/children`, "utf8"));
}
