/** What the balancer in front of a platform None cluster listens for: the cluster's own ports, and the pools'. */
import type { Host } from "../api/host.ts";
import { InputError } from "../api/input-error.ts";
import { isArbiter, isControlPlane, type Machine, type Node } from "../api/objects.ts";
import { isProvedMaster } from "../host/role.ts";
import { isBlocked, stateOf } from "../host/state.ts";
import type { Address } from "../net/address.ts";
import type { DnsName } from "../net/dns-name.ts";
import { parseNetwork } from "../net/network.ts";
import { type HostPool, STANDBY_TAINT } from "../pools/api/host-pool.ts";
import { someOf } from "../text/lists.ts";
import { type Endpoint, endpointOf } from "./endpoint.ts";
import { type Listener, listenerOf } from "./haproxy.ts";
import { targetsOf } from "./targets.ts";

export interface Cluster {
  readonly hosts: readonly Host[];
  /** Those that are named after Hosts. */
  readonly machines: ReadonlyMap<string, Machine>;
  readonly nodes: readonly Node[];
  readonly pools: readonly HostPool[];
}

export interface Wishes {
  readonly network?: string | undefined;
  readonly bootstrap?: Address | undefined;
  /** The role whose active members run the routers. */
  readonly ingress?: { readonly pool: string; readonly role: string } | undefined;
  /** The pools whose loadBalancer entries are wanted. Default: all. */
  readonly pool?: readonly string[] | false | undefined;
}

export interface ExternalBalancer {
  readonly listeners: readonly Listener[];
  readonly warnings: readonly string[];
}

const INGRESS_PORTS = { "ingress-http": 80, "ingress-https": 443 };

export function externalBalancer(cluster: Cluster, wishes: Wishes): ExternalBalancer {
  const warnings: string[] = [];
  const problems: string[] = [];
  const poolNamed = (name: string) => {
    const pool = cluster.pools.find(({ metadata }) => metadata.name === name);
    if (pool === undefined) problems.push(`there is no HostPool ${name}`);
    return pool ?? [];
  };
  const activeIn = (pool: HostPool, role: string, network = wishes.network) => {
    const machine = (host: string) => cluster.machines.get(host);
    const targets = targetsOf({ role, network }, { pool, members: pool.status?.members ?? [], machine });
    if (!targets.ok) problems.push(`HostPool ${pool.metadata.name}: ${targets.message}`);
    else if (targets.warning) warnings.push(`HostPool ${pool.metadata.name}: ${targets.warning.message}`);
    return targets.ok ? targets.endpoints : [];
  };

  const { masters, workers } = tiers(cluster, wishes, warnings);
  const backup = wishes.bootstrap && { name: "bootstrap" as DnsName, address: wishes.bootstrap };
  if (masters.length === 0 && backup === undefined) {
    problems.push('no control-plane host has an address: give their Hosts "role: ControlPlane"', ...warnings);
  }
  const chosen = wishes.pool === false ? [] : (wishes.pool?.flatMap(poolNamed) ?? cluster.pools);
  const ofPools = chosen.flatMap((pool) =>
    (pool.spec.services?.loadBalancer ?? []).map((entry) =>
      listenerOf(pool.metadata.name, entry, activeIn(pool, entry.role, entry.network)),
    ),
  );
  const { ingress } = wishes;
  const routers = ingress ? [poolNamed(ingress.pool)].flat().flatMap((pool) => activeIn(pool, ingress.role)) : workers;
  const listener = (name: string, port: number, servers: readonly Endpoint[]) => ({
    name,
    port,
    targetPort: port,
    servers,
  });
  const listeners: Listener[] = [
    { ...listener("api", 6443, masters), backup, healthCheck: { type: "HTTPS", path: "/readyz" } },
    { ...listener("machine-config", 22_623, masters), backup },
    ...Object.entries(INGRESS_PORTS)
      .filter(([, port]) => ingress !== undefined || !ofPools.some((each) => each.port === port))
      .map(([name, port]) => listener(name, port, routers)),
    ...ofPools,
  ];

  for (const each of listeners) {
    const first = listeners.find(({ port }) => port === each.port);
    if (first !== each)
      problems.push(`${first?.name} and ${each.name} both use port ${each.port}: choose with --pool or --no-pool`);
  }
  if (problems.length > 0) throw new InputError("cannot make the balancer's config", problems);
  return { listeners, warnings };
}

/** A Host counts with its validated addresses, and a Node that has no Host with its own. */
function tiers({ hosts, machines, nodes }: Cluster, wishes: Wishes, warnings: string[]) {
  const network = parseNetwork(wishes.network ?? "");
  const unclaimed = new Map(nodes.map((node) => [node.metadata.name, node]));
  const servers: { name: string; host?: Host; node: Node | undefined }[] = hosts.map((host) => {
    const node = unclaimed.get(host.status?.nodeName ?? "");
    unclaimed.delete(host.status?.nodeName ?? "");
    return { name: host.metadata.name, host, node };
  });
  const hostNames = new Set(servers.map(({ name }) => name));
  for (const [name, node] of unclaimed) if (!hostNames.has(name)) servers.push({ name, node });

  const masters: Endpoint[] = [];
  const workers: Endpoint[] = [];
  const [lacking, unproven]: [string[], string[]] = [[], []];
  for (const { name, host, node } of servers) {
    if (isBlocked(stateOf({ host })) || isArbiter(node) || (node === undefined && !isProvedMaster(host, node)))
      continue;
    const endpoint = endpointOf(name, host ? machines.get(name) : node, network);
    if (endpoint === undefined) {
      lacking.push(name);
      continue;
    }
    if (isProvedMaster(host, node)) masters.push(endpoint);
    else if (isControlPlane(node)) unproven.push(name);
    if (node !== undefined && mayRunRouters(node)) workers.push(endpoint);
  }
  if (lacking.length > 0)
    warnings.push(`these hosts are left out, with no address in ${network?.cidr ?? "any network"}: ${someOf(lacking)}`);
  if (unproven.length > 0) {
    warnings.push(
      `these hosts are left out of the API's servers until their Hosts have "role: ControlPlane": ${someOf(unproven)}`,
    );
  }
  return { masters, workers };
}

function mayRunRouters(node: Node): boolean {
  if (node.spec?.taints?.some(({ key }) => key === STANDBY_TAINT.key)) return false;
  // As in a three-node cluster.
  return !isControlPlane(node) || "node-role.kubernetes.io/worker" in (node.metadata.labels ?? {});
}
