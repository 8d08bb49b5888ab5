/** What is in the pools' namespace. Nothing else waits for these, so no fault there can hold up a join or a failover. */
import { LABELS } from "../../api/names.ts";
import type { ConfigMap, Deployment, KubeObject, Metadata } from "../../api/objects.ts";
import { CONFIG_MAPS, DEPLOYMENTS } from "../../api/resources.ts";
import { Cache, type Watching } from "../../kube/cache.ts";
import type { Store } from "../../kube/store.ts";
import type { HostPool } from "../api/host-pool.ts";
import { POOLS_NAMESPACE, type Secret, SECRETS, type Service, SERVICES } from "../api/services.ts";
import { type SecretSummary, summariseSecret } from "../services/secret-summary.ts";

export function poolOf(object: KubeObject | undefined): string | undefined {
  return object?.metadata.labels?.[LABELS.pool];
}

export function keyInPools(name: string): string {
  return `${POOLS_NAMESPACE}/${name}`;
}

// Annotations go too: the one that `oc apply` leaves on a Secret repeats its contents.
function bare({ name, namespace, uid, resourceVersion, generation, labels }: Metadata): Metadata {
  return { name, namespace, uid, resourceVersion, generation, labels };
}

export class ServiceCaches {
  readonly configMaps: Cache<ConfigMap> = new Cache(CONFIG_MAPS, {
    namespace: POOLS_NAMESPACE,
    trim: ({ metadata }) => ({ metadata: bare(metadata) }),
  });

  readonly deployments: Cache<Deployment> = new Cache(DEPLOYMENTS, {
    namespace: POOLS_NAMESPACE,
    trim: ({ metadata, status }) => ({ metadata: bare(metadata), status }),
  });

  readonly services: Cache<Service> = new Cache(SERVICES, {
    namespace: POOLS_NAMESPACE,
    trim: ({ metadata, spec }) => ({ metadata: bare(metadata), spec }),
  });

  readonly secrets: Cache<Secret & { summary?: SecretSummary }> = new Cache<Secret & { summary?: SecretSummary }>(
    SECRETS,
    {
      namespace: POOLS_NAMESPACE,
      trim: (secret) => ({ metadata: bare(secret.metadata), summary: summariseSecret(secret) }),
    },
  );

  readonly #listeners: (() => void)[] = [];

  get fresh(): boolean {
    return this.#all().every((cache) => cache.fresh);
  }

  /** The caches of what a pool owns, in the order of removal. */
  owned(): Cache<KubeObject>[] {
    return [this.services, this.deployments, this.configMaps] as Cache<KubeObject>[];
  }

  /** Calls back when any object changes, or `fresh` may have. */
  onChange(listener: () => void): void {
    this.#listeners.push(listener);
    for (const cache of this.#all()) cache.onChange(listener);
  }

  /** A cluster with no pool has usually not granted these watches, so they start with the first pool. */
  async run(watching: Omit<Watching, "onFreshness">, pools: Store<HostPool>): Promise<void> {
    await new Promise<void>((start) => {
      if (pools.size > 0 || watching.signal.aborted) start();
      pools.onChange(() => start());
      watching.signal.addEventListener("abort", () => start());
    });
    const onFreshness = () => this.#listeners.forEach((listener) => listener());
    await Promise.all(this.#all().map((cache) => cache.run({ ...watching, onFreshness })));
  }

  #all(): Cache<KubeObject>[] {
    return [...this.owned(), this.secrets as Cache<KubeObject>];
  }
}
