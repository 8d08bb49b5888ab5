/** Every reason for which a condition of a HostPool is false. In a remedy, NAME stands for the pool. */
import { OUT_OF_SERVICE } from "../../api/names.ts";
import { POOLS_NAMESPACE } from "./services.ts";

export const POOL_CONDITIONS = {
  /** The others are true, and every active member is up. */
  ready: "Ready",
  /** Every role has as many members as it asks for. */
  scheduled: "Scheduled",
  /** Every service runs with its current config. */
  servicesAvailable: "ServicesAvailable",
  /** Only with PowerOff: every member's BMC could be used when it was last read. */
  fenceable: "Fenceable",
} as const;

interface PoolReasonEntry {
  /** Ready repeats the reasons of the others. */
  readonly condition: (typeof POOL_CONDITIONS)[keyof typeof POOL_CONDITIONS];
  readonly meaning: string;
  readonly remedy: string;
}

const EDIT_POOL = "oc edit hostpool NAME";
const TAINT_BY_HAND = `oc adm taint node HOST ${OUT_OF_SERVICE}=nodeshutdown:NoExecute`;
const OC = `oc -n ${POOLS_NAMESPACE}`;

function service(meaning: string, remedy: string): PoolReasonEntry {
  return { condition: "ServicesAvailable", meaning, remedy };
}

export const POOL_REASONS = {
  NotEnoughHosts: {
    condition: "Scheduled",
    meaning: "A role has fewer members than it asks for.",
    remedy: `join or label more Hosts, or lower the count: ${EDIT_POOL}`,
  },
  MemberDown: {
    condition: "Ready",
    meaning: "An active member is down. Either its failover delay has not run out, or no host can take over.",
    remedy: "rollcall explain HOST",
  },
  FailoverPaused: {
    condition: "Ready",
    meaning: "More than half of the members, and at least two, are down, so the fault is unlikely to be theirs.",
    remedy: "mend the network or the power; for a host that will not return: rollcall block HOST",
  },
  AwaitingFence: {
    condition: "Ready",
    meaning:
      "A member's failover delay has run out. It keeps its place until it is switched off or has the out-of-service taint.",
    remedy: `once you know that it is off: ${TAINT_BY_HAND}`,
  },
  FenceHeld: {
    condition: "Ready",
    meaning: "A limit on fencing, such as maxFenced, keeps a failed member from being switched off.",
    remedy: `bring back, replace or remove the fenced hosts, or raise maxFenced: ${EDIT_POOL}`,
  },
  FenceFailed: {
    condition: "Ready",
    meaning: "The BMC of an overdue member could not switch it off.",
    remedy: `rollcall power HOST status; or once you know that it is off: ${TAINT_BY_HAND}`,
  },
  PowerFencingNotGranted: {
    condition: "Fenceable",
    meaning: "The pool has fencing: PowerOff, and the controller may not read the BMCs' Secrets.",
    remedy: "rollcall install --power-fencing",
  },
  BmcUnusable: {
    condition: "Fenceable",
    meaning: "A member's BMC could not be used when it was last read.",
    remedy: "rollcall power HOST status",
  },
  BmcUnchecked: {
    condition: "Fenceable",
    meaning: "Not every member's BMC has been read yet.",
    remedy: "wait a minute; if it persists: rollcall doctor",
  },
  InvalidService: service(
    "An entry of spec.services has an unknown role, a malformed key or network, or the name of another entry.",
    EDIT_POOL,
  ),
  SecretMissing: service(
    "An entry of spec.services names a Secret that does not exist.",
    `${OC} create secret generic SECRET`,
  ),
  InvalidSecret: service("A Secret is empty, or holds something other than private keys.", `${OC} edit secret SECRET`),
  NoAddressInNetwork: service("A member has no validated address in the entry's network.", EDIT_POOL),
  ServiceRefused: service("The API server refused an entry's objects, as it does for a port in use.", EDIT_POOL),
  ServicesUnknown: service(
    `The controller cannot read the namespace ${POOLS_NAMESPACE}.`,
    "rollcall install --host-pools",
  ),
  RollingOut: service("Not all of a service's pods run its current config yet.", `${OC} get pods`),
} as const satisfies Record<string, PoolReasonEntry>;

export type PoolReason = keyof typeof POOL_REASONS;

export interface PoolProblem {
  readonly ok: false;
  readonly reason: PoolReason;
  readonly message: string;
}

export function poolProblem(reason: PoolReason, message: string = POOL_REASONS[reason].meaning): PoolProblem {
  return { ok: false, reason, message };
}
