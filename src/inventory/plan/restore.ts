/** What a backup brings back besides its Hosts. */
import { isDeepStrictEqual } from "node:util";
import type { RollcallConfig } from "../../api/config.ts";
import type { HistoryEntry } from "../../api/history.ts";
import type { Retirement } from "../../api/retirement.ts";
import { allRetirements } from "../../host/backup.ts";
import type { HostPool } from "../../pools/api/host-pool.ts";
import { type Difference, sectionDifferences } from "../fields.ts";
import type { Inventory } from "../inventory.ts";
import { byName, type Cluster } from "./cluster.ts";

export interface ConfigChange {
  readonly verb: "create" | "update";
  readonly config: RollcallConfig;
  readonly differences: readonly Difference[];
}

export interface Restore {
  /** These, the pools and the history are the ones that the cluster lacks. */
  readonly retirements: readonly Retirement[];
  readonly pools: readonly HostPool[];
  readonly history: readonly HistoryEntry[];
  readonly config: ConfigChange | undefined;
  readonly warnings: readonly string[];
}

export function planRestore({ entries, objects }: Inventory, cluster: Cluster): Restore {
  const [hosts, retired, pools] = [byName(cluster.hosts), byName(cluster.retirements), byName(cluster.pools ?? [])];
  const told = byName(cluster.history);
  // A Host that is created brings along what it has retired. One that exists keeps its own decisions.
  const existing = entries.map(({ host }) => host).filter(({ metadata }) => hosts.has(metadata.name));
  const backedUp = allRetirements({ records: objects.retirements, hosts: existing, machines: [], removed: undefined });
  const config = objects.config && configChange(objects.config, cluster);
  const differs = (given?: { spec?: object }, live?: { spec?: object }) =>
    given !== undefined && live !== undefined && !isDeepStrictEqual(given.spec ?? {}, live.spec ?? {});
  const superseded = [
    ...(config === undefined && differs(objects.config, cluster.config) ? ["RollcallConfig"] : []),
    ...objects.pools
      .filter((pool) => differs(pool, pools.get(pool.metadata.name)))
      .map(({ metadata }) => `HostPool ${metadata.name}`),
  ];
  return {
    retirements: backedUp.filter(({ metadata }) => !retired.has(metadata.name)),
    pools: objects.pools.filter(({ metadata }) => !pools.has(metadata.name)),
    history: objects.history.filter(({ metadata }) => !told.has(metadata.name)),
    config,
    warnings: superseded.map((what) => `the cluster's own ${what} differs from the backup's, and stays as it is`),
  };
}

/** Every installation makes a RollcallConfig. One that nobody has edited, and no Host was listed under, gives way. */
function configChange(backedUp: RollcallConfig, { config: live, hosts }: Cluster): ConfigChange | undefined {
  if (live === undefined) return { verb: "create", config: backedUp, differences: [] };
  if (live.metadata.generation !== 1 || hosts.length > 0) return undefined;
  const spec = { ...live.spec, ...backedUp.spec };
  const differences = sectionDifferences("spec", live.spec ?? {}, spec);
  return differences.length > 0 ? { verb: "update", config: { ...live, spec }, differences } : undefined;
}
