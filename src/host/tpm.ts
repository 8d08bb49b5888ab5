/** The TPM in a pin: when a pinned key must prove it, and how it comes into the pin and leaves it. */
import type { TpmMode } from "../api/config.ts";
import type { Applicant } from "../api/enrolment.ts";
import type { Approval, Pin, Replacement } from "../api/host.ts";
import { timestamp } from "../api/objects.ts";
import { type Refusal, refuse } from "../api/refusal.ts";
import { weakProofAt } from "./contest.ts";
import { approves, isRetiredTpm, listedMatch } from "./proofs.ts";
import { approvalOf, knownPin, openReplacement, stateOf, type Target } from "./state.ts";

type PinnedTpm = Pick<Pin, "tpm" | "tpmPinnedAt">;

/** Whether the pinned key may go on with the TPM that it proved, or with none. */
export function checkPinnedTpm(applicant: Applicant, target: Target, pin: Pin, mode: TpmMode): Refusal | undefined {
  const { tpm } = applicant;
  if (mode === "Ignore" || pin.tpm === undefined || pin.tpm === tpm) return undefined;
  const given = approvalOf(stateOf(target));
  const approval = approves(given, applicant) ? given : undefined;
  if (tpm === undefined) {
    const isDropped = approval?.withoutTpm !== undefined && approval.withoutTpm === pin.tpmPinnedAt;
    return isDropped
      ? undefined
      : refuse("TPMRequired", `the key of ${target.name} is pinned to a TPM, and proved none`);
  }
  if (isRetiredTpm(tpm, target)) return refuse("Blocked", `this TPM was retired from ${target.name}`);
  return approval?.tpm === tpm ? undefined : refuse("TPMChanged", `the key of ${target.name} is pinned to another TPM`);
}

/** What the pin holds once the applicant is let in. `before` is the pin that its key had, if any. */
export function tpmToPin({ tpm }: Applicant, before: Pin | undefined, mode: TpmMode, now: Date): PinnedTpm {
  if (mode === "Ignore" || tpm === before?.tpm) return { tpm: before?.tpm, tpmPinnedAt: before?.tpmPinnedAt };
  return { tpm, tpmPinnedAt: tpm && timestamp(now) };
}

/**
 * What an approval says about the TPM. To drop one it names the moment of its pinning, so that an approval which is
 * left in the Host cannot drop the TPM that is pinned later.
 */
export function tpmToApprove(
  applicant: Applicant | undefined,
  pin: Pin | undefined,
): Pick<Approval, "tpm" | "withoutTpm"> {
  const hasLostIt = applicant?.keyFingerprint === pin?.keyFingerprint && applicant?.claimedTpm === undefined;
  return { tpm: applicant?.tpm, withoutTpm: hasLostIt ? pin?.tpmPinnedAt : undefined };
}

/** The old host's TPM either proves its replacement, or is retired with the rest of its hardware. */
export function tpmOfReplacement(
  target: Target,
  isSameBoard: boolean,
  mode: TpmMode,
): Pick<Replacement, "tpm" | "weakProofAt"> & { oldTpm?: string | undefined } {
  const state = stateOf(target);
  const pin = knownPin(state);
  const { tpm, weakProofAt: since } = pin
    ? { tpm: pin.tpm, weakProofAt: weakProofAt(pin) }
    : (openReplacement(state) ?? {});
  if (!isSameBoard || (listedMatch(target).tpm ?? tpm) !== tpm) return { oldTpm: tpm };
  return mode === "Ignore" || tpm === undefined ? {} : { tpm, weakProofAt: since };
}
