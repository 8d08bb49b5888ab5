import { join } from "node:path";
import { expect } from "vitest";
import { BootedHost, type BootedHostOptions } from "../lab/boot/booted-host.ts";
import type { Json } from "../lab/cluster/client.ts";
import type { Cluster } from "../lab/cluster/cluster.ts";
import { install, rollcallCommand } from "../lab/cluster/rollcall.ts";
import { writeFiles } from "../lab/hosts/host-files.ts";
import type { Network } from "../lab/hosts/network.ts";
import { approveCsr, CSRS } from "../lab/stand-ins/kubelet-csrs.ts";
import { eventually } from "../lab/support/eventually.ts";
import { mustRun } from "../lab/support/processes.ts";

export const BOOT = { timeoutMs: 45_000, intervalMs: 200 };

export function rollcall(cluster: Cluster, ...args: string[]): Promise<string> {
  return mustRun(rollcallCommand(...args), { env: { KUBECONFIG: cluster.adminKubeconfig } });
}

/** Installs what `render` writes for an inventory that lists w01. */
export async function installSite(cluster: Cluster, ...flags: string[]): Promise<void> {
  await writeFiles(cluster.dir, { "hosts.csv": "name,serial\nw01,CZ2041AAAA\n" });
  await install(cluster, [
    "--inventory",
    join(cluster.dir, "hosts.csv"),
    "--machine-network",
    "192.0.2.0/24",
    ...flags,
  ]);
}

/** The pool's Ignition as the API server holds it, so that anything pruned by the schema is missed here too. */
export async function ignitionOf(cluster: Cluster, pool: string): Promise<Json> {
  const selector = `labelSelector=machineconfiguration.openshift.io/role=${pool}`;
  const configs = await cluster.admin.list(`/apis/machineconfiguration.openshift.io/v1/machineconfigs?${selector}`);
  expect(configs).toHaveLength(1);
  return configs[0].spec.config;
}

export async function boot(network: Network, options: BootedHostOptions): Promise<BootedHost> {
  const host = await BootedHost.provision(network, options);
  await host.powerOn();
  return host;
}

export async function csrsFromBootstrapper(cluster: Cluster): Promise<Json[]> {
  return (await cluster.admin.list(CSRS)).filter((csr) => csr.spec.username.endsWith(":node-bootstrapper"));
}

/** What the installer's bootstrap node does for the first hosts: it approves kubelet's own request. */
export async function letIn(cluster: Cluster, nodeName: string): Promise<void> {
  await eventually(async () => {
    const pending = (await csrsFromBootstrapper(cluster)).filter((csr) => csr.status.conditions === undefined);
    for (const { metadata } of pending) await approveCsr(cluster.admin, metadata.name);
    expect(await cluster.admin.get(`/api/v1/nodes/${nodeName}`)).toBeDefined();
  }, BOOT);
}

/** Waits until `rollcall-agent status` starts with this state, and returns all that it printed. */
export async function statusBecomes(host: BootedHost, state: string): Promise<string> {
  try {
    return await eventually(async () => {
      const { stdout, exitCode } = await host.exec("rollcall-agent", "status");
      expect(stdout.split("\n")[0]).toBe(`Rollcall: ${state}`);
      expect(exitCode).toBe(state === "Registered" ? 0 : 3);
      return stdout;
    }, BOOT);
  } catch (cause) {
    throw new Error(`the agent never said ${state}:\n${await host.journal("rollcall-agent")}`, { cause });
  }
}

export function becomesActive(host: BootedHost, unit: string): Promise<Record<string, string>> {
  return eventually(async () => {
    const properties = await host.unit(unit);
    expect(properties).toMatchObject({ Id: unit, ActiveState: "active" });
    return properties;
  }, BOOT);
}

export async function startsOf(host: BootedHost, unit: string): Promise<number> {
  return (await host.journal(unit)).split("\n").filter((line) => line.startsWith(`Starting ${unit}`)).length;
}
