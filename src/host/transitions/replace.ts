import type { MachineTemplate, Match, Proof, Replacement } from "../../api/host.ts";
import { AGENT_ANNOTATIONS, ANNOTATIONS } from "../../api/names.ts";
import { type Machine, timestamp } from "../../api/objects.ts";
import { shellWord } from "../../text/shell-word.ts";
import { indexRetirements } from "../backup.ts";
import { expectedMatch, identityOf, listedMatch, proofsIn } from "../proofs.ts";
import { hasExpired, isBlocked, pinOf, stateOf, type Target } from "../state.ts";
import { storedOnHost } from "../stored.ts";
import { fulfilledReplacement } from "../upkeep.ts";
import {
  type Author,
  checkNotMetal3,
  checkNotReady,
  credentialsOf,
  decide,
  type Decision,
  entryBy,
  etcdNotes,
  refused,
  retiringSteps,
  REVOCATION_LIMIT,
  type Transition,
} from "./transition.ts";

export interface ReplacementRequest extends Author {
  readonly id: string;
  /** The new hardware's serial. */
  readonly serial: string | undefined;
  readonly expiresAt: Date;
  readonly force: boolean | undefined;
  readonly admitBy: readonly Proof[];
  /** The stock approver takes a client CSR only soon after its Machine was made. */
  readonly needsNewMachine: boolean;
}

export function planReplacement(target: Target, request: ReplacementRequest): Transition {
  const { name, nodeName, host, machine, node, retirements } = target;
  const refusal = checkNotMetal3(target) ?? checkNotJoining(target, request) ?? checkNotReady(target, request.force);
  if (refusal !== undefined) return refusal;

  const [identity, expected] = [identityOf(target), expectedMatch(target)];
  // The inventory's serial comes before the old host's, since it may have been changed for this very replacement.
  const usual = pinOf(stateOf(target)) ? (listedMatch(target).serial ?? identity.serial) : expected.serial;
  const serial = request.serial ?? usual;
  const oldSerial = identity.serial ?? expected.serial;
  const oldBoard =
    serial === oldSerial ? {} : { serial: oldSerial, uuid: identity.uuid ?? expected.uuid, mac: expected.mac };
  const oldNode = { nodeName, nodeUID: node?.metadata.uid };
  const credentials = credentialsOf(target);
  const hasOldHost = (credentials.keyFingerprint ?? node) !== undefined;
  const entry = entryBy(request, "Replaced", { ...credentials, ...oldBoard, ...(hasOldHost && oldNode) });

  const remade = request.needsNewMachine ? machine : undefined;
  const replacement: Replacement = {
    id: request.id,
    expiresAt: timestamp(request.expiresAt),
    serial,
    ...oldNode,
    machineUID: remade?.metadata.uid,
    machine: remade && templateOf(remade),
    by: request.by,
  };
  // Hardware that is expected again, say after a repair, is no longer retired.
  const isExpected = (board: Match | undefined) => serial !== undefined && board?.serial === serial;
  const retired = host?.spec?.retired?.map((old) =>
    isExpected(old) ? { ...old, serial: undefined, uuid: undefined, mac: undefined } : old,
  );
  const returning = retirements
    .find(`hardware:${name}`)
    .filter(({ metadata, spec }) => metadata.uid !== undefined && isExpected(spec.hardware));
  const decision = decide(target, { approval: undefined, replacement, retired }, entry);

  const match = matchAfter(target, decision);
  const awaited = Object.entries(match).map(([field, value]) => `${field} ${value}`);
  const steps = [
    node && `delete Node ${node.metadata.name}`,
    machine && (remade ? `delete Machine ${name} and make it anew` : `empty the status of Machine ${name}`),
    ...retiringSteps(entry),
    proofsIn(match, request.admitBy).length > 0
      ? `until ${replacement.expiresAt}, admit the host with ${awaited.join(" and ")}`
      : `wait for "rollcall approve ${name}", since nothing in admitBy identifies the new host`,
  ];
  return {
    ok: true,
    writes: [decision, ...returning.map((object) => ({ do: "delete", kind: "Retirement", object }) as const)],
    steps: steps.filter((step) => step !== undefined),
    notes: [
      ...etcdNotes(target),
      ...(isBlocked(stateOf(target)) ? [`${name} stays blocked until "rollcall block ${name} --undo".`] : []),
      REVOCATION_LIMIT,
      ...(request.serial === undefined ? serialDoubts(name, identity.serial, serial) : []),
    ],
  };
}

/** Repeating the command, say after Ctrl-C, must not retire the host that it has just let in. */
function checkNotJoining(target: Target, { now, force }: ReplacementRequest): Transition | undefined {
  const { name, host } = target;
  const last = host && pinOf(stateOf(target)) && fulfilledReplacement(host);
  if (!last || force || hasExpired(last, now) || host.status?.servingCertificateExpiresAt !== undefined)
    return undefined;
  return refused(`the new ${name} is admitted and still joining: see "rollcall explain ${name}", or pass --force`);
}

/** What the Host will expect once the controller has seen the decision. */
function matchAfter(target: Target, { host, spec }: Decision): Match {
  const after = { ...host, spec };
  const retirements = indexRetirements([...target.retirements.find(`host:${target.name}`), ...storedOnHost(after)]);
  return expectedMatch({ ...target, host: after, retirements });
}

/** The inventory may name the new hardware, or only have a typo that an approval once got past. */
function serialDoubts(name: string, old: string | undefined, expected: string | undefined): string[] {
  if (old === undefined || old === expected) return [];
  return [
    `The inventory's serial is not the one that ${name} has, so this expects new hardware. ` +
      `For a reimage, pass --serial=${shellWord(old)}`,
  ];
}

function templateOf({ metadata, spec }: Machine): MachineTemplate {
  const ofOldHost: string[] = [...Object.values(AGENT_ANNOTATIONS), ANNOTATIONS.host, ANNOTATIONS.pin];
  const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => !ofOldHost.includes(key));
  return { labels: metadata.labels, annotations: Object.fromEntries(annotations), spec };
}
