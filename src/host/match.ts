/** Comparing what a host presents with what its Host expects. */
import type { Applicant } from "../api/enrolment.ts";
import { canonicalMatch, type Host, type Match } from "../api/host.ts";
import { type Refusal, refuse } from "../api/reasons.ts";

/** What the Host expects now: `spec.match` without what has been retired, and with a replacement's serial. */
export function expectedMatch({ spec }: Host): Match {
  const retired = spec?.retired?.map((entry) => canonicalMatch(entry)) ?? [];
  const current = Object.entries(canonicalMatch(spec?.match)).filter(
    ([field, value]) => !retired.some((entry) => entry[field as keyof Match] === value),
  );
  return { ...Object.fromEntries(current), ...canonicalMatch({ serial: spec?.replacement?.serial }) };
}

/** The fields of the match that the applicant does not bear out. */
export function disagreements(match: Match, { hardware, keyFingerprint, secretHash }: Applicant): (keyof Match)[] {
  const presented: Record<keyof Match, readonly (string | undefined)[]> = {
    serial: [hardware.serial],
    uuid: [hardware.uuid],
    mac: hardware.macs,
    keyFingerprint: [keyFingerprint],
    secretHash: [secretHash],
  };
  return (Object.keys(match) as (keyof Match)[]).filter((field) => !presented[field].includes(match[field]));
}

/** Serial and UUID must both agree, because a new board is often given the old one's serial. */
export function checkNotRetired(host: Host | undefined, applicant: Applicant): Refusal | undefined {
  const isRetired = host?.spec?.retired?.some(({ serial, uuid }) => {
    const hardware = canonicalMatch({ serial, uuid });
    return Object.keys(hardware).length > 0 && disagreements(hardware, applicant).length === 0;
  });
  return isRetired ? refuse("Blocked", `this hardware was retired from ${host?.metadata.name}`) : undefined;
}

/** With no digests on record, any hardware will do: the first check-in records them. */
export function isSameHardware(recorded: readonly string[] | undefined, { hardwareDigests }: Applicant): boolean {
  if (recorded === undefined || recorded.length + hardwareDigests.length === 0) return true;
  return recorded.some((digest) => hardwareDigests.includes(digest));
}
