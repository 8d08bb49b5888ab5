import { REFUSAL_STANDS_MS, risksLockout } from "../api/bmc-reasons.ts";
import { type BmcAddress, hostAndPort } from "../net/bmc-address.ts";
import { KeyedLock } from "../runtime/keyed-lock.ts";
import { BmcError } from "./bmc-error.ts";
import { RedfishClient } from "./client.ts";
import { Connection } from "./connection.ts";
import type { Credentials } from "./credentials.ts";
import type { Route } from "./route.ts";

/** All that it takes to speak to a BMC. There is no way to do so without a pin. */
export interface Access {
  readonly address: BmcAddress;
  readonly pin: string;
  readonly credentials: Credentials;
}

const BMCS_AT_ONCE = 16;

/**
 * The only way to a client. Several hosts can share a BMC, so this keeps to one connection for each, and does not send
 * a password again that the BMC has refused.
 */
export class Logins {
  readonly route: Route;
  readonly #turns = new KeyedLock();
  readonly #refusals = new Map<string, { error: BmcError; at: number }>();

  constructor(route: Route) {
    this.route = route;
  }

  /** How many BMCs to work on at one time. */
  get width(): number {
    return Math.min(BMCS_AT_ONCE, this.route.width);
  }

  use<T>(access: Access, work: (client: RedfishClient) => Promise<T>, signal?: AbortSignal): Promise<T> {
    const { address, pin, credentials } = access;
    const attempt = JSON.stringify([hostAndPort(address), credentials]);
    return this.#turns.run(hostAndPort(address), async () => {
      const refusal = this.#standingRefusal(attempt);
      if (refusal !== undefined) throw refusal;
      const connection = new Connection(address, pin, this.route, signal);
      try {
        return await work(await RedfishClient.open(connection, address, credentials));
      } catch (error) {
        if (error instanceof BmcError && risksLockout(error.reason)) {
          this.#refusals.set(attempt, { error, at: performance.now() });
        }
        throw error;
      } finally {
        connection.close();
      }
    });
  }

  #standingRefusal(attempt: string): BmcError | undefined {
    // They were added in order of time.
    for (const [key, { at }] of this.#refusals) {
      if (performance.now() - at < REFUSAL_STANDS_MS) break;
      this.#refusals.delete(key);
    }
    return this.#refusals.get(attempt)?.error;
  }
}
