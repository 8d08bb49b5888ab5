/** What `rollcall approve` and `rollcall replace` record in a Host's spec. The controller does the rest. */
import type { Applicant } from "../api/enrolment.ts";
import { canonicalMatch, type Host, type HostSpec, type Match } from "../api/host.ts";
import { AGENT_ANNOTATIONS, ANNOTATIONS } from "../api/names.ts";
import { type Machine, type Node, timestamp } from "../api/objects.ts";
import { expectedMatch } from "./match.ts";
import { pinOf } from "./pin.ts";

export interface ApprovalRequest {
  readonly name: string;
  readonly host: Host | undefined;
  readonly keyFingerprint: string;
  /** Unset when a key is approved before its host has asked. */
  readonly applicant: Applicant | undefined;
  /** Whether a Node has the name that is asked for. */
  readonly hasNode: boolean;
  readonly keepNode: boolean;
  readonly by: string;
}

export type Decision =
  { readonly ok: true; readonly spec: HostSpec } | { readonly ok: false; readonly problem: string };

export function planApproval({
  name,
  host,
  keyFingerprint,
  applicant,
  hasNode,
  keepNode,
  by,
}: ApprovalRequest): Decision {
  const no = (problem: string) => ({ ok: false, problem }) as const;
  const pin = pinOf(host);
  const spec = host?.spec ?? {};
  const known = canonicalMatch({ serial: host?.status?.identity?.serial, uuid: host?.status?.identity?.uuid });
  const isOtherHardware = Object.entries(known).some(
    ([field, value]) => applicant?.hardware[field as "serial" | "uuid"] !== value,
  );
  const approval = { keyFingerprint, hardwareDigests: applicant?.hardwareDigests, by };
  if (spec.blocked) return no(undoBlockFirst(name));

  if (pin?.keyFingerprint === keyFingerprint) {
    if (applicant === undefined) return no(`${name} is already pinned to that key`);
    return { ok: true, spec: { ...spec, approval, retired: retire(spec, isOtherHardware ? known : {}) } };
  }
  const isThatNode = applicant !== undefined && applicant.requester.endsWith(`:node:${applicant.nodeName}`);
  if (!keepNode && (pin !== undefined || (hasNode && !isThatNode))) {
    return no(
      `${name} ${pin ? "is pinned to another key" : "has a Node"}: after a reimage run "rollcall replace ${name}", ` +
        "or if the host lost only its key, pass --keep-node",
    );
  }
  if (keepNode && pin !== undefined && applicant !== undefined && isOtherHardware) {
    return no(
      `the host that asks for ${name} is other hardware, so it lost more than its key: run "rollcall replace ${name}"`,
    );
  }
  const retired = retire(spec, canonicalMatch({ keyFingerprint: pin?.keyFingerprint }));
  return { ok: true, spec: { ...spec, approval: { ...approval, keepNode: keepNode || undefined }, retired } };
}

export function undoBlockFirst(name: string): string {
  return `${name} is blocked: run "rollcall block ${name} --undo" first`;
}

export interface ReplacementRequest {
  readonly host: Host | undefined;
  readonly node: Node | undefined;
  readonly nodeName: string | undefined;
  /** Given only where the stock approver needs it made anew. */
  readonly machine: Machine | undefined;
  readonly serial: string | undefined;
  readonly id: string;
  readonly expiresAt: Date;
  readonly by: string;
}

export function planReplacement({
  host,
  node,
  nodeName,
  machine,
  serial: given,
  id,
  expiresAt,
  by,
}: ReplacementRequest): HostSpec {
  const spec = host?.spec ?? {};
  const pin = pinOf(host);
  const identity = (pin && host?.status?.identity) ?? {};
  const current = host && expectedMatch(host);
  // The inventory's serial comes before the old host's, since it may have been changed for this very replacement.
  const listed = host && expectedMatch({ ...host, spec: { ...spec, replacement: undefined } }).serial;
  const serial = given ?? (pin ? (listed ?? identity.serial) : current?.serial);

  const oldSerial = identity.serial ?? current?.serial;
  const oldHardware =
    serial === oldSerial ? {} : { serial: oldSerial, uuid: identity.uuid ?? current?.uuid, mac: current?.mac };
  // Whatever let the old host in, a secret that it has shown is on its disk.
  const spentSecret = identity.secretHash ?? (pin?.admittedBy === "Secret" ? current?.secretHash : undefined);
  // Hardware that is expected again, say after a repair, is no longer retired.
  const kept = spec.retired?.map((old) => (serial !== undefined && old.serial === serial ? onlyCredentials(old) : old));
  const retired = retire(
    { retired: kept },
    canonicalMatch({ keyFingerprint: pin?.keyFingerprint, secretHash: spentSecret, ...oldHardware }),
  );

  const replacement = {
    id,
    expiresAt: timestamp(expiresAt),
    serial,
    nodeName,
    nodeUID: node?.metadata.uid,
    machineUID: machine?.metadata.uid,
    machine: machine && templateOf(machine),
    by,
  };
  return { ...spec, approval: undefined, replacement, retired };
}

function retire({ retired = [] }: HostSpec, old: Match): Match[] | undefined {
  const all = [...retired, old].filter((entry) => Object.keys(entry).length > 0);
  const unique = [
    ...new Map(all.map((entry) => [JSON.stringify(entry, Object.keys(entry).toSorted()), entry])).values(),
  ];
  return unique.length > 0 ? unique : undefined;
}

function onlyCredentials({ keyFingerprint, secretHash }: Match): Match {
  return canonicalMatch({ keyFingerprint, secretHash });
}

function templateOf({ metadata, spec }: Machine): NonNullable<HostSpec["replacement"]>["machine"] {
  const ofOldHost: string[] = [...Object.values(AGENT_ANNOTATIONS), ANNOTATIONS.host, ANNOTATIONS.pin];
  const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => !ofOldHost.includes(key));
  return { labels: metadata.labels, annotations: Object.fromEntries(annotations), spec };
}
