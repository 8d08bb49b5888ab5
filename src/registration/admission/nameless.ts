/** A host that asks as localhost is given the name of the one Host that it proves itself for, and then judged by it. */
import type { Applicant } from "../../api/enrolment.ts";
import { refuse } from "../../api/refusal.ts";
import type { Fleet } from "../../fleet/fleet.ts";
import { nameToTake, presentedTerms } from "../../host/nameless.ts";
import { approves, disagreements, expectedMatch, isGuessable, proofsIn } from "../../host/proofs.ts";
import { isRetired } from "../../host/retirement.ts";
import { mayBeMaster } from "../../host/role.ts";
import { approvalOf, pinOf, stateOf, type Target } from "../../host/state.ts";
import { isLocalhost } from "../../net/localhost.ts";
import type { Circumstances, Refused } from "./prove.ts";

/** Stands for a name in the count of wrong serials. Any listed serial is a hit here, so the fleet has one allowance. */
export const NAMELESS = "(nameless)";

/** The most that Linux takes. */
const MAX_HOSTNAME_LENGTH = 64;

/** Gives the applicant as it is to be judged. One that has a name, or a key that is known, stays as it is. */
export function withListedName(
  applicant: Applicant,
  fleet: Fleet,
  when: Circumstances,
): { readonly ok: true; readonly applicant: Applicant } | Refused {
  const { nodeName, keyFingerprint, hardware } = applicant;
  const isKnownKey = () => fleet.hostWithKey(keyFingerprint) || isRetired(`key:${keyFingerprint}`, fleet.retirements);
  if (!isLocalhost(nodeName) || isKnownKey()) return { ok: true, applicant };

  const isSuspended = hardware.serial !== undefined && when.serialsSuspended(NAMELESS);
  const [target, other] = listing(applicant, fleet, isSuspended);
  const unnamed = (cause: string) => refuse("InvalidName", `this host is named ${nodeName}, and ${cause}`);
  if (target === undefined) {
    return isSuspended
      ? refuse("SerialSuspended", "too many wrong serials were tried by hosts that have no name")
      : { ...unnamed("no Host lists it"), guessedAt: NAMELESS };
  }
  if (other !== undefined) return unnamed("more than one Host lists it");
  if (mayBeMaster(target.host, undefined)) return unnamed("a control-plane host takes no name from its Host");
  const name = nameToTake(target);
  if (name.length > MAX_HOSTNAME_LENGTH) return unnamed("the name of its Host is too long for a hostname");
  return { ok: true, applicant: { ...applicant, nodeName: name } };
}

/** The Hosts that list the applicant. An approval outranks the inventory, so that an operator can settle a tie. */
function listing(applicant: Applicant, fleet: Fleet, areSerialsSuspended: boolean): Target[] {
  const {
    tpm,
    hardware: { serial },
  } = applicant;
  const hosts = [
    ...presentedTerms(applicant).flatMap((term) => fleet.hostsAwaiting(term)),
    ...(serial === undefined ? [] : fleet.hostsWithSerial(serial)),
    ...(tpm === undefined ? [] : fleet.hostsWithTpm(tpm)),
  ];
  const targets = [...new Set(hosts.map(({ metadata }) => metadata.name))].map((name) => fleet.records(name));
  const approved = targets.filter((target) => approves(approvalOf(stateOf(target)), applicant));
  if (approved.length > 0) return approved;
  return targets.filter((target) => {
    if (tpm !== undefined && pinOf(stateOf(target))?.tpm === tpm) return true;
    const match = expectedMatch(target);
    if (areSerialsSuspended && isGuessable(match)) return false;
    return proofsIn(match, fleet.policy.admitBy).length > 0 && disagreements(match, applicant).length === 0;
  });
}
