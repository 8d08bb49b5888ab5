/** The hosts that are asking and have not been let in, as the CLI sees them. */
import type { Applicant } from "../../api/enrolment.ts";
import type { Refusal } from "../../api/reasons.ts";

export interface Asking extends Applicant {
  /** Unset while the controller has not answered. */
  readonly refusal: Refusal | undefined;
  readonly filedAt: string;
}

/** One for each key and hardware, newest first: an agent that restarts leaves its earlier request behind. */
export function distinct(requests: readonly Asking[]): Asking[] {
  const oldestFirst = requests.toSorted((a, b) => a.filedAt.localeCompare(b.filedAt));
  const latest = new Map(
    oldestFirst.map((asking) => [`${asking.keyFingerprint} ${asking.hardwareDigests.join()}`, asking]),
  );
  return [...latest.values()].toSorted((a, b) => b.filedAt.localeCompare(a.filedAt));
}

export function describeAsking({ nodeName, keyFingerprint, address, hardware }: Applicant): string {
  const serial = hardware.serial === undefined ? "no serial" : `serial ${hardware.serial}`;
  return [nodeName, `key ${keyFingerprint}`, address ?? "no address", serial].join(", ");
}
