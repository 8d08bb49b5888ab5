/** Walks the chain from a host's request to its serving certificate, and stops at the first step that blocks. */
import { CONDITIONS } from "../api/conditions.ts";
import { isPending } from "../api/csr.ts";
import { machineCommand } from "../api/machine-kind.ts";
import { ANNOTATIONS, HOST_USER_PREFIX, NODE_USER_PREFIX } from "../api/names.ts";
import { addressesOfType, type Csr, isReady, type Machine } from "../api/objects.ts";
import { EDIT_MACHINE, isReason, STEPS } from "../api/reasons.ts";
import { type Refusal, refuse } from "../api/refusal.ts";
import { hasClaim, readNameClaim, unvalidatedAddresses } from "../fleet/claim.ts";
import { type Fleet, isHostMachine, linkedNode } from "../fleet/fleet.ts";
import { listedAddresses } from "../host/claims.ts";
import { checkMetal3 } from "../host/metal3.ts";
import { stateOf } from "../host/state.ts";
import { judgeCsr, type ReadCsr } from "../registration/csr/approve.ts";
import * as stock from "../registration/csr/stock-approver.ts";
import { recordedRefusal } from "../registration/host-status.ts";
import { promote } from "../registration/machine/promote.ts";
import { claimantOf } from "../registration/machine/validate.ts";
import { labelRefusal } from "../registration/node/labels.ts";
import { designFor } from "../registration/node/node-plan.ts";
import { type AdmissionCase, explainAdmission } from "./explain-admission.ts";
import { blocked, type Finding, passed, skipped } from "./findings.ts";

export interface Case extends AdmissionCase {
  readonly nodeName: string;
  /** Holds this host's objects and no others. */
  readonly fleet: Fleet;
  readonly csrs: readonly Csr[];
  readonly readCsr: ReadCsr;
  readonly fleetSize: number;
}

export function explain(seen: Case): Finding[] {
  const findings: Finding[] = [];
  for (const finding of walk(seen)) {
    if (finding.state !== "blocked") {
      findings.push(finding);
      continue;
    }
    const remedy = finding.remedy
      .replace(EDIT_MACHINE, machineCommand(seen.fleet.machineKind, "edit"))
      .replace(/(?<=set-hostname |delete node )NAME/, seen.nodeName)
      .replace(/\bNAME\b/, seen.name);
    const later = STEPS.slice(STEPS.indexOf(finding.step) + 1).map((step) => skipped(step, "not reached"));
    return [...findings, { ...finding, remedy }, ...later];
  }
  return findings;
}

function* walk(seen: Case): Generator<Finding> {
  const { host, machine, fleet } = seen;
  const isLinkers =
    host === undefined && machine !== undefined && !isHostMachine(machine, fleet) && seen.asking.length === 0;
  if (isLinkers) yield* (["request", "admission"] as const).map((step) => skipped(step, "this Machine has no Host"));
  else if (stateOf(seen).state === "orphaned" && seen.asking.length === 0) {
    yield blocked(
      "admission",
      refuse("NotListed", "its Host was deleted"),
      "apply the Host again: rollcall inventory apply FILE",
    );
  } else yield* explainAdmission(seen);

  if (machine === undefined) return yield blocked("annotations", refuse("AwaitingClaim", "its Machine is gone"));
  yield* explainClaim(seen, machine, isLinkers);
  if (host?.spec?.role === "Bastion")
    return yield skipped("client certificate", "a Bastion gets no certificate or Node");

  const view =
    isLinkers || seen.policy.certificates === "MachineApprover" ? { ...seen, machine, node: seen.node } : undefined;
  yield view === undefined ? clientCertificate(seen) : stockClientCertificate(view, seen);
  yield* explainNode(seen, machine);
  yield servingCertificate(seen, view);
  yield* explainLabels(seen, machine);
}

