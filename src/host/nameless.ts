/** Finding a Host from what a host presents, for a host that has no name to ask by. */
import type { Applicant } from "../api/enrolment.ts";
import { uuidSpellings } from "../api/hardware.ts";
import { canonicalMatch, type Host } from "../api/host.ts";
import { acceptsName } from "./names.ts";
import type { Target } from "./state.ts";

/** The values under which a Host that may be waiting for a key is indexed. They only narrow the search. */
export function awaitedTerms({ spec, status }: Host): string[] {
  const { match, approval, replacement } = spec ?? {};
  if (status?.keyFingerprint !== undefined && (approval ?? replacement) === undefined) return [];
  const matches = [
    match,
    { serial: replacement?.serial, tpm: replacement?.tpm, keyFingerprint: approval?.keyFingerprint },
  ];
  return [...new Set(matches.flatMap((each) => Object.values(canonicalMatch(each))))].filter(
    (term) => term !== undefined,
  );
}

export function presentedTerms({ keyFingerprint, secretHash, tpm, hardware }: Applicant): string[] {
  const { serial, uuid, macs } = hardware;
  const uuids = uuid === undefined ? [] : uuidSpellings(uuid);
  return [keyFingerprint, secretHash, tpm, serial, ...uuids, ...macs].filter((term) => term !== undefined);
}

/** The name that its Node has or had, so that a reinstalled host keeps its domain. Otherwise its Host's. */
export function nameToTake({ name, nodeName }: Target): string {
  return nodeName !== undefined && acceptsName(name, nodeName) ? nodeName : name;
}
