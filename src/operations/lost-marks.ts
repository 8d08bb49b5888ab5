import type { Node } from "../api/objects.ts";
import { taintId } from "../registration/node/labels.ts";
import { ownedKeys } from "../registration/node/owned-keys.ts";

/** The labels and taints that are not ours, and that kubelet and the platform do not set again by themselves. */
export function lostMarks(node: Node | undefined): string[] {
  if (node === undefined) return [];
  const ours = ownedKeys(node);
  const isPlatforms = (key: string) =>
    /^((beta\.|node\.)?kubernetes\.io|node\.openshift\.io)\/|^node-role.*\/(worker|master|control-plane)$/.test(key);
  const lost = [
    ...Object.keys(node.metadata.labels ?? {}).filter((key) => !ours.labels.includes(key)),
    ...(node.spec?.taints ?? []).map(taintId).filter((id) => !ours.taints.includes(id)),
  ].filter((key) => !isPlatforms(key.replace(/:.*/, "")));
  if (lost.length === 0) return [];
  return [`Rollcall did not set these labels and taints of the Node, and will not restore them: ${lost.join(", ")}`];
}
