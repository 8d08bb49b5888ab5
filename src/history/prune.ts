/** Keeping the history within its limit. */
import { HISTORY } from "../api/history.ts";
import { type Kube, pathOf } from "../kube/client.ts";

/** Outsiders can cause this one, wherever something approves every CSR. */
export const FOREIGN_APPROVAL = "ForeignApproval";

/** Resolves with how many entries it deleted. Within the limit it costs one small request. */
export async function pruneHistory(kube: Kube, limit: number): Promise<number> {
  const first = await kube.transport.json<{ metadata: { remainingItemCount?: number } }>({
    method: "GET",
    path: pathOf(HISTORY, {}, undefined, { limit: 1 }),
  });
  if (1 + (first.metadata.remainingItemCount ?? 0) <= limit) return 0;
  const entries: Summary[] = [];
  for await (const { items } of kube.pages(HISTORY)) {
    for (const { metadata, spec } of items) {
      const version = Number(metadata.resourceVersion);
      entries.push({ name: metadata.name, host: spec.host, isForeign: spec.action === FOREIGN_APPROVAL, version });
    }
  }
  const doomed = leastNeededFirst(entries).slice(0, Math.max(0, entries.length - limit));
  for (const { name } of doomed) await kube.delete(HISTORY, { name });
  return doomed.length;
}

interface Summary {
  readonly name: string;
  readonly host: string;
  readonly isForeign: boolean;
  readonly version: number;
}

/** The oldest entries of the hosts with the most go first, so that one busy host cannot push out the others' records. */
function leastNeededFirst(entries: readonly Summary[]): Summary[] {
  const counts = new Map<string, number>();
  const ranked = entries
    .toSorted((a, b) => b.version - a.version)
    .map((entry) => {
      // Those that outsiders can cause all count as one host's.
      const group = entry.isForeign ? "" : entry.host;
      const newer = counts.get(group) ?? 0;
      counts.set(group, newer + 1);
      return { ...entry, newer };
    });
  return ranked.toSorted((a, b) => b.newer - a.newer || a.version - b.version);
}
