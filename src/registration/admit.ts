/** Who is let in. The checks run in the order of the admission table in docs/security.md. */
import type { Applicant } from "../api/enrolment.ts";
import { type Host, type Pin, PROOF_FIELDS } from "../api/host.ts";
import { FORBIDDEN_HOST_NAMES, NODE_USER_PREFIX } from "../api/names.ts";
import { timestamp } from "../api/objects.ts";
import { pinOf, readMirror, retiredKeysOf } from "../api/pin.ts";
import { type Refusal, refuse } from "../api/reasons.ts";
import { firstLabel, parseDnsName } from "../net/dns-name.ts";
import { acceptsName, type Fleet, hostForName } from "./fleet.ts";
import { disagreements, expectedMatch, isRetiredHardware, isSameHardware } from "./match.ts";
import { isReservedName } from "./rules.ts";

export interface Admitted {
  readonly ok: true;
  /** A Host of this name is made if the node is adopted and none is listed. */
  readonly host: string;
  readonly pin: Pin;
  /** The decision believed `spec.requester`, which only the admission policy keeps true. */
  readonly trustsRequester?: boolean;
}

export interface Refused extends Refusal {
  /** The answer told the requester that its serial is wrong for this name, so it counts as a guess. */
  readonly guessedAt?: string;
}

export interface Circumstances {
  readonly now: Date;
  /** Whether too many wrong serials have been tried for a Host, or for ANY_HOST. */
  readonly serialsSuspended: (host: string) => boolean;
}

/** Stands for all Hosts at once: an unlisted name that is told `DuplicateSerial` has found somebody's serial. */
export const ANY_HOST = "*";

export function admit(applicant: Applicant, fleet: Fleet, circumstances: Circumstances): Admitted | Refused {
  const { keyFingerprint: key, nodeName } = applicant;
  const knowing = fleet.hostsWithKey(key);
  const own = knowing.find((host) => pinOf(host)?.keyFingerprint === key);
  const host = own ?? hostForName(nodeName, fleet);
  // A Machine remembers for a Host that was deleted.
  const remembered = host === undefined ? readMirror(fleet.machine(adoptedName(nodeName, fleet))) : undefined;

  const retiredKeys = [...knowing.flatMap(retiredKeysOf), ...(remembered?.retiredKeys ?? [])];
  if (retiredKeys.includes(key) || fleet.removedKey(nodeName) === key) {
    return refuse("Blocked", "this key is retired: the host was replaced or removed, and must be wiped");
  }
  if (host?.spec?.blocked || remembered?.blocked) return refuse("Blocked", "this host is blocked");

  const pin = pinOf(host) ?? remembered?.pin;
  if (own !== undefined && pin !== undefined) return checkIn(applicant, own, pin, fleet);

  const isUsable = parseDnsName(nodeName) !== undefined && !FORBIDDEN_HOST_NAMES.includes(nodeName);
  if (!isUsable || isReservedName(nodeName, fleet.policy)) {
    return refuse("InvalidName", `a node cannot be named ${nodeName}`);
  }

  const pinned = (admittedBy: Pin["admittedBy"], pinnedName?: string): Admitted => ({
    ok: true,
    host: host?.metadata.name ?? adoptedName(nodeName, fleet),
    pin: {
      keyFingerprint: key,
      hardwareDigests: applicant.hardwareDigests,
      admittedBy,
      admittedAt: timestamp(circumstances.now),
      nodeName: pinnedName,
      replacementID: host?.spec?.replacement?.id,
    },
  });
  const hasNode = fleet.node(nodeName) !== undefined;
  const isApproved = host !== undefined && approves(host, applicant);

  if (isApproved && host.spec?.approval?.keepNode) {
    return pinned("Approval", pin?.nodeName ?? (hasNode ? nodeName : undefined));
  }
  if (pin !== undefined && pin.keyFingerprint !== key) {
    return refuse("NameTaken", `${nodeName} is pinned to another key`);
  }
  if (isThatNode(applicant, fleet) && (isApproved || mayAdopt(applicant, host, fleet))) {
    return { ...pinned(isApproved ? "Approval" : "Adoption", nodeName), trustsRequester: true };
  }
  if (hasNode) return refuse("NameTaken", `a Node named ${nodeName} exists`);
  if (isApproved) return pinned("Approval");

  const proof =
    host === undefined ? unlisted(applicant, fleet, circumstances) : prove(applicant, host, fleet, circumstances);
  return typeof proof === "string" ? pinned(proof) : proof;
}

