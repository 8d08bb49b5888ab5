/** Switches overdue members off, one in the cluster at a time, and taints the Node of each once it is seen to be off. */
import { isDeepStrictEqual } from "node:util";
import { type KubeObject, timestamp } from "../../api/objects.ts";
import { NODES } from "../../api/resources.ts";
import type { Context } from "../../controller/shared/context.ts";
import { linkedNode } from "../../fleet/fleet.ts";
import { recordHistory } from "../../history/record.ts";
import { hardwareOf } from "../../host/proofs.ts";
import type { Cache } from "../../kube/cache.ts";
import { retryOnConflict } from "../../kube/retry.ts";
import type { WorkQueue } from "../../kube/work-queue.ts";
import type { RedfishClient } from "../../redfish/client.ts";
import type { Logins } from "../../redfish/logins.ts";
import { SWITCH_TIMEOUT_MS, switchPower } from "../../redfish/power.ts";
import type { Fence } from "../api/fencing.ts";
import { HOST_POOLS, type HostPool } from "../api/host-pool.ts";
import { describeFaults, withChecks } from "../fencing/bmc-checks.ts";
import { fenceOf, withFence, withFenceTaint, withoutIntents } from "../fencing/fence-record.ts";
import { visitBmc } from "./bmc-visit.ts";
import { changeStatus } from "./status-change.ts";

interface Running {
  readonly pool: string;
  readonly host: string;
  readonly calledOff: AbortController;
}

export class Fencer {
  readonly #ctx: Context;
  readonly #logins: Logins;
  readonly #targetOf: (pool: HostPool) => string | undefined;
  readonly #queue: WorkQueue;
  #running: Running | undefined;

  /** `targetOf` says which member of a pool is to be switched off, going by the caches as they are at that moment. */
  constructor(ctx: Context, logins: Logins, targetOf: (pool: HostPool) => string | undefined) {
    this.#ctx = ctx;
    this.#logins = logins;
    this.#targetOf = targetOf;
    this.#queue = ctx.queue("fences", 1, (name) => this.#reconcile(name));
  }

  /** Is told of each new plan, so that a fence which is no longer wanted does not go on waiting for its BMC. */
  follow(name: string, target: string | undefined): void {
    if (this.#running?.pool === name && this.#running.host !== target) this.#running.calledOff.abort();
    if (target !== undefined || this.#ctx.caches.pools.get(name)?.status?.fences) this.#queue.add(name);
  }

  #target(name: string): string | undefined {
    const pool = this.#ctx.caches.pools.get(name);
    return pool === undefined || pool.metadata.deletionTimestamp ? undefined : this.#targetOf(pool);
  }

  async #reconcile(pool: string): Promise<void> {
    const host = this.#target(pool);
    await changeStatus(this.#ctx, pool, ({ status }) => withoutIntents(status, host));
    if (host === undefined) return;
    const calledOff = new AbortController();
    const signal = AbortSignal.any([calledOff.signal, this.#ctx.stopping]);
    this.#running = { pool, host, calledOff };
    try {
      await this.#fence(this.#running, signal);
    } catch (error) {
      if (!signal.aborted) throw error;
      this.#queue.add(pool);
    } finally {
      this.#running = undefined;
    }
  }

  /** Whatever step is on record, it starts from the checks: only what this replica saw itself counts. */
  async #fence(running: Running, signal: AbortSignal): Promise<void> {
    const { pool, host } = running;
    const { kube, caches, fleet, isLeading } = this.#ctx;
    const status = caches.pools.get(pool)?.status;
    const { step = "Intended", since = timestamp(new Date()) } = fenceOf(status, host) ?? {};
    await this.#record(running, { host, step, since });

    const inputs = () => ({ bmc: caches.hosts.get(host)?.spec?.bmc, expected: hardwareOf(fleet.records(host)) });
    const checked = inputs();
    const beforeReset = async () => {
      await this.#reread(host);
      if (!isDeepStrictEqual(inputs(), checked)) throw new Error(`Host ${host} changed while its BMC was checked`);
      await this.#record(running, { host, step: "Switching", since });
      const detail = `asked its BMC for ForceOff, to fence it for the pool ${pool}`;
      await recordHistory(kube, { host, action: "PowerOff", detail, once: since });
      if (!isLeading()) throw new Error("this replica does not hold the lease");
      this.#say(pool, "Fencing", `forcing ${host} off, for the fence that began at ${since}`);
    };
    const order = { type: "ForceOff", confirm: true, timeoutMs: SWITCH_TIMEOUT_MS, beforeReset, signal } as const;
    const work = (client: RedfishClient) => switchPower(client, { ...order, expected: checked.expected });
    const last = status?.bmcChecks?.find((check) => check.host === host);
    const check = await visitBmc(this.#ctx, this.#logins, { host, last, work, signal });
    if (check.fault !== undefined) {
      // The fault holds the next attempt back until the BMC has been read again without one.
      await changeStatus(this.#ctx, pool, (current) => withChecks(current, [check]));
      return this.#say(pool, "FenceFailed", describeFaults([check]));
    }

    const fence = { host, step: "Off", since } as const;
    await this.#record(running, fence);
    await this.#taint(running, fence);
    this.#say(pool, "Fenced", `${host} is off, for the fence that began at ${since}`);
  }

  /** A watch may lag, and a Node that is Ready again must not be switched off. The controller may list, but not get. */
  async #reread(host: string): Promise<void> {
    const { kube, caches, fleet } = this.#ctx;
    async function refresh<T extends KubeObject, I extends string>(cache: Cache<T, I>, name: string | undefined) {
      if (name === undefined) return;
      const [live] = await kube.list(cache.resource, { fieldSelector: `metadata.name=${name}` });
      if (live !== undefined) cache.remember(live);
      else if (cache.get(name) !== undefined) throw new Error(`${cache.resource.kind} ${name} has just been deleted`);
    }
    await Promise.all([refresh(caches.hosts, host), refresh(caches.nodes, fleet.machine(host)?.status?.nodeRef?.name)]);
  }

  async #record(running: Running, fence: Fence): Promise<void> {
    this.#checkWanted(running);
    await changeStatus(this.#ctx, running.pool, ({ status }) => {
      this.#checkWanted(running);
      return withFence(status, fence.host, fence);
    });
  }

  #taint(running: Running, fence: Fence): Promise<void> {
    const { kube, caches, fleet } = this.#ctx;
    return retryOnConflict(async () => {
      const node = linkedNode(fleet.machine(fence.host), fleet);
      const taints = node && withFenceTaint(node, fence);
      if (node === undefined || taints === undefined) return;
      this.#checkWanted(running);
      // The write is conditional, so it fails on a Node that has become Ready since.
      caches.nodes.remember(await kube.patch(NODES, node.metadata, { spec: { taints } }));
    });
  }

  #checkWanted({ pool, host, calledOff }: Running): void {
    if (this.#target(pool) !== host) calledOff.abort();
    calledOff.signal.throwIfAborted();
  }

  #say(pool: string, reason: string, message: string): void {
    const metadata = this.#ctx.caches.pools.get(pool)?.metadata ?? { name: pool };
    this.#ctx.recorder.action({ resource: HOST_POOLS, metadata }, reason, message);
  }
}
