/** Where a host is in its life cycle. Everything else asks here, and reads none of the fields that decide it. */
import { isDeepStrictEqual } from "node:util";
import { CONDITIONS, findCondition } from "../api/conditions.ts";
import type { Approval, CutOff, Host, Phase, Pin, Replacement } from "../api/host.ts";
import { AGENT_ANNOTATIONS, ANNOTATIONS } from "../api/names.ts";
import type { Machine, Node } from "../api/objects.ts";
import { type Refusal, refuse } from "../api/refusal.ts";
import { isCopyOfAnother, lostCutOff, readCopy } from "./copy.ts";
import { recordedPin } from "./pin.ts";
import { isRetired, type Retirements } from "./retirement.ts";
import { isSuperseded } from "./stored.ts";

/** What the cluster holds about one host. With only its Host, the state is as far as that Host shows it. */
export interface HostRecords {
  readonly host: Host | undefined;
  readonly machine?: Machine | undefined;
  /** The Node that is the host's, or that its replacement is to delete. */
  readonly node?: Node | undefined;
  readonly retirements?: Retirements;
}

/** A host's records, with its names. */
export interface Target extends HostRecords {
  /** The name that its Host has, or would be given. */
  readonly name: string;
  /** The name that its Node has, or had. */
  readonly nodeName: string | undefined;
  /** Set if Metal3 manages the host. */
  readonly metal3?: Refusal | undefined;
  readonly retirements: Retirements;
}

export type OpenState =
  /** It has no Host, and no Machine that had one. */
  | { readonly state: "unlisted" }
  /** Its Host is deleted and its Machine remains. `pin` is the copy's, unless that key is retired. */
  | { readonly state: "orphaned"; readonly pin: Pin | undefined }
  /** Its Machine has a pin or a block that its Host has lost. */
  | {
      readonly state: "restoring";
      readonly pin: Pin | undefined;
      readonly blocked: boolean;
      readonly cutOff?: CutOff | undefined;
    }
  | { readonly state: "pinned"; readonly pin: Pin; readonly joined: boolean; readonly approval?: Approval }
  /** It lost its key. The old key is retired, the new one is approved, and the Node stays. */
  | { readonly state: "rekeying"; readonly old: Pin; readonly approval: Approval }
  /** While `clearing`, the old host's Node or claims are still there. */
  | {
      readonly state: "replacing";
      readonly replacement: Replacement;
      readonly step: "clearing" | "waiting";
      readonly approval?: Approval;
    }
  | { readonly state: "listed"; readonly approval?: Approval };

/** A replacement or a restore goes on under a block. */
export type HostState =
  OpenState | { readonly state: "blocked"; readonly under: OpenState; readonly cutOff: CutOff | undefined };

export function stateOf(records: HostRecords): HostState {
  const { host, machine } = records;
  const under = openStateOf(records);
  const { blocked, cutOff } = (host === undefined ? readCopy(machine) : host.spec) ?? {};
  if (!blocked) return under;
  if (under.state === "restoring" && under.cutOff) return { state: "blocked", under, cutOff: under.cutOff };
  // An older copy of the Host must not delete the Node of a host that has been let back in since.
  const isUndone = cutOff !== undefined && readCopy(machine)?.undone?.includes(cutOff.id);
  return { state: "blocked", under, cutOff: isUndone ? undefined : cutOff };
}

function openStateOf(records: HostRecords): OpenState {
  const { host, machine } = records;
  // A pin is void only when its key is retired.
  const unlessVoid = (pin: Pin | undefined) =>
    pin && !isKeyRetired(pin.keyFingerprint, records) && !isSuperseded(pin, host, records.node) ? pin : undefined;
  if (host === undefined) {
    const hadHost = machine?.metadata.annotations?.[ANNOTATIONS.host] !== undefined;
    return hadHost ? { state: "orphaned", pin: unlessVoid(readCopy(machine)?.pin) } : { state: "unlisted" };
  }

  const recorded = recordedPin(host);
  const pin = unlessVoid(recorded);
  const isNewHost = isCopyOfAnother(host, machine);
  const copy = pin === undefined || isNewHost ? readCopy(machine) : undefined;
  const copied = unlessVoid(copy?.pin);
  const lostPin = copied && !isSamePin(copied, pin) ? copied : undefined;
  const lostBlock = isNewHost && copy?.blocked === true && host.spec?.blocked === undefined;
  const cutOff = lostCutOff(host, machine);
  if (lostPin !== undefined || lostBlock || cutOff !== undefined) {
    return { state: "restoring", pin: lostPin ?? pin, blocked: lostBlock || cutOff !== undefined, cutOff };
  }

  const { approval, replacement } = host.spec ?? {};
  if (pin !== undefined) return { state: "pinned", pin, joined: host.status?.phase === "Joined", approval };
  const old = recorded ?? copy?.pin;
  const isRetiredKey = (key: string) => isKeyRetired(key, records);
  if (old && isRetiredKey(old.keyFingerprint) && approval?.keepNode && !isRetiredKey(approval.keyFingerprint)) {
    return { state: "rekeying", old, approval };
  }
  if (replacement === undefined) return { state: "listed", approval };
  return { state: "replacing", replacement, step: isCleared(replacement, records) ? "waiting" : "clearing", approval };
}

