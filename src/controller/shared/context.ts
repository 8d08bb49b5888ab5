import type { CachedFleet } from "../../fleet/live/cached-fleet.ts";
import type { Caches } from "../../fleet/live/caches.ts";
import type { Kube } from "../../kube/client.ts";
import type { QueueMaker } from "../../kube/work-queue.ts";
import type { KeyedLock } from "../../runtime/keyed-lock.ts";
import type { Metrics } from "../telemetry/metrics.ts";
import type { Recorder } from "../telemetry/recorder.ts";
import type { BackgroundWrites } from "./background-writes.ts";
import type { PolicyGuard } from "./policy-guard.ts";

/** What the reconcilers share. */
export interface Context {
  /** Refuses every write while this replica does not lead. */
  readonly kube: Kube;
  readonly caches: Caches;
  readonly fleet: CachedFleet;
  readonly recorder: Recorder;
  readonly metrics: Metrics;
  readonly guard: PolicyGuard;
  readonly backgroundWrites: BackgroundWrites;
  /** Held, by Host name, around every write to a Host, its account or its Machine's annotations. */
  readonly hostLock: KeyedLock;
  /** The listed hosts whose Role and binding this replica has seen to exist. */
  readonly rightsMadeAhead: Set<string>;
  /** For an act that is no write to the cluster, and so is not stopped by `kube`. */
  readonly isLeading: () => boolean;
  readonly stopping: AbortSignal;
  /** Makes a queue that works only while this replica leads and its caches are fresh. */
  readonly queue: QueueMaker;
}
