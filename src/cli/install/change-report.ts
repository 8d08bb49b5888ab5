import { addressesOfType } from "../../api/objects.ts";
import { describeChanges } from "../../controller/telemetry/changes.ts";
import { outsidePolicy } from "../../diagnosis/health.ts";
import { CachedFleet } from "../../fleet/live/cached-fleet.ts";
import { Caches } from "../../fleet/live/caches.ts";
import { machineKindOf } from "../../fleet/live/machine-kind.ts";
import type { Kube } from "../../kube/client.ts";
import { counted } from "../../text/lists.ts";

/** What a writing controller would do to the cluster as it is now, as lines to print. */
export async function reportChanges(kube: Kube): Promise<string[]> {
  const caches = new Caches(await machineKindOf(kube));
  await Promise.all(caches.all().map((cache) => cache.load(kube)));
  const changes = describeChanges(caches);
  const seen = [
    counted(caches.machines.size, "Machine"),
    counted(caches.nodes.size, "Node"),
    counted(caches.csrs.size, "CSR"),
  ];
  const verdict = changes.length === 0 ? "nothing would change" : counted(changes.length, "difference");
  const nodes = [...caches.nodes.values()].map((node) => ({
    name: node.metadata.name,
    address: addressesOfType(node, "InternalIP")[0] ?? "",
  }));
  const outside = outsidePolicy(nodes, new CachedFleet(caches).policy).map((line) => `  ${line}`);
  const heading =
    'The addresses or names of these Nodes would be refused, until you correct the policy with "oc edit rollcallconfig cluster":';
  return [
    ...changes,
    `Looked at ${seen.join(", ")}: ${verdict}.`,
    ...(outside.length > 0 ? [heading, ...outside] : []),
  ];
}
