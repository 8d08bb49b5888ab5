import { isBlocked, stateOf, type Target } from "../state.ts";
import { decide, nothingToDo, type Transition } from "./transition.ts";

export function planBlock(target: Target): Transition {
  const steps = ["revoke its account, and refuse it every token and certificate"];
  const notes = target.node && [
    `Node ${target.node.metadata.name} keeps running. Kubernetes cannot revoke a kubelet certificate, and kubelet renews its own.`,
  ];
  return { ok: true, writes: [decide(target, { blocked: true })], steps, notes: notes ?? [] };
}

export function planUnblock(target: Target): Transition {
  if (!isBlocked(stateOf(target))) return nothingToDo(`${target.name} is not blocked.`);
  // `false` tells a Host that was unblocked from one that lost its block, which the Machine's copy would give back.
  return { ok: true, writes: [decide(target, { blocked: false })], steps: ["let it in again"], notes: [] };
}
