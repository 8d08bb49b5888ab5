import { randomUUID } from "node:crypto";
import { planReplacement } from "../host/transitions/replace.ts";
import { CutOffWatch, lostMarks } from "./cut-off.ts";
import type { Operation, Preparation } from "./operation.ts";

export interface ReplaceWishes {
  /** The new hardware's serial, by the name of the Host. */
  readonly serialOf?: (name: string) => string | undefined;
  readonly expiresMs: number;
  readonly force?: boolean | undefined;
  readonly preparations?: readonly Preparation[];
}

export function replacement({ serialOf, expiresMs, force, preparations }: ReplaceWishes): Operation {
  const id = randomUUID();
  const watch = new CutOffWatch();
  return {
    verb: "replace",
    preparations,
    ...watch.hooks,
    plan(found, author) {
      const { admitBy, certificates, tpm: tpmMode } = found.fleet.policy;
      const plan = planReplacement(found, {
        ...author,
        id,
        serial: serialOf?.(found.name),
        expiresAt: new Date(author.now.getTime() + expiresMs),
        force,
        admitBy,
        tpmMode,
        asking: found.asking,
        needsNewMachine: certificates === "MachineApprover",
      });
      return plan.ok ? { ...plan, notes: [...lostMarks(found.node), ...plan.notes] } : plan;
    },
    report: async (kube, found) => [
      `Recorded the replacement of ${found.name}. Follow it with: rollcall wait ${found.name}`,
      ...(await watch.follow(kube, found)),
    ],
  };
}
