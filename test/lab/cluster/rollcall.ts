/** Rollcall in a lab cluster: installed from what `render` wrote, and run from the built bundles. */
import assert from "node:assert/strict";
import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { NODE_ENVIRONMENT, NODE_FLAGS } from "../../../src/install/manifests/controller.ts";
import { firstLabel } from "../../../src/net/dns-name.ts";
import { type HostOptions, LabHost } from "../hosts/rollcall-host.ts";
import { eventually } from "../support/eventually.ts";
import { freePort } from "../support/ports.ts";
import { type LabProcess, mustRun, type Outcome, runProcess, startProcess } from "../support/processes.ts";
import type { Client, Json } from "./client.ts";
import { type Cluster, type ClusterOptions, startCluster } from "./cluster.ts";
import { CONFIG, HOSTS, MACHINES, NODES, REQUESTS } from "./paths.ts";

export function bundle(name: "agent" | "controller" | "rollcall"): string {
  return join(import.meta.dirname, "../../../dist", `${name}.js`);
}

/** The command line that starts the built CLI. */
export function rollcallCommand(...args: string[]): string[] {
  return [process.execPath, bundle("rollcall"), ...args];
}

const hostNameOf = (hostname: string) => firstLabel(hostname.toLowerCase());

export interface RollcallOptions extends ClusterOptions {
  /** More flags for `render`. */
  readonly render?: readonly string[];
  /** Where the controller runs. */
  readonly namespace?: string;
  /** Whether to start a controller. Default: true. */
  readonly controller?: boolean;
}

export interface RunningController {
  readonly process: LabProcess;
  readonly metricsAddress: string;
  /** The value of one series, such as `rollcall_hosts{phase="Joined"}`. */
  metric(series: string): Promise<number>;
  isReady(): Promise<boolean>;
}

export interface ControllerStart {
  readonly flags?: readonly string[];
  /** Default: the controller's own account, straight to the API server. */
  readonly kubeconfig?: string;
  readonly env?: Record<string, string>;
  /** A command that runs it, such as `unshare`. */
  readonly under?: readonly string[];
  /** Whether to wait until it is ready. Default: true. */
  readonly wait?: boolean;
}

/** Renders into a new folder and creates the files as the installer would. */
export async function install(cluster: Cluster, flags: readonly string[] = []): Promise<void> {
  const dir = await mkdtemp(join(cluster.dir, "install-"));
  await mustRun(rollcallCommand("render", "--dir", dir, ...flags));
  await cluster.createFromDirectory(join(dir, "openshift"));
}

export class Rollcall {
  readonly cluster: Cluster;
  readonly admin: Cluster["admin"];
  readonly namespace: string;
  /** The one that was started last. */
  controller!: RunningController;
  /** The collection that holds the hosts' Machines, and their kind. */
  machines = { path: MACHINES, kind: "Machine" };
  readonly #cleanups: (() => unknown)[] = [];
  #hosts = 0;

  constructor(cluster: Cluster, namespace = "rollcall") {
    this.cluster = cluster;
    this.admin = cluster.admin;
    this.namespace = namespace;
  }

  async controllerKubeconfig(server?: string): Promise<string> {
    return this.cluster.kubeconfigFor(
      { token: await this.cluster.serviceAccountToken(this.namespace, "controller") },
      server,
    );
  }

  async startController({
    flags = [],
    kubeconfig,
    env,
    under = [],
    wait = true,
  }: ControllerStart = {}): Promise<RunningController> {
    const [metrics, probes] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
    const child = startProcess(
      [
        ...under,
        process.execPath,
        ...NODE_FLAGS,
        bundle("controller"),
        `--kubeconfig=${kubeconfig ?? (await this.controllerKubeconfig())}`,
        `--metrics-bind-address=${metrics}`,
        `--health-probe-bind-address=${probes}`,
        `--leader-election-namespace=${this.namespace}`,
        ...(this.machines.kind === "Machine" ? [] : [`--machine-kind=${this.machines.kind}`]),
        ...flags,
      ],
      { env: { ...NODE_ENVIRONMENT, ...env } },
    );
    this.onStop(() => child.stop("SIGKILL"));
    const controller: RunningController = {
      process: child,
      metricsAddress: metrics,
      isReady: async () => (await fetch(`http://${probes}/readyz`)).ok,
      async metric(series) {
        const lines = (await (await fetch(`http://${metrics}/metrics`)).text()).split("\n");
        return Number(lines.find((line) => line.startsWith(`${series} `))?.slice(series.length));
      },
    };
    this.controller = controller;
    if (wait) await child.waitForOutput(/"message":"ready"/, { intervalMs: 10 });
    return controller;
  }

  /** Resolves once the API server enforces the policies, which takes it about a second. */
  async policiesEnforced(): Promise<void> {
    const probe = { metadata: { name: "rollcall-policy-probe" } };
    for (const [path, kind] of [
      [REQUESTS, "JoinRequest"],
      [this.machines.path, this.machines.kind],
    ] as const) {
      const object = { apiVersion: path.split("/").slice(2, 4).join("/"), kind, ...probe };
      await eventually(async () => {
        const { body } = await this.admin.request("POST", `${path}?dryRun=All`, object);
        assert.match(body.message ?? "", /ValidatingAdmissionPolicy/);
      });
    }
  }

