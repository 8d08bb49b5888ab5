/** Writing a Node's labels and taints, even against its kubelet's will. */
import type { Node } from "../../api/objects.ts";
import { refuse } from "../../api/refusal.ts";
import { NODES } from "../../api/resources.ts";
import { hasStatus, ignoring } from "../../kube/api-error.ts";
import type { MergePatch } from "../../kube/client.ts";
import { mergePatch } from "../../kube/merge-patch.ts";
import { keyByKey, wholesale } from "../../registration/node/insist.ts";
import { planNode } from "../../registration/node/node-plan.ts";
import type { Context } from "../shared/context.ts";

/** Resolves with the Node as it was written, if it was. */
export async function writeNode(ctx: Context, node: Node, patch: MergePatch): Promise<Node | undefined> {
  try {
    // Conditional, because the taints are written as one list.
    return await ctx.kube.patch(NODES, node.metadata, patch).catch(ignoring(404));
  } catch (error) {
    if (!hasStatus(error, 409, 422)) throw error;
    return insist(ctx, node.metadata.name);
  }
}

async function insist({ kube, fleet, recorder }: Context, name: string): Promise<Node | undefined> {
  // The cache lacks the values of some annotations, and the controller may list Nodes but not get one.
  const [node] = await kube.list(NODES, { fieldSelector: `metadata.name=${name}` });
  const cached = fleet.node(name);
  if (node === undefined || node.metadata.uid !== cached?.metadata.uid) return undefined;
  const plan = planNode(node, fleet);
  if (plan === undefined || mergePatch(plan.before, plan.after) === undefined) return undefined;

  const written = await kube.jsonPatch(NODES, { name }, keyByKey(node, plan)).catch(ignoring(422));
  if (written !== undefined) return written;
  const { steps, dropped } = wholesale(node, plan);
  const cleared = await kube.jsonPatch(NODES, { name }, steps);
  if (dropped.length > 0) {
    const message = `removed ${dropped.length} of its annotations, which left no room for Rollcall's own`;
    recorder.refusal({ resource: NODES, metadata: node.metadata }, refuse("NodePadded", message));
  }
  return cleared;
}
