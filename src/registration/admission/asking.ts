/** The hosts that are asking and have not been let in, as the CLI sees them. */
import type { Applicant } from "../../api/enrolment.ts";
import { JOIN_KEY_NAME, NAMESPACE } from "../../api/names.ts";
import type { Refusal } from "../../api/refusal.ts";

export interface Asking extends Applicant {
  /** Unset while the controller has not answered. */
  readonly refusal: Refusal | undefined;
  readonly filedAt: string;
  /** Only the controller's summary is known, which says nothing of the hardware. An outdated agent's has no key. */
  readonly isUnopened?: boolean;
}

export const TO_OPEN_REQUESTS = `to open requests you must be allowed to get the Secret ${NAMESPACE}/${JOIN_KEY_NAME}`;

/** One for each key, hardware and TPM, newest first: an agent that restarts leaves its earlier request behind. */
export function distinct(requests: readonly Asking[]): Asking[] {
  const oldestFirst = requests.toSorted((a, b) => a.filedAt.localeCompare(b.filedAt));
  const latest = new Map(
    oldestFirst.map((asking) => [
      `${asking.keyFingerprint || asking.nodeName} ${asking.hardwareDigests.join()} ${asking.tpm}`,
      asking,
    ]),
  );
  return [...latest.values()].toSorted((a, b) => b.filedAt.localeCompare(a.filedAt));
}

export function describeAsking({ nodeName, keyFingerprint, address, hardware, tpm, isUnopened }: Asking): string {
  if (keyFingerprint === "") return nodeName;
  const serial = hardware.serial === undefined ? "no serial" : `serial ${hardware.serial}`;
  const facts = [nodeName, `key ${keyFingerprint}`, address ?? "no address", isUnopened ? "serial hidden" : serial];
  return [...facts, ...(tpm === undefined ? [] : [`TPM ${tpm}`])].join(", ");
}
