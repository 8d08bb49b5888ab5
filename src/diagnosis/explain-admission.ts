/** The first two steps of `rollcall explain`. They give the operator details that are kept from a refused host. */
import { isReady } from "../api/objects.ts";
import { type Refusal, refuse } from "../api/refusal.ts";
import type { Policy } from "../fleet/policy.ts";
import { contestOf } from "../host/contest.ts";
import {
  awaitedTpm,
  currentMatch,
  disagreements,
  expectedMatch,
  identityOf,
  isFiledByNode,
  proofsFor,
  proofsIn,
} from "../host/proofs.ts";
import { checkStaleNode } from "../host/stale-node.ts";
import { blockOf, hasExpired, isBlocked, openReplacement, pinOf, stateOf } from "../host/state.ts";
import { type Asking, describeAsking, TO_OPEN_REQUESTS } from "../registration/admission/asking.ts";
import { shellWord } from "../text/shell-word.ts";
import { blocked, type Finding, passed } from "./findings.ts";
import { nearMiss, type Surroundings } from "./near-miss.ts";

export interface AdmissionCase extends Surroundings {
  /** Those that ask for this name or with its key, newest first. */
  readonly asking: readonly Asking[];
  readonly policy: Policy;
  readonly now: Date;
}

export function explainAdmission(seen: AdmissionCase): Finding[] {
  const { host, node, asking } = seen;
  const state = stateOf(seen);
  const pin = pinOf(state);
  const isOld = (one: Asking) => one.refusal?.reason === "Blocked" && !isBlocked(state);
  // While the Node is Ready, the refusal of another host is worth a note, but blocks nothing.
  const isAside = (one: Asking) =>
    isOld(one) ? host !== undefined : pin !== undefined && isReady(node) && !isFromHost(one, pin.keyFingerprint);
  const notes = asking.filter(isAside).map((one): Finding => {
    const who = isOld(one) ? "the old host is back, and must be wiped" : "another host was refused this name";
    return { step: "admission", state: "note", message: `${who}: ${describeAsking(one)}` };
  });
  const [newest, ...others] = asking.filter((one) => !isAside(one));
  const heard = pin
    ? passed("request", `last checked in at about ${host?.status?.lastCheckIn ?? pin.admittedAt}`)
    : undefined;

  const block = blockOf(seen);
  if (block !== undefined)
    return [
      heard ?? passed("request", "not checked, because the host is blocked"),
      blocked("admission", block, block.reason === "Blocked" ? "rollcall block NAME --undo" : undefined),
    ];
  const contest = contestOf(state);
  if (contest !== undefined && heard !== undefined) {
    const confirm = `rollcall approve NAME --fingerprint ${pin?.keyFingerprint}`;
    const remedy = `if the host's banner shows the pinned key: ${confirm}; if not: rollcall replace ${seen.name} --force`;
    return [heard, ...notes, blocked("admission", contest, remedy)];
  }
  if (newest !== undefined) {
    const requests = [newest, ...others].map((one) => passed("request", describeAsking(one)));
    return [...requests, ...notes, refusedFinding(newest, seen)];
  }
  if (heard !== undefined) {
    const how = pin?.admittedBy === "Adoption" ? "adopted as a running node" : `admitted by ${pin?.admittedBy}`;
    const tpm = pin?.tpm === undefined ? "" : `, TPM ${pin.tpm}`;
    return [
      heard,
      passed("admission", `${how} at ${pin?.admittedAt}, key ${pin?.keyFingerprint}${tpm}`),
      ...outdatedSerial(seen),
      ...notes,
    ];
  }
  return [...notes, silence(seen)];
}

function outdatedSerial(seen: AdmissionCase): Finding[] {
  const [listed, current] = [seen.host?.spec?.match?.serial, currentMatch(seen)?.serial];
  if (listed === current) return [];
  const message = `its Host lists the retired serial ${listed}, and it has ${current ?? "none"} now: update your inventory`;
  return [{ step: "admission", state: "note", message }];
}

/** With the pinned key, or with the node's own credential: a host that lost its key. */
function isFromHost(asking: Asking, pinnedKey: string): boolean {
  return asking.keyFingerprint === pinnedKey || isFiledByNode(asking);
}

