/**
 * Which node names are cut off. Kubernetes cannot revoke a kubelet certificate, so an admission policy refuses its
 * writes instead, for as long as such a certificate could last.
 */
import type { Host } from "../api/host.ts";
import { ANNOTATIONS } from "../api/names.ts";
import { type Machine, type Node, timestamp } from "../api/objects.ts";
import type { RevocationLists } from "../api/revocation.ts";
import type { KnownCertificate } from "./certificates.ts";
import { copyText, readCopy } from "./copy.ts";
import { isRetired, type Retirements } from "./retirement.ts";
import { cutOffOf, type HostState, knownPin, pinOf, stateOf, type Target } from "./state.ts";

/** A certificate lasts at most 30 days, and a CSR that could still become one is kept for a day. */
export const CUT_OFF_LASTS_MS = 31 * 24 * 60 * 60_000;

export type Standing =
  /** No certificate of this name may write. */
  | { readonly is: "revoked" }
  /** The name has passed to a new host, and only that host's certificates may write. */
  | { readonly is: "passed on"; readonly since: string; readonly certificates: readonly KnownCertificate[] };

/** `records` are those of the name's owner, and `certificates` those that its pinned host is known to hold. */
export function standingOf(
  nodeName: string,
  records: Target,
  certificates: readonly KnownCertificate[],
  now: Date,
): Standing | undefined {
  const state = stateOf(records);
  // A block has no end, since the host may have renewed its certificate while the policy was not in force.
  if (cutOffOf(state)?.nodeName === nodeName) return { is: "revoked" };

  const since = retiredAt(nodeName, records, now);
  if (since === undefined) return undefined;
  if (knownPin(state) !== undefined && certificates.length > 0) return { is: "passed on", since, certificates };
  // With no certificate to tell them apart, the new host must not be locked out along with the old one.
  return hasNewHolder(nodeName, records) ? undefined : { is: "revoked" };
}

/** Whether the policy refuses the certificates that the name had at that time. An older list allows those very ones. */
export function isCutOffSince(since: string, nodeName: string, { revoked, certificates }: RevocationLists): boolean {
  const endsAt = Object.hasOwn(certificates, nodeName) ? certificates[nodeName]?.endsAt : undefined;
  return revoked.includes(nodeName) || Date.parse(endsAt ?? "") >= Date.parse(since) + CUT_OFF_LASTS_MS;
}

/** Whether a name with no standing has had an old host, whose certificates nothing tells from its new host's. */
export function isUnguarded(nodeName: string, records: Target, now: Date): boolean {
  const since = retiredAt(nodeName, records, now);
  return since !== undefined && since <= (knownPin(stateOf(records))?.admittedAt ?? "");
}

/** A cut-off needs a Machine to hold its copy, or deleting the Host would end it. A removal has its own record. */
export function needsMachine(records: Target): boolean {
  const state = stateOf(records);
  const nodeName = cutOffOf(state)?.nodeName;
  return pinOf(state) !== undefined || (nodeName !== undefined && !isRetired(`node:${nodeName}`, records.retirements));
}

function isRecent(time: string, now: Date): boolean {
  return now.getTime() - Date.parse(time) < CUT_OFF_LASTS_MS;
}

/** When a host that had this node name was last removed, replaced or renamed, if its certificates could still be valid. */
export function retiredAt(
  nodeName: string,
  { retirements }: Pick<Target, "retirements">,
  now: Date,
): string | undefined {
  const hosts = new Set(retirements.find(`node:${nodeName}`).map(({ spec }) => spec.host));
  // A host may have had a certificate and no Node, and then only its key has a record with the later date.
  const all = [...hosts].flatMap((host) => retirements.find(`host:${host}`));
  const times = all.flatMap(({ metadata, spec: { cause, at } }) => {
    if (cause !== "Removed" && cause !== "Replaced" && cause !== "Renamed") return [];
    return at ?? (retirements.isRecorded(metadata.name) ? [] : timestamp(now));
  });
  const latest = times.toSorted().at(-1);
  return latest !== undefined && isRecent(latest, now) ? latest : undefined;
}

function hasNewHolder(nodeName: string, records: Target): boolean {
  const { host, node, retirements } = records;
  const isNamed = node?.metadata.name === nodeName;
  if (knownPin(stateOf(records))?.nodeName === nodeName) {
    // The name is pinned a moment before its certificate is issued.
    return isNamed || host === undefined || host.status?.clientCertificateExpiresAt !== undefined;
  }
  // Its Host and its Machine may both have been deleted, and that must not cost a running node its place.
  const isRetiredNode = retirements.find(`node:${nodeName}`).some(({ spec }) => spec.nodeUID === node?.metadata.uid);
  return isNamed && !isRetiredNode && isMarkedAsSuccessor(node);
}

const SUCCESSOR = '"successor":true';

/** The mark is in the record of what Rollcall owns on a Node, which a kubelet may not write. */
function isMarkedAsSuccessor(node: Node): boolean {
  return node.metadata.annotations?.[ANNOTATIONS.owned]?.includes(SUCCESSOR) ?? false;
}

/** Whether a linked Node gets or keeps that mark. */
export function isSuccessor(node: Node, state: HostState, retirements: Retirements): boolean {
  const { name } = node.metadata;
  return isMarkedAsSuccessor(node) || (pinOf(state)?.nodeName === name && isRetired(`node:${name}`, retirements));
}

/** Whether an admitted host needs a new certificate and a restart of kubelet, because its name was cut off. */
export function isComingBack(nodeName: string, records: Target, now: Date): boolean {
  if (records.node !== undefined) return false;
  const copy = readCopy(records.machine);
  return (copy?.undone ?? copy?.cutOff) !== undefined || retiredAt(nodeName, records, now) !== undefined;
}

/** The node name that a Host or its Machine's copy says is cut off. `standingOf` says whether that still holds. */
export function cutOffNodeNames(host: Host | undefined, machine: Machine | undefined): string[] {
  const copied = copyText(machine)?.includes('"cutOff"') ? readCopy(machine)?.cutOff : undefined;
  return [host?.spec?.cutOff?.nodeName, copied?.nodeName].filter((name) => name !== undefined);
}

/** The node name that a command cuts off. A host that was never admitted, and has no Node, has no certificate. */
export function nameToCutOff(target: Target): string | undefined {
  const mayHaveCertificate = (knownPin(stateOf(target)) ?? target.node ?? target.machine) !== undefined;
  return mayHaveCertificate ? (target.nodeName ?? target.name) : undefined;
}