function isKeyRetired(key: string, { host, retirements }: HostRecords): boolean {
  return isRetired(`key:${key}`, retirements) || !!host?.spec?.retired?.some((old) => old.keyFingerprint === key);
}

function isSamePin(a: Pin, b: Pin | undefined): boolean {
  return b !== undefined && isDeepStrictEqual(JSON.parse(JSON.stringify(a)), JSON.parse(JSON.stringify(b)));
}

/** What a replacement takes off the Machine. */
export const OLD_HOSTS_ANNOTATIONS: readonly string[] = [...Object.values(AGENT_ANNOTATIONS), ANNOTATIONS.certificates];

function isCleared({ nodeUID }: Replacement, { machine, node }: HostRecords): boolean {
  if (node !== undefined && node.metadata.uid === nodeUID) return false;
  const { nodeRef, addresses = [] } = machine?.status ?? {};
  const hasClaims = OLD_HOSTS_ANNOTATIONS.some((key) => key in (machine?.metadata.annotations ?? {}));
  return !nodeRef && addresses.length === 0 && !hasClaims;
}

export function underBlock(state: HostState): OpenState {
  return state.state === "blocked" ? state.under : state;
}

export function isBlocked(state: HostState): boolean {
  return state.state === "blocked" || (state.state === "restoring" && state.blocked);
}

/** The pin that says which Node is a Host's. A block or a lost key does not change that. */
export function pinOf(state: HostState): Pin | undefined {
  const open = underBlock(state);
  if (open.state === "rekeying") return open.old;
  return open.state === "pinned" ? open.pin : undefined;
}

/** The pin that a Host has, or that its Machine keeps for it. */
export function knownPin(state: HostState): Pin | undefined {
  const open = underBlock(state);
  return open.state === "orphaned" || open.state === "restoring" ? open.pin : pinOf(open);
}

/** The pin of a host that is welcome now: it is not blocked, and its key is not retired. */
export function activePin(state: HostState): Pin | undefined {
  return state.state === "pinned" ? state.pin : undefined;
}

export function approvalOf(state: HostState): Approval | undefined {
  const open = underBlock(state);
  return "approval" in open ? open.approval : undefined;
}

/** The replacement whose new host has not been admitted. */
export function openReplacement(state: HostState): Replacement | undefined {
  const open = underBlock(state);
  return open.state === "replacing" ? open.replacement : undefined;
}

/** Until the new host has been given its node name, the name may still be the old host's. */
export function isBeingReplaced(state: HostState): boolean {
  const pin = pinOf(state);
  return openReplacement(state) !== undefined || (pin?.replacementID !== undefined && pin.nodeName === undefined);
}

export function hasExpired({ expiresAt }: Replacement, now: Date): boolean {
  return now > new Date(expiresAt);
}

/** Whether the host's past is dealt with, so that a request for its name can be decided. */
export function isSettled(state: HostState): boolean {
  const open = underBlock(state);
  return open.state !== "restoring" && !(open.state === "replacing" && open.step === "clearing");
}

/** A host is Joined once the controller has found nothing missing, which only the controller can tell. */
export function phaseOf(state: HostState, joined = state.state === "pinned" && state.joined): Phase {
  if (isBlocked(state)) return "Blocked";
  if (pinOf(state) !== undefined) return joined ? "Joined" : "Admitted";
  return state.state === "replacing" ? "Replacing" : "Listed";
}

/** The cut-off that goes with a block, unless the block lets the host keep running. */
export function cutOffOf(state: HostState): CutOff | undefined {
  return "cutOff" in state ? state.cutOff : undefined;
}

/**
 * The block as an operator is shown it. The host itself is only ever told `Blocked`. Only the controller can tell
 * whether the admission policy refuses the node's writes, so everyone else goes by its last word in the Host's status.
 */
export function blockOf(records: HostRecords, isInForce = wasSeenCutOff(records.host)): Refusal | undefined {
  const state = stateOf(records);
  if (!isBlocked(state)) return undefined;
  const cutOff = cutOffOf(state);
  if (cutOff === undefined) return refuse("Blocked", "this host is blocked");
  return isInForce
    ? refuse("CutOff", `this host is blocked, and cut off since ${cutOff.at}`)
    : refuse("AwaitingCutOff", `this host is blocked, but its node ${cutOff.nodeName} may still be able to write`);
}

function wasSeenCutOff(host: Host | undefined): boolean {
  const joined = findCondition(host, CONDITIONS.joined);
  return joined?.reason === "CutOff" && joined.observedGeneration === host?.metadata.generation;
}
