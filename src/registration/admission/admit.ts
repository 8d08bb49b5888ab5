/** Who is let in. The checks run in the order of the admission table in docs/security.md. */
import type { Applicant } from "../../api/enrolment.ts";
import type { Host, Pin } from "../../api/host.ts";
import { FORBIDDEN_HOST_NAMES, NODE_USER_PREFIX } from "../../api/names.ts";
import { timestamp } from "../../api/objects.ts";
import { type Refusal, refuse } from "../../api/reasons.ts";
import { type Fleet, hostForName } from "../../fleet/fleet.ts";
import { isReservedName } from "../../fleet/rules.ts";
import { checkNotRetired, disagreements, expectedMatch, isSameHardware } from "../../host/match.ts";
import { type Mirror, pinOf, readMirror, retiredKeysOf } from "../../host/pin.ts";
import { firstLabel, parseDnsName } from "../../net/dns-name.ts";
import { type Circumstances, prove, type Refused, refuseUnlisted } from "./prove.ts";

export interface Admitted {
  readonly ok: true;
  /** A Host of this name is made if the node is adopted and none is listed. */
  readonly host: string;
  readonly pin: Pin;
  /** The decision believed `spec.requester`, which only the admission policy keeps true. */
  readonly trustsRequester?: boolean;
}

/** The place in the fleet that an applicant asks for. */
interface Place {
  /** The name that its Host has, or would be given. */
  readonly name: string;
  readonly host: Host | undefined;
  /** What the Machine remembers of a Host that was deleted. */
  readonly memory: Mirror | undefined;
  readonly pin: Pin | undefined;
}

/** Why a new key is let in, and the node name that this settles, if any. */
type Evidence = { readonly ok: true } & Pick<Pin, "admittedBy" | "nodeName"> & Pick<Admitted, "trustsRequester">;

export function admit(applicant: Applicant, fleet: Fleet, when: Circumstances): Admitted | Refused {
  const { keyFingerprint, hardwareDigests } = applicant;
  const place = placeFor(applicant, fleet);
  const { name, host, pin } = place;

  const blocked = checkNotBlocked(applicant, place, fleet);
  if (blocked !== undefined) return blocked;

  if (pin?.keyFingerprint === keyFingerprint) {
    const changed = checkHardware(applicant, place, pin);
    if (changed !== undefined) return changed;
    // A key whose Host is deleted has to be adopted again.
    if (host !== undefined) return checkIn(applicant, host, pin, fleet);
  }

  const evidence = checkNodeName(applicant, fleet) ?? findEvidence(applicant, place, fleet, when);
  if (!evidence.ok) return evidence;
  const { admittedBy, nodeName, trustsRequester } = evidence;
  const [admittedAt, replacementID] = [timestamp(when.now), host?.spec?.replacement?.id];
  const newPin = { keyFingerprint, hardwareDigests, admittedBy, admittedAt, nodeName, replacementID };
  return { ok: true, host: name, pin: newPin, trustsRequester };
}

/** A pinned key finds its own Host, whatever name it comes with. */
function placeFor({ keyFingerprint, nodeName }: Applicant, fleet: Fleet): Place {
  const own = fleet.hostsWithKey(keyFingerprint).find((host) => pinOf(host)?.keyFingerprint === keyFingerprint);
  const host = own ?? hostForName(nodeName, fleet);
  if (host !== undefined) return { name: host.metadata.name, host, memory: undefined, pin: pinOf(host) };
  const name = adoptedName(nodeName, fleet);
  const memory = readMirror(fleet.machine(name));
  return { name, host, memory, pin: memory?.pin };
}

/** The node's own name, unless the Node already has a Machine under its short one. */
function adoptedName(nodeName: string, fleet: Fleet): string {
  const machine = fleet.machine(firstLabel(nodeName));
  const known = machine?.status?.nodeRef?.name ?? readMirror(machine)?.pin?.nodeName;
  return machine !== undefined && known === nodeName ? machine.metadata.name : nodeName;
}

