import { eventAbout } from "../api/event.ts";
import { HOSTS } from "../api/host.ts";
import { EVENTS } from "../api/resources.ts";
import { isKnown, unknownName } from "../diagnosis/read/look-up.ts";
import { isRetired } from "../host/retirement.ts";
import { planRemoval } from "../host/transitions/remove.ts";
import { nothingToDo } from "../host/transitions/transition.ts";
import { whoAmI } from "../kube/who-am-i.ts";
import { CutOffWatch } from "./cut-off.ts";
import type { Operation, Preparation } from "./operation.ts";
import { resourceFor } from "./writes.ts";

export interface RemoveWishes {
  readonly force?: boolean | undefined;
  readonly preparations?: readonly Preparation[];
}

export function removal({ force, preparations }: RemoveWishes): Operation {
  const watch = new CutOffWatch();
  return {
    verb: "remove",
    takesUnknown: true,
    preparations,
    ...watch.hooks,
    plan(found, author) {
      if (isKnown(found)) return planRemoval(found, { ...author, force });
      if (isRetired(`host:${found.name}`, found.retirements)) return nothingToDo(`${found.name} is already removed.`);
      throw unknownName(found);
    },
    async report(kube, found, { writes }, author) {
      const { name, host, fleet } = found;
      const by = await whoAmI(kube);
      const deleted = writes.filter((write) => write.do === "delete");
      const titles = deleted.map(({ kind, object }) => `${kind} ${object.metadata.name}`);
      const subject = { resource: HOSTS, metadata: host?.metadata ?? { name } };
      const news = {
        type: "Normal",
        reason: "Removed",
        message: `deleted ${titles.join(", ")}, by the command of ${by}`,
      } as const;
      await kube.create(EVENTS, eventAbout(subject, news, `${name} ${Date.now()}`, new Date()));

      const held = await Promise.all(
        deleted.map(async ({ kind, object: { metadata } }) => {
          const live = metadata.finalizers && (await kube.get(resourceFor(kind, fleet.machineKind), metadata));
          const finalizers = live?.metadata.finalizers?.join(", ");
          return finalizers ? `${kind} ${metadata.name} stays until the finalizer ${finalizers} is taken off it.` : [];
        }),
      );
      return [
        `Removed ${name}. Take it out of your inventory, and wipe the host if it ever joined.`,
        ...(await watch.follow(kube, found, author)),
        ...held.flat(),
      ];
    },
  };
}
