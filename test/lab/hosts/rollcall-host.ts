/** A host that needs no root: a folder for the agent's `--root`, in which kubelet's settings give its name and addresses. */
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Credential } from "../cluster/client.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { kubeconfigText } from "../cluster/kubeconfig.ts";
import { StandInKubelet } from "../stand-ins/kubelet.ts";
import { eventually } from "../support/eventually.ts";
import { type LabProcess, type Outcome, startProcess } from "../support/processes.ts";
import { firmwareFiles, nodeIpFiles, writeFiles } from "./host-files.ts";

const AGENT = join(import.meta.dirname, "../../../dist/agent.js");

export interface HostOptions {
  readonly hostname: string;
  readonly addresses: readonly string[];
  readonly serial?: string;
  readonly uuid?: string;
  /** Default: the bootstrap token. */
  readonly credential?: Credential;
  /** Default: the API server itself. */
  readonly server?: string;
}

export interface Registered extends Outcome {
  /** From the agent's last word, such as `Refused (NotListed): ...`. */
  readonly reason: string | undefined;
}

export function agentCommand(root: string, ...args: string[]): string[] {
  return [process.execPath, AGENT, `--root=${root}`, ...args];
}

/** Follows `once` until it exits, or stops it at its first refusal, which it would otherwise sit out. */
export async function outcomeOf(agent: LabProcess): Promise<Registered> {
  await agent.until(() => assert.ok(!agent.running || /^Refused/m.test(agent.stderr)), {
    timeoutMs: 60_000,
    intervalMs: 10,
  });
  const outcome = await (agent.running ? agent.stop() : agent.exited);
  const last = [...outcome.stderr.matchAll(/^(?:Registered|(?:Refused|Waiting) \((\w+)\))/gm)].at(-1);
  return { ...outcome, reason: last?.[1] };
}

export class LabHost {
  readonly root: string;
  readonly #cluster: Cluster;
  readonly #agents: LabProcess[] = [];
  #options: HostOptions;
  #kubelet: StandInKubelet | undefined;

  private constructor(cluster: Cluster, root: string, options: HostOptions) {
    this.#cluster = cluster;
    this.root = root;
    this.#options = options;
  }

  static async create(cluster: Cluster, options: HostOptions): Promise<LabHost> {
    const host = new LabHost(cluster, await mkdtemp(join(cluster.dir, "host-")), { uuid: randomUUID(), ...options });
    const credential = options.credential ?? (await cluster.bootstrapCredential());
    await host.write({
      "etc/kubernetes/kubeconfig": kubeconfigText(options.server ?? cluster.url, cluster.caPem, credential),
    });
    await host.change({});
    return host;
  }

  get serial(): string | undefined {
    return this.#options.serial;
  }

  get uuid(): string | undefined {
    return this.#options.uuid;
  }

  get addresses(): readonly string[] {
    return this.#options.addresses;
  }

  get kubelet(): StandInKubelet {
    const { hostname, addresses, uuid } = this.#options;
    const options = {
      cluster: this.#cluster,
      root: this.root,
      nodeName: hostname.toLowerCase(),
      addresses,
      systemUUID: uuid,
    };
    return (this.#kubelet ??= new StandInKubelet(options));
  }

  /** Gives the host another name, address or board, as after a reboot. */
  async change(changes: Partial<HostOptions>): Promise<void> {
    this.#options = { ...this.#options, ...changes };
    this.#kubelet?.stop();
    this.#kubelet = undefined;
    const { hostname, addresses } = this.#options;
    const nodeIP = addresses.length > 1 ? "KUBELET_NODE_IPS" : "KUBELET_NODE_IP";
    const unit = [
      "[Service]",
      `Environment=KUBELET_NODE_NAME=${hostname}`,
      `ExecStart=/usr/bin/kubelet --node-ip=\${${nodeIP}}`,
    ];
    await this.write({
      ...firmwareFiles(this.#options),
      ...nodeIpFiles(addresses),
      "etc/systemd/system/kubelet.service": unit.join("\n"),
    });
  }

  write(files: Record<string, string>): Promise<void> {
    return writeFiles(this.root, files);
  }

  read(path: string): Promise<string> {
    return readFile(join(this.root, path), "utf8");
  }

  /** What a reimage loses. */
  async wipe(): Promise<void> {
    await rm(join(this.root, "var"), { recursive: true, force: true });
    await this.change({});
  }

  /** The agent logs its state a moment before it writes this file. */
  fingerprint(): Promise<string> {
    return eventually(async () => /SHA256:\S+/.exec(await this.read("run/rollcall/status"))![0]);
  }

  agent(...args: string[]): LabProcess {
    const agent = startProcess(agentCommand(this.root, ...args));
    this.#agents.push(agent);
    return agent;
  }

  register(): Promise<Registered> {
    return outcomeOf(this.agent("once", "--timeout=30"));
  }

  /** Registers, then starts the stand-in kubelet and waits for its serving certificate. */
  async join(): Promise<void> {
    const { exitCode, stderr } = await this.register();
    assert.equal(exitCode, 0, stderr);
    this.kubelet.stop();
    await this.kubelet.start();
  }

  async stop(): Promise<void> {
    this.#kubelet?.stop();
    await Promise.all(this.#agents.map((agent) => agent.stop("SIGKILL")));
  }
}
