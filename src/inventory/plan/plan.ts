/** What applying an inventory would do to a cluster, as data that a terminal or a page can show. */
import { isDeepStrictEqual } from "node:util";
import { DEFAULT_ADMIT_BY } from "../../api/config.ts";
import type { Host } from "../../api/host.ts";
import { indexRetirements } from "../../host/backup.ts";
import { expectedMatch, identityOf } from "../../host/proofs.ts";
import { type HostRecords, pinOf, stateOf } from "../../host/state.ts";
import { type Clash, clashesAmong, identitiesOf, type IdentityFields, listedIdentity } from "../identities.ts";
import { type Entry, type Inventory, neverAdmitted } from "../inventory.ts";
import { changesAnything, type HostChange, hostChange } from "./change.ts";
import { byName, type Cluster, recordsIn } from "./cluster.ts";
import { type Hazard, hazardsOf } from "./hazards.ts";
import { planRestore, type Restore } from "./restore.ts";

export interface PlannedHost extends HostChange {
  readonly entry: Entry;
  /** What the change was planned against, with the backup's Retirements. */
  readonly records: HostRecords;
}

export interface Plan extends Restore {
  readonly hosts: readonly PlannedHost[];
  /** If there are any, the plan must not be carried out. */
  readonly problems: readonly string[];
  /** If there are any, somebody must agree first. */
  readonly hazards: readonly Hazard[];
  /** The cluster's Hosts that the inventory does not list. */
  readonly unlisted: readonly Host[];
}

export type Changes = Pick<Plan, "retirements" | "config" | "history" | "hosts" | "pools">;

export function planInventory(inventory: Inventory, cluster: Cluster): Plan {
  const restore = planRestore(inventory, cluster);
  const recordsOf = recordsIn(cluster);
  const retirements = indexRetirements([...cluster.retirements, ...restore.retirements]);
  const listed = inventory.entries.map((entry): PlannedHost => {
    const records = { ...recordsOf(entry.host.metadata.name), retirements };
    return { entry, records, ...hostChange(entry.host, records) };
  });
  const names = byName(listed.map(({ host }) => host));
  const unlisted = cluster.hosts.filter(({ metadata }) => !names.has(metadata.name));
  const others = unlisted.map((host) => ({ host, records: { ...recordsOf(host.metadata.name), retirements } }));

  const clashes = newClashes(listed, others);
  // A backup may be older than a host's new name, and then the cluster knows better.
  const outdated = clashes.filter(({ owner }) => isRestored(owner));
  const skipped = new Set(outdated.map(({ owner }) => owner));
  const hosts = listed.filter((each) => !skipped.has(each));

  const before = { config: cluster.config, pools: cluster.pools ?? [] };
  const after = { config: restore.config?.config ?? before.config, pools: [...before.pools, ...restore.pools] };
  const touchesAll = restore.config !== undefined || restore.pools.length + restore.retirements.length > 0;
  const hazards = (touchesAll ? [...hosts, ...others] : hosts.filter(changesAnything)).flatMap(({ host, records }) => {
    const { name } = host.metadata;
    return hazardsOf(name, { ...recordsOf(name), ...before }, { ...records, host, ...after });
  });

  const results = hosts.map(({ entry, host, pin }) => ({ ...entry, host: { ...host, status: pin ?? host.status } }));
  const warnings = [
    ...neverAdmitted(results, after.config?.spec?.admitBy ?? DEFAULT_ADMIT_BY),
    ...outdated.map((clash) => `${describe(clash)}, so ${clash.owner.host.metadata.name} is not restored`),
    ...hosts
      .filter(({ superseded }) => superseded.length > 0)
      .map(({ entry, host, superseded }) => {
        return `${entry.place}: the cluster's own ${superseded.join(", ")} for ${host.metadata.name} differs from the file's, and stays as it is`;
      }),
    ...restore.warnings,
  ];
  const problems = [...clashes.filter(({ owner }) => !skipped.has(owner)).map(describe), ...takenNames(hosts, cluster)];
  return { ...restore, hosts, problems, hazards, warnings, unlisted };
}