  /** Resolves once the API server refuses the client's writes, or with `false` takes them. */
  cutOff(client: Client, nodeName: string, isCutOff = true): Promise<void> {
    return eventually(async () => {
      const { body } = await client.request("POST", `${NODES}?dryRun=All`, { metadata: { name: nodeName } });
      assert.equal(/rollcall-revoked/.test(body.message ?? ""), isCutOff, body.message);
    });
  }

  /** Runs the CLI as an administrator. */
  cli(...args: string[]): Promise<Outcome> {
    return runProcess(this.cliCommand(...args));
  }

  cliCommand(...args: string[]): string[] {
    return rollcallCommand(`--kubeconfig=${this.cluster.adminKubeconfig}`, ...args);
  }

  /** A host that nobody has listed. Unless told, it gets an address and a serial of its own. */
  async host(options: Partial<HostOptions> & { hostname: string }): Promise<LabHost> {
    const number = ++this.#hosts;
    const addresses = [`10.1.${number >> 8}.${number & 0xff}`];
    const host = await LabHost.create(this.cluster, { addresses, serial: `LAB${1000 + number}`, ...options });
    this.onStop(() => host.stop());
    return host;
  }

  /** A host with a Host that matches its serial. */
  async listedHost(options: Partial<HostOptions> & { hostname: string }, spec: object = {}): Promise<LabHost> {
    const host = await this.host(options);
    await this.list(hostNameOf(options.hostname), { match: { serial: host.serial }, ...spec });
    return host;
  }

  /** A listed host that has come all the way, with a stand-in kubelet. */
  async joinedHost(options: Partial<HostOptions> & { hostname: string }, spec: object = {}): Promise<LabHost> {
    const host = await this.listedHost(options, spec);
    await host.join();
    const name = hostNameOf(options.hostname);
    await this.phase(name, "Joined");
    await this.settledMachine(name);
    return host;
  }

  /** A Host's Machine, once its copy of the pin has the node's name: the controller writes that after all else. */
  settledMachine(name: string): Promise<Json> {
    return eventually(async () => {
      const machine = await this.machine(name);
      assert.match(machine?.metadata.annotations["rollcall.internal/pin"], /"nodeName"/);
      return machine;
    });
  }

  list(name: string, spec: object, metadata: object = {}): Promise<Json> {
    const host = { apiVersion: "rollcall.internal/v1alpha1", kind: "Host", metadata: { name, ...metadata }, spec };
    return this.admin.create(HOSTS, host);
  }

  createMachine(name: string, annotations: object = {}, spec: object = {}): Promise<Json> {
    const metadata = { name, annotations };
    return this.admin.create(MACHINES, { apiVersion: "machine.openshift.io/v1beta1", kind: "Machine", metadata, spec });
  }

  configure(spec: object): Promise<Json> {
    return this.admin.patch(CONFIG, { spec });
  }

  hostObject = (name: string) => this.admin.get(`${HOSTS}/${name}`);
  machine = (name: string) => this.admin.get(`${this.machines.path}/${name}`);
  node = (name: string) => this.admin.get(`${NODES}/${name}`);

  /** A Machine's addresses, each as "Type value". */
  async addresses(name: string): Promise<string[]> {
    return ((await this.machine(name))?.status?.addresses ?? []).map(({ type, address }: Json) => `${type} ${address}`);
  }

  /** Waits for the Host to reach the phase, and gives it. */
  phase(name: string, phase: string, timeoutMs?: number): Promise<Json> {
    return eventually(
      async () => {
        const host = await this.hostObject(name);
        assert.equal(
          host?.status?.phase,
          phase,
          `${name} is not ${phase}: ${JSON.stringify(host?.status?.conditions)}`,
        );
        return host;
      },
      { timeoutMs },
    );
  }

  /** What the node life-cycle controller, which the lab does not run, does to a Node whose kubelet is silent. */
  markUnreachable(name: string): Promise<Json> {
    const conditions = [{ type: "Ready", status: "Unknown", reason: "NodeStatusUnknown" }];
    return this.admin.patch(`${NODES}/${name}/status`, { status: { conditions } });
  }

  /** Rollcall's Events whose subject or message has the text. */
  async events(about: string): Promise<Json[]> {
    const events = await this.admin.list("/api/v1/events?fieldSelector=source%3Drollcall");
    return events.filter(({ involvedObject, message }) => involvedObject.name === about || message.includes(about));
  }

  onStop(cleanup: () => unknown): void {
    this.#cleanups.push(cleanup);
  }

  async stop(): Promise<void> {
    await Promise.all(this.#cleanups.splice(0).map(async (cleanup) => cleanup()));
    await this.cluster.stop();
  }
}

export async function startRollcall(options: RollcallOptions = {}): Promise<Rollcall> {
  const { render = [], namespace, controller = true } = options;
  const lab = new Rollcall(await startCluster(options), namespace);
  try {
    await install(lab.cluster, [...render, ...(namespace ? [`--namespace=${namespace}`] : [])]);
    if (!render.includes("--controller-only")) await lab.policiesEnforced();
    if (controller) await lab.startController();
  } catch (error) {
    await lab.stop();
    throw error;
  }
  return lab;
}

export function condition(object: Json, type: string): Json {
  return object?.status?.conditions?.find((entry: Json) => entry.type === type);
}
