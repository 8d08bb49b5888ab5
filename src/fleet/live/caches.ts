/** Everything that the controller watches, with the indexes that its decisions look things up by. */
import { isDeepStrictEqual } from "node:util";
import { CONFIGS, type RollcallConfig } from "../../api/config.ts";
import type { TrackedCsr } from "../../api/csr.ts";
import { type Host, HOSTS } from "../../api/host.ts";
import { JOIN_REQUESTS, type JoinRequest } from "../../api/join-request.ts";
import * as names from "../../api/names.ts";
import type * as objects from "../../api/objects.ts";
import * as resources from "../../api/resources.ts";
import { pinOf, removedKeys, retiredKeysOf } from "../../host/pin.ts";
import { Cache } from "../../kube/cache.ts";
import { firstLabel } from "../../net/dns-name.ts";
import { HOST_POOLS, type HostPool } from "../../pools/api/host-pool.ts";
import { canonical, readClaim, readNameClaim } from "../claim.ts";
import { trimCsr, trimMachine, trimNode, trimObject, trimRequest } from "./trim.ts";

export function heldBy(holder: objects.Machine | objects.Node | undefined): string[] {
  return [...new Set(holder?.status?.addresses?.map(canonical))];
}

export function claimedBy(machine: objects.Machine | undefined): string[] {
  const claim = machine && (readNameClaim(machine) ?? readClaim(machine));
  return claim?.ok ? [...claim.internalIPs, ...claim.externalIPs, ...claim.names] : [];
}

function given(...terms: (string | undefined)[]): string[] {
  return terms.filter((term) => term !== undefined && term !== "") as string[];
}

function named(name: string): { fieldSelector: string } {
  return { fieldSelector: `metadata.name=${name}` };
}

export class Caches {
  readonly hosts: Cache<Host, "key" | "serial" | "node" | "pool"> = new Cache(HOSTS, {
    trim: trimObject,
    indexes: {
      key: (host) => given(host.status?.keyFingerprint, ...retiredKeysOf(host)),
      serial: (host) => given(pinOf(host) && host.status?.identity?.serial),
      node: (host) => given(pinOf(host)?.nodeName),
      pool: (host) => given(host.status?.pool?.name),
    },
  });

  readonly machines: Cache<objects.Machine, "holds" | "claims" | "node" | "providerID"> = new Cache(
    resources.MACHINES,
    {
      trim: (machine) => trimMachine(machine, this.#hasPools),
      indexes: {
        holds: heldBy,
        claims: claimedBy,
        node: ({ status }) => given(status?.nodeRef?.name),
        providerID: ({ spec }) => given(spec?.providerID),
      },
    },
  );

  readonly nodes: Cache<objects.Node, "address" | "providerID"> = new Cache(resources.NODES, {
    trim: trimNode,
    // A Node is ten times the size of the other kinds.
    pageSize: 50,
    indexes: { address: heldBy, providerID: ({ spec }) => given(spec?.providerID) },
  });

  /** Only refused requests are indexed: theirs is the answer that a change may overturn. */
  readonly requests: Cache<JoinRequest, "label" | "key"> = new Cache(JOIN_REQUESTS, {
    namespace: names.NAMESPACE,
    trim: trimRequest,
    indexes: {
      label: ({ status }) => given(status?.nodeName && firstLabel(status.nodeName)),
      key: ({ status }) => given(status?.keyFingerprint),
    },
  });

  readonly csrs: Cache<TrackedCsr, "user"> = new Cache<TrackedCsr, "user">(resources.CSRS, {
    trim: trimCsr,
    indexes: { user: ({ spec }) => given(spec.username) },
  });

  readonly accounts: Cache<objects.ServiceAccount> = new Cache(resources.SERVICE_ACCOUNTS, {
    namespace: names.HOSTS_NAMESPACE,
    trim: ({ metadata }) => trimObject({ metadata }),
  });

  readonly removed: Cache<objects.ConfigMap, "node" | "key"> = new Cache(resources.CONFIG_MAPS, {
    namespace: names.NAMESPACE,
    ...named(names.REMOVED_HOSTS_NAME),
    indexes: {
      node: ({ data }) => Object.keys(data ?? {}),
      key: ({ data }) => Object.values(data ?? {}).flatMap(removedKeys),
    },
  });

  readonly config: Cache<RollcallConfig> = new Cache(CONFIGS, named(names.CONFIG_NAME));

  readonly infrastructure: Cache<objects.Infrastructure> = new Cache(resources.INFRASTRUCTURES, {
    ...named("cluster"),
    optional: true,
  });

  readonly network: Cache<objects.ClusterNetwork> = new Cache(resources.CLUSTER_NETWORKS, {
    ...named("cluster"),
    optional: true,
  });

  readonly pools: Cache<HostPool> = new Cache<HostPool>(HOST_POOLS, { trim: trimObject, optional: true });
  readonly #hasPools: boolean;

  /** Without `hostPools`, that cache is left out of `all`, and so stays empty. */
  constructor({ hostPools } = { hostPools: true }) {
    this.#hasPools = hostPools;
  }

  all(): Cache<objects.KubeObject>[] {
    const caches = Object.values(this).filter((cache) => this.#hasPools || cache !== this.pools);
    return caches as Cache<objects.KubeObject>[];
  }

  /** The same objects, in caches that can be changed freely. */
  copy(): Caches {
    const copy = new Caches();
    const targets = copy.all();
    for (const [index, cache] of this.all().entries()) {
      for (const key of cache.keys()) targets[index]?.set(key, cache.get(key));
    }
    return copy;
  }

  /** Calls back with the name of each host whose place in a pool may have changed. */
  onPlacementChange(listener: (host: string) => void): void {
    const inputs = (pool?: HostPool) => [pool?.metadata.deletionTimestamp, pool?.spec.roles, pool?.status?.members];
    this.pools.onChange((before, after) => {
      if (isDeepStrictEqual(inputs(before), inputs(after))) return;
      for (const pool of [before, after]) for (const { host } of pool?.status?.members ?? []) listener(host);
      for (const { metadata } of this.hosts.find("pool", (after ?? before)?.metadata.name ?? ""))
        listener(metadata.name);
    });
  }

  /** Calls back whenever an input of the policy changes. */
  onPolicyChange(listener: () => void): void {
    for (const cache of [this.config, this.infrastructure, this.network]) cache.onChange(listener);
  }
}
