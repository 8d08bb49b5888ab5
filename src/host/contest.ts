/** Two keys that present one weak proof. One of them has won a race, and only an operator can say whether it should. */
import type { Applicant } from "../api/enrolment.ts";
import type { Pin } from "../api/host.ts";
import { GROUP } from "../api/names.ts";
import { type Refusal, refuse } from "../api/refusal.ts";
import { disagreements, expectedMatch, isFiledByNode, proofsIn } from "./proofs.ts";
import { activePin, approvalOf, type HostRecords, type HostState, knownPin, pinOf, stateOf } from "./state.ts";

export const CONTESTED_TAINT = { key: `${GROUP}/contested`, effect: "NoSchedule" } as const;

const CONTESTABLE_FOR_MS = 24 * 60 * 60_000;
const WEAK_PROOFS: readonly Pin["admittedBy"][] = ["Serial", "UUID", "MAC"];

/** When a weak proof admitted this machine. Coming back by its own TPM does not make it any surer. */
export function weakProofAt(pin: Pin): string | undefined {
  return WEAK_PROOFS.includes(pin.admittedBy) ? pin.admittedAt : pin.weakProofAt;
}

/** The pin as it should be recorded if this applicant, refused because the name is taken, contests it. */
export function contestedPin(applicant: Applicant, records: HostRecords, now: Date): Pin | undefined {
  const state = stateOf(records);
  const pin = activePin(state);
  if (pin === undefined || pin.contestedBy !== undefined || isConfirmed(pin, state)) return undefined;
  const isOpen = now.getTime() - Date.parse(weakProofAt(pin) ?? "") < CONTESTABLE_FOR_MS;
  // With the pinned TPM it is the same machine, reimaged.
  if (pin.tpm !== undefined && pin.tpm === applicant.tpm) return undefined;
  // A node that has lost its key still has kubelet's credential, and is no rival of itself.
  const isRival = applicant.keyFingerprint !== pin.keyFingerprint && !isFiledByNode(applicant);
  const match = expectedMatch(records);
  const hasProof = proofsIn(match).length > 0 && disagreements(match, applicant).length === 0;
  return isOpen && isRival && hasProof ? { ...pin, contestedBy: applicant.keyFingerprint } : undefined;
}

/** The rival's key, until an operator has decided. */
export function contestedBy(state: HostState): string | undefined {
  const pin = knownPin(state);
  return pin === undefined || isConfirmed(pin, state) ? undefined : pin.contestedBy;
}

export function contestOf(state: HostState): Refusal | undefined {
  const [rival, pin] = [contestedBy(state), knownPin(state)];
  if (rival === undefined || pin === undefined) return undefined;
  const proof = pin.weakProofAt === undefined ? pin.admittedBy : "proof";
  return refuse("IdentityContested", `${rival} presented the ${proof} that admitted ${pin.keyFingerprint}`);
}

/** The pin once an operator has confirmed its key, so that the decision outlasts the Host. */
export function confirmedPin(state: HostState): Pin | undefined {
  const pin = pinOf(state);
  if (pin?.contestedBy === undefined || !isConfirmed(pin, state)) return undefined;
  return { ...pin, contestedBy: undefined, weakProofAt: undefined, admittedBy: "Approval" };
}

function isConfirmed(pin: Pin, state: HostState): boolean {
  return approvalOf(state)?.keyFingerprint === pin.keyFingerprint;
}
