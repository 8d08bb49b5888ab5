import type { TpmMode } from "../../api/config.ts";
import type { Applicant } from "../../api/enrolment.ts";
import type { MachineTemplate, Match, Proof, Replacement } from "../../api/host.ts";
import { ANNOTATIONS } from "../../api/names.ts";
import { type Machine, timestamp } from "../../api/objects.ts";
import { shellWord } from "../../text/shell-word.ts";
import { indexRetirements } from "../backup.ts";
import { nameToCutOff } from "../cut-off.ts";
import { acceptsName } from "../names.ts";
import { awaitedTpm, disagreements, expectedMatch, identityOf, listedMatch, proofsFor, proofsIn } from "../proofs.ts";
import { publicSerialOf } from "../public-serial.ts";
import { isRetired, type Term } from "../retirement.ts";
import { hasExpired, isBlocked, OLD_HOSTS_ANNOTATIONS, pinOf, stateOf, type Target } from "../state.ts";
import { storedOnHost } from "../stored.ts";
import { tpmOfReplacement } from "../tpm.ts";
import { fulfilledReplacement } from "../upkeep.ts";
import {
  type Author,
  checkNotMetal3,
  checkNotReady,
  credentialsOf,
  cutOffSteps,
  decide,
  type Decision,
  entryBy,
  etcdNotes,
  record,
  refused,
  retiringDetail,
  retiringSteps,
  type Transition,
} from "./transition.ts";

export interface ReplacementRequest extends Author {
  readonly id: string;
  /** The new hardware's serial. */
  readonly serial: string | undefined;
  readonly expiresAt: Date;
  readonly force: boolean | undefined;
  readonly admitBy: readonly Proof[];
  readonly tpmMode: TpmMode;
  /** Another Host whose hardware has that serial. */
  readonly serialHolder?: string | undefined;
  /** The hosts that are asking for the name. */
  readonly asking?: readonly Applicant[];
  /** The stock approver takes a client CSR only soon after its Machine was made. */
  readonly needsNewMachine: boolean;
}

