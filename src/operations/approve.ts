import { InputError } from "../api/input-error.ts";
import type { Refusal } from "../api/refusal.ts";
import type { Found } from "../diagnosis/read/look-up.ts";
import { readClaim } from "../fleet/claim.ts";
import { acceptsName } from "../host/names.ts";
import { isBlocked, knownPin, pinOf, stateOf } from "../host/state.ts";
import { planClaimApproval } from "../host/transitions/approve-claim.ts";
import { planApproval, undoBlockFirst } from "../host/transitions/approve.ts";
import { type Author, nothingToDo, refused } from "../host/transitions/transition.ts";
import { isLocalhost } from "../net/localhost.ts";
import { type Asking, describeAsking, TO_OPEN_REQUESTS } from "../registration/admission/asking.ts";
import type { Operation } from "./operation.ts";

export interface ApproveWishes {
  readonly fingerprint?: string | undefined;
  readonly keepNode?: boolean | undefined;
}

export function approval({ fingerprint, keepNode = false }: ApproveWishes): Operation {
  // A stranger who asks for the name must not get in the way of this.
  const claimPlan = (found: Found, author: Author) => {
    const claim = found.machine && fingerprint === undefined && !keepNode ? readClaim(found.machine) : undefined;
    return claim?.ok ? planClaimApproval(found, claim, author) : undefined;
  };
  return {
    verb: "approve",
    takesUnknown: true,
    plan(found, author) {
      const { name, fleet } = found;
      if (isLocalhost(name)) {
        return refused(`no node can be named ${name}: run "rollcall approve NAME --fingerprint KEY" to name the host`);
      }
      const state = stateOf(found);
      if (isBlocked(state)) return undoBlockFirst(name);
      const forClaim = claimPlan(found, author);
      if (forClaim !== undefined) return forClaim;
      const applicant = chooseApplicant(found, fingerprint);
      const obstacle = applicant && obstacleTo(applicant, found);
      if (obstacle !== undefined) return refused(`cannot approve ${name}: ${obstacle}`);
      const keyFingerprint = applicant?.keyFingerprint ?? fingerprint;
      if (keyFingerprint !== undefined) {
        const hasNode = (found.node ?? fleet.node(applicant?.nodeName ?? "")) !== undefined;
        const seen = applicant?.isUnopened ? undefined : applicant;
        return planApproval(found, { ...author, keyFingerprint, applicant: seen, hasNode, keepNode });
      }
      if (pinOf(state) !== undefined) return nothingToDo(`${name} is already admitted, and nobody else is asking.`);
      throw new InputError(
        `no host is asking for ${name}: see "rollcall hosts", or pass --fingerprint to approve a key before its host asks`,
      );
    },
    report(_, found, { notes, writes }) {
      if (writes.some((write) => write.do === "record" && write.deed.action === "ClaimApproved")) return [...notes];
      const applicant = chooseApplicant(found, fingerprint);
      const who = applicant === undefined ? `${found.name}, key ${fingerprint}` : describeAsking(applicant);
      return [`Approved ${who}.`, ...notes, `Follow it with: rollcall wait ${found.name}`];
    },
  };
}

function obstacleTo({ refusal, isUnopened }: Asking, found: Found): string | undefined {
  if (isPastApproval(refusal) || (refusal?.reason === "TPMRequired" && found.fleet.policy.tpm === "Require")) {
    return refusal?.message;
  }
  // The key alone can be approved for a new host. Anything more rests on its hardware.
  const needsHardware = knownPin(stateOf(found)) !== undefined || found.node !== undefined;
  return isUnopened && needsHardware ? `its hardware is hidden from you: ${TO_OPEN_REQUESTS}` : undefined;
}

function isPastApproval(refusal: Refusal | undefined): boolean {
  return ["InvalidName", "Blocked", "AgentOutdated", "TPMUntrusted"].includes(refusal?.reason ?? "");
}

function chooseApplicant({ name, asking }: Found, wanted: string | undefined): Asking | undefined {
  const named = asking.filter(
    (one) => acceptsName(name, one.nodeName) && (wanted ?? one.keyFingerprint) === one.keyFingerprint,
  );
  const eligible = named.filter(({ refusal }) => !isPastApproval(refusal));
  if (eligible.length > 1) {
    const summary = `${eligible.length} hosts ask for ${name}: read the key's fingerprint on the right host's console, and pass --fingerprint`;
    throw new InputError(summary, eligible.map(describeAsking));
  }
  return eligible[0] ?? named[0];
}
