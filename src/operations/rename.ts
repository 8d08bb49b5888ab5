import { randomUUID } from "node:crypto";
import { InputError } from "../api/input-error.ts";
import { type Found, isKnown, lookUp, unknownName } from "../diagnosis/read/look-up.ts";
import { isUsableHostName } from "../host/names.ts";
import { departureOf } from "../host/retirement.ts";
import { openRenaming, planRename } from "../host/transitions/rename.ts";
import { nothingToDo } from "../host/transitions/transition.ts";
import type { Kube } from "../kube/client.ts";
import { CutOffWatch } from "./cut-off.ts";
import { lostMarks } from "./lost-marks.ts";
import type { Operation, Preparation } from "./operation.ts";

export interface RenameWishes {
  readonly to: string;
  readonly force?: boolean | undefined;
  readonly preparations?: readonly Preparation[];
}

/** For one host. */
export function renaming({ to, force, preparations }: RenameWishes): Operation {
  const id = randomUUID();
  const watch = new CutOffWatch();
  let next: Found | undefined;
  const lookAtNewName = async (kube: Kube) => void ([next] = await lookUp(kube, [to]));

  return {
    verb: "rename",
    takesUnknown: true,
    preparations,
    gather: lookAtNewName,
    async check(kube, found) {
      await Promise.all([lookAtNewName(kube), watch.hooks.check?.(kube, found)]);
    },
    survey: async (kube, found) => [...((await watch.hooks.survey?.(kube, found)) ?? []), ...lostMarks(found.node)],
    plan(found, author) {
      if (next === undefined || !isUsableHostName(to, found.fleet.policy.clusterDomain)) {
        throw new InputError(`a node cannot be named ${to}`);
      }
      if (isKnown(found) || openRenaming(found, next)) return planRename(found, next, { ...author, id, force });
      const wasRenamed = departureOf(found.name, found.retirements)?.cause === "Renamed";
      if (wasRenamed) return nothingToDo(`${found.name} is already renamed: see "rollcall history ${found.name}".`);
      throw unknownName(found);
    },
    async report(kube, found, _, author) {
      return [
        `Renamed ${found.name} to ${to}. Change the name in your inventory, and in DHCP and DNS.`,
        ...(await watch.follow(kube, found, author)),
        `On the host, run "hostnamectl set-hostname ${to}" and reboot. Follow it with: rollcall wait ${to}`,
      ];
    },
  };
}
