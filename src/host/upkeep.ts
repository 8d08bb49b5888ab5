/** What the controller owes a host in each state. All of it is derived from the records, so it resumes after a crash. */
import type { Host, HostSpec, HostStatus, Replacement } from "../api/host.ts";
import { ANNOTATIONS } from "../api/names.ts";
import type { Node, ServiceAccount } from "../api/objects.ts";
import type { Retirement } from "../api/retirement.ts";
import { copyAnnotations, copyText, readCopy } from "./copy.ts";
import { recordedPin, withPin } from "./pin.ts";
import { retirementsOf } from "./retirement.ts";
import {
  activePin,
  type HostRecords,
  type HostState,
  OLD_HOSTS_ANNOTATIONS,
  openReplacement,
  pinOf,
  stateOf,
  underBlock,
} from "./state.ts";
import { isSuperseded, storedOnMachine } from "./stored.ts";

/** The changes that bring the Machine's annotations in line with its Host. `null` removes one. */
export function annotationChanges(host: Host, records: HostRecords): Record<string, string | null> {
  const { machine, retirements } = records;
  const state = stateOf(records);
  // The copy may be the only record of a pin, a block or a retired key.
  const isOnlyRecord = storedOnMachine(machine).some(({ metadata }) => !retirements?.isRecorded(metadata.name));
  if (machine === undefined || isOnlyRecord || underBlock(state).state === "restoring") return {};
  const current = machine.metadata.annotations ?? {};
  const oldClaims = openReplacement(state) === undefined ? [] : OLD_HOSTS_ANNOTATIONS;
  return Object.fromEntries([
    ...oldClaims.filter((key) => key in current).map((key) => [key, null]),
    ...Object.entries(copyAnnotations(host, pinOf(state), machine)).filter(([key, value]) => current[key] !== value),
  ]) as Record<string, string | null>;
}

export function copyLacksOnlyNodeName(host: Host, records: HostRecords): boolean {
  const pin = pinOf(stateOf(records));
  const unnamed = copyAnnotations(host, pin && { ...pin, nodeName: undefined }, records.machine);
  return pin !== undefined && copyText(records.machine) === unnamed[ANNOTATIONS.pin];
}

/** The write that gives a Host back what it lost. The block comes back before the pin that it limits. */
export function restoration(host: Host, state: HostState): { spec: HostSpec } | { status: HostStatus } | undefined {
  const open = underBlock(state);
  if (open.state !== "restoring") return undefined;
  return open.blocked ? { spec: { blocked: true, cutOff: open.cutOff } } : { status: withPin(host.status, open.pin) };
}

/** What a replacement of release 0.1.0 did not retire. It needs its records before the Node is deleted. */
export function owedRetirements(records: HostRecords): Retirement[] {
  const { host, machine, node } = records;
  const replacement = openReplacement(stateOf(records));
  if (host === undefined || replacement?.nodeUID === undefined) return [];
  const { nodeName, nodeUID, by } = replacement;
  const keys = [recordedPin(host), readCopy(machine)?.pin].flatMap((pin) =>
    pin && isSuperseded(pin, host, node) ? { keyFingerprint: pin.keyFingerprint } : [],
  );
  // A replacement that came back from a backup must not cut off the node that has the name now.
  const nodes = (node?.metadata.uid ?? nodeUID) === nodeUID ? [{ nodeName, nodeUID }] : [];
  return [...keys, ...nodes].flatMap((thing) => retirementsOf(host.metadata.name, { ...thing, cause: "Replaced", by }));
}

/** The Node that `rollcall replace` showed to the operator, and never a later one of the same name. */
export function nodeToDelete(records: HostRecords): Node | undefined {
  const nodeUID = openReplacement(stateOf(records))?.nodeUID;
  return nodeUID !== undefined && records.node?.metadata.uid === nodeUID ? records.node : undefined;
}

/** The replacement under which the pinned key came in. */
export function fulfilledReplacement(host: Host): Replacement | undefined {
  const replacement = host.spec?.replacement;
  return replacement?.id === host.status?.replacementID ? replacement : undefined;
}

/** It is listed, not blocked, and has no Machine that a former host's token could reach. */
export function awaitsFirstAdmission(records: HostRecords): boolean {
  return stateOf(records).state === "listed" && records.machine === undefined;
}

/** An account serves one key, and only while that key is welcome. Deleting it voids its tokens. */
export function isAccountValid(account: ServiceAccount, state: HostState): boolean {
  const key = account.metadata.annotations?.[ANNOTATIONS.keyFingerprint];
  return key !== undefined && key === activePin(state)?.keyFingerprint;
}

/** The keys and node names under which a Host is looked up. `stateOf` then says whether its pin still holds. */
export function pinTerms(host: Host): { keyFingerprint?: string; nodeName?: string; serial?: string; tpm?: string } {
  const { keyFingerprint, nodeName, identity, tpm } = host.status ?? {};
  return { keyFingerprint, nodeName, serial: identity?.serial, tpm };
}
