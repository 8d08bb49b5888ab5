import pRetry from "p-retry";
import { hasStatus } from "./api-error.ts";

/** Ten attempts within about two seconds, spread out so that two writers do not collide again. */
const PACE = { retries: 9, minTimeout: 5, maxTimeout: 500, randomize: true };

/** Repeats a conditional write that lost to another writer. Each attempt must read the object afresh. */
export function retryOnConflict<T>(attempt: () => Promise<T>): Promise<T> {
  return pRetry(() => attempt(), { ...PACE, shouldRetry: ({ error }) => hasStatus(error, 409) });
}
