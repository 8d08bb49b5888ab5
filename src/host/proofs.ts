/** Comparing what a host presents with what its Host expects. */
import type { Applicant } from "../api/enrolment.ts";
import { isSameUuid } from "../api/hardware.ts";
import { type Approval, canonicalMatch, type Match, type Proof, PROOFS } from "../api/host.ts";
import { NODE_USER_PREFIX } from "../api/names.ts";
import { isRetired } from "./retirement.ts";
import { type HostRecords, knownPin, openReplacement, pinOf, stateOf, type Target } from "./state.ts";
import { storedOnHost } from "./stored.ts";

type Field = keyof Match;

/** For each field of `spec.match`: the proof in `admitBy` that rests on it, and whether an applicant bears it out. */
const FIELDS: Readonly<Record<Field, { proof: Proof; agrees: (listed: string, applicant: Applicant) => boolean }>> = {
  secretHash: { proof: "Secret", agrees: (listed, { secretHash }) => listed === secretHash },
  keyFingerprint: { proof: "Key", agrees: (listed, { keyFingerprint }) => listed === keyFingerprint },
  tpm: { proof: "TPM", agrees: (listed, { tpm }) => listed === tpm },
  serial: { proof: "Serial", agrees: (listed, { hardware }) => listed === hardware.serial },
  uuid: { proof: "UUID", agrees: (listed, { hardware }) => isSameUuid(listed, hardware.uuid) },
  mac: { proof: "MAC", agrees: (listed, { hardware }) => hardware.macs.includes(listed) },
};

function fieldsOf(match: Match): [Field, string][] {
  return Object.entries(match).filter(([, value]) => value !== undefined) as [Field, string][];
}

/** The proofs among `admitBy` for which the match has a field, in that order. */
export function proofsIn(match: Match, admitBy: readonly Proof[] = PROOFS): Proof[] {
  const listed = fieldsOf(match).map(([field]) => FIELDS[field].proof);
  return admitBy.filter((proof) => listed.includes(proof));
}

/** Whether a stranger could meet the match by trying serials. */
export function isGuessable(match: Match): boolean {
  return match.serial !== undefined && !hasStrongProof(match);
}

function hasStrongProof({ secretHash, keyFingerprint, tpm }: Match): boolean {
  return (secretHash ?? keyFingerprint ?? tpm) !== undefined;
}

/** The fields of the match that the applicant does not bear out. */
export function disagreements(match: Match, applicant: Applicant): Field[] {
  return fieldsOf(match).flatMap(([field, listed]) => (FIELDS[field].agrees(listed, applicant) ? [] : field));
}

/** What the pinned key presented at its last check-in. */
export function identityOf(records: HostRecords): Match {
  return (pinOf(stateOf(records)) && records.host?.status?.identity) ?? {};
}

/** What the Host expects now: `spec.match` without what has been retired, and with a replacement's serial and TPM. */
export function expectedMatch(records: HostRecords): Match {
  const replacement = records.host?.spec?.replacement;
  const pin = pinOf(stateOf(records));
  // A replacement that came back from a backup says nothing about the host that is pinned now.
  const serial = pin === undefined || pin.replacementID === replacement?.id ? replacement?.serial : undefined;
  return { ...listedMatch(records), ...canonicalMatch({ serial, tpm: awaitedTpm(records) }) };
}

/** The old host's TPM, if that is what proves its replacement. A new secret, key or TPM in the listing comes first. */
export function awaitedTpm(records: HostRecords): string | undefined {
  const tpm = openReplacement(stateOf(records))?.tpm;
  if (tpm === undefined) return undefined;
  const listed = listedMatch(records);
  return listed.tpm === tpm || !hasStrongProof(listed) ? tpm : undefined;
}

/** The hardware that is this host now, and so the one to switch. A listing may already name its successor. */
export function hardwareOf(records: HostRecords): Pick<Match, "serial" | "uuid"> {
  const { serial, uuid } = knownPin(stateOf(records)) ? identityOf(records) : expectedMatch(records);
  return { serial, uuid };
}

/** `spec.match` without what has been retired. */
export function listedMatch(records: HostRecords): Match {
  const { host, retirements } = records;
  const entries = [...retiredBoards(records), ...(host?.spec?.retired ?? []).map(credentialsOf)];
  const isSpent = ([field, value]: [Field, string]) =>
    entries.some((entry) => entry[field] === value || (field === "uuid" && isSameUuid(entry.uuid, value))) ||
    (field === "tpm" && isRetiredTpm(value, records)) ||
    (field === "keyFingerprint" && isRetired(`key:${value}`, retirements)) ||
    (field === "secretHash" && isRetired(`secret:${value}`, retirements));
  return Object.fromEntries(fieldsOf(canonicalMatch(host?.spec?.match)).filter((field) => !isSpent(field)));
}

