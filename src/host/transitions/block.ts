import { isReady, timestamp } from "../../api/objects.ts";
import { nameToCutOff } from "../cut-off.ts";
import { mayBeMaster } from "../role.ts";
import { cutOffOf, isBlocked, stateOf, type Target } from "../state.ts";
import {
  type Author,
  checkNotMetal3,
  cutOffSteps,
  decide,
  nothingToDo,
  record,
  refused,
  type Transition,
} from "./transition.ts";

export interface BlockRequest extends Author {
  readonly id: string;
  /** Only Rollcall turns the host away. Its kubelet keeps its access. */
  readonly keepRunning: boolean;
  readonly force: boolean | undefined;
}

export function planBlock(target: Target, { id, keepRunning, force, now }: BlockRequest): Transition {
  const { name, host, node } = target;
  const earlier = cutOffOf(stateOf(target));
  if (earlier !== undefined && keepRunning) {
    return refused(`${name} is already cut off: to let it run again, first run "rollcall block ${name} --undo"`);
  }
  const foreign = keepRunning ? undefined : checkNotMetal3(target, force);
  if (foreign !== undefined) return foreign;
  const nodeName = keepRunning ? undefined : nameToCutOff(target);
  const isMaster = nodeName !== undefined && node !== undefined && mayBeMaster(host, node);
  if (isMaster && !force) {
    return refused(`Node ${nodeName} is a control-plane node: pass --force to cut it off, or --keep-running`);
  }
  const isCurrent = earlier !== undefined && node === undefined;
  const cutOff = nodeName === undefined || isCurrent ? earlier : { id, nodeName, at: timestamp(now) };
  const steps = [
    "revoke its account, and refuse it every token and certificate",
    ...(nodeName === undefined ? [] : cutOffSteps(nodeName)),
    ...(nodeName !== undefined && node ? [`delete Node ${nodeName}`] : []),
  ];
  const stillRunning = node && [
    `Node ${node.metadata.name} keeps running. Kubernetes cannot revoke a kubelet certificate, and kubelet renews its own.`,
    `To cut it off, run: rollcall block ${name}`,
  ];
  const detail =
    cutOff === undefined ? "refused every token and certificate" : `ordered the cut-off of ${cutOff.nodeName}`;
  return {
    ok: true,
    writes: [decide(target, { blocked: true, cutOff }), record(target, "Blocked", detail)],
    steps,
    notes: (keepRunning ? stillRunning : undefined) ?? [],
    disturbs: isMaster || (nodeName !== undefined && isReady(node)),
  };
}

export function planUnblock(target: Target): Transition {
  const state = stateOf(target);
  if (!isBlocked(state)) return nothingToDo(`${target.name} is not blocked.`);
  // These tell a Host that was unblocked from one that lost its block, which the Machine's copy would give back.
  const writes = [
    decide(target, { blocked: false, cutOff: cutOffOf(state) }),
    record(target, "Unblocked", "let it in again"),
  ];
  const comingBack = cutOffOf(state) && "let its certificates write again, and have its agent restart kubelet";
  const { node } = target;
  const notes = node?.spec?.unschedulable
    ? [`Its Node stays cordoned until "oc adm uncordon ${node.metadata.name}".`]
    : [];
  return { ok: true, writes, steps: ["let it in again", ...(comingBack ? [comingBack] : [])], notes };
}
