import { sleep } from "../../runtime/backoff.ts";
import { Throttle } from "../../runtime/throttle.ts";

const BUSY_FOR_MS = 250;
const WHILE_BUSY = { burst: 20, everyMs: 100 };

/**
 * Paces the writes that no host waits for, such as Events and Host statuses. While hosts are joining, only a few of
 * them go out, so that the joins get the API server and each Host's passing states become one write.
 */
export class BackgroundWrites {
  readonly #trickle = new Throttle(WHILE_BUSY);
  #busyUntil = 0;

  /** Call this when a host takes a step of its join. */
  slowDown(): void {
    this.#busyUntil = performance.now() + BUSY_FOR_MS;
  }

  async awaitTurn(): Promise<void> {
    while (performance.now() < this.#busyUntil && !this.#trickle.take()) await sleep(this.#trickle.waitMs());
  }
}
