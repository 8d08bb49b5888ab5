import { randomUUID } from "node:crypto";
import type { Found } from "../diagnosis/read/look-up.ts";
import { identityOf } from "../host/proofs.ts";
import { hasExpired, openReplacement, stateOf } from "../host/state.ts";
import { planReplacement } from "../host/transitions/replace.ts";
import { nothingToDo, refused } from "../host/transitions/transition.ts";
import { firstLabel } from "../net/dns-name.ts";
import { CutOffWatch } from "./cut-off.ts";
import { lostMarks } from "./lost-marks.ts";
import type { Operation, Preparation } from "./operation.ts";

export interface ReplaceWishes {
  /** The new hardware's serial. */
  readonly serial?: string | undefined;
  /** The new serials by host name. A host that already has or awaits its new serial is left as it is. */
  readonly delivery?: ReadonlyMap<string, string> | undefined;
  readonly expiresMs: number;
  readonly force?: boolean | undefined;
  readonly preparations?: readonly Preparation[];
}

export function replacement({ serial, delivery, expiresMs, force, preparations }: ReplaceWishes): Operation {
  const id = randomUUID();
  const watch = new CutOffWatch();
  return {
    verb: "replace",
    preparations,
    ...watch.hooks,
    plan(found, author) {
      const { admitBy, certificates, tpm: tpmMode } = found.fleet.policy;
      const delivered = [found.name, found.nodeName ?? "", firstLabel(found.name)]
        .map((name) => delivery?.get(name))
        .find(Boolean);
      if (delivery !== undefined && delivered === undefined)
        return refused(`the --from file has no serial for ${found.name}`);
      if (delivered !== undefined && hasOrAwaits(delivered, found, author.now)) {
        return nothingToDo(`${found.name} already has or awaits the serial ${delivered}.`);
      }
      const plan = planReplacement(found, {
        ...author,
        id,
        serial: delivered ?? serial,
        expiresAt: new Date(author.now.getTime() + expiresMs),
        force,
        admitBy,
        tpmMode,
        asking: found.asking,
        needsNewMachine: certificates === "MachineApprover",
      });
      return plan.ok ? { ...plan, notes: [...lostMarks(found.node), ...plan.notes] } : plan;
    },
    report: async (kube, found, _, author) => [
      `Recorded the replacement of ${found.name}. Follow it with: rollcall wait ${found.name}`,
      ...(await watch.follow(kube, found, author)),
    ],
  };
}

function hasOrAwaits(serial: string, found: Found, now: Date): boolean {
  const open = openReplacement(stateOf(found));
  return open === undefined ? identityOf(found).serial === serial : open.serial === serial && !hasExpired(open, now);
}
