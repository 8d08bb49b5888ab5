/** Reading the history, oldest first. */
import { HISTORY, type HistoryEntry } from "../api/history.ts";
import { LABELS } from "../api/names.ts";
import { acceptsName } from "../host/names.ts";
import type { Kube } from "../kube/client.ts";
import { firstLabel } from "../net/dns-name.ts";

/** With a name: the entries of that host, under its short or its full name, and under the names that it had before. */
export async function readHistory(kube: Kube, name?: string): Promise<HistoryEntry[]> {
  if (name === undefined) return oldestFirst(await kube.list(HISTORY));
  const found = new Map<string, HistoryEntry>();
  const names = new Set([name]);
  for (const each of names) {
    const entries = await kube.list(HISTORY, { labelSelector: `${LABELS.host}=${firstLabel(each)}` });
    for (const entry of entries.filter(({ spec }) => acceptsName(each, spec.host) || acceptsName(spec.host, each))) {
      found.set(entry.metadata.name, entry);
      if (entry.spec.formerName !== undefined) names.add(entry.spec.formerName);
    }
  }
  return oldestFirst([...found.values()]);
}

/** Times are in whole seconds, and within one the order of storage decides. */
function oldestFirst(entries: readonly HistoryEntry[]): HistoryEntry[] {
  const stored = ({ metadata }: HistoryEntry) => Number(metadata.resourceVersion);
  return entries.toSorted((a, b) => Date.parse(a.spec.at) - Date.parse(b.spec.at) || stored(a) - stored(b));
}
