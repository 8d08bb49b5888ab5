/** A pool's record of the hosts that it switched off, and the taint that goes with each. */
import { OUT_OF_SERVICE } from "../../api/names.ts";
import { isReady, type Node } from "../../api/objects.ts";
import { type HostRecords, isBeingReplaced, stateOf } from "../../host/state.ts";
import type { Fence } from "../api/fencing.ts";
import type { PoolStatus } from "../api/host-pool.ts";
import { isOutOfService } from "../schedule/candidate.ts";

type Taints = NonNullable<NonNullable<Node["spec"]>["taints"]>;

export function fenceOf(status: PoolStatus | undefined, host: string): Fence | undefined {
  return status?.fences?.find((fence) => fence.host === host);
}

function withFences(status: PoolStatus | undefined, fences: Fence[]): PoolStatus {
  return { ...status, fences: fences.length > 0 ? fences.sort((a, b) => (a.host < b.host ? -1 : 1)) : undefined };
}

/** Puts the fence in place of the host's, or with `undefined` forgets that. */
export function withFence(status: PoolStatus | undefined, host: string, fence: Fence | undefined): PoolStatus {
  return withFences(status, [
    ...(status?.fences ?? []).filter((other) => other.host !== host),
    ...(fence ? [fence] : []),
  ]);
}

/** A fence that has sent nothing and cannot go on is forgotten, so that it holds up no other. */
export function withoutIntents(status: PoolStatus | undefined, target: string | undefined): PoolStatus {
  return withFences(
    status,
    (status?.fences ?? []).filter(({ host, step }) => step !== "Intended" || host === target),
  );
}

/** The Node's taints with the fence's, or nothing if somebody has set that taint already. */
export function withFenceTaint(node: Node, { since }: Fence): Taints | undefined {
  if (isOutOfService(node)) return undefined;
  return [
    ...(node.spec?.taints ?? []),
    { key: OUT_OF_SERVICE, value: "nodeshutdown", effect: "NoExecute", timeAdded: since },
  ];
}

/** The time tells our taint from one set by hand. An annotation would not do, since a kubelet can write those. */
export function withoutFenceTaint(node: Node | undefined, { since }: Fence): Taints | undefined {
  const taints = node?.spec?.taints ?? [];
  const others = taints.filter(({ key, timeAdded }) => key !== OUT_OF_SERVICE || timeAdded !== since);
  return others.length < taints.length ? others : undefined;
}

/** Why a host no longer counts as fenced, if it does not. A deleted Host may be on its way back while its Node stays. */
export function whyEnded(records: HostRecords, node: Node | undefined): string | undefined {
  if (isReady(node)) return "its Node is Ready again";
  if (node !== undefined) return undefined;
  if (records.host === undefined) return "it is removed";
  return isBeingReplaced(stateOf(records)) ? "it is being replaced" : undefined;
}
