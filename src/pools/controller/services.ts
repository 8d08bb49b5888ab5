/** Writes each pool's Deployments, Services and ConfigMaps, and removes those that it no longer lists. */
import { generateKeyPairSync } from "node:crypto";
import { sshKeyOfP256 } from "../../access/ssh-key.ts";
import type { Deployment, KubeObject } from "../../api/objects.ts";
import type { Context } from "../../controller/shared/context.ts";
import { hasStatus } from "../../kube/api-error.ts";
import type { Cache } from "../../kube/cache.ts";
import { keyOf } from "../../kube/store.ts";
import type { HostPool } from "../api/host-pool.ts";
import { type PoolProblem, poolProblem } from "../api/reasons.ts";
import { SECRETS, type Service } from "../api/services.ts";
import type { ServicesReport } from "../schedule/pool-status.ts";
import { HOST_KEY_FILE } from "../services/jump-host.ts";
import { PUBLIC_KEY_ANNOTATION } from "../services/secret-summary.ts";
import { hostKeySecretName, planServices, type ServicePlan } from "../services/services.ts";
import { digestOf, ownedMetadata, type Workload } from "../services/workload.ts";
import { keyInPools, poolOf, type ServiceCaches } from "./caches.ts";

const FIELD_MANAGER = "rollcall-controller";

export class PoolServices {
  readonly #ctx: Context;
  readonly #caches: ServiceCaches;
  /** For each object, what we last applied and the version that resulted. While both hold, there is no write. */
  readonly #applied = new Map<string, string>();

  constructor(ctx: Context, caches: ServiceCaches) {
    this.#ctx = ctx;
    this.#caches = caches;
    for (const cache of caches.owned()) {
      cache.onChange(
        (before, after) => after ?? this.#applied.delete(`${cache.resource.kind} ${before?.metadata.name}`),
      );
    }
  }

