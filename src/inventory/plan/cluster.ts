/** What a plan looks at. */
import type { RollcallConfig } from "../../api/config.ts";
import type { HistoryEntry } from "../../api/history.ts";
import type { Host } from "../../api/host.ts";
import type { Machine, Node } from "../../api/objects.ts";
import type { Retirement } from "../../api/retirement.ts";
import { indexRetirements } from "../../host/backup.ts";
import { nodeNamesOf, ownNode } from "../../host/names.ts";
import type { HostRecords } from "../../host/state.ts";
import { firstLabel } from "../../net/dns-name.ts";
import type { HostPool } from "../../pools/api/host-pool.ts";

export interface Cluster {
  readonly hosts: readonly Host[];
  readonly config: RollcallConfig | undefined;
  /** Undefined where HostPools are not installed. */
  readonly pools: readonly HostPool[] | undefined;
  readonly retirements: readonly Retirement[];
  /** May be left empty unless the inventory has some. */
  readonly history: readonly HistoryEntry[];
  /** These two may be left empty unless `reachesNodes` holds. */
  readonly machines: readonly Machine[];
  readonly nodes: readonly Node[];
}

export function byName<T extends { metadata: { name: string } }>(objects: readonly T[]): Map<string, T> {
  return new Map(objects.map((object) => [object.metadata.name, object]));
}

/** Looks up what the cluster holds under a Host's name. A Node that runs there may have no Host yet. */
export function recordsIn(cluster: Cluster): (name: string) => HostRecords {
  const [hosts, machines, nodes] = [byName(cluster.hosts), byName(cluster.machines), byName(cluster.nodes)];
  const pinned = new Map(cluster.hosts.map((host) => [nodeNamesOf(host, undefined)[0], host]));
  const longNames = new Map([...nodes.keys()].map((name) => [firstLabel(name), name]));
  const retirements = indexRetirements(cluster.retirements);
  const directory = {
    host: (name: string) => hosts.get(name),
    machine: (name: string) => machines.get(name),
    node: (name: string) => nodes.get(name),
    hostOfNode: (name: string) => pinned.get(name),
  };
  return (name) => {
    const [host, machine] = [hosts.get(name), machines.get(name)];
    const candidates = [...nodeNamesOf(host, machine), nodes.has(name) ? name : (longNames.get(name) ?? name)];
    return { host, machine, node: ownNode(name, candidates, directory).node, retirements };
  };
}
