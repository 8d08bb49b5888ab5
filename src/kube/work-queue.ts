import { backoffMs } from "../runtime/backoff.ts";
import { LONGEST_TIMER_MS } from "../runtime/deadline.ts";
import { ApiError, hasStatus } from "./api-error.ts";

export interface QueueOptions {
  readonly concurrency: number;
  /** Brings one key up to date from current state. A rejection is retried with back-off. */
  readonly reconcile: (key: string) => Promise<void>;
  /** `failures` counts this one. A conflict is routine, and is reported only if it keeps coming. */
  readonly onError: (key: string, error: unknown, failures: number) => void;
}

export type QueueMaker = (name: string, concurrency: number, reconcile: QueueOptions["reconcile"]) => WorkQueue;

const RETRY = { firstMs: 10, maxMs: 5000 };
const ROUTINE_CONFLICTS = 15;

/** A queue of keys in which each waits at most once and is worked on by at most one worker. Starts paused. */
export class WorkQueue {
  readonly #options: QueueOptions;
  readonly #waiting = new Set<string>();
  /** The keys being worked on, and whether each was added again meanwhile. */
  readonly #running = new Map<string, boolean>();
  readonly #delayed = new Map<string, { dueAt: number; timer: NodeJS.Timeout }>();
  readonly #failures = new Map<string, number>();
  #paused = true;
  #scheduled = false;

  constructor(options: QueueOptions) {
    this.#options = options;
  }

  get depth(): number {
    return this.#waiting.size;
  }

  get running(): number {
    return this.#running.size;
  }

  set paused(paused: boolean) {
    this.#paused = paused;
    this.#schedule();
  }

  add(key: string): void {
    if (this.#running.has(key)) this.#running.set(key, true);
    else this.#waiting.add(key);
    this.#schedule();
  }

  /** Of several delays for one key, the one that ends first counts. */
  addAfter(key: string, delayMs: number): void {
    const dueAt = performance.now() + delayMs;
    const earlier = this.#delayed.get(key);
    if (earlier !== undefined && earlier.dueAt <= dueAt) return;
    clearTimeout(earlier?.timer);
    const due = () => {
      this.#delayed.delete(key);
      this.add(key);
    };
    this.#delayed.set(key, { dueAt, timer: setTimeout(due, Math.min(delayMs, LONGEST_TIMER_MS)).unref() });
  }

  /** Drops a key whose object is gone, with its timer. */
  forget(key: string): void {
    clearTimeout(this.#delayed.get(key)?.timer);
    this.#delayed.delete(key);
    this.#waiting.delete(key);
    this.#failures.delete(key);
  }

  // Work starts in the next turn of the event loop. So no reconciler runs while a cache is still telling its listeners,
  // and thousands of keys that need no write cannot keep a join or a probe waiting.
  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      for (const key of this.#waiting) {
        if (this.#paused || this.#running.size >= this.#options.concurrency) return;
        this.#waiting.delete(key);
        void this.#work(key);
      }
    });
  }

  async #work(key: string): Promise<void> {
    this.#running.set(key, false);
    try {
      await this.#options.reconcile(key);
      this.#failures.delete(key);
    } catch (error) {
      const failures = this.#failures.get(key) ?? 0;
      this.#failures.set(key, failures + 1);
      if (!hasStatus(error, 409) || failures >= ROUTINE_CONFLICTS) this.#options.onError(key, error, failures + 1);
      this.addAfter(key, (error instanceof ApiError && error.retryAfterMs) || backoffMs(failures, RETRY));
    }
    if (this.#running.get(key)) this.#waiting.add(key);
    this.#running.delete(key);
    this.#schedule();
  }
}
