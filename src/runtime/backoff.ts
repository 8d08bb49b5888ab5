import { setTimeout } from "node:timers/promises";

export interface Backoff {
  readonly firstMs: number;
  readonly maxMs: number;
}

/** Doubles with each failure, counted from 0, and is spread out so that a fleet does not retry in step. */
export function backoffMs(failures: number, { firstMs, maxMs }: Backoff): number {
  return jitter(Math.min(maxMs, firstMs * 2 ** failures));
}

/** Between half and all of the given time. */
export function jitter(ms: number): number {
  return ms * (0.5 + Math.random() / 2);
}

/** Waits by the monotonic clock. An abort ends the wait early and is no error. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await setTimeout(ms, undefined, { signal }).catch(() => undefined);
}
