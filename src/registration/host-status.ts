/** A Host's status apart from its pin: how far it has come, and what it waits for. */
import { CONDITIONS, findCondition, withConditions } from "../api/conditions.ts";
import type { TrackedCsr } from "../api/csr.ts";
import type { Host, HostStatus } from "../api/host.ts";
import { ANNOTATIONS, CLIENT_SIGNER, HOST_USER_PREFIX, NODE_USER_PREFIX, SERVING_SIGNER } from "../api/names.ts";
import { addressesOfType, type Machine } from "../api/objects.ts";
import { isReason } from "../api/reasons.ts";
import { type Refusal, refuse } from "../api/refusal.ts";
import { hasClaim } from "../fleet/claim.ts";
import { type Fleet, linkedNode } from "../fleet/fleet.ts";
import { recordToShow } from "../host/claims.ts";
import { contestOf } from "../host/contest.ts";
import { awaitedTpm } from "../host/proofs.ts";
import { checkStaleNode } from "../host/stale-node.ts";
import { blockOf, cutOffOf, hasExpired, openReplacement, phaseOf, pinOf, stateOf, type Target } from "../host/state.ts";
import { judgeCsr, type ReadCsr } from "./csr/approve.ts";
import { labelRefusal } from "./node/labels.ts";
import { planNode } from "./node/node-plan.ts";

export interface Surroundings {
  readonly fleet: Fleet;
  readonly readCsr: ReadCsr;
  readonly now: Date;
  /** The answer to the newest request for this Host's name, if that was a refusal. */
  readonly lastRefusal: Refusal | undefined;
}

/** The refusal that a false condition records. */
export function recordedRefusal(object: Parameters<typeof findCondition>[0], type: string): Refusal | undefined {
  const { status, reason, message } = findCondition(object, type) ?? {};
  return status === "False" && isReason(reason) ? refuse(reason, message) : undefined;
}

export function planHostStatus(host: Host, surroundings: Surroundings): HostStatus {
  const { fleet, now } = surroundings;
  const records = fleet.records(host.metadata.name);
  const state = stateOf(records);
  const isPinned = pinOf(state) !== undefined;
  const machine = isPinned ? records.machine : undefined;
  const facts = isPinned ? { ...host.status, ...observe(host, machine, fleet) } : {};

  const missing = isPinned ? missingAfterPin(host, facts, machine, surroundings) : missingPin(records, surroundings);
  const blocker = blockOf(records, fleet.isRevoked(cutOffOf(state)?.nodeName ?? "")) ?? missing;
  const node = linkedNode(machine, fleet);
  const design = node && planNode(node, fleet)?.design;
  const contest = contestOf(state);
  const joined = { ...(blocker ?? { ok: true, reason: "Joined", message: "" }) };
  const conditions = withConditions(
    host.status?.conditions,
    {
      [CONDITIONS.joined]: { ...joined, observedGeneration: host.metadata.generation },
      [CONDITIONS.addressesValid]: recordedRefusal(machine, CONDITIONS.addressesValid),
      [CONDITIONS.identityContested]: contest && { ...contest, ok: true },
      [CONDITIONS.labelsApplied]: design && labelRefusal(design),
    },
    now,
  );
  const pool = fleet.placement(host.metadata.name)?.membership;
  const managedBy = records.metal3 && "Metal3";
  return { ...facts, pool, managedBy, phase: phaseOf(state, blocker === undefined), conditions };
}

/** The later of two times in RFC 3339 and UTC. */
export function later(a: string | undefined, b: string | undefined): string | undefined {
  return (a ?? "") > (b ?? "") ? a : b;
}

