/** Publishes what a viewer may see of the fleet. Nothing waits for these writes, so they are few and come last. */
import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { FLEET_SUMMARIES, type FleetSummary, SUMMARY_OF } from "../../api/fleet-summary.ts";
import type { KubeObject } from "../../api/objects.ts";
import { Cache } from "../../kube/cache.ts";
import type { Store } from "../../kube/store.ts";
import { sleep } from "../../runtime/backoff.ts";
import { Throttle } from "../../runtime/throttle.ts";
import { pack, partNames, partOf, SUMMARISED, type SummarisedKind } from "../../summary/parts.ts";
import type { Context } from "../shared/context.ts";

const SETTLE_MS = 300;
const AWAIT_CACHE_MS = 1000;
/** A part is some tens of kilobytes, and etcd keeps each version of it for minutes. */
const WRITES = { burst: 60, everyMs: 500 };
/** A stranger's requests or a restless kubelet can each keep one part changing. */
const WRITES_OF_ONE_PART = { burst: 20, everyMs: 10_000 };

/** Gives a cache for the caller to run. It is not among the others, since readiness must not depend on it. */
export function reconcileSummaries(ctx: Context): Cache<FleetSummary> {
  const summaries = new Cache(FLEET_SUMMARIES, { trim: digested, pageSize: 10 });
  const { hosts, nodes, retirements, requests } = ctx.caches;
  const sources = new Map<string, { kind: SummarisedKind; store: { values(): Iterable<KubeObject> } }>();
  const lastWritten = new Map<string, string | undefined>();
  const writes = new Throttle(WRITES);
  const writesOfPart = new Throttle(WRITES_OF_ONE_PART);

  const queue = ctx.queue("summaries", 1, async (name) => {
    const source = sources.get(name);
    if (source === undefined) return;
    if (!summaries.fresh) return queue.addAfter(name, AWAIT_CACHE_MS);
    if (writesOfPart.waitMs(name) > 0) return queue.addAfter(name, writesOfPart.waitMs(name));
    await sleep(writes.waitMs(), ctx.stopping);
    await ctx.backgroundWrites.awaitTurn();
    const wanted = pack(source.kind, name, source.store.values());
    const stored = summaries.get(name);
    if (stored === undefined ? wanted.spec?.items === "" : stored.spec?.items === digestOf(wanted)) return;
    writes.take();
    writesOfPart.take(name);
    const written =
      stored === undefined
        ? await ctx.kube.create(FLEET_SUMMARIES, wanted)
        : await ctx.kube.patch(FLEET_SUMMARIES, stored.metadata, { ...wanted });
    lastWritten.set(name, written.metadata.resourceVersion);
    summaries.remember(written);
  });

  function follow<T extends KubeObject, I extends string>(kind: SummarisedKind<T>, store: Store<T, I>): void {
    for (const name of partNames(kind)) sources.set(name, { kind, store });
    store.onChange((before, after) => {
      // Most changes are a kubelet's heartbeat, or a request that is admitted.
      if (before && after && isDeepStrictEqual(kind.summarise(before), kind.summarise(after))) return;
      queue.addAfter(partOf(kind, (after ?? before)?.metadata.name ?? ""), SETTLE_MS);
    });
  }
  follow(SUMMARISED.hosts, hosts);
  follow(SUMMARISED.nodes, nodes);
  follow(SUMMARISED.retirements, retirements);
  follow(SUMMARISED.requests, requests);

  // A part that somebody else deleted or changed is written again, and so is one that an earlier leader left.
  summaries.onChange((before, after) => {
    const name = (after ?? before)?.metadata.name ?? "";
    if (after === undefined || after.metadata.resourceVersion !== lastWritten.get(name))
      queue.addAfter(name, SETTLE_MS);
  });
  return summaries;
}

/** The cache keeps only enough to tell whether a part is current. */
function digested(part: FleetSummary): FleetSummary {
  const { name, uid, resourceVersion } = part.metadata;
  return { metadata: { name, uid, resourceVersion }, spec: { items: digestOf(part) } };
}

function digestOf({ metadata, spec }: FleetSummary): string {
  return hash("sha256", `${metadata.labels?.[SUMMARY_OF]} ${spec?.items}`);
}
