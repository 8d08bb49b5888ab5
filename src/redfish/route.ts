import { connect } from "node:net";
import type { Duplex } from "node:stream";
import type { BmcAddress } from "../net/bmc-address.ts";

/** How bytes reach a BMC. TLS runs over the route, so the route need not be trusted. */
export interface Route {
  /** A failure to connect is the stream's error. */
  open(address: BmcAddress): Duplex;
  /** How many connections may be opened at one time. */
  readonly width: number;
}

/** No proxy is asked: one for the internet has no route to a management network. */
export const DIRECT: Route = { open: ({ host, port }) => connect({ host, port, noDelay: true }), width: 64 };
