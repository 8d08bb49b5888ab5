/** The last rows of the admission table: whether a key that nothing else vouches for proves itself for a Host. */
import type { Applicant } from "../../api/enrolment.ts";
import { type Host, type Proof, PROOF_FIELDS } from "../../api/host.ts";
import { type Refusal, refuse } from "../../api/reasons.ts";
import { acceptsName, type Fleet } from "../../fleet/fleet.ts";
import { checkNotRetired, disagreements, expectedMatch } from "../../host/match.ts";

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
const ANY_HOST = "*";

const DUPLICATE_SERIAL = refuse("DuplicateSerial", "another admitted host has the same serial");

export function prove(applicant: Applicant, host: Host, fleet: Fleet, when: Circumstances): Proof | Refused {
  const { name } = host.metadata;
  const retired = checkNotRetired(host, applicant);
  if (retired !== undefined) return retired;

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

export function refuseUnlisted(applicant: Applicant, fleet: Fleet, when: Circumstances): Refused {
  if (when.serialsSuspended(ANY_HOST)) return notListed(applicant);
  return sharesSerial(applicant, fleet) ? DUPLICATE_SERIAL : { ...notListed(applicant), guessedAt: ANY_HOST };
}

/** One message for every cause, so that it tells a stranger nothing about the inventory. */
function notListed({ nodeName }: Applicant): Refusal {
  return refuse("NotListed", `no Host lists this machine as ${nodeName}`);
}

function sharesSerial({ hardware: { serial } }: Applicant, fleet: Fleet): boolean {
  return serial !== undefined && fleet.hostsWithSerial(serial).length > 0;
}
