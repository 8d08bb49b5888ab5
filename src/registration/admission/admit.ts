/** Who is let in. The checks run in the order of the admission table in docs/security.md. */
import type { TpmMode } from "../../api/config.ts";
import type { Applicant } from "../../api/enrolment.ts";
import type { Host, Pin } from "../../api/host.ts";
import { timestamp } from "../../api/objects.ts";
import { type Refusal, refuse } from "../../api/refusal.ts";
import type { Fleet } from "../../fleet/fleet.ts";
import { checkMetal3 } from "../../host/metal3.ts";
import { hostForName, isUsableHostName, ownerOf } from "../../host/names.ts";
import { approves, awaitedTpm, isFiledByNode, isSameHardware, mayAdopt } from "../../host/proofs.ts";
import { isRetired } from "../../host/retirement.ts";
import { approvalOf, isBlocked, knownPin, openReplacement, stateOf, type Target } from "../../host/state.ts";
import { checkPinnedTpm, tpmToPin } from "../../host/tpm.ts";
import { checkAdoption } from "./adoption.ts";
import { checkBoard, type Circumstances, prove, type Refused, refuseUnlisted } from "./prove.ts";
import { refuseOrRejoin } from "./rejoin.ts";

export interface Admitted {
  readonly ok: true;
  /** A Host of this name is made if the node is adopted and none is listed. */
  readonly host: string;
  readonly pin: Pin;
  /** The decision believed `spec.requester`, which only the admission policy keeps true. */
  readonly trustsRequester?: boolean;
}

/** Why a new key is let in, and the node name that this settles, if any. */
type Evidence = { readonly ok: true } & Pick<Pin, "admittedBy" | "nodeName"> & Pick<Admitted, "trustsRequester">;

export function admit(applicant: Applicant, fleet: Fleet, when: Circumstances): Admitted | Refused {
  const { keyFingerprint, hardwareDigests } = applicant;
  const target = fleet.records(nameAskedFor(applicant, fleet));
  const state = stateOf(target);
  const pin = knownPin(state);

  if (isRetired(`key:${keyFingerprint}`, fleet.retirements)) {
    return refuse("Blocked", "this key is retired: the host was replaced or removed, and must be wiped");
  }
  if (isBlocked(state)) return refuse("Blocked", "this host is blocked");

  if (fleet.policy.tpm === "Require" && applicant.tpm === undefined) {
    return refuse("TPMRequired", "the policy requires a TPM, and this host proved none");
  }

  const ownPin = pin?.keyFingerprint === keyFingerprint ? pin : undefined;
  const tpm = tpmToPin(applicant, ownPin, fleet.policy.tpm, when.now);
  if (ownPin !== undefined) {
    const changed = checkHardware(applicant, target, ownPin, fleet.policy.tpm);
    if (changed !== undefined) return changed;
    // A key whose Host is deleted has to be adopted again.
    if (target.host !== undefined) return checkIn(applicant, target.host, { ...ownPin, ...tpm }, fleet);
  }

  const evidence = checkNodeName(applicant, fleet) ?? findEvidence(applicant, target, fleet, when);
  if (!evidence.ok) return evidence;
  const { admittedBy, nodeName, trustsRequester } = evidence;
  const [admittedAt, replacementID] = [timestamp(when.now), openReplacement(state)?.id];
  const weakProofAt = admittedBy === "TPM" && awaitedTpm(target) ? openReplacement(state)?.weakProofAt : undefined;
  const newPin = {
    keyFingerprint,
    hardwareDigests,
    ...tpm,
    weakProofAt,
    admittedBy,
    admittedAt,
    nodeName,
    claims: pin?.claims,
    replacementID,
  };
  return { ok: true, host: target.name, pin: newPin, trustsRequester };
}

/** A pinned key finds its own Host, whatever name it comes with. */
export function nameAskedFor({ keyFingerprint, nodeName }: Applicant, fleet: Fleet): string {
  return fleet.hostWithKey(keyFingerprint)?.metadata.name ?? ownerOf(nodeName, fleet);
}

function checkHardware(applicant: Applicant, target: Target, pin: Pin, tpmMode: TpmMode): Refusal | undefined {
  const approval = approvalOf(stateOf(target));
  // An approval of the key alone, given before the host was seen, says nothing for other hardware.
  const isApproved = approval?.hardwareDigests !== undefined && approves(approval, applicant);
  const tpmRefusal = checkPinnedTpm(applicant, target, pin, tpmMode);
  if (isSameHardware(pin.hardwareDigests, applicant) || isApproved) return tpmRefusal;
  return (
    checkBoard(applicant, target) ??
    tpmRefusal ??
    refuse("HardwareChanged", `the key of ${target.name} was pinned on other hardware`)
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
  if (isUsableHostName(nodeName, policy.clusterDomain)) return undefined;
  return refuse("InvalidName", `a node cannot be named ${nodeName}`);
}

function findEvidence(applicant: Applicant, target: Target, fleet: Fleet, when: Circumstances): Evidence | Refused {
  const { keyFingerprint, nodeName } = applicant;
  const state = stateOf(target);
  const [pin, approval] = [knownPin(state), approvalOf(state)];
  const hasNode = fleet.node(nodeName) !== undefined;
  const isApproved = approves(approval, applicant);

  if (pin !== undefined && pin.keyFingerprint !== keyFingerprint && !(isApproved && state.state === "rekeying")) {
    return refuseOrRejoin(applicant, target, fleet);
  }
  if (isApproved && approval?.keepNode) {
    return { ok: true, admittedBy: "Approval", nodeName: pin?.nodeName ?? (hasNode ? nodeName : undefined) };
  }
  if (isThatNode(applicant, fleet) && (isApproved || mayAdopt(applicant, target))) {
    const unwanted = isApproved ? undefined : checkAdoption(nodeName, target, fleet);
    if (unwanted !== undefined) return unwanted;
    return { ok: true, admittedBy: isApproved ? "Approval" : "Adoption", nodeName, trustsRequester: true };
  }
  const metal3 = checkMetal3(nodeName, fleet);
  if (metal3 !== undefined) return metal3;
  if (hasNode) return refuse("NameTaken", `a Node named ${nodeName} exists`);
  if (isApproved) return { ok: true, admittedBy: "Approval" };
  if (target.host === undefined) return refuseUnlisted(applicant, fleet, when);

  const proof = prove(applicant, target, fleet, when);
  return typeof proof === "string" ? { ok: true, admittedBy: proof } : proof;
}

function isThatNode(applicant: Applicant, fleet: Fleet): boolean {
  return isFiledByNode(applicant) && fleet.node(applicant.nodeName) !== undefined;
}
