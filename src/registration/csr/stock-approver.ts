/** The rules by which cluster-machine-approver leaves a CSR pending. It never says which, so `explain` does. */
import { isPending } from "../../api/csr.ts";
import { BOOTSTRAP_USER, CLIENT_SIGNER, NODE_USER_PREFIX, SERVING_SIGNER } from "../../api/names.ts";
import { addressesOfType, type Csr, type Machine, type Node } from "../../api/objects.ts";
import { quote, type Refusal, refuse } from "../../api/refusal.ts";
import type { ReadCsr } from "./approve.ts";

const HOUR_MS = 60 * 60_000;
const WINDOW = { beforeMs: 10_000, afterMs: 2 * HOUR_MS };
export const PENDING_ALLOWANCE = 100;

export interface StockView {
  readonly nodeName: string;
  readonly machine: Machine;
  readonly node: Node | undefined;
  readonly csrs: readonly Csr[];
  readonly readCsr: ReadCsr;
  /** The larger of the cluster's counts of Machines and Nodes. */
  readonly fleetSize: number;
  readonly now: Date;
}

export function createdMs({ metadata }: Csr | Machine): number {
  return Date.parse(metadata.creationTimestamp ?? "");
}

/** Times are in whole seconds, and within one a pending CSR is taken for the newer. */
export function newestFirst(csrs: readonly Csr[]): Csr[] {
  return csrs.toSorted((a, b) => createdMs(b) - createdMs(a) || Number(isPending(b)) - Number(isPending(a)));
}

/** The node name for which a kubelet with no certificate has filed this CSR, if that is what it is. */
export function bootstrapCsrName(csr: Csr, readCsr: ReadCsr): string | undefined {
  if (!isPending(csr) || csr.spec.username !== BOOTSTRAP_USER || csr.spec.signerName !== CLIENT_SIGNER)
    return undefined;
  const content = readCsr(csr);
  return content.ok && content.commonName.startsWith(NODE_USER_PREFIX)
    ? content.commonName.slice(NODE_USER_PREFIX.length)
    : undefined;
}

export function pendingClientCsr({ csrs, nodeName, readCsr }: StockView): Csr | undefined {
  return newestFirst(csrs).find((csr) => bootstrapCsrName(csr, readCsr) === nodeName);
}

/** With no CSR, says what would stop one that was filed now. */
export function clientObstacle(view: StockView, csr: Csr | undefined): Refusal | undefined {
  const { nodeName, machine, node } = view;
  const limit = pendingLimit(view);
  if (limit !== undefined) return limit;
  if (node !== undefined) return refuse("ApproverNodeExists", `a Node named ${nodeName} exists`);
  if (!addressesOfType(machine, "InternalDNS").includes(nodeName)) {
    return refuse("ApproverNameMissing", `the Machine has no InternalDNS address ${nodeName}`);
  }
  if (machine.status?.nodeRef) return refuse("ApproverNodeExists", "the Machine has a nodeRef");
  const ageMs = (csr === undefined ? view.now.getTime() : createdMs(csr)) - createdMs(machine);
  if (ageMs > -WINDOW.beforeMs && ageMs < WINDOW.afterMs) return undefined;
  const when = ageMs < 0 ? "more than 10 seconds after the CSR" : "more than two hours before the CSR";
  return refuse("ApproverWindowClosed", `the Machine was created at ${machine.metadata.creationTimestamp}, ${when}`);
}

export function newestServingCsr({ csrs, nodeName }: Pick<StockView, "csrs" | "nodeName">): Csr | undefined {
  const user = NODE_USER_PREFIX + nodeName;
  return newestFirst(csrs.filter(({ spec }) => spec.username === user && spec.signerName === SERVING_SIGNER))[0];
}

export function servingObstacle(view: StockView, csr: Csr): Refusal | undefined {
  const content = view.readCsr(csr);
  if (!content.ok) return content;
  const known = view.machine.status?.addresses?.map(({ address }) => address) ?? [];
  const missing = [...content.dnsNames, ...content.addresses].find((name) => !known.includes(name));
  return missing
    ? refuse("ApproverNameMissing", `${quote(missing)} is not among the Machine's addresses`)
    : pendingLimit(view);
}

function pendingLimit({ csrs, fleetSize, now }: StockView): Refusal | undefined {
  const pending = csrs.filter((csr) => isPending(csr) && now.getTime() - createdMs(csr) < HOUR_MS).length;
  const limit = fleetSize + PENDING_ALLOWANCE;
  return pending > limit
    ? refuse("ApproverPendingLimit", `${pending} CSRs are pending, and its limit is ${limit}`)
    : undefined;
}
