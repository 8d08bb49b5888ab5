/** What the CLI and the controller decided about a host. A backup carries it; a written inventory does not. */
import * as v from "valibot";
import { type Host, HostSpec, Pin } from "../api/host.ts";
import { recordedPin } from "../host/pin.ts";
import { Exact } from "./exact.ts";

/** All of a Host's spec that has no column, so that a backup carries every field. */
const Decisions = v.omit(HostSpec, ["match", "addresses", "role", "nodeLabels", "taints", "bmc"]);
export const DECISIONS = v.keyof(Decisions).options;

export const State = v.strictObject({ ...Decisions.entries, pin: v.optional(Pin), exact: v.optional(Exact) });
export type State = v.InferOutput<typeof State>;

export function savedState(host: Host): State {
  const decisions = Object.fromEntries(DECISIONS.map((field) => [field, host.spec?.[field]]));
  return defined({ ...decisions, pin: recordedPin(host) });
}

/** A copy with no undefined fields at any depth, as the API server would store it. */
export function defined<T extends object>(value: T): T {
  return JSON.parse(JSON.stringify(value)) as T;
}

export function unlessEmpty<T extends object>(value: T | undefined): T | undefined {
  return Object.values(value ?? {}).some((each) => each !== undefined) ? value : undefined;
}