function checkNotBlocked({ keyFingerprint }: Applicant, { host, memory }: Place, fleet: Fleet): Refusal | undefined {
  const retiredKeys = [...fleet.hostsWithKey(keyFingerprint).flatMap(retiredKeysOf), ...(memory?.retiredKeys ?? [])];
  if (retiredKeys.includes(keyFingerprint) || fleet.isKeyRemoved(keyFingerprint)) {
    return refuse("Blocked", "this key is retired: the host was replaced or removed, and must be wiped");
  }
  return host?.spec?.blocked || memory?.blocked ? refuse("Blocked", "this host is blocked") : undefined;
}

function checkHardware(applicant: Applicant, { name, host }: Place, pin: Pin): Refusal | undefined {
  // An approval of the key alone, given before the host was seen, says nothing for other hardware.
  const isApproved = host?.spec?.approval?.hardwareDigests !== undefined && approves(host, applicant);
  if (isSameHardware(pin.hardwareDigests, applicant) || isApproved) return undefined;
  return (
    checkNotRetired(host, applicant) ?? refuse("HardwareChanged", `the key of ${name} was pinned on other hardware`)
  );
}

function checkIn(applicant: Applicant, host: Host, pin: Pin, fleet: Fleet): Admitted {
  const { nodeName, hardwareDigests } = applicant;
  const admitted = { ok: true, host: host.metadata.name, pin: { ...pin, hardwareDigests } } as const;
  // Somebody else approved kubelet's certificate: the bootstrap node, the stock approver or an operator.
  const joinedOtherwise =
    pin.nodeName === undefined && isThatNode(applicant, fleet) && hostForName(nodeName, fleet) === host;
  return joinedOtherwise ? { ...admitted, pin: { ...admitted.pin, nodeName }, trustsRequester: true } : admitted;
}

function checkNodeName({ nodeName }: Applicant, { policy }: Fleet): Refusal | undefined {
  const isUsable = parseDnsName(nodeName) !== undefined && !FORBIDDEN_HOST_NAMES.includes(nodeName);
  if (isUsable && !isReservedName(nodeName, policy)) return undefined;
  return refuse("InvalidName", `a node cannot be named ${nodeName}`);
}

function findEvidence(applicant: Applicant, place: Place, fleet: Fleet, when: Circumstances): Evidence | Refused {
  const { keyFingerprint, nodeName } = applicant;
  const { host, pin } = place;
  const hasNode = fleet.node(nodeName) !== undefined;
  const isApproved = approves(host, applicant);

  if (isApproved && host?.spec?.approval?.keepNode) {
    return { ok: true, admittedBy: "Approval", nodeName: pin?.nodeName ?? (hasNode ? nodeName : undefined) };
  }
  if (pin !== undefined && pin.keyFingerprint !== keyFingerprint) {
    return refuse("NameTaken", `${nodeName} is pinned to another key`);
  }
  if (isThatNode(applicant, fleet) && (isApproved || mayAdopt(applicant, place, fleet))) {
    return { ok: true, admittedBy: isApproved ? "Approval" : "Adoption", nodeName, trustsRequester: true };
  }
  if (hasNode) return refuse("NameTaken", `a Node named ${nodeName} exists`);
  if (isApproved) return { ok: true, admittedBy: "Approval" };
  if (host === undefined) return refuseUnlisted(applicant, fleet, when);

  const proof = prove(applicant, host, fleet, when);
  return typeof proof === "string" ? { ok: true, admittedBy: proof } : proof;
}

function approves(host: Host | undefined, applicant: Applicant): boolean {
  const approval = host?.spec?.approval;
  return approval?.keyFingerprint === applicant.keyFingerprint && isSameHardware(approval.hardwareDigests, applicant);
}

function isThatNode({ requester, nodeName }: Applicant, fleet: Fleet): boolean {
  return requester === NODE_USER_PREFIX + nodeName && fleet.node(nodeName) !== undefined;
}

/** A kubelet certificate cannot be revoked, so after a replacement or a removal it proves nothing. */
function mayAdopt(applicant: Applicant, { host, memory }: Place, fleet: Fleet): boolean {
  if (fleet.isNodeRemoved(applicant.nodeName)) return false;
  if (host === undefined) return memory?.retiredKeys === undefined;
  if (host.spec?.replacement !== undefined || host.spec?.retired?.length) return false;
  return disagreements(expectedMatch(host), applicant).length === 0;
}
