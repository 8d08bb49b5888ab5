/** Looks up the cluster's API and ingress names, and keeps their addresses in the RollcallConfig's status. */
import { lookup, lookupService } from "node:dns/promises";
import type { ClusterLookup } from "../../api/claims.ts";
import { CONFIG_NAME } from "../../api/names.ts";
import { type Answer, clusterNames, withAnswers } from "../../fleet/cluster-addresses.ts";
import { parseAddress } from "../../net/address.ts";
import { parseDnsName } from "../../net/dns-name.ts";
import { deadline, unlessAborted } from "../../runtime/deadline.ts";
import type { Context } from "../shared/context.ts";
import { writeStatus } from "../shared/writes.ts";

const LOOK_UP_EVERY_MS = 60_000;
/** During an install, the cluster's DNS may start after the controller. */
const RETRY_UNKNOWN_AFTER_MS = 3000;
const LOOKUP_TIMEOUT_MS = 5000;

export function reconcileClusterAddresses(ctx: Context): void {
  const { caches, fleet, kube } = ctx;
  // For a RollcallConfig that is deleted and applied again.
  let lastKnown: ClusterLookup | undefined;

  const queue = ctx.queue("cluster-addresses", 1, async () => {
    const domain = fleet.policy.clusterDomain;
    if (domain === undefined) return;
    const names = clusterNames(domain);
    const answers = (await Promise.all(names.map((name) => resolve(name, ctx.stopping)))).flat();
    const config = caches.config.get(CONFIG_NAME);
    if (config === undefined || ctx.stopping.aborted) return;
    const known = withAnswers(config.status?.lookup ?? lastKnown, domain, answers, new Date());
    await writeStatus(kube, caches.config, config, { lookup: known });
    const isComplete = names.every((name) => known.addresses.some((each) => each.name === name));
    queue.addAfter(CONFIG_NAME, isComplete ? LOOK_UP_EVERY_MS : RETRY_UNKNOWN_AFTER_MS);
  });

  caches.config.onChange((before, after) => {
    lastKnown = after?.status?.lookup ?? lastKnown;
    if (after !== undefined && (before === undefined || after.status?.lookup === undefined)) queue.add(CONFIG_NAME);
  });
  caches.infrastructure.onChange(() => queue.add(CONFIG_NAME));
}

/** A failure gives no answers. */
async function resolve(name: string, stopping: AbortSignal): Promise<Answer[]> {
  const orNothing = <T>(work: Promise<T>) =>
    unlessAborted(work, deadline(LOOKUP_TIMEOUT_MS, stopping)).catch(() => undefined);
  const found = (await orNothing(lookup(name, { all: true }))) ?? [];
  return Promise.all(
    found
      .flatMap(({ address }) => parseAddress(address) ?? [])
      .map(async (address) => {
        const reverse = await orNothing(lookupService(address, 0));
        return { name, address, owner: parseDnsName(reverse?.hostname ?? "") };
      }),
  );
}
