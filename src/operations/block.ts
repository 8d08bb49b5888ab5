import { randomUUID } from "node:crypto";
import { HOSTS_NAMESPACE } from "../api/names.ts";
import { SERVICE_ACCOUNTS } from "../api/resources.ts";
import { planBlock, planUnblock } from "../host/transitions/block.ts";
import { CutOffWatch } from "./cut-off.ts";
import { lostMarks } from "./lost-marks.ts";
import type { Operation, Preparation } from "./operation.ts";

export interface BlockWishes {
  readonly keepRunning?: boolean | undefined;
  readonly force?: boolean | undefined;
  readonly preparations?: readonly Preparation[];
}

export function block({ keepRunning = false, force, preparations }: BlockWishes = {}): Operation {
  const id = randomUUID();
  const watch = new CutOffWatch();
  return {
    verb: "block",
    preparations,
    plan(found, author) {
      const plan = planBlock(found, { ...author, id, keepRunning, force });
      return plan.ok && !keepRunning ? { ...plan, notes: [...lostMarks(found.node), ...plan.notes] } : plan;
    },
    ...(!keepRunning && watch.hooks),
    async report(kube, found, { notes }, author) {
      const { name } = found;
      const isRevoked = async () => !(await kube.get(SERVICE_ACCOUNTS, { name, namespace: HOSTS_NAMESPACE }));
      const blocked = (await watch.until(isRevoked))
        ? `Blocked ${name}: it has no account, and Rollcall approves no more certificates for it.`
        : `Recorded the block of ${name}. The controller has not acted on it yet: see "rollcall doctor".`;
      return [blocked, ...(keepRunning ? notes : await watch.follow(kube, found, author))];
    },
  };
}

export function unblock(): Operation {
  return {
    verb: "unblock",
    plan: planUnblock,
    report: (_, { name }, { notes }) => [
      `Recorded that ${name} is unblocked. Follow it with: rollcall wait ${name}`,
      ...notes,
    ],
  };
}
