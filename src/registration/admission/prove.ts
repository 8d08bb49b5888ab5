/** The last rows of the admission table: whether a key that nothing else vouches for proves itself for a Host. */
import type { Applicant } from "../../api/enrolment.ts";
import { isSameUuid } from "../../api/hardware.ts";
import { canonicalMatch, type Host, type Match, type Proof } from "../../api/host.ts";
import { type Refusal, refuse } from "../../api/refusal.ts";
import type { Fleet } from "../../fleet/fleet.ts";
import { acceptsName } from "../../host/names.ts";
import {
  awaitedTpm,
  disagreements,
  expectedMatch,
  isGuessable,
  isOnRetiredBoard,
  proofsFor,
} from "../../host/proofs.ts";
import { hasExpired, openReplacement, stateOf, type Target } from "../../host/state.ts";

export interface Refused extends Refusal {
  /** The answer told the requester that its serial is wrong for this name, so it counts as a guess. */
  readonly guessedAt?: string;
  /** It is a reimaged host for which `rejoin: SameTPM` has the controller record a replacement. */
  readonly mayRejoin?: boolean;
}

export interface Circumstances {
  readonly now: Date;
  /** Whether too many wrong serials have been tried for a Host, or for ANY_HOST. */
  readonly serialsSuspended: (host: string) => boolean;
}

/** Stands for all Hosts at once: an unlisted name that is told `DuplicateSerial` has found somebody's serial. */
const ANY_HOST = "*";

const DUPLICATE_SERIAL = refuse("DuplicateSerial", "another admitted host has the same serial");
const DUPLICATE_TPM = refuse("DuplicateTPM", "another admitted host has the same TPM");

export function prove(applicant: Applicant, target: Target, fleet: Fleet, when: Circumstances): Proof | Refused {
  const { name } = target;
  const retired = checkBoard(applicant, target);
  if (retired !== undefined) return retired;

  const match = expectedMatch(target);
  const proofs = proofsFor(target, fleet.policy.admitBy);
  // `admitBy` is about what a listing proves. A TPM that was pinned is the old host's own.
  const awaitsTpm = awaitedTpm(target) !== undefined;
  if ((proofs.length === 0 && !awaitsTpm) || !acceptsName(name, applicant.nodeName)) return notListed(applicant);

  if (isGuessable(match) && when.serialsSuspended(name)) {
    return refuse("SerialSuspended", `too many wrong serials were tried for ${name}`);
  }
  if (disagreements(match, applicant).length > 0) {
    return isGuessable(match) ? { ...notListed(applicant), guessedAt: name } : notListed(applicant);
  }

  const sharesTpm = match.tpm !== undefined && fleet.hostsWithTpm(match.tpm).length > 0;
  if (awaitsTpm && !sharesTpm) return "TPM";
  const replacement = openReplacement(stateOf(target));
  if (replacement !== undefined && hasExpired(replacement, when.now)) {
    return refuse("ReplacementExpired", `the replacement of ${name} ran out at ${replacement.expiresAt}`);
  }
  const isShared = (proof: Proof) =>
    proof === "TPM" ? sharesTpm : proof === "Serial" && sharesSerial(applicant, fleet, match);
  return proofs.find((proof) => !isShared(proof)) ?? (sharesTpm ? DUPLICATE_TPM : DUPLICATE_SERIAL);
}

export function checkBoard(applicant: Applicant, target: Target): Refusal | undefined {
  if (!isOnRetiredBoard(applicant, target)) return undefined;
  return refuse("Blocked", `this hardware was retired from ${target.name}`);
}

export function refuseUnlisted(applicant: Applicant, fleet: Fleet, when: Circumstances): Refused {
  if (when.serialsSuspended(ANY_HOST)) return notListed(applicant);
  return sharesSerial(applicant, fleet) ? DUPLICATE_SERIAL : { ...notListed(applicant), guessedAt: ANY_HOST };
}

/** One message for every cause, so that it tells a stranger nothing about the inventory. */
function notListed({ nodeName }: Applicant): Refusal {
  return refuse("NotListed", `no Host lists this machine as ${nodeName}`);
}

/** Blades share their chassis's serial. It still counts where the inventory tells them apart by their UUIDs. */
function sharesSerial({ hardware: { serial } }: Applicant, fleet: Fleet, { uuid }: Match = {}): boolean {
  const isListedApart = (other: Host) => {
    const listed = canonicalMatch(other.spec?.match);
    return uuid !== undefined && listed.serial === serial && !isSameUuid(listed.uuid ?? uuid, uuid);
  };
  return serial !== undefined && !fleet.hostsWithSerial(serial).every(isListedApart);
}
