/** What is still to be done for a Host that was re-created or is being replaced. All of it is derived, so it resumes. */
import type { Host, HostSpec, Match, Pin } from "../api/host.ts";
import { AGENT_ANNOTATIONS, ANNOTATIONS } from "../api/names.ts";
import type { Machine, Node, ServiceAccount } from "../api/objects.ts";

interface Fleet {
  machine(name: string): Machine | undefined;
  node(name: string): Node | undefined;
}
import {
  type Mirror,
  mirrorAnnotations,
  pinOf,
  readMirror,
  recordedPin,
  retiredKeysOf,
  retiredSecretsOf,
} from "./pin.ts";

export interface Restore {
  readonly spec?: Pick<HostSpec, "blocked" | "retired">;
  readonly pin?: Pin;
}

/** What the Machine remembers and the Host has lost. The decisions come back before the pin that they limit. */
export function pendingRestore(host: Host, machine: Machine | undefined): Restore | undefined {
  const mirror = readMirror(machine);
  if (mirror === undefined) return undefined;
  if (mirror.hostUID !== host.metadata.uid) {
    const lost = lostRetirements(host, mirror);
    if (lost.length > 0) return { spec: { retired: [...(host.spec?.retired ?? []), ...lost] } };
    if (mirror.blocked && host.spec?.blocked === undefined) return { spec: { blocked: true } };
  }
  const pin = hasLostPin(host, mirror) ? pinOf({ ...host, status: mirror.pin ?? {} }) : undefined;
  return pin && { pin };
}

function lostRetirements(host: Host, { retiredKeys = [], retiredSecrets = [] }: Mirror): Match[] {
  const kept = new Set([...retiredKeysOf(host), ...retiredSecretsOf(host)]);
  return [
    ...retiredKeys.filter((key) => !kept.has(key)).map((keyFingerprint) => ({ keyFingerprint })),
    ...retiredSecrets.filter((hash) => !kept.has(hash)).map((secretHash) => ({ secretHash })),
  ];
}

/** A backup that is older than a replacement brings back a pin that has been retired since. */
function hasLostPin(host: Host, mirror: Mirror): boolean {
  const recorded = recordedPin(host);
  const isRetired = (pin: Pin | undefined) => retiredKeysOf(host).includes(pin?.keyFingerprint ?? "");
  return recorded === undefined || (isRetired(recorded) && !isRetired(mirror.pin));
}

export function isAwaitingReplacement(host: Host | undefined): boolean {
  return host?.spec?.replacement !== undefined && pinOf(host) === undefined;
}

/** The Node that `rollcall replace` showed to the operator, and never a later one of the same name. */
export function nodeToDelete(host: Host, fleet: Fleet): Node | undefined {
  const { nodeName = "", nodeUID } = host.spec?.replacement ?? {};
  const node = fleet.node(nodeName);
  return isAwaitingReplacement(host) && node?.metadata.uid === nodeUID ? node : undefined;
}

/** The changes that bring the Machine's annotations in line with its Host. `null` removes one. */
export function annotationChanges(host: Host, machine: Machine): Record<string, string | null> {
  const current = machine.metadata.annotations ?? {};
  const oldClaims = isAwaitingReplacement(host) ? Object.values(AGENT_ANNOTATIONS) : [];
  return Object.fromEntries([
    ...oldClaims.filter((key) => key in current).map((key) => [key, null]),
    ...Object.entries(mirrorAnnotations(host)).filter(([key, value]) => current[key] !== value),
  ]) as Record<string, string | null>;
}

export function lacksOnlyNodeName(machine: Machine | undefined, host: Host): boolean {
  const unnamed = { ...host, status: { ...host.status, nodeName: undefined } };
  return machine !== undefined && Object.keys(annotationChanges(unnamed, machine)).length === 0;
}

/** Whether the Host's past is dealt with, so that a request for it can be decided. */
export function isSettled(host: Host, fleet: Fleet): boolean {
  const machine = fleet.machine(host.metadata.name);
  if (pendingRestore(host, machine) !== undefined) return false;
  if (!isAwaitingReplacement(host)) return true;
  if (nodeToDelete(host, fleet) !== undefined) return false;
  if (machine === undefined) return true;
  const { nodeRef, addresses = [] } = machine.status ?? {};
  return !nodeRef && addresses.length === 0 && Object.keys(annotationChanges(host, machine)).length === 0;
}

/** An account serves one key, and only while that key is welcome. Deleting it voids its tokens. */
export function isAccountValid(account: ServiceAccount, host: Host | undefined): boolean {
  const key = account.metadata.annotations?.[ANNOTATIONS.keyFingerprint] ?? "";
  return key === pinOf(host)?.keyFingerprint && !host?.spec?.blocked && !retiredKeysOf(host).includes(key);
}
