import { setTimeout as sleep } from "node:timers/promises";

export interface Patience {
  /** Default: 40 s, which is generous because other test files share the cores. */
  readonly timeoutMs?: number;
  /** Default: 50 ms at first, and more as the wait goes on, so that waiting does not slow what it waits for. */
  readonly intervalMs?: number;
}

/** Retries until `attempt` stops throwing and returns its value. Past the deadline, its last error is thrown. */
export async function eventually<T>(
  attempt: () => T | Promise<T>,
  { timeoutMs = 40_000, intervalMs }: Patience = {},
): Promise<T> {
  const began = performance.now();
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (performance.now() - began >= timeoutMs) throw error;
    }
    await sleep(intervalMs ?? Math.min(500, Math.max(50, (performance.now() - began) / 5)));
  }
}
