import { randomUUID } from "node:crypto";
import { HOSTS } from "../api/host.ts";
import type { Found } from "../diagnosis/read/look-up.ts";
import { hardwareOf, identityOf } from "../host/proofs.ts";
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
  /** The Host that has each serial. Hosts that get new hardware in this command give up theirs, so two can exchange boards. */
  const holders = new Map<string | undefined, string>();
  return {
    verb: "replace",
    preparations,
    ...watch.hooks,
    async gather(kube, found) {
      if ((serial ?? delivery) === undefined) return;
      const leaving = new Set(found.map(({ name }) => name));
      for (const host of await kube.withCachedLists().list(HOSTS)) {
        if (!leaving.has(host.metadata.name)) holders.set(hardwareOf({ host }).serial, host.metadata.name);
      }
    },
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
      const newSerial = delivered ?? serial;
      const plan = planReplacement(found, {
        ...author,
        id,
        serial: newSerial,
        serialHolder: newSerial && holders.get(newSerial),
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
      ...(serial === undefined || serial === found.host?.spec?.match?.serial
        ? []
        : ["Put its new serial in your inventory."]),
      ...(await watch.follow(kube, found, author)),
    ],
  };
}

function hasOrAwaits(serial: string, found: Found, now: Date): boolean {
  const open = openReplacement(stateOf(found));
  return open === undefined ? identityOf(found).serial === serial : open.serial === serial && !hasExpired(open, now);
}