function observe(host: Host, machine: Machine | undefined, fleet: Fleet): HostStatus {
  const status = host.status ?? {};
  const csrs = csrsOf(host, fleet);
  const newest = (isServing: boolean, known: string | undefined) =>
    csrs
      .filter((csr) => csr.spec.signerName === (isServing ? SERVING_SIGNER : CLIENT_SIGNER))
      .reduce((time, csr) => later(time, csr.certificateExpiresAt), known);
  const addresses = addressesOfType(machine, "InternalIP");
  const pin = pinOf(fleet.state(host.metadata.name));
  const mtu = machine?.metadata.annotations?.[ANNOTATIONS.mtu] ?? "";
  return {
    // Under the stock approver, the link is the first that we learn of a certificate.
    nodeName: status.nodeName ?? stockLinkedName(machine, fleet),
    addresses: addresses.length > 0 ? addresses : undefined,
    claims: pin && machine ? recordToShow({ host, pin, machine }) : status.claims,
    mtu: /^\d{2,6}$/.test(mtu) ? Number(mtu) : undefined,
    clientCertificateExpiresAt: newest(false, status.clientCertificateExpiresAt),
    servingCertificateExpiresAt: newest(true, status.servingCertificateExpiresAt),
  };
}

function stockLinkedName(machine: Machine | undefined, fleet: Fleet): string | undefined {
  const name = fleet.policy.certificates === "MachineApprover" ? linkedNode(machine, fleet)?.metadata.name : undefined;
  return name === addressesOfType(machine, "Hostname")[0] ? name : undefined;
}

/** Those of a replaced host, which had the same names, do not count. */
function csrsOf({ metadata, status }: Host, fleet: Fleet): TrackedCsr[] {
  const uid = fleet.account(metadata.name)?.metadata.uid;
  const node = fleet.node(status?.nodeName ?? "");
  const byNode = node === undefined ? [] : fleet.csrsBy(NODE_USER_PREFIX + node.metadata.name);
  return [
    ...fleet.csrsBy(HOST_USER_PREFIX + metadata.name).filter((csr) => csr.spec.uid === uid),
    ...byNode.filter((csr) => createdAt(csr) >= (node?.metadata.creationTimestamp ?? "")),
  ];
}

function createdAt(csr: TrackedCsr): string {
  return csr.metadata.creationTimestamp ?? "";
}

function missingPin(records: Target, { now, lastRefusal }: Surroundings): Refusal {
  const replacement = openReplacement(stateOf(records));
  if (replacement === undefined) return lastRefusal ?? refuse("NeverHeardFrom");
  const waiting = refuse(
    hasExpired(replacement, now) && awaitedTpm(records) === undefined ? "ReplacementExpired" : "AwaitingReplacement",
  );
  return checkStaleNode(records.node, records) ?? waiting;
}

function missingAfterPin(
  host: Host,
  facts: HostStatus,
  machine: Machine | undefined,
  surroundings: Surroundings,
): Refusal | undefined {
  const { fleet, now } = surroundings;
  const refusedClaim = recordedRefusal(machine, CONDITIONS.addressesValid);
  if (facts.addresses === undefined) {
    return refusedClaim ?? refuse(hasClaim(machine) ? "AwaitingPromotion" : "AwaitingClaim");
  }
  if (host.spec?.role === "Bastion") return undefined;
  const refusedNode = recordedRefusal(machine, CONDITIONS.nodeLinked);
  if (refusedNode !== undefined) return refusedNode;
  if (facts.nodeName === undefined) return refuse("AwaitingCertificate");
  if (fleet.node(facts.nodeName) === undefined) return refuse("AwaitingNode");
  if (linkedNode(machine, fleet) === undefined) return refuse("AwaitingLink");

  const heldCsr = heldServingCsr(host, surroundings);
  if (heldCsr !== undefined) return refusedClaim ?? heldCsr;
  if (facts.servingCertificateExpiresAt === undefined) return refuse("AwaitingServingCertificate");
  return now > new Date(facts.servingCertificateExpiresAt) ? refuse("CertificateExpired") : undefined;
}

/** Kubelet abandons a serving CSR when its addresses change, so only the newest counts. */
function heldServingCsr(host: Host, { fleet, readCsr }: Surroundings): Refusal | undefined {
  const serving = csrsOf(host, fleet).filter((csr) => csr.spec.signerName === SERVING_SIGNER);
  const newestTime = serving.map(createdAt).reduce<string | undefined>(later, undefined);
  const verdicts = serving.filter((csr) => createdAt(csr) === newestTime).map((csr) => judgeCsr(csr, readCsr, fleet));
  return verdicts.every((verdict) => verdict.action === "hold") ? verdicts[0]?.refusal : undefined;
}