/** Whether a plan that was made without Machines and Nodes must be made again with them. */
export function reachesNodes(plan: Plan, { pools = [] }: Cluster): boolean {
  const isHarmless = (section: string) => section === "annotations" || (section === "labels" && pools.length === 0);
  const reaches = ({ verb, differences, pin, superseded }: PlannedHost) =>
    verb === "create" ||
    pin !== undefined ||
    superseded.length > 0 ||
    !differences.every(({ section }) => isHarmless(section));
  return plan.config !== undefined || plan.pools.length + plan.retirements.length > 0 || plan.hosts.some(reaches);
}

/** Whether whoever agreed to one plan would see nothing new in the other. */
export function isSamePlan(a: Plan, b: Plan): boolean {
  const shown = ({ hosts, hazards, problems, retirements, config, pools }: Plan) => [
    hosts.map(({ entry, verb, differences, pin }) => [entry.place, verb, differences, pin]),
    [hazards, problems, retirements, config?.differences, pools],
  ];
  return isDeepStrictEqual(shown(a), shown(b));
}

type Party = { readonly host: Host; readonly records: HostRecords } & Partial<Pick<PlannedHost, "entry" | "verb">>;

function isRestored({ verb, entry }: Party): boolean {
  return verb === "create" && entry?.isStored === true;
}

/** The identities that the inventory gives a Host, and that another will have too. Two Hosts may swap theirs. */
function newClashes(listed: readonly PlannedHost[], others: readonly Party[]): Clash<Party>[] {
  if (listed.every(({ verb }) => verb === "keep")) return [];
  const all = [...others, ...listed].flatMap((party: Party) => {
    const had = wholeIdentity(party.records, party.records.host);
    const will = wholeIdentity(party.records, party.host);
    const losesUuid = had.uuid !== undefined && will.uuid === undefined;
    return identitiesOf(party, will).map((each) => ({
      ...each,
      isNew: ![had[each.field]].flat().includes(each.value) || (each.field === "serial" && losesUuid),
    }));
  });
  const newLast = [...all.filter(({ isNew }) => !isNew), ...all.filter(({ isNew }) => isNew)];
  return clashesAmong(newLast).filter(({ owner, holder, isNew }) => {
    // Hosts that were exported with one serial are restored as they were.
    const wereTwins =
      owner.verb === "create" && holder.entry !== undefined && (isRestored(owner) || isRestored(holder));
    return isNew && !wereTwins;
  });
}

/** A new Host that is named as another Host's node could never have a node of its own. */
function takenNames(planned: readonly PlannedHost[], { hosts }: Cluster): string[] {
  const owners = new Map(hosts.map((host) => [pinOf(stateOf({ host }))?.nodeName, host.metadata.name]));
  return planned.flatMap((each) => {
    const { name } = each.host.metadata;
    const owner = each.verb === "create" && !isRestored(each) ? owners.get(name) : undefined;
    return owner === undefined
      ? []
      : `${each.entry.place}: ${name} is the node of the Host ${owner}, so list it as ${owner}`;
  });
}

/** The identities in the Host's spec, with the gaps filled from what its pinned host has presented. */
function wholeIdentity(records: HostRecords, host: Host | undefined): IdentityFields {
  const pin = pinOf(stateOf(records));
  const { bmc, address = pin && records.host?.status?.addresses } = host ? listedIdentity(host) : {};
  const presented = { keyFingerprint: pin?.keyFingerprint, tpm: pin?.tpm, ...identityOf(records) };
  return { ...presented, ...expectedMatch({ ...records, host }), bmc, address };
}

function describe({ owner, holder, field, value }: Clash<Party>): string {
  return `${owner.entry?.place}: ${field} "${value}" belongs to the Host ${holder.host.metadata.name}`;
}
