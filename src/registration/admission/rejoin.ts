/** What a new key gets that asks for a pinned name. */
import type { Applicant } from "../../api/enrolment.ts";
import { isSameUuid } from "../../api/hardware.ts";
import type { Pin } from "../../api/host.ts";
import { isReady } from "../../api/objects.ts";
import { refuse } from "../../api/refusal.ts";
import type { Fleet } from "../../fleet/fleet.ts";
import { contestedBy } from "../../host/contest.ts";
import { disagreements, identityOf, listedMatch } from "../../host/proofs.ts";
import { mayBeMaster } from "../../host/role.ts";
import { activePin, stateOf, type Target } from "../../host/state.ts";
import type { Refused } from "./prove.ts";

/** Only a host that has proved the pinned TPM is told why it cannot rejoin. */
export function refuseOrRejoin(applicant: Applicant, target: Target, fleet: Fleet): Refused {
  const taken = `${applicant.nodeName} is pinned to another key`;
  const pin = activePin(stateOf(target));
  if (fleet.policy.rejoin !== "SameTPM" || pin?.tpm === undefined || pin.tpm !== applicant.tpm) {
    return refuse("NameTaken", taken);
  }
  const obstacle = obstacleTo(applicant, target, pin, fleet.hostsWithTpm(pin.tpm).length > 1);
  if (obstacle === undefined) return { ...refuse("NameTaken", taken), mayRejoin: true };
  return refuse("NameTaken", `${taken}, and cannot rejoin by its TPM: ${obstacle}`);
}

function obstacleTo(applicant: Applicant, target: Target, pin: Pin, isShared: boolean): string | undefined {
  const { nodeName, hardware } = applicant;
  const old = identityOf(target);
  const isSameBoard =
    old.serial === hardware.serial && (old.uuid === hardware.uuid || isSameUuid(old.uuid, hardware.uuid));
  // The old key and the secret that it has shown are about to be retired.
  const { keyFingerprint, secretHash, ...listed } = listedMatch(target);
  const stillListed = {
    ...listed,
    keyFingerprint: keyFingerprint === pin.keyFingerprint ? undefined : keyFingerprint,
    secretHash: secretHash === old.secretHash ? undefined : secretHash,
  };
  if (mayBeMaster(target.host, target.node)) return "it is a control-plane node";
  if (contestedBy(stateOf(target)) !== undefined) return "its identity is contested";
  if (isShared) return "another Host has the same TPM";
  if ((pin.nodeName ?? nodeName) !== nodeName || !isSameBoard) return "its name, serial or UUID has changed";
  if (disagreements(stillListed, applicant).length > 0) return "it is not what the inventory lists";
  return isReady(target.node) ? "its old Node is Ready" : undefined;
}
