import { sleep } from "../../runtime/backoff.ts";

export interface Pace {
  /** The least time between two reads. */
  readonly restMs: number;
  /** A read that took long is followed by a rest of this many times as long, so a large cluster is not kept busy. */
  readonly restFactor: number;
  /** The value is read again after this long, even if nothing is known to have changed. */
  readonly maxAgeMs: number;
}

const LOOK_EVERY_MS = 50;

/** A value that no watch delivers, and that is therefore read again: only while it is wanted, and one read at a time. */
export class Refresher<T> {
  value: T | undefined;
  readonly #read: () => Promise<T>;
  readonly #pace: Pace;
  #dueAt = 0;
  #restsUntil = 0;

  /** `read` must not reject. */
  constructor(read: () => Promise<T>, pace: Pace) {
    this.#read = read;
    this.#pace = pace;
  }

  markStale(): void {
    this.#dueAt = 0;
  }

  /** For when a person asks: the next read begins without the rest. */
  hurry(): void {
    [this.#dueAt, this.#restsUntil] = [0, 0];
  }

  async run(isWanted: () => boolean, onRead: () => void, signal: AbortSignal): Promise<void> {
    const { restMs, restFactor, maxAgeMs } = this.#pace;
    for (; !signal.aborted; await sleep(LOOK_EVERY_MS, signal)) {
      const began = performance.now();
      if (began < Math.max(this.#dueAt, this.#restsUntil) || !isWanted()) continue;
      this.#dueAt = began + maxAgeMs;
      this.#restsUntil = Infinity;
      this.value = await this.#read();
      onRead();
      const restsForMs = Math.min(maxAgeMs / 2, Math.max(restMs, restFactor * (performance.now() - began)));
      this.#restsUntil = Math.min(this.#restsUntil, performance.now() + restsForMs);
    }
  }
}