function* explainClaim({ fleet, now }: Case, machine: Machine, isLinkers: boolean): Generator<Finding> {
  const keys = [ANNOTATIONS.hostname, ANNOTATIONS.internalDNS, ANNOTATIONS.internalIP, ANNOTATIONS.externalIP];
  const claimed = keys.flatMap((key) => machine.metadata.annotations?.[key] ?? []);
  const addresses = machine.status?.addresses ?? [];
  if (hasClaim(machine)) yield passed("annotations", [...new Set(claimed)].join(", "));
  else if (addresses.length > 0 || readNameClaim(machine)) yield skipped("annotations", "none");
  else if (!isLinkers) yield blocked("annotations", refuse("AwaitingClaim"));
  else {
    const { namespace = "" } = machine.metadata;
    const annotate = `${machineCommand({ ...fleet.machineKind, namespace }, "annotate")} ${ANNOTATIONS.internalIP}=ADDRESS`;
    yield blocked("annotations", refuse("AwaitingClaim", "the Machine has no address annotation"), annotate);
  }

  const promotion = promote(claimantOf(machine, fleet), fleet, now);
  const refusal = promotion.refusal ?? recordedRefusal(machine, CONDITIONS.addressesValid);
  yield refusal === undefined ? passed("validation", "within the policy") : blocked("validation", refusal);
  const isPromoted = promotion.addresses.every(
    ({ type, address }) => type === "InternalDNS" || addressesOfType(machine, type).includes(address),
  );
  const shown = addresses.map(({ type, address }) => `${type} ${address}`).join(", ");
  yield isPromoted ? passed("promotion", shown) : blocked("promotion", refuse("AwaitingPromotion"));
}

function clientCertificate({ name, host, node, csrs, now }: Case): Finding {
  const step = "client certificate";
  const expiresAt = host?.status?.clientCertificateExpiresAt;
  if (expiresAt !== undefined && now > new Date(expiresAt) && !isReady(node)) {
    return blocked(step, refuse("CertificateExpired", `it ran out at ${expiresAt}`));
  }
  if (expiresAt !== undefined || node !== undefined)
    return passed(step, expiresAt ? `valid until ${expiresAt}` : "kubelet has one");
  const [csr] = stock.newestFirst(csrs.filter(({ spec }) => spec.username === HOST_USER_PREFIX + name));
  const { type, reason, message } = csr?.status?.conditions?.[0] ?? {};
  if (csr === undefined) return blocked(step, refuse("AwaitingCertificate", "the agent has filed no CSR"));
  if (csr.status?.certificate) return passed(step, `CSR ${csr.metadata.name} is issued`);
  if (type === "Denied" && isReason(reason)) return blocked(step, refuse(reason, message));
  return unissued(step, csr, refuse("AwaitingCertificate"));
}

function stockClientCertificate(view: stock.StockView, { host }: Case): Finding {
  const step = "client certificate";
  const csr = stock.pendingClientCsr(view);
  if (view.node !== undefined && (csr === undefined || isReady(view.node))) return passed(step, "kubelet has one");
  const obstacle = stock.clientObstacle(view, csr);
  if (obstacle === undefined) {
    const message = csr ? `CSR ${csr.metadata.name} waits for the stock approver` : "kubelet has filed no CSR";
    return blocked(
      step,
      refuse("AwaitingCertificate", message),
      csr ? approveCommand(csr) : "on the host: journalctl -u kubelet",
    );
  }
  if (obstacle.reason !== "ApproverWindowClosed" && obstacle.reason !== "ApproverNodeExists")
    return blocked(step, obstacle);
  const anew = host
    ? "oc -n openshift-machine-api delete machine NAME, then restart the agent"
    : "create the Machine anew";
  return blocked(step, obstacle, csr ? `if you trust it: ${approveCommand(csr)}` : anew);
}

function* explainNode({ node, nodeName, fleet }: Case, machine: Machine): Generator<Finding> {
  if (node === undefined) return yield blocked("Node", refuse("AwaitingNode", `there is no Node ${nodeName}`));
  yield passed("Node", `${nodeName} is ${isReady(node) ? "Ready" : "NotReady"}`);
  const refusal = recordedRefusal(machine, CONDITIONS.nodeLinked);
  if (refusal !== undefined) yield blocked("link", refusal);
  else if (linkedNode(machine, fleet) !== undefined) yield passed("link", `the Machine's nodeRef is ${nodeName}`);
  else {
    const sides = [node, machine].map((side) => addressesOfType(side, "InternalIP").join(", ") || "no address");
    yield blocked("link", refuse("AwaitingLink", `the Node has ${sides[0]} and the Machine has ${sides[1]}`));
  }
}

