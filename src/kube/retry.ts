import pRetry from "p-retry";
import { hasStatus, isOutage } from "./api-error.ts";

/** Ten attempts within about two seconds, spread out so that two writers do not collide again. */
const PACE = { retries: 9, minTimeout: 5, maxTimeout: 500, randomize: true };
/** Long enough for an API server to restart. */
const OUTAGE = { retries: Infinity, minTimeout: 100, maxTimeout: 2000, maxRetryTime: 60_000 };

/** Repeats a conditional write that lost to another writer. Each attempt must read the object afresh. */
export function retryOnConflict<T>(attempt: () => Promise<T>): Promise<T> {
  return pRetry(() => attempt(), { ...PACE, shouldRetry: ({ error }) => hasStatus(error, 409) });
}

/** Repeats a call for up to a minute while the API server is away. It must be one that does no harm if made twice. */
export function retryInOutage<T>(attempt: () => Promise<T>): Promise<T> {
  return pRetry(() => attempt(), { ...OUTAGE, shouldRetry: ({ error }) => isOutage(error) });
}
