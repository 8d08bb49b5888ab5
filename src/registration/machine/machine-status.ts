/** A Machine's whole status, in one write: addresses, link, phase, provider state and conditions. */
import { CONDITIONS, withConditions } from "../../api/conditions.ts";
import { ANNOTATIONS, LINKER } from "../../api/names.ts";
import type { Machine, MachineStatus } from "../../api/objects.ts";
import type { Refusal } from "../../api/refusal.ts";
import { type Fleet, isHostMachine, stateOfMachine } from "../../fleet/fleet.ts";
import { cutOffOf, underBlock } from "../../host/state.ts";
import { findLink, type Link } from "./link.ts";
import { promote, type Promotion, unchanged, withoutOpenNames } from "./promote.ts";
import { claimantOf } from "./validate.ts";

export interface MachinePlan {
  readonly status: MachineStatus;
  readonly refusals: readonly Refusal[];
}

const NO_NODE: Link = { ok: true, node: undefined };

export function planMachine(machine: Machine, fleet: Fleet, now: Date): MachinePlan {
  const claimant = claimantOf(machine, fleet);
  const before = machine.status ?? {};
  const hostState = stateOfMachine(machine, fleet);
  const { state } = underBlock(hostState);
  // With its Host deleted, or not yet given its pin back, there is nothing to check a claim against.
  const isFrozen = state === "orphaned" || state === "restoring";
  // A finalizer may keep a removed host's Machine for long, and its addresses should be free meanwhile.
  const isRemoved = state === "orphaned" && machine.metadata.deletionTimestamp !== undefined;
  const isEmptied = state === "replacing" || isRemoved || cutOffOf(hostState) !== undefined;

  let promotion: Promotion = isEmptied ? { addresses: [], promotedTypes: [] } : unchanged(machine);
  let link = NO_NODE;
  if (!isFrozen && !isEmptied) {
    promotion = promote(claimant, fleet, now);
    link = findLink(
      { ...claimant, machine: { ...machine, status: { ...before, addresses: [...promotion.addresses] } } },
      fleet,
    );
  }

  const nodeRef = state === "replacing" ? undefined : nodeRefFor(link, before.nodeRef);
  const addresses = nodeRef ? [...promotion.addresses] : withoutOpenNames(promotion.addresses, claimant, fleet);
  const { promotedTypes, refusal } = promotion;
  const promoted = { ok: true, reason: "Promoted", message: promotedTypes.join(", ") };
  const observations = {
    [CONDITIONS.addressesPromoted]: promotedTypes.length > 0 ? promoted : undefined,
    [CONDITIONS.addressesValid]: refusal,
    [CONDITIONS.nodeLinked]: link.ok ? undefined : link,
  };
  const status: MachineStatus = {
    ...before,
    nodeRef,
    addresses: emptyAs(before.addresses, addresses),
    conditions: emptyAs(before.conditions, withConditions(before.conditions, observations, now)),
    phase: phaseFor(machine, nodeRef, fleet),
    providerStatus: providerStatusFor(machine),
  };
  return { status, refusals: [refusal, link].filter((result) => result?.ok === false) };
}

function nodeRefFor(link: Link, current: MachineStatus["nodeRef"]): MachineStatus["nodeRef"] {
  if (!link.ok || link.node === undefined) return current;
  const { name, uid } = link.node.metadata;
  return current?.name === name && current.uid === uid ? current : { kind: "Node", name, uid };
}

/** An empty list and an absent one mean the same, so neither is rewritten as the other. */
function emptyAs<T>(before: T[] | undefined, after: T[]): T[] | undefined {
  return after.length === 0 && before?.length !== 0 ? undefined : after;
}

/** Only on request: one master Machine in phase Running changes how the etcd operator admits members. */
function phaseFor({ metadata, status }: Machine, nodeRef: MachineStatus["nodeRef"], fleet: Fleet): string | undefined {
  const request = metadata.annotations?.[ANNOTATIONS.managePhase];
  if (request === undefined || /^(false|f|no|off|0)$/i.test(request.trim())) return status?.phase;
  if (!nodeRef?.name) return "Provisioned";
  const uid = fleet.node(nodeRef.name)?.metadata.uid;
  return uid !== undefined && uid === (nodeRef.uid ?? uid) ? "Running" : "Failed";
}

function providerStatusFor({ metadata, status }: Machine): MachineStatus["providerStatus"] {
  const instanceState = metadata.annotations?.[ANNOTATIONS.providerState];
  const { instanceState: _replaced, providedBy = LINKER, ...foreign } = status?.providerStatus ?? {};
  const isOurs = providedBy === LINKER && Object.keys(foreign).length === 0;
  return instanceState !== undefined && isOurs ? { instanceState, providedBy } : status?.providerStatus;
}

/** A Machine that is being deleted is left alone, unless it is a host's: a finalizer must not stop that host's upkeep. */
export function isTended(machine: Machine, fleet: Fleet): boolean {
  return machine.metadata.deletionTimestamp === undefined || isHostMachine(machine, fleet);
}
