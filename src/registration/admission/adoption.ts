/** Which running nodes are adopted without an operator's word. */
import type { Node } from "../../api/objects.ts";
import { type Refusal, refuse } from "../../api/refusal.ts";
import type { Fleet } from "../../fleet/fleet.ts";
import { isOnlyUnblocked } from "../../host/listing.ts";
import { hostForName } from "../../host/names.ts";
import { isProvedMaster, oldestFirst } from "../../host/role.ts";
import { stateOf, type Target } from "../../host/state.ts";

export function checkAdoption(name: string, target: Target, fleet: Fleet): Refusal | undefined {
  if (!fleet.policy.exists) return refuse("NotListed", "no node is adopted without a RollcallConfig");
  // The installer's bootstrap node approves every CSR, so having a Node does not show that a host is wanted.
  const isUnlisted = stateOf(target).state === "unlisted" || isOnlyUnblocked(target.host);
  if (!isUnlisted || !fleet.hasInventory) return undefined;
  // Somebody with rights in the cluster made Metal3's Machine, which is as good as a listing.
  if (fleet.foreignMachines(name).length > 0) return undefined;
  if (unlistedMasters(fleet).some(({ metadata }) => metadata.name === name)) return undefined;
  return refuse("NotListed", `Node ${name} keeps running, and no Host lists it`);
}

/** Inventories often leave the masters out. The oldest take the places that listed and adopted ones leave free. */
function unlistedMasters(fleet: Fleet): Node[] {
  const labelled = fleet.controlPlaneNodes();
  const owners = labelled.map(({ metadata }) => hostForName(metadata.name, fleet));
  const known = owners.filter((host, index) => host !== undefined && isProvedMaster(host, labelled[index]));
  const taken = new Set([...known, ...fleet.controlPlaneHosts()]).size;
  return labelled
    .filter((_, index) => owners[index] === undefined)
    .toSorted(oldestFirst)
    .slice(0, Math.max(0, fleet.policy.controlPlaneSize - taken));
}
