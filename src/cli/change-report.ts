import { Caches } from "../controller/caches.ts";
import { describeChanges } from "../controller/changes.ts";
import type { Kube } from "../kube/client.ts";
import { counted } from "./terminal.ts";

/** What a writing controller would do to the cluster as it is now, as lines to print. */
export async function reportChanges(kube: Kube): Promise<string[]> {
  const caches = new Caches();
  await Promise.all(caches.all().map((cache) => cache.load(kube)));
  const changes = describeChanges(caches);
  const seen = [
    counted(caches.machines.size, "Machine"),
    counted(caches.nodes.size, "Node"),
    counted(caches.csrs.size, "CSR"),
  ];
  const verdict = changes.length === 0 ? "nothing would change" : counted(changes.length, "difference");
  return [...changes, `Looked at ${seen.join(", ")}: ${verdict}.`];
}
