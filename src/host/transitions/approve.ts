import type { Applicant } from "../../api/enrolment.ts";
import { type Approval, canonicalMatch, type Match, type RetirementCause } from "../../api/host.ts";
import { contestedBy } from "../contest.ts";
import { disagreements, expectedMatch, identityOf, isFiledByNode } from "../proofs.ts";
import { isBlocked, knownPin, stateOf, type Target } from "../state.ts";
import { tpmToApprove } from "../tpm.ts";
import {
  type Author,
  decide,
  entryBy,
  type Plan,
  record,
  refused,
  retiringDetail,
  retiringSteps,
  type Transition,
} from "./transition.ts";

export interface ApprovalRequest extends Author {
  readonly keyFingerprint: string;
  /** Unset when a key is approved before its host has asked. */
  readonly applicant: Applicant | undefined;
  /** Whether a Node has the name that is asked for. */
  readonly hasNode: boolean;
  readonly keepNode: boolean;
}

export function planApproval(target: Target, request: ApprovalRequest): Transition {
  const { keyFingerprint, applicant, hasNode, keepNode, by } = request;
  const { name } = target;
  const state = stateOf(target);
  if (isBlocked(state)) return undoBlockFirst(name);

  const pin = knownPin(state);
  const { serial, uuid } = identityOf(target);
  const board = canonicalMatch({ serial, uuid });
  const isOtherBoard = applicant !== undefined && disagreements(board, applicant).length > 0;
  const approval = { keyFingerprint, hardwareDigests: applicant?.hardwareDigests, ...tpmToApprove(applicant, pin), by };
  const oldTpm = approval.tpm !== undefined && approval.tpm !== pin?.tpm ? pin?.tpm : undefined;
  const plan = (approved: Approval, cause: RetirementCause, old: Match): Plan => ({
    ok: true,
    writes: [
      decide(target, { approval: approved }, entryBy(request, cause, old)),
      record(target, "Approved", detailOf(approved, old)),
    ],
    steps: [`let in the key ${keyFingerprint}`, ...retiringSteps(old)],
    notes: [...droppedTpm(name, approved), ...unlikeInventory(target, applicant)],
  });

  if (pin?.keyFingerprint === keyFingerprint) {
    if (applicant === undefined && contestedBy(state) === undefined)
      return refused(`${name} is already pinned to that key`);
    return plan(approval, "HardwareChanged", { ...(isOtherBoard && board), tpm: oldTpm });
  }
  if (!keepNode && (pin !== undefined || (hasNode && !(applicant && isFiledByNode(applicant))))) {
    return refused(
      `${name} ${pin ? "is pinned to another key" : "has a Node"}: after a reimage run "rollcall replace ${name}", ` +
        "or if the host lost only its key, pass --keep-node",
    );
  }
  if (pin !== undefined && applicant === undefined) {
    return refused(
      `no host is asking for ${name} with that key, so its present key stays: start the host's agent first`,
    );
  }
  if (pin !== undefined && (isOtherBoard || oldTpm !== undefined)) {
    return refused(
      `the host that asks for ${name} is other hardware, so it lost more than its key: run "rollcall replace ${name}"`,
    );
  }
  return plan({ ...approval, keepNode: keepNode || undefined }, "KeyLost", { keyFingerprint: pin?.keyFingerprint });
}

export function undoBlockFirst(name: string): Transition {
  return refused(`${name} is blocked: run "rollcall block ${name} --undo" first`);
}

function droppedTpm(name: string, { withoutTpm }: Approval): string[] {
  if (withoutTpm === undefined) return [];
  return [`This drops the TPM from the pin of ${name}. Until it proves one again, a copy of its disk can pass for it.`];
}

function unlikeInventory(target: Target, applicant: Applicant | undefined): string[] {
  const unlike = applicant === undefined ? [] : disagreements(expectedMatch(target), applicant);
  return unlike.length > 0 ? [`Its ${unlike.join(" and ")} is not the one in the inventory: update that.`] : [];
}

function detailOf({ keyFingerprint, keepNode, tpm, withoutTpm }: Approval, old: Match): string {
  const retired = Object.values(old).some(Boolean) ? `, and ${retiringDetail(old)}` : "";
  const itsTpm = tpm ? ` with the TPM ${tpm}` : withoutTpm ? " without its TPM" : "";
  return `approved the key ${keyFingerprint}${itsTpm}${keepNode ? " for the Node that is there" : ""}${retired}`;
}
