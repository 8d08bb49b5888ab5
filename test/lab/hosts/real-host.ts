/** A lab machine with the agent and a real kubelet. It needs root and containerd. */
import assert from "node:assert/strict";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { LabProcess } from "../support/processes.ts";
import { nodeIpFiles } from "./host-files.ts";
import type { Machine, MachineOptions } from "./machine.ts";
import type { Network } from "./network.ts";
import { agentCommand, outcomeOf, type Registered } from "./rollcall-host.ts";

export class RealHost {
  readonly machine: Machine;
  #addresses: readonly string[] = [];

  private constructor(machine: Machine) {
    this.machine = machine;
  }

  static async create(network: Network, options: MachineOptions): Promise<RealHost> {
    const host = new RealHost(await network.createMachine(options));
    await host.chooseNodeIPs(options.addresses);
    return host;
  }

  get root(): string {
    return this.machine.root;
  }

  /** What nodeip-configuration does at each boot. */
  async chooseNodeIPs(addresses: readonly string[]): Promise<void> {
    this.#addresses = addresses;
    const variable = addresses.length > 1 ? "KUBELET_NODE_IPS" : "KUBELET_NODE_IP";
    const unit = `[Service]\nExecStart=/usr/bin/kubelet --node-ip=\${${variable}}\n`;
    await this.machine.writeFiles({ ...nodeIpFiles(addresses), "etc/systemd/system/kubelet.service": unit });
  }

  agent(...args: string[]): LabProcess {
    return this.machine.spawn(agentCommand(this.root, ...args));
  }

  register(): Promise<Registered> {
    return outcomeOf(this.agent("once"));
  }

  async startKubelet(labels?: Record<string, string>): Promise<void> {
    await this.machine.stopKubelet();
    await this.machine.startKubelet({ nodeIPs: this.#addresses, labels });
  }

  /** The agent, and kubelet once the agent lets it go. */
  async join(): Promise<void> {
    const { exitCode, stderr } = await this.agent("once").exited;
    assert.equal(exitCode, 0, stderr);
    await this.startKubelet();
  }

  /** What a reimage loses. */
  async wipe(): Promise<void> {
    await this.machine.stopKubelet();
    for (const path of ["rollcall", "kubelet/pki", "kubelet/kubeconfig"]) {
      await rm(join(this.root, "var/lib", path), { recursive: true, force: true });
    }
  }
}
