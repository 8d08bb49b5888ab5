import { sleep } from "../runtime/backoff.ts";
import { Throttle } from "../runtime/throttle.ts";

const BUSY_FOR_MS = 250;
const WHILE_BUSY = { burst: 20, everyMs: 100 };

/**
 * Lets joins go before the writes that no host waits for. While a fleet joins, those trickle, and each Host's
 * passing states fold into one write.
 */
export class RightOfWay {
  readonly #trickle = new Throttle(WHILE_BUSY);
  #busyUntil = 0;

  /** A host has just taken a step of its join. */
  claim(): void {
    this.#busyUntil = performance.now() + BUSY_FOR_MS;
  }

  async giveWay(): Promise<void> {
    while (performance.now() < this.#busyUntil && !this.#trickle.take()) await sleep(this.#trickle.waitMs());
  }
}
