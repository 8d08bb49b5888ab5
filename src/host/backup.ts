/** What a backup holds of a host's life cycle, and what of that may be restored. */
import type { Host, Pin } from "../api/host.ts";
import type { ConfigMap, Machine } from "../api/objects.ts";
import type { Retirement } from "../api/retirement.ts";
import { recordedPin } from "./pin.ts";
import { type Retirements, type Term, termsOf } from "./retirement.ts";
import { type HostRecords, knownPin, pinOf, stateOf, underBlock } from "./state.ts";
import { storedAsRemoved, storedOnHost, storedOnMachine } from "./stored.ts";

export interface Sources {
  readonly records: readonly Retirement[];
  readonly hosts: readonly Host[];
  readonly machines: readonly Machine[];
  /** The ConfigMap `removed-hosts`. */
  readonly removed: ConfigMap | undefined;
}

/** Everything that is retired, each thing once, whether or not the controller has made its record yet. */
export function allRetirements({ records, hosts, machines, removed }: Sources): Retirement[] {
  const all = [...storedAsRemoved(removed), ...machines.flatMap(storedOnMachine), ...hosts.flatMap(storedOnHost)];
  return [...new Map([...all, ...records].map((each) => [each.metadata.name, each])).values()];
}

export function indexRetirements(all: readonly Retirement[]): Retirements {
  const byTerm = new Map<Term, Retirement[]>();
  for (const each of all) {
    for (const term of termsOf(each)) if (!byTerm.get(term)?.push(each)) byTerm.set(term, [each]);
  }
  const recorded = new Set(all.filter(({ metadata }) => metadata.uid).map(({ metadata }) => metadata.name));
  return { find: (term) => byTerm.get(term) ?? [], isRecorded: (name) => recorded.has(name) };
}

/**
 * The backup's pin, if it may be written to the Host in `records`. What the cluster knows always wins: a pin that the
 * Host or its Machine has, a retirement, and a replacement that was recorded since.
 */
export function pinToRestore(backedUp: Host, records: HostRecords & { readonly host: Host }): Pin | undefined {
  const pin = recordedPin(backedUp);
  const state = underBlock(stateOf(records));
  if (pin === undefined || knownPin(state) !== undefined) return undefined;
  const known = [pin.replacementID, backedUp.spec?.replacement?.id];
  if (state.state === "replacing" && !known.includes(state.replacement.id)) return undefined;
  const restored = stateOf({ ...records, host: { ...records.host, status: pin } });
  return pinOf(restored) && pin;
}
