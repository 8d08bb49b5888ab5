/** Reads what a plan or a backup needs from a cluster. */
import { CONFIGS } from "../../api/config.ts";
import { HISTORY } from "../../api/history.ts";
import { HOSTS } from "../../api/host.ts";
import { CONFIG_NAME, NAMESPACE, REMOVED_HOSTS_NAME } from "../../api/names.ts";
import type { Machine, Node } from "../../api/objects.ts";
import { CONFIG_MAPS, NODES } from "../../api/resources.ts";
import { RETIREMENTS } from "../../api/retirement.ts";
import { listHostMachines } from "../../fleet/live/machine-kind.ts";
import { trimNode } from "../../fleet/live/trim.ts";
import { allRetirements } from "../../host/backup.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { HOST_POOLS } from "../../pools/api/host-pool.ts";
import type { Inventory } from "../inventory.ts";
import type { Cluster } from "../plan/cluster.ts";
import { type Plan, planInventory, reachesNodes } from "../plan/plan.ts";

/** Machines and Nodes are most of a cluster's bytes, so they are read only if the inventory could affect them. */
export async function readPlan(kube: Kube, inventory: Inventory): Promise<Plan> {
  const own = await readOwnObjects(kube, { machines: false, history: inventory.objects.history.length > 0 });
  const plan = planInventory(inventory, own);
  if (!reachesNodes(plan, own)) return plan;
  const [machines, nodes] = await Promise.all([listMachines(kube), listNodes(kube)]);
  const retirements = allRetirements({ records: own.retirements, hosts: [], machines, removed: undefined });
  return planInventory(inventory, { ...own, retirements, machines, nodes });
}

export function readBackup(kube: Kube): Promise<Cluster> {
  return readOwnObjects(kube, { machines: true, history: true });
}

/** A backup is often taken just before an upgrade, so a kind that is not installed yet counts as empty. */
async function readOwnObjects(kube: Kube, also: Record<"machines" | "history", boolean>): Promise<Cluster> {
  const [hosts, config, pools, records = [], removed, machines, history = []] = await Promise.all([
    kube.list(HOSTS),
    kube.get(CONFIGS, { name: CONFIG_NAME }),
    kube.list(HOST_POOLS).catch(ignoring(404)),
    kube.list(RETIREMENTS).catch(ignoring(404)),
    kube.get(CONFIG_MAPS, { namespace: NAMESPACE, name: REMOVED_HOSTS_NAME }),
    also.machines ? listMachines(kube) : [],
    also.history ? kube.list(HISTORY).catch(ignoring(404)) : [],
  ]);
  const retirements = allRetirements({ records, hosts, machines, removed });
  return { hosts, config, pools, retirements, history, machines, nodes: [] };
}

async function listMachines(kube: Kube): Promise<Machine[]> {
  return (await listHostMachines(kube).catch(ignoring(404))) ?? [];
}

async function listNodes(kube: Kube): Promise<Node[]> {
  const nodes: Node[] = [];
  for await (const { items } of kube.pages(NODES)) nodes.push(...items.map(trimNode));
  return nodes;
}