function silence(seen: AdmissionCase): Finding {
  const { node, misnamed, now } = seen;
  const replacement = openReplacement(stateOf(seen));
  if (misnamed !== undefined) {
    const message = `a host with this serial calls itself ${misnamed.nodeName}`;
    return blocked("request", refuse("NameMismatch", message));
  }
  if (replacement === undefined) {
    const remedy =
      node === undefined ? undefined : "if its MachineConfigPool has no agent yet: rollcall install --agent POOL";
    return blocked("request", refuse("NeverHeardFrom"), remedy);
  }
  const stale = staleFinding(seen);
  if (stale !== undefined) return stale;
  if (node !== undefined) return blocked("admission", refuse("AwaitingController", "the old Node is not deleted yet"));
  const tpm = awaitedTpm(seen);
  if (tpm !== undefined)
    return blocked("request", refuse("AwaitingReplacement", `waiting for the host with TPM ${tpm}`));
  if (hasExpired(replacement, now)) return blocked("request", refuse("ReplacementExpired"));
  const expected = replacement.serial === undefined ? "" : ` with serial ${replacement.serial}`;
  return blocked(
    "request",
    refuse("AwaitingReplacement", `waiting until ${replacement.expiresAt} for a host${expected}`),
  );
}

function staleFinding(seen: AdmissionCase): Finding | undefined {
  const stale = checkStaleNode(seen.node, seen);
  return stale && blocked("admission", stale, `power off and wipe the old host, then: oc delete node ${seen.nodeName}`);
}

function refusedFinding(asking: Asking, seen: AdmissionCase): Finding {
  const slip = nearMiss(asking, seen);
  const refusal = asking.refusal ?? refuse("AwaitingController");
  const approve = `rollcall approve NAME --fingerprint ${asking.keyFingerprint}`;
  const because = (cause: string): Refusal => ({ ...refusal, message: `${refusal.message}: ${cause}` });
  switch (refusal.reason) {
    case "NotListed":
      if (slip !== undefined) return blocked("admission", because(slip.cause), slip.remedy);
      return blocked("admission", because(whyNotListed(asking, seen)), approve);
    case "DuplicateSerial":
    case "DuplicateTPM":
    case "SerialSuspended":
      return blocked("admission", refusal, approve);
    case "HardwareChanged":
      return blocked(
        "admission",
        because("if it is a cloned disk, delete /var/lib/rollcall on the clone instead"),
        approve,
      );
    case "AgentOutdated":
      return blocked("request", refusal);
    case "TPMChanged":
      return blocked("admission", because("unless its board or firmware is new, this is a copy of its disk"), approve);
    case "TPMRequired":
      if (seen.policy.tpm === "Require") return blocked("admission", refusal);
      return blocked(
        "admission",
        because(`repair the TPM, or drop it from the pin with "rollcall approve ${seen.name}"`),
      );
    case "Blocked":
      return blocked("admission", refusal, "on the host: rm -r /var/lib/rollcall /var/lib/kubelet/pki, or reimage it");
    case "NameTaken":
      return (
        (pinOf(stateOf(seen)) ? undefined : staleFinding(seen)) ??
        blocked("admission", refusal, takeOver(asking, seen, approve))
      );
    default:
      return blocked("admission", refusal);
  }
}

function takeOver(asking: Asking, seen: AdmissionCase, approve: string): string {
  if (isFiledByNode(asking)) return `${approve} --keep-node`;
  const { serial } = asking.hardware;
  const isExpected = serial === undefined || serial === (expectedMatch(seen).serial ?? identityOf(seen).serial);
  return `rollcall replace NAME${isExpected ? "" : ` --serial=${shellWord(serial)}`}`;
}

function whyNotListed(asking: Asking, seen: AdmissionCase): string {
  const { admitBy } = seen.policy;
  if (seen.host === undefined) return "there is no such Host";
  if (asking.isUnopened) return TO_OPEN_REQUESTS;
  const match = expectedMatch(seen);
  const wrong = disagreements(match, asking).map((field) =>
    field === "secretHash" ? "join secret" : `${field} ${match[field]}`,
  );
  if (wrong.length > 0) return `the host does not have the listed ${wrong.join(" or ")}`;
  const hasProof = proofsIn(match, admitBy).length > 0;
  if (hasProof && proofsFor(seen, admitBy).length === 0)
    return "others can know its serial, so the serial is not accepted as a proof";
  return hasProof
    ? "its Host has another name"
    : `spec.match holds none of the proofs in admitBy [${admitBy.join(", ")}]`;
}