function servingCertificate(seen: Case, view: stock.StockView | undefined): Finding {
  const step = "serving certificate";
  const expiresAt = seen.host?.status?.servingCertificateExpiresAt;
  const csr = stock.newestServingCsr(seen);
  if (csr !== undefined && !csr.status?.certificate) {
    const verdict = judgeCsr(csr, seen.readCsr, seen.fleet);
    const obstacle = view ? stock.servingObstacle(view, csr) : verdict.action === "hold" ? verdict.refusal : undefined;
    return obstacle
      ? blocked(step, obstacle, obstacle.reason === "CertificateMismatch" ? listingCommand(seen) : undefined)
      : unissued(step, csr, refuse("AwaitingServingCertificate"), view && approveCommand(csr));
  }
  if (expiresAt !== undefined && seen.now < new Date(expiresAt)) return passed(step, `valid until ${expiresAt}`);
  if (csr !== undefined) return passed(step, `CSR ${csr.metadata.name} is issued`);
  if (seen.host === undefined) return skipped(step, `${NODE_USER_PREFIX}${seen.nodeName} has no CSR pending`);
  return blocked(
    step,
    expiresAt ? refuse("CertificateExpired", `it ran out at ${expiresAt}`) : refuse("AwaitingServingCertificate"),
  );
}

/** Where a Node has its host's addresses and more, as a cloud controller may give it. */
function listingCommand({ host, node, machine }: Case): string | undefined {
  const listed = listedAddresses(host);
  const validated = addressesOfType(machine, "InternalIP");
  const extra = unvalidatedAddresses(node, machine);
  if (extra.length === 0 || !validated.every((address) => addressesOfType(node, "InternalIP").includes(address)))
    return undefined;
  if (extra.every((address) => listed.includes(address))) {
    return "the Host already lists the address, so check that it lies in the RollcallConfig's networks and that no other host has it";
  }
  const patch = JSON.stringify({ spec: { addresses: [...new Set([...validated, ...listed, ...extra])] } });
  return `if the host has these addresses, list them: oc patch host NAME --type=merge -p '${patch}'`;
}

function unissued(step: Finding["step"], csr: Csr, { reason }: Refusal, remedy = "rollcall doctor"): Finding {
  const { name } = csr.metadata;
  if (isPending(csr)) return blocked(step, refuse(reason, `CSR ${name} is pending`), remedy);
  const types = csr.status?.conditions?.map(({ type }) => type).join(" and ");
  return blocked(step, refuse(reason, `CSR ${name} is ${types}, and not signed`), `oc describe csr ${name}`);
}

function approveCommand({ metadata }: Csr): string {
  return `oc adm certificate approve ${metadata.name}`;
}

function* explainLabels({ node, fleet }: Case, machine: Machine): Generator<Finding> {
  if (node === undefined) return;
  const metal3 = checkMetal3(node.metadata.name, fleet);
  if (metal3)
    return yield skipped("labels", `${metal3.message}, so Rollcall writes nothing to its Node and approves no CSR`);
  const design = designFor(node, machine, fleet);
  const { labels, taints } = design;
  for (const [key, { value, source }] of labels) yield passed("labels", `${key}=${value} from ${source.name}`);
  for (const { value: taint, source } of taints.values()) {
    yield passed("labels", `taint ${taint.key}=${taint.value ?? ""}:${taint.effect} from ${source.name}`);
  }
  const refusal = labelRefusal(design);
  if (refusal !== undefined) yield { step: "labels", state: "note", message: `${refusal.reason}: ${refusal.message}` };
  if (labels.size + taints.size === 0) yield skipped("labels", "Rollcall has no labels or taints to set");
}
