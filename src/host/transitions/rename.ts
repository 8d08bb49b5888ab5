/**
 * Moving a worker's pin and listing to a Host of another name. Both Hosts are blocked and carry `spec.renaming` until
 * the old one is gone, so the key is never welcome twice, and a run that was cut short can go on from either.
 */
import type { Host, Renaming } from "../../api/host.ts";
import { timestamp } from "../../api/objects.ts";
import { contestedBy } from "../contest.ts";
import { nameToCutOff } from "../cut-off.ts";
import { recordedPin } from "../pin.ts";
import { expectedMatch, identityOf } from "../proofs.ts";
import { dated, retirementsOf } from "../retirement.ts";
import { mayBeMaster } from "../role.ts";
import { activePin, cutOffOf, isBlocked, pinOf, stateOf, type Target } from "../state.ts";
import { storedOnHost, storedOnMachine } from "../stored.ts";
import { undoBlockFirst } from "./approve.ts";
import { deletionOf } from "./remove.ts";
import { templateOf } from "./replace.ts";
import {
  type Author,
  checkNotMetal3,
  checkNotReady,
  credentialsOf,
  cutOffSteps,
  decide,
  entryBy,
  refused,
  type Transition,
  type Write,
} from "./transition.ts";

export interface RenameRequest extends Author {
  readonly id: string;
  readonly force: boolean | undefined;
}

/** The rename between these two that was begun and not finished. */
export function openRenaming(old: Target, next: Target): Renaming | undefined {
  const isBetween = (each?: Renaming) => each?.from === old.name && each.to === next.name;
  const [ofOld, ofNext] = [old.host?.spec?.renaming, next.host?.spec?.renaming];
  if (old.host === undefined) return isBetween(ofNext) ? ofNext : undefined;
  // After "block --undo" it is given up, and a later block is not this command's to lift.
  const isOpen = isBetween(ofOld) && cutOffOf(stateOf(old))?.id === ofOld?.id;
  return isOpen && (next.host === undefined || ofNext?.id === ofOld?.id) ? ofOld : undefined;
}

export function planRename(old: Target, next: Target, request: RenameRequest): Transition {
  const begun = openRenaming(old, next);
  const refusal = begun === undefined ? checkRename(old, next, request) : undefined;
  if (refusal !== undefined) return refusal;
  const { id, now } = request;
  const [from, to] = [old.name, next.name];
  const renaming = begun ?? { id, from, to, nodeName: nameToCutOff(old) ?? from, nodeUID: old.node?.metadata.uid };
  const { nodeName, nodeUID } = renaming;
  const cutOff = { id, nodeName, at: timestamp(now) };
  const retire = (retirements: ReturnType<typeof retirementsOf>) =>
    retirements.map((each): Write => ({ do: "retire", retirement: dated(each, now) }));
  const deed = {
    action: "Renamed",
    detail: `renamed ${from} to ${to}, and retired the node ${nodeName}`,
    once: renaming.id,
  };
  // A board is retired under one Host's name only.
  const boards = old.retirements
    .find(`hardware:${from}`)
    .flatMap(({ spec: { hardware, cause, by, at } }) => retirementsOf(to, { ...hardware, cause, by, at }));
  // An inventory that still has the old name would otherwise let the secret admit a second key.
  const spentSecret = retirementsOf(from, entryBy(request, "Renamed", { secretHash: credentialsOf(old).secretHash }));

  const writes: (Write | false | undefined)[] = [
    begun === undefined && decide(old, { blocked: true, cutOff, renaming }),
    ...successorWrites(old, next, renaming),
    ...retire([...storedOnHost(old.host), ...storedOnMachine(old.machine), ...boards, ...spentSecret]),
    { do: "record", deed: { ...deed, host: to, formerName: from } },
    { do: "record", deed: { ...deed, host: from } },
    deletionOf("Node", old.node),
    // While the old Host has its pin, the controller would make its Machine again, and take a Node of the retired name
    // for a successor's.
    deletionOf("Host", old.host),
    ...retire(retirementsOf(from, entryBy(request, "Renamed", { nodeName, nodeUID }))),
    deletionOf("Machine", old.machine),
    { do: "amend", name: to, spec: { renaming: null, ...(!cutOffOf(stateOf(next)) && { blocked: false }) } },
  ];
  return {
    ok: true,
    writes: writes.filter((write) => !!write),
    steps: [
      `move its key, hardware identity, role, labels, taints and history to Host ${to}`,
      ...cutOffSteps(nodeName),
      `delete the Node, Host and Machine of ${from}`,
      `never adopt a node named ${nodeName} again`,
    ],
    notes: old.host?.status?.pool ? [`It loses its place in the pool ${old.host.status.pool.name}.`] : [],
  };
}

function checkRename(old: Target, next: Target, { force }: RenameRequest): Transition | undefined {
  const { name, host, node } = old;
  const state = stateOf(old);
  if (isBlocked(state)) return undoBlockFirst(name);
  if (activePin(state) === undefined)
    return refused(`${name} is not admitted: change its name in the inventory instead`);
  if (contestedBy(state) !== undefined) return refused(`${name} is contested: see "rollcall explain ${name}"`);
  if (mayBeMaster(host, node)) return refused(`${name} is a control-plane node, and etcd knows it by that name`);
  if (next.name === name || (next.host ?? next.machine ?? next.node) !== undefined) {
    return refused(`${next.name} is taken: it has a ${next.host ? "Host" : next.machine ? "Machine" : "Node"}`);
  }
  return checkNotMetal3(old, force) ?? checkNotMetal3(next) ?? checkNotReady(old, force);
}

/** The Machine comes before the pin, or the controller would make an empty one. */
function successorWrites(old: Target, next: Target, renaming: Renaming): (Write | false | undefined)[] {
  const pin = pinOf(stateOf(old));
  if (old.host === undefined || pin === undefined) return [];
  const { name } = next;
  const { labels, annotations, spec } = old.machine ? templateOf(old.machine) : {};
  // The admission is in the history under the old name.
  const status = { ...pin, nodeName: undefined, replacementID: undefined, identity: identityOf(old), inHistory: true };
  return [
    next.host === undefined && { do: "create", kind: "Host", object: successorOf(old.host, old, renaming) },
    next.machine === undefined && {
      do: "create",
      kind: "Machine",
      object: { metadata: { name, labels, annotations }, spec: spec ?? {} },
    },
    recordedPin(next.host) === undefined && { do: "amend", name, status },
  ];
}

function successorOf({ metadata, spec }: Host, old: Target, renaming: Renaming): Host {
  const { "kubectl.kubernetes.io/last-applied-configuration": _, ...annotations } = metadata.annotations ?? {};
  const decisions = { cutOff: undefined, approval: undefined, replacement: undefined, retired: undefined };
  return {
    metadata: { name: renaming.to, labels: metadata.labels, annotations },
    spec: { ...spec, ...decisions, match: expectedMatch(old), blocked: true, renaming },
  };
}