function checkIn(applicant: Applicant, host: Host, pin: Pin, fleet: Fleet): Admitted | Refused {
  const name = host.metadata.name;
  // An approval of the key alone, given before the host was seen, says nothing for other hardware.
  const isApproved = host.spec?.approval?.hardwareDigests !== undefined && approves(host, applicant);
  if (!isSameHardware(pin.hardwareDigests, applicant) && !isApproved) {
    if (isRetiredHardware(host, applicant)) return refuse("Blocked", `this hardware was retired from ${name}`);
    return refuse("HardwareChanged", `the key of ${name} was pinned on other hardware`);
  }
  const admitted = { ok: true, host: name, pin: { ...pin, hardwareDigests: applicant.hardwareDigests } } as const;
  // Somebody else approved kubelet's certificate: the bootstrap node, the stock approver or an operator.
  const joinedOtherwise =
    pin.nodeName === undefined && isThatNode(applicant, fleet) && hostForName(applicant.nodeName, fleet) === host;
  if (!joinedOtherwise) return admitted;
  return { ...admitted, pin: { ...admitted.pin, nodeName: applicant.nodeName }, trustsRequester: true };
}

function approves({ spec }: Host, applicant: Applicant): boolean {
  const approval = spec?.approval;
  return approval?.keyFingerprint === applicant.keyFingerprint && isSameHardware(approval.hardwareDigests, applicant);
}

function isThatNode({ requester, nodeName }: Applicant, fleet: Fleet): boolean {
  return requester === NODE_USER_PREFIX + nodeName && fleet.node(nodeName) !== undefined;
}

/** A kubelet certificate cannot be revoked, so after a replacement or a removal it proves nothing. */
function mayAdopt(applicant: Applicant, host: Host | undefined, fleet: Fleet): boolean {
  if (fleet.removedKey(applicant.nodeName) !== undefined) return false;
  if (host === undefined) return !readMirror(fleet.machine(adoptedName(applicant.nodeName, fleet)))?.retiredKeys;
  if (host.spec?.replacement !== undefined || host.spec?.retired?.length) return false;
  return disagreements(expectedMatch(host), applicant).length === 0;
}

/** The node's own name, unless the Node already has a Machine under its short one. */
function adoptedName(nodeName: string, fleet: Fleet): string {
  const machine = fleet.machine(firstLabel(nodeName));
  const known = machine?.status?.nodeRef?.name ?? readMirror(machine)?.pin?.nodeName;
  return machine !== undefined && known === nodeName ? machine.metadata.name : nodeName;
}

/** One message for every cause, so that it tells a stranger nothing about the inventory. */
function notListed({ nodeName }: Applicant): Refusal {
  return refuse("NotListed", `no Host lists this machine as ${nodeName}`);
}

function sharesSerial({ hardware: { serial } }: Applicant, fleet: Fleet): boolean {
  return serial !== undefined && fleet.hostsWithSerial(serial).length > 0;
}

const DUPLICATE_SERIAL = refuse("DuplicateSerial", "another admitted host has the same serial");

function unlisted(applicant: Applicant, fleet: Fleet, { serialsSuspended }: Circumstances): Refused {
  if (serialsSuspended(ANY_HOST)) return notListed(applicant);
  return sharesSerial(applicant, fleet) ? DUPLICATE_SERIAL : { ...notListed(applicant), guessedAt: ANY_HOST };
}

function prove(applicant: Applicant, host: Host, fleet: Fleet, when: Circumstances): Pin["admittedBy"] | Refused {
  const name = host.metadata.name;
  if (isRetiredHardware(host, applicant)) return refuse("Blocked", `this hardware was retired from ${name}`);
  const match = expectedMatch(host);
  const proofs = fleet.policy.admitBy.filter((proof) => match[PROOF_FIELDS[proof]] !== undefined);
  if (proofs.length === 0 || !acceptsName(name, applicant.nodeName)) return notListed(applicant);

  const isGuessable = match.serial !== undefined && !match.secretHash && !match.keyFingerprint;
  if (isGuessable && when.serialsSuspended(name)) {
    return refuse("SerialSuspended", `too many wrong serials were tried for ${name}`);
  }
  if (disagreements(match, applicant).length > 0) {
    return isGuessable ? { ...notListed(applicant), guessedAt: name } : notListed(applicant);
  }
  const expiresAt = host.spec?.replacement?.expiresAt;
  if (expiresAt !== undefined && when.now > new Date(expiresAt)) {
    return refuse("ReplacementExpired", `the replacement of ${name} ran out at ${expiresAt}`);
  }
  return proofs.find((proof) => proof !== "Serial" || !sharesSerial(applicant, fleet)) ?? DUPLICATE_SERIAL;
}
