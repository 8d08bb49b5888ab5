import type { Kube } from "../kube/client.ts";
import type { WorkQueue } from "../kube/work-queue.ts";
import type { KeyedLock } from "../runtime/keyed-lock.ts";
import type { CachedFleet } from "./cached-fleet.ts";
import type { Caches } from "./caches.ts";
import type { Metrics } from "./metrics.ts";
import type { PolicyGuard } from "./policy-guard.ts";
import type { Recorder } from "./recorder.ts";
import type { RightOfWay } from "./right-of-way.ts";

/** What the reconcilers share. */
export interface Context {
  /** Refuses every write while this replica does not lead. */
  readonly kube: Kube;
  readonly caches: Caches;
  readonly fleet: CachedFleet;
  readonly recorder: Recorder;
  readonly metrics: Metrics;
  readonly guard: PolicyGuard;
  readonly joins: RightOfWay;
  /** Held, by Host name, around every write to a Host, its account or its Machine's annotations. */
  readonly hostLock: KeyedLock;
  /** Makes a queue that works only while this replica leads and its caches are fresh. */
  readonly queue: (name: string, concurrency: number, reconcile: (key: string) => Promise<void>) => WorkQueue;
}
