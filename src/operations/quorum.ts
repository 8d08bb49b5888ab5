/** Keeps a command from taking more control-plane nodes out than etcd can spare. */
import { CONTROL_PLANE_LABELS, isReady } from "../api/objects.ts";
import { NODES } from "../api/resources.ts";
import { type Found, lookUp } from "../diagnosis/read/look-up.ts";
import { mayBeMaster, quorumProblem } from "../host/role.ts";
import type { Kube } from "../kube/client.ts";

export async function checkQuorum(kube: Kube, found: readonly Found[]): Promise<void> {
  const leaving = found.filter(({ host, node }) => isReady(node) && mayBeMaster(host, node));
  if (leaving[0] === undefined) return;
  const lists = CONTROL_PLANE_LABELS.map((labelSelector) => kube.list(NODES, { labelSelector }));
  const names = new Set((await Promise.all(lists)).flat().map(({ metadata }) => metadata.name));
  const all = [...leaving, ...(await lookUp(kube, [...names]))];
  const problem = quorumProblem(all, leaving, leaving[0].fleet.policy.controlPlaneSize);
  if (problem !== undefined) throw new Error(`${problem}, so no node was taken out`);
}