function credentialsOf({ keyFingerprint, secretHash }: Match): Match {
  return { keyFingerprint, secretHash };
}

function retiredHardware({ host, retirements }: HostRecords): Match[] {
  const all = retirements?.find(`hardware:${host?.metadata.name}`) ?? storedOnHost(host);
  return all.flatMap(({ spec }) => spec.hardware ?? []);
}

/** As with a board, one that is pinned or that the open replacement expects does not count. */
export function isRetiredTpm(tpm: string, records: HostRecords): boolean {
  const state = stateOf(records);
  const isInUse = tpm === pinOf(state)?.tpm || tpm === openReplacement(state)?.tpm;
  return !isInUse && retiredHardware(records).some((old) => old.tpm === tpm);
}

/** A board that the pinned key runs on, or that the open replacement expects, does not count as retired. */
function retiredBoards(records: HostRecords): Match[] {
  const boards = retiredHardware(records).filter(({ tpm }) => tpm === undefined);
  if (boards.length === 0) return [];
  const [inUse, expected] = [identityOf(records), openReplacement(stateOf(records))?.serial];
  const isInUse = ({ serial = inUse.serial, uuid = inUse.uuid }: Match) =>
    (serial ?? uuid) !== undefined && serial === inUse.serial && (uuid === inUse.uuid || isSameUuid(uuid, inUse.uuid));
  return boards.filter((board) => !isInUse(board) && (expected === undefined || board.serial !== expected));
}

/** Serial and UUID must both agree, because a new board is often given the old one's serial. */
export function isOnRetiredBoard(applicant: Applicant, records: HostRecords): boolean {
  return retiredBoards(records).some(
    ({ serial, uuid }) => (serial ?? uuid) !== undefined && disagreements({ serial, uuid }, applicant).length === 0,
  );
}

export function isRetiredUuid(uuid: string, records: HostRecords): boolean {
  return (
    retiredBoards(records).some((board) => isSameUuid(board.uuid, uuid)) && !isSameUuid(uuid, identityOf(records).uuid)
  );
}

/** With no digests on record, any hardware will do: the first check-in records them. */
export function isSameHardware(recorded: readonly string[] | undefined, applicant: Applicant): boolean {
  if (recorded === undefined) return true;
  return [applicant.hardwareDigests, ...(applicant.formerDigests ?? [])].some(
    (shown) => recorded.length + shown.length === 0 || recorded.some((digest) => shown.includes(digest)),
  );
}

export function approves(approval: Approval | undefined, applicant: Applicant): boolean {
  if (approval?.keyFingerprint !== applicant.keyFingerprint) return false;
  // A claim has been proved by now, unless the policy ignores TPMs.
  const hasTpm = approval.tpm === undefined || approval.tpm === applicant.claimedTpm;
  return hasTpm && isSameHardware(approval.hardwareDigests, applicant);
}

/** Whether the request was filed with the kubelet credential of the node that it names. */
export function isFiledByNode({ requester, nodeName }: Pick<Applicant, "requester" | "nodeName">): boolean {
  return requester === NODE_USER_PREFIX + nodeName;
}

/** After a replacement or a removal the old host may still have its kubelet credential, which then proves nothing. */
export function mayAdopt(applicant: Applicant, records: Target): boolean {
  const { name, host, retirements } = records;
  if (isRetired(`host:${name}`, retirements) || isRetired(`node:${applicant.nodeName}`, retirements)) return false;
  return host?.spec?.replacement === undefined && disagreements(expectedMatch(records), applicant).length === 0;
}

/** The proofs among `admitBy` that can admit a host for this Host now. */
export function proofsFor(records: HostRecords, admitBy: readonly Proof[]): Proof[] {
  const match = expectedMatch(records);
  const isPublic = isRetired(`serial:${match.serial}`, records.retirements);
  return proofsIn(match, admitBy).filter((proof) => proof !== "Serial" || !isPublic);
}

/** What `spec.match` should say now: where the board that it lists is retired, it has the one that the host has shown. */
export function currentMatch(records: HostRecords): Match | undefined {
  const [match, shown] = [records.host?.spec?.match, identityOf(records)];
  if (match === undefined || (shown.serial ?? shown.uuid) === undefined) return match;
  const [listed, valid] = [canonicalMatch(match), listedMatch(records)];
  const outdated = (["serial", "uuid", "mac"] as const).filter((field) => listed[field] !== valid[field]);
  return { ...match, ...Object.fromEntries(outdated.map((field) => [field, shown[field]])) };
}
