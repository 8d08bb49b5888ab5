import { randomUUID } from "node:crypto";
import type { Node } from "../api/objects.ts";
import { planReplacement } from "../host/transitions/replace.ts";
import { ownedKeys } from "../registration/node/owned-keys.ts";
import type { Operation } from "./operation.ts";

export interface ReplaceWishes {
  /** The new hardware's serial, by the name of the Host. */
  readonly serialOf?: (name: string) => string | undefined;
  readonly expiresMs: number;
  readonly force?: boolean | undefined;
}

export function replacement({ serialOf, expiresMs, force }: ReplaceWishes): Operation {
  const id = randomUUID();
  return {
    verb: "replace",
    plan(found, author) {
      const { admitBy, certificates } = found.fleet.policy;
      const plan = planReplacement(found, {
        ...author,
        id,
        serial: serialOf?.(found.name),
        expiresAt: new Date(author.now.getTime() + expiresMs),
        force,
        admitBy,
        needsNewMachine: certificates === "MachineApprover",
      });
      return plan.ok ? { ...plan, notes: [...lostLabels(found.node), ...plan.notes] } : plan;
    },
    report: (_, { name }) => [`Recorded the replacement of ${name}. Follow it with: rollcall wait ${name}`],
  };
}

/** Those that are not ours, and that kubelet and the platform do not set again by themselves. */
export function lostLabels(node: Node | undefined): string[] {
  const ours = node === undefined ? [] : ownedKeys(node).labels;
  const isPlatforms = (key: string) =>
    /^((beta\.)?kubernetes\.io|.*\b(openshift\.io|ovn\.org))\/|^node-role.*\/(worker|master|control-plane)$/.test(key);
  const lost = Object.keys(node?.metadata.labels ?? {}).filter((key) => !ours.includes(key) && !isPlatforms(key));
  if (lost.length === 0) return [];
  return [`These labels are not in the Host's nodeLabels, so Rollcall will not restore them: ${lost.join(", ")}`];
}
