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
      const [writer, isForeign] = [spec.restoredBy ?? spec.user, spec.action === FOREIGN_APPROVAL];
      entries.push({ name: metadata.name, host: spec.host, writer, isForeign, version });
    }
  }
  const doomed = leastNeededFirst(entries).slice(0, Math.max(0, entries.length - limit));
  for (const { name } of doomed) await kube.delete(HISTORY, { name });
  return doomed.length;
}

interface Summary {
  readonly name: string;
  readonly host: string;
  readonly writer: string;
  readonly isForeign: boolean;
  readonly version: number;
}

/**
 * Entries go from the writer that has the most, and among that writer's the oldest of the host with the most. So
 * neither a busy host nor a user who floods the history can push out the others' records.
 */
export function leastNeededFirst(entries: readonly Summary[]): Summary[] {
  const newestFirst = entries.toSorted((a, b) => b.version - a.version);
  // Those that outsiders can cause all count as one host's.
  const byHost = inTurns(newestFirst, ({ writer, host, isForeign }) => `${writer} ${isForeign ? "" : host}`);
  return inTurns(byHost, ({ writer }) => writer).toReversed();
}

/** The first entry of each group, then the second of each, and so on. */
function inTurns(entries: readonly Summary[], groupOf: (entry: Summary) => string): Summary[] {
  const counts = new Map<string, number>();
  const ranked = entries.map((entry) => {
    const turn = counts.get(groupOf(entry)) ?? 0;
    counts.set(groupOf(entry), turn + 1);
    return { entry, turn };
  });
  return ranked.toSorted((a, b) => a.turn - b.turn).map(({ entry }) => entry);
}
