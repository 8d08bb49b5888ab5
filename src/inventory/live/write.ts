/** Carries a plan out. Every write is conditional, so a decision or a pin that is made meanwhile is never lost. */
import { isDeepStrictEqual } from "node:util";
import { CONFIGS } from "../../api/config.ts";
import { type Host, HOSTS } from "../../api/host.ts";
import { type Retirement, RETIREMENTS } from "../../api/retirement.ts";
import { restoreHistory } from "../../history/record.ts";
import { withPin } from "../../host/pin.ts";
import { pinOf, stateOf } from "../../host/state.ts";
import { hasStatus, ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { retryOnConflict } from "../../kube/retry.ts";
import { HOST_POOLS, type HostPool } from "../../pools/api/host-pool.ts";
import { inParallel } from "../../runtime/parallel.ts";
import { aroundHosts } from "../objects.ts";
import { changesAnything, type HostChange, hostChange } from "../plan/change.ts";
import type { Changes, Plan, PlannedHost } from "../plan/plan.ts";

export interface Outcome {
  /** The part of the plan that was written. */
  readonly done: Changes;
  /** What kept the rest from being written. */
  readonly failure: Error | undefined;
}

/**
 * Retired keys and the policy come first, so that no Host is ever listed without them, wherever this stops. So does the
 * history, or the controller would write its own entry for each restored pin. Pools come last, once they have members.
 */
export async function carryOut(kube: Kube, plan: Plan): Promise<Outcome> {
  const written = new Set<unknown>();
  const hosts = new Map<PlannedHost, PlannedHost>();
  const all = <T>(items: readonly T[], name: (item: T) => string, write: (item: T) => Promise<unknown>) =>
    inParallel(items, async (item) => {
      const result = await write(item).catch((cause: unknown) => {
        throw new Error(`stopped at ${name(item)}; it is safe to apply the file again`, { cause });
      });
      if (result) written.add(item);
    });

  const { before, after } = aroundHosts(plan.retirements);
  const retire = (retirements: readonly Retirement[]) =>
    all(
      retirements,
      ({ spec }) => `a Retirement of ${spec.host}`,
      (each) => kube.create(RETIREMENTS, each).catch(ignoring(409)),
    );

  let failure: Error | undefined;
  try {
    await retire(before);
    await all(
      plan.config ? [plan.config] : [],
      () => "the RollcallConfig",
      ({ verb, config }) => kube[verb](CONFIGS, config),
    );
    await all(
      plan.history,
      ({ spec }) => `the history of ${spec.host}`,
      (entry) => restoreHistory(kube, entry),
    );
    await all(
      plan.hosts.filter(changesAnything),
      ({ host, entry }) => `${host.metadata.name} (${entry.place})`,
      (planned) => writeHost(kube, planned, (done) => hosts.set(planned, { ...planned, ...done })),
    );
    await retire(after);
    await all(
      plan.pools,
      ({ metadata }) => `the HostPool ${metadata.name}`,
      (pool) => createPool(kube, pool),
    );
  } catch (error) {
    failure = error as Error;
  }
  const done = {
    retirements: plan.retirements.filter((each) => written.has(each)),
    config: written.has(plan.config) ? plan.config : undefined,
    history: plan.history.filter((each) => written.has(each)),
    hosts: plan.hosts.flatMap((each) => hosts.get(each) ?? []),
    pools: plan.pools.filter((each) => written.has(each)),
  };
  return { done, failure };
}

/** The Host and its pin are two writes. `onWritten` hears of each, with all that is done so far. */
function writeHost(kube: Kube, planned: PlannedHost, onWritten: (done: Partial<HostChange>) => void): Promise<void> {
  let isRetry = false;
  let verb: HostChange["verb"] = "keep";
  return retryOnConflict(async () => {
    const change = isRetry ? replanned(planned, await kube.get(HOSTS, planned.host.metadata)) : planned;
    isRetry = true;
    let stored = change.host;
    if (change.verb !== "keep") {
      stored = await kube[change.verb](HOSTS, change.host);
      verb = change.verb;
      onWritten({ verb, pin: undefined });
    }
    if (change.pin === undefined) return;
    await kube.update(HOSTS, { ...stored, status: withPin(stored.status, change.pin) }, { subresource: "status" });
    onWritten({ verb });
  });
}

/** Most conflicts are the controller's status. A change of other fields, or to another host, was not agreed to. */
function replanned({ entry, records, differences }: PlannedHost, host: Host | undefined): HostChange {
  const change = hostChange(entry.host, { ...records, host });
  const [old, present] = [records.host, host].map((each) => pinOf(stateOf({ ...records, host: each })));
  const isAsPlanned = isDeepStrictEqual([change.differences, present], [differences, old]);
  if (host !== undefined && (change.differences.length === 0 || isAsPlanned)) return change;
  throw new Error("the Host changed after the plan was made");
}

async function createPool(kube: Kube, { status, ...pool }: HostPool): Promise<HostPool> {
  const created = await kube.create(HOST_POOLS, pool).catch((error: unknown) => {
    throw hasStatus(error, 404) ? new Error('HostPools are not installed: run "rollcall install --host-pools"') : error;
  });
  if (status === undefined) return created;
  return kube.patch(HOST_POOLS, { name: pool.metadata.name }, { status }, { subresource: "status" });
}