  /** Follows the members in the pool's status. */
  async reconcile(pool: HostPool): Promise<ServicesReport> {
    if (!this.#caches.fresh) {
      const problems = pool.spec.services === undefined ? [] : [poolProblem("ServicesUnknown")];
      return { problems, jumpHostKeys: pool.status?.jumpHostKeys };
    }
    const secret = (name: string) => this.#caches.secrets.get(keyInPools(name))?.summary;
    const jumpHosts = pool.spec.services?.jumpHost ?? [];
    const problems: PoolProblem[] = [];
    const report = (name: string, problem: PoolProblem | undefined) =>
      problem && problems.push({ ...problem, message: `${name}: ${problem.message}` });

    for (const name of jumpHosts.map((entry) => hostKeySecretName(pool, entry))) {
      if (secret(name) === undefined) report(name, await this.#createHostKey(pool, name).catch(refused));
    }
    const machine = (host: string) => this.#ctx.fleet.machine(host);
    const bmc = (host: string) => this.#ctx.caches.hosts.get(host)?.spec?.bmc;
    const plans = planServices({ pool, members: pool.status?.members ?? [], machine, secret, bmc });
    let isComplete = true;
    for (const { name, workload, problem } of plans) {
      const refusal = workload && (await this.#apply(pool, workload, plans).catch(refused));
      report(name, refusal ?? problem);
      isComplete &&= workload !== undefined && refusal === undefined;
    }
    // An entry that cannot run may be an old one under a new name.
    if (isComplete) {
      for (const cache of this.#caches.owned()) await this.#remove(cache, unlisted(cache, pool, plans));
    }
    for (const { name, workload } of plans) {
      if (workload) report(name, rollout(workload, this.#caches.deployments.get(keyInPools(name))));
    }
    const keys = jumpHosts.flatMap((entry) => {
      const key = secret(hostKeySecretName(pool, entry))?.publicKey;
      return key === undefined ? [] : [{ name: entry.name, key }];
    });
    return { problems, jumpHostKeys: keys.length > 0 ? keys : undefined };
  }

  /** It lasts as long as the pool, so that clients know the jump host again after every roll. */
  async #createHostKey(pool: HostPool, name: string): Promise<undefined> {
    const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    const annotations = { [PUBLIC_KEY_ANNOTATION]: sshKeyOfP256(publicKey.export({ format: "jwk" })) };
    const data = {
      [HOST_KEY_FILE]: Buffer.from(privateKey.export({ type: "sec1", format: "pem" })).toString("base64"),
    };
    const metadata = { ...ownedMetadata(pool, name), annotations };
    this.#caches.secrets.remember(await this.#ctx.kube.create(SECRETS, { metadata, immutable: true, data }));
  }

  async #apply(pool: HostPool, workload: Workload, plans: readonly ServicePlan[]): Promise<PoolProblem | undefined> {
    const { kube } = this.#ctx;
    const { services, configMaps, deployments } = this.#caches;
    // The Service comes first: a dry run allocates nothing, so it may still be refused for its address.
    const parts = [
      [services, workload.service],
      [configMaps, workload.configMap],
      [deployments, workload.deployment],
    ] as [Cache<KubeObject>, KubeObject][];
    const due = parts.filter(([cache, object]) => !this.#isCurrent(cache, object));
    for (const [cache, { metadata }] of due) {
      const live = cache.get(keyOf(metadata));
      if (live === undefined || poolOf(live) === pool.metadata.name) continue;
      return poolProblem(
        "InvalidService",
        `a ${cache.resource.kind} of this name already exists, and is not this pool's`,
      );
    }
    for (const [{ resource }, object] of due) {
      if (object !== workload.service) await kube.apply(resource, object, FIELD_MANAGER, { dryRun: true });
    }
    const renamed = unlisted(services, pool, plans).filter((old) => isInTheWay(old, workload.service));
    await this.#remove(services, renamed);
    for (const [cache, object] of due) {
      const written = cache.remember(await kube.apply(cache.resource, object, FIELD_MANAGER));
      this.#applied.set(`${cache.resource.kind} ${object.metadata.name}`, stamp(object, written));
    }
    return undefined;
  }

  #isCurrent(cache: Cache<KubeObject>, wanted: KubeObject): boolean {
    const live = cache.get(keyOf(wanted.metadata));
    return !!live && this.#applied.get(`${cache.resource.kind} ${wanted.metadata.name}`) === stamp(wanted, live);
  }

  async #remove<T extends KubeObject>(cache: Cache<T>, objects: readonly T[]): Promise<void> {
    for (const { metadata } of objects) {
      await this.#ctx.kube.delete(cache.resource, metadata);
      cache.set(keyOf(metadata), undefined);
    }
  }
}

/** A Deployment's resourceVersion moves with its status, and its generation does not. */
function stamp(wanted: KubeObject, { metadata }: KubeObject): string {
  return `${digestOf(wanted)} ${metadata.uid} ${metadata.generation ?? metadata.resourceVersion}`;
}

function unlisted<T extends KubeObject>(cache: Cache<T>, pool: HostPool, plans: readonly ServicePlan[]): T[] {
  return [...cache.values()].filter(
    (object) => poolOf(object) === pool.metadata.name && !plans.some(({ name }) => name === object.metadata.name),
  );
}

function isInTheWay({ spec: old }: Service, { spec: wanted }: Service): boolean {
  const nodePort = wanted?.ports?.[0]?.nodePort;
  if (nodePort !== undefined && nodePort === old?.ports?.[0]?.nodePort) return true;
  return wanted?.clusterIP !== undefined && wanted.clusterIP === old?.clusterIP;
}

/** An answer that trying again will not change. Anything else is a fault, and is retried. */
function refused(error: unknown): PoolProblem {
  if (!hasStatus(error, 400, 403, 404, 413, 422)) throw error;
  return poolProblem("ServiceRefused", error.message);
}

function rollout({ deployment }: Workload, live: Deployment | undefined): PoolProblem | undefined {
  const { observedGeneration, replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = live?.status ?? {};
  const wanted = deployment.spec?.replicas;
  const isSeen = live !== undefined && observedGeneration === live.metadata.generation;
  if (isSeen && replicas === updatedReplicas && availableReplicas > 0) return undefined;
  const ready = isSeen ? Math.max(0, availableReplicas - (replicas - updatedReplicas)) : 0;
  return poolProblem("RollingOut", `${ready} of ${wanted} pods are available with the current config`);
}
