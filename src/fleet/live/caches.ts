/** Everything that the controller watches, with the indexes that its decisions look things up by. */
import { isDeepStrictEqual } from "node:util";
import { CONFIGS, type RollcallConfig } from "../../api/config.ts";
import type { TrackedCsr } from "../../api/csr.ts";
import { type Host, HOSTS } from "../../api/host.ts";
import { JOIN_REQUESTS, type JoinRequest } from "../../api/join-request.ts";
import { type MachineKind, OPENSHIFT_MACHINES } from "../../api/machine-kind.ts";
import * as names from "../../api/names.ts";
import type * as objects from "../../api/objects.ts";
import { isControlPlane } from "../../api/objects.ts";
import * as resources from "../../api/resources.ts";
import { type Retirement, RETIREMENTS } from "../../api/retirement.ts";
import { ADMISSION_POLICIES, type AdmissionPolicy } from "../../api/revocation.ts";
import { listedAddresses } from "../../host/claims.ts";
import { hadListedHost } from "../../host/copy.ts";
import { cutOffNodeNames } from "../../host/cut-off.ts";
import { isListed } from "../../host/listing.ts";
import { awaitedTerms } from "../../host/nameless.ts";
import { termsOf } from "../../host/retirement.ts";
import { isProvedMaster } from "../../host/role.ts";
import { storedAsRemoved, storedOnHost, storedOnMachine } from "../../host/stored.ts";
import { pinTerms } from "../../host/upkeep.ts";
import { Cache } from "../../kube/cache.ts";
import { keyOf, Store } from "../../kube/store.ts";
import { firstLabel } from "../../net/dns-name.ts";
import { HOST_POOLS, type HostPool } from "../../pools/api/host-pool.ts";
import { canonical, readClaim, readNameClaim } from "../claim.ts";
import { trimCsr, trimForeignMachine, trimMachine, trimNode, trimObject, trimRequest, trimRetirement } from "./trim.ts";

export function heldBy(holder: objects.Machine | objects.Node | undefined): string[] {
  return [...new Set(holder?.status?.addresses?.map(canonical))];
}

export function claimedBy(machine: objects.Machine | undefined): string[] {
  const claim = machine && (readNameClaim(machine) ?? readClaim(machine));
  return claim?.ok ? [...claim.internalIPs, ...claim.externalIPs, ...claim.names] : [];
}

function listedBy(machine: objects.Machine | undefined): string[] {
  return [...new Set([...heldBy(machine), ...given(machine?.status?.nodeRef?.name)])];
}

function given(...terms: (string | undefined)[]): string[] {
  return terms.filter((term) => term !== undefined && term !== "") as string[];
}

function kinds(tests: Readonly<Record<string, boolean>>): string[] {
  return Object.keys(tests).filter((kind) => tests[kind]);
}

function named(name: string): { fieldSelector: string } {
  return { fieldSelector: `metadata.name=${name}` };
}

export class Caches {
  readonly hosts: Cache<Host, "key" | "awaits" | "serial" | "tpm" | "node" | "address" | "pool" | "kind"> = new Cache(
    HOSTS,
    {
      trim: trimObject,
      indexes: {
        key: (host) => given(pinTerms(host).keyFingerprint),
        awaits: awaitedTerms,
        serial: (host) => given(pinTerms(host).serial),
        tpm: (host) => given(pinTerms(host).tpm),
        node: (host) => given(pinTerms(host).nodeName),
        kind: (host) =>
          kinds({ master: isProvedMaster(host, undefined), "cut off": cutOffNodeNames(host, undefined).length > 0 }),
        address: listedAddresses,
        pool: (host) => given(host.status?.pool?.name),
      },
    },
  );

  readonly machines: Cache<objects.Machine, "holds" | "claims" | "node" | "providerID" | "kind">;