export function planReplacement(target: Target, request: ReplacementRequest): Transition {
  const { name, nodeName, host, machine, node, retirements } = target;
  const refusal =
    checkNotMetal3(target, request.force) ?? checkNotJoining(target, request) ?? checkNotReady(target, request.force);
  if (refusal !== undefined) return refusal;

  const [identity, expected] = [identityOf(target), expectedMatch(target)];
  // The inventory's serial comes before the old host's, since it may have been changed for this very replacement.
  const usual = pinOf(stateOf(target)) ? (listedMatch(target).serial ?? identity.serial) : expected.serial;
  const serial = request.serial ?? usual;
  const oldSerial = identity.serial ?? expected.serial;
  // Blades may share the serial that they have.
  if (request.serialHolder !== undefined && serial !== oldSerial) {
    return refused(
      `the serial ${serial} belongs to the Host ${request.serialHolder}: check it, or remove that host first`,
    );
  }
  const oldBoard =
    serial === oldSerial ? {} : { serial: oldSerial, uuid: identity.uuid ?? expected.uuid, mac: expected.mac };
  const { oldTpm, ...byTpm } = tpmOfReplacement(target, serial === oldSerial, request.tpmMode);
  const oldName = nameToCutOff(target);
  const nodeUID = node?.metadata.uid;
  const credentials = credentialsOf(target);
  const oldNode = oldName === undefined ? {} : { nodeName: oldName, nodeUID };
  const entry = entryBy(request, "Replaced", {
    ...credentials,
    ...oldBoard,
    tpm: oldTpm,
    ...publicSerialOf(target),
    ...oldNode,
  });

  const remade = request.needsNewMachine ? machine : undefined;
  const replacement: Replacement = {
    id: request.id,
    expiresAt: timestamp(request.expiresAt),
    serial,
    ...byTpm,
    nodeName,
    nodeUID,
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
  const changes = { approval: undefined, replacement, retired };
  const after = recordsAfter(target, decide(target, changes, entry));
  const match = expectedMatch(after);
  const awaitsTpm = awaitedTpm(after) !== undefined;
  const admits = awaitsTpm || proofsFor(after, request.admitBy).length > 0;
  // Where only its serial spoke for the new host and that is public, the host that is asking now is better evidence.
  const isPublic = !admits && proofsIn(match, request.admitBy).length > 0;
  const bound = isPublic ? onlyApplicant(request.asking, after) : undefined;
  const approval = bound && {
    keyFingerprint: bound.keyFingerprint,
    hardwareDigests: bound.hardwareDigests,
    tpm: bound.tpm,
    by: request.by,
  };
  const decision = decide(target, { ...changes, approval }, entry);

  const awaited = Object.entries(match).map(([field, value]) => `${field} ${value}`);
  const waiting = isPublic
    ? `wait for "rollcall approve ${name}" or a new secret from "rollcall ignition ${name}", since the serial proves nothing`
    : `wait for "rollcall approve ${name}", since nothing in admitBy identifies the new host`;
  const steps = [
    host === undefined ? `create Host ${name}` : undefined,
    ...(oldName === undefined ? [] : cutOffSteps(oldName)),
    node && `delete Node ${node.metadata.name}`,
    machine && (remade ? `delete Machine ${name} and make it anew` : `empty the status of Machine ${name}`),
    ...retiringSteps(entry),
    admits
      ? `${awaitsTpm ? "at any time" : `until ${replacement.expiresAt}`}, admit the host with ${awaited.join(" and ")}`
      : bound
        ? `admit only the key that is asking now, ${bound.keyFingerprint}: compare it with the host's banner`
        : waiting,
  ];
  const detail = `${retiringDetail(entry)}${bound ? `, and approved the key ${bound.keyFingerprint}` : ""}`;
  return {
    ok: true,
    writes: [
      decision,
      record(target, "Replaced", detail),
      ...returning.map((object) => ({ do: "delete", kind: "Retirement", object }) as const),
    ],
    steps: steps.filter((step) => step !== undefined),
    notes: [
      ...etcdNotes(target),
      ...(isBlocked(stateOf(target)) ? [`${name} stays blocked until "rollcall block ${name} --undo".`] : []),
      ...(request.serial === undefined ? serialDoubts(name, identity.serial, serial) : []),
      ...(returning.length > 0
        ? [`The serial ${serial} was retired from ${name} before, and this lets it back in.`]
        : []),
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

/** The records as they will be once the controller has seen the decision. */
function recordsAfter(target: Target, { host, spec }: Decision): Target {
  const after = { ...host, spec };
  const added = indexRetirements(storedOnHost(after));
  const find = (term: Term) => [...target.retirements.find(term), ...added.find(term)];
  return { ...target, host: after, retirements: { ...target.retirements, find } };
}

function onlyApplicant(asking: readonly Applicant[] = [], after: Target): Applicant | undefined {
  const [first, ...others] = asking.filter(
    (one) =>
      acceptsName(after.name, one.nodeName) &&
      !isRetired(`key:${one.keyFingerprint}`, after.retirements) &&
      disagreements(expectedMatch(after), one).length === 0,
  );
  return others.length === 0 ? first : undefined;
}

/** The inventory may name the new hardware, or only have a typo that an approval once got past. */
function serialDoubts(name: string, old: string | undefined, expected: string | undefined): string[] {
  if (old === undefined || old === expected) return [];
  return [
    `The inventory's serial is not the one that ${name} has, so this expects new hardware. ` +
      `For a reimage, pass --serial=${shellWord(old)}`,
  ];
}

export function templateOf({ metadata, spec }: Machine): MachineTemplate {
  const ofOldHost: string[] = [...OLD_HOSTS_ANNOTATIONS, ANNOTATIONS.host, ANNOTATIONS.pin];
  const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => !ofOldHost.includes(key));
  return { labels: metadata.labels, annotations: Object.fromEntries(annotations), spec };
}
