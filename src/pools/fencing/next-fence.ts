/** Whether a member is to be switched off now, and if not, what its failover waits for. */
import { OUT_OF_SERVICE } from "../../api/names.ts";
import { isReady, type Node } from "../../api/objects.ts";
import { someOf } from "../../text/lists.ts";
import { DEFAULT_MAX_FENCED } from "../api/fencing.ts";
import type { HostPool } from "../api/host-pool.ts";
import { type PoolProblem, poolProblem } from "../api/reasons.ts";
import { planPool, type PoolInputs } from "../schedule/schedule.ts";
import { describeFaults } from "./bmc-checks.ts";

export interface FenceInputs extends PoolInputs {
  /** The plan's overdue active members that are not fenced. Only these are ever switched off. */
  readonly unfenced: readonly string[];
  /** Every pool and every Node in the cluster. */
  readonly pools: readonly HostPool[];
  readonly nodes: readonly Node[];
}

export interface FenceVerdict {
  /** The member to switch off now. */
  readonly target?: string;
  /** What a failover waits for. */
  readonly awaited?: PoolProblem;
}

export function nextFence(inputs: FenceInputs): FenceVerdict {
  const { pool, unfenced } = inputs;
  if (pool.spec.fencing !== "PowerOff") {
    const hosts = replaceable(inputs, unfenced);
    if (hosts.length === 0) return {};
    return { awaited: poolProblem("AwaitingFence", `waiting for the taint ${OUT_OF_SERVICE} on ${someOf(hosts)}`) };
  }

  const isUnfenced = new Set(unfenced);
  const faults = (pool.status?.bmcChecks ?? []).filter(({ host, fault }) => fault && isUnfenced.has(host));
  const isFaulty = new Set(faults.map(({ host }) => host));
  const usable = unfenced.filter((host) => !isFaulty.has(host));
  const begun = underWay(pool).filter((host) => usable.includes(host));
  // Each is tried alone, since it is fenced alone.
  const target = [...begun, ...replaceable(inputs, usable)].find((host) => replaceable(inputs, [host]).length > 0);
  const failed = faults.length > 0 ? poolProblem("FenceFailed", describeFaults(faults)) : undefined;
  if (target === undefined) return failed ? { awaited: failed } : {};
  const cap = capOn(target, inputs);
  if (cap !== undefined) return { awaited: failed ?? poolProblem("FenceHeld", `${target} is not switched off ${cap}`) };
  return { target, awaited: poolProblem("AwaitingFence", `switching ${target} off`) };
}

/** Those whose place another host would take, were they all fenced. */
function replaceable(inputs: PoolInputs, hosts: readonly string[]): string[] {
  if (hosts.length === 0) return [];
  const { members } = planPool({ ...inputs, takenAsFenced: new Set(hosts) });
  const staying = new Set(members.map(({ host }) => host));
  return hosts.filter((host) => !staying.has(host));
}

/** Members whose fence has begun and not ended. Once such a host has left the pool, nothing more is done to it. */
function underWay({ spec, status }: HostPool): string[] {
  if (spec.fencing !== "PowerOff") return [];
  const isActive = (name: string) => status?.members?.some(({ host, state }) => host === name && state === "Active");
  return (status?.fences ?? []).flatMap(({ host, step }) => (step !== "Off" && isActive(host) ? host : []));
}

function capOn(target: string, { pool, pools, nodes }: FenceInputs): string | undefined {
  const notReady = nodes.filter((node) => !isReady(node)).length;
  if (2 * notReady >= nodes.length) return `while ${notReady} of the cluster's ${nodes.length} Nodes are NotReady`;
  const { maxFenced = DEFAULT_MAX_FENCED } = pool.spec;
  const fenced = (pool.status?.fences ?? []).flatMap(({ host }) => (host === target ? [] : host));
  if (fenced.length >= maxFenced) return `while maxFenced is ${maxFenced} and these are fenced: ${someOf(fenced)}`;
  // Restored pools can hold several, and then each would wait for the other, so the first goes on.
  const [first = target] = pools.flatMap(underWay);
  return first === target ? undefined : `while the fence of ${first} is under way`;
}
