import type { Caches } from "../../fleet/live/caches.ts";
import { sleep } from "../../runtime/backoff.ts";
import type { Log } from "../../runtime/log.ts";
import { describeChanges } from "./changes.ts";

/** Looking at the whole fleet is cheap, but not worth doing at each kubelet's heartbeat. */
const LOOK_EVERY_MS = 5000;
const AWAIT_CACHES_MS = 100;

/** In place of the reconcilers under `--observe-only`: logs each change that they would make, once. */
export async function observe(caches: Caches, log: Log, signal: AbortSignal): Promise<void> {
  let known: Set<string> | undefined;
  let hasChanged = true;
  for (const cache of caches.all()) cache.onChange(() => (hasChanged = true));
  while (!signal.aborted) {
    if (hasChanged && caches.all().every((cache) => cache.fresh)) {
      hasChanged = false;
      const changes = describeChanges(caches);
      for (const change of changes) if (!known?.has(change)) log.info(change, { observeOnly: true });
      if (known === undefined) log.info("observing, and changing nothing", { differences: changes.length });
      known = new Set(changes);
    }
    await sleep(known === undefined ? AWAIT_CACHES_MS : LOOK_EVERY_MS, signal);
  }
}
