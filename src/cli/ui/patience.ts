/** Reads for the commands that have a --timeout. */
import { isOutage } from "../../kube/api-error.ts";
import { backoffMs, sleep } from "../../runtime/backoff.ts";
import { deadline, unlessAborted } from "../../runtime/deadline.ts";
import { describeError } from "../../runtime/text.ts";
import { warnOfOutage } from "./terminal.ts";

const RETRY = { firstMs: 200, maxMs: 3000 };
/** Even `--timeout 0` takes one look at the cluster. */
const SHORTEST_FIRST_LOOK_MS = 2000;

/** The signal that bounds a command's first read. */
export function firstLook(timeoutMs: number): AbortSignal {
  return deadline(Math.max(timeoutMs, SHORTEST_FIRST_LOOK_MS));
}

/** Fails a command whose time ran out before it had seen the cluster. */
export function noAnswer(lastError?: unknown): never {
  throw lastError ?? new Error("the cluster did not answer within --timeout");
}

/** Repeats a read while the API server is away. Once the signal aborts, gives what `giveUp` makes of the last error. */
export async function outlastOutage<T extends object, R>(
  read: () => Promise<T>,
  signal: AbortSignal,
  giveUp: (lastError: unknown) => R,
): Promise<T | R> {
  let lastError: unknown;
  for (let failures = 0; !signal.aborted; failures++) {
    try {
      const result = await unlessAborted(read(), signal);
      if (result !== undefined) return result;
    } catch (error) {
      // An API server that is coming back refuses and denies things for a moment, so then every error is retried.
      if (failures === 0 && !isOutage(error)) throw error;
      if (failures === 0 || describeError(error) !== describeError(lastError)) warnOfOutage(describeError(error));
      lastError = error;
    }
    await sleep(backoffMs(failures, RETRY), signal);
  }
  return giveUp(lastError);
}