  readonly nodes: Cache<objects.Node, "address" | "providerID" | "kind"> = new Cache(resources.NODES, {
    trim: trimNode,
    // A Node is ten times the size of the other kinds.
    pageSize: 50,
    indexes: {
      address: heldBy,
      kind: (node) => kinds({ master: isControlPlane(node) }),
      providerID: ({ spec }) => given(spec?.providerID),
    },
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

  readonly joinKey = new Cache(resources.SECRETS, { namespace: names.NAMESPACE, ...named(names.JOIN_KEY_NAME) });

  readonly publishedKey = new Cache(resources.CONFIG_MAPS, {
    namespace: names.NAMESPACE,
    ...named(names.JOIN_KEY_NAME),
  });

  readonly csrs: Cache<TrackedCsr, "user" | "node"> = new Cache<TrackedCsr, "user" | "node">(resources.CSRS, {
    trim: trimCsr,
    indexes: { user: ({ spec }) => given(spec.username), node: ({ certifiedNode }) => given(certifiedNode) },
  });

  readonly accounts: Cache<objects.ServiceAccount> = new Cache(resources.SERVICE_ACCOUNTS, {
    namespace: names.HOSTS_NAMESPACE,
    trim: ({ metadata }) => trimObject({ metadata }),
  });

  readonly retirements: Cache<Retirement, "term"> = new Cache(RETIREMENTS, {
    trim: trimRetirement,
    indexes: { term: termsOf },
  });

  readonly removed: Cache<objects.ConfigMap> = new Cache(resources.CONFIG_MAPS, {
    namespace: names.NAMESPACE,
    ...named(names.REMOVED_HOSTS_NAME),
  });

  /** What the Hosts, the Machines and `removed` say is retired, whether or not it has its Retirement yet. */
  readonly unrecorded: Store<Retirement, "term" | "name"> = new Store({
    term: termsOf,
    name: ({ metadata }) => [metadata.name],
  });

  /** A controller that serves only annotated Machines may run where there are no admission policies. */
  readonly revocations: Cache<AdmissionPolicy> = new Cache(ADMISSION_POLICIES, {
    ...named(names.POLICIES.revoked),
    optional: true,
  });

  /** The Hosts that an operator listed, and the Machines whose Host was such a one. */
  readonly listed = new Set<objects.KubeObject>();

  readonly config: Cache<RollcallConfig> = new Cache(CONFIGS, named(names.CONFIG_NAME));

  readonly infrastructure: Cache<objects.Infrastructure> = new Cache(resources.INFRASTRUCTURES, {
    ...named("cluster"),
    optional: true,
  });

  readonly network: Cache<objects.ClusterNetwork> = new Cache(resources.CLUSTER_NETWORKS, {
    ...named("cluster"),
    optional: true,
  });

  /** OpenShift's Machines, where ours are of another kind. Otherwise it stays empty, and is not among `all`. */
  readonly foreign: Cache<objects.Machine, "lists"> = new Cache(OPENSHIFT_MACHINES, {
    trim: trimForeignMachine,
    optional: true,
    indexes: { lists: listedBy },
  });

  readonly pools: Cache<HostPool>;
  readonly machineKind: MachineKind;

  /** With `needsPools`, a refusal to list HostPools is a fault. Otherwise it only means that they are unknown. */
  constructor(machineKind: MachineKind, { needsPools = false } = {}) {
    this.machineKind = machineKind;
    this.pools = new Cache<HostPool>(HOST_POOLS, { trim: trimObject, optional: true, mayBeRefused: !needsPools });
    this.machines = new Cache(machineKind, {
      trim: trimMachine,
      indexes: {
        holds: heldBy,
        claims: claimedBy,
        kind: (machine) => kinds({ "cut off": cutOffNodeNames(undefined, machine).length > 0 }),
        node: ({ status }) => given(status?.nodeRef?.name),
        providerID: ({ spec }) => given(spec?.providerID),
      },
    });
    this.#followListed(this.hosts, isListed);
    this.#followListed(this.machines, hadListedHost);
    this.#followStored(this.hosts, storedOnHost);
    this.#followStored(this.machines, storedOnMachine);
    this.#followStored(this.removed, storedAsRemoved);
  }

  #followListed<T extends objects.KubeObject, I extends string>(
    cache: Cache<T, I>,
    test: (object: T) => boolean,
  ): void {
    cache.onChange((before, after) => {
      if (before !== undefined) this.listed.delete(before);
      if (after !== undefined && test(after)) this.listed.add(after);
    });
  }

  #followStored<T extends objects.KubeObject, I extends string>(
    cache: Cache<T, I>,
    read: (object: T | undefined) => Retirement[],
  ): void {
    const keyFor = ({ metadata }: Retirement) => `${cache.resource.kind}/${metadata.name}`;
    cache.onChange((before, after) => {
      const stored = new Map(read(after).map((each) => [keyFor(each), each]));
      for (const key of read(before).map(keyFor)) if (!stored.has(key)) this.unrecorded.set(key, undefined);
      for (const [key, each] of stored) if (this.unrecorded.get(key) === undefined) this.unrecorded.set(key, each);
    });
  }

  machineKey(host: string): string {
    return keyOf({ namespace: this.machineKind.namespace, name: host });
  }

  all(): Cache<objects.KubeObject>[] {
    const unused = this.machineKind === OPENSHIFT_MACHINES ? this.foreign : undefined;
    return Object.values(this).filter(
      (value): value is Cache<objects.KubeObject> => value instanceof Cache && value !== unused,
    );
  }

  /** The same objects, in caches that can be changed freely. */
  copy(): Caches {
    const copy = new Caches(this.machineKind);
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

  /** Calls back with the name of each Host whose state a retirement may have changed. */
  onRetirement(listener: (host: string) => void): void {
    const tell = (before?: Retirement, after?: Retirement) => {
      const { host = "", keyFingerprint = "" } = (after ?? before)?.spec ?? {};
      listener(host);
      for (const { metadata } of this.hosts.find("key", keyFingerprint)) listener(metadata.name);
    };
    this.retirements.onChange(tell);
    this.unrecorded.onChange(tell);
  }

  /** Calls back with each address and name that a foreign Machine has begun or ceased to list. */
  onForeignChange(listener: (addressOrName: string) => void): void {
    this.foreign.onChange((before, after) => {
      const [was, is] = [listedBy(before), listedBy(after)];
      for (const value of [...was, ...is]) if (was.includes(value) !== is.includes(value)) listener(value);
    });
  }

  /** Calls back whenever an input of the policy changes. */
  onPolicyChange(listener: () => void): void {
    for (const cache of [this.config, this.infrastructure, this.network]) cache.onChange(listener);
  }
}
