export interface Rate {
  /** How many may pass at once. */
  readonly burst: number;
  /** How often one more may pass after that. */
  readonly everyMs: number;
}

const SWEEP_ABOVE = 1024;

/** A token bucket for each key, on the monotonic clock. A key that has been quiet costs no memory. */
export class Throttle {
  readonly #rate: Rate;
  /** When each bucket will be full again. */
  readonly #fullAt = new Map<string, number>();
  #sweepAbove = SWEEP_ABOVE;

  constructor(rate: Rate) {
    this.#rate = rate;
  }

  /** How long until the key may pass: 0 if it may now. */
  waitMs(key = ""): number {
    const { burst, everyMs } = this.#rate;
    return Math.max(0, (this.#fullAt.get(key) ?? 0) - performance.now() - (burst - 1) * everyMs);
  }

  /** Lets the key pass if it may. */
  take(key = ""): boolean {
    if (this.waitMs(key) > 0) return false;
    const now = performance.now();
    this.#fullAt.set(key, Math.max(now, this.#fullAt.get(key) ?? 0) + this.#rate.everyMs);
    if (this.#fullAt.size > this.#sweepAbove) {
      for (const [other, fullAt] of this.#fullAt) if (fullAt <= now) this.#fullAt.delete(other);
      this.#sweepAbove = Math.max(SWEEP_ABOVE, 2 * this.#fullAt.size);
    }
    return true;
  }
}
