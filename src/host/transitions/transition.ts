/** What an operator's command does to a host. Each transition is pure, and gives a refusal or a list of writes. */
import type { Bmc } from "../../api/bmc.ts";
import type { HistorySpec } from "../../api/history.ts";
import type { Host, HostSpec, HostStatus, Match, RetiredEntry, RetirementCause } from "../../api/host.ts";
import { isReady, type KubeObject, type Machine, timestamp } from "../../api/objects.ts";
import type { Retirement } from "../../api/retirement.ts";
import { newHost } from "../copy.ts";
import { identityOf, listedMatch } from "../proofs.ts";
import { retirementsOf } from "../retirement.ts";
import { mayBeMaster } from "../role.ts";
import { knownPin, stateOf, type Target } from "../state.ts";

/** Who gives the command, and when. */
export interface Author {
  readonly by: string;
  readonly now: Date;
}

/** Creates the Host, or changes its spec provided that it is still as it was read. */
export interface Decision {
  readonly do: "decide";
  readonly host: Host;
  readonly spec: HostSpec;
}

export const POWER_ACTIONS = ["status", "on", "off", "cycle"] as const;
export type PowerAction = (typeof POWER_ACTIONS)[number];

/** Goes to the host's BMC, and not to the cluster. */
export interface PowerWrite {
  readonly do: "power";
  readonly action: PowerAction;
  readonly force: boolean;
  /** Whether Off must be read twice, because the writes that follow rely on it. */
  readonly mustConfirm?: boolean;
  readonly host: Host;
  /** What the BMC must be seen to belong to. */
  readonly hardware: Pick<Match, "serial" | "uuid">;
  readonly bmc: Bmc & { readonly certificateFingerprint: string };
  /** Whether that certificate is then to be recorded as the Host's pin. */
  readonly isNewPin: boolean;
}

export type Write =
  | Decision
  | PowerWrite
  | {
      readonly do: "record";
      readonly deed: Pick<HistorySpec, "host" | "action" | "detail" | "formerName"> & { readonly once?: string };
    }
  | { readonly do: "create"; readonly kind: "Host" | "Machine"; readonly object: Host | Machine }
  /** A merge patch, with no condition, of a Host that this plan has made. */
  | { readonly do: "amend"; readonly name: string; readonly spec?: object; readonly status?: HostStatus }
  | { readonly do: "retire"; readonly retirement: Retirement }
  /** `finalizers` are those that the object keeps, if it is to lose any. */
  | {
      readonly do: "delete";
      readonly kind: "Node" | "Machine" | "Host" | "Retirement";
      readonly object: KubeObject;
      readonly finalizers?: readonly string[];
    };

export interface Plan {
  readonly ok: true;
  /** In the order in which they must be made. */
  readonly writes: readonly Write[];
  /** What the writes and then the controller will do, each as words that follow "will". */
  readonly steps: readonly string[];
  /** What else the operator should know, as sentences. */
  readonly notes: readonly string[];
  /** Set if it stops work on a Node that is Ready. */
  readonly disturbs?: boolean;
}

export type Transition = Plan | { readonly ok: false; readonly problem: string };

export function refused(problem: string): Transition {
  return { ok: false, problem };
}

export function nothingToDo(note: string): Plan {
  return { ok: true, writes: [], steps: [], notes: [note] };
}

export function entryBy({ by, now }: Author, cause: RetirementCause, things: RetiredEntry): RetiredEntry {
  return { ...things, cause, by, at: timestamp(now) };
}

/** One write of the Host. It also drops from `spec.retired` what has its records, so that the list stays short. */
export function decide(target: Target, changes: HostSpec, retiring?: RetiredEntry): Decision {
  const { name, machine, retirements } = target;
  const host = target.host ?? newHost(name, machine);
  const spec = { ...host.spec, ...changes };
  const waiting = [...(spec.retired ?? []), ...(retiring ? [retiring] : [])].filter((entry) =>
    // The newest entry stays even if it is recorded, so that the Host alone shows that its pin is void.
    retirementsOf(name, entry).some(({ metadata }) => entry === retiring || !retirements.isRecorded(metadata.name)),
  );
  return { do: "decide", host, spec: { ...spec, retired: waiting.length > 0 ? waiting : undefined } };
}

/** The pinned key and the join secret that its host has shown, which are both on that host's disk. */
export function credentialsOf(target: Target): Pick<Match, "keyFingerprint" | "secretHash"> {
  const pin = knownPin(stateOf(target));
  const listed = pin?.admittedBy === "Secret" ? listedMatch(target).secretHash : undefined;
  return { keyFingerprint: pin?.keyFingerprint, secretHash: identityOf(target).secretHash ?? listed };
}

export function retiringSteps({
  keyFingerprint,
  secretHash,
  serial,
  uuid,
  mac,
  tpm,
  publicSerial,
}: RetiredEntry): string[] {
  const things = Object.entries({ keyFingerprint, secretHash, serial, uuid, mac, tpm });
  return [
    ...things.flatMap(([field, value]) => (value === undefined ? [] : `retire ${field} ${value}`)),
    ...(publicSerial === undefined
      ? []
      : [`never again take serial ${publicSerial} as a proof, since others can know it`]),
  ];
}

/** Where no Machine of Metal3's holds the node, only its own kubelet says that it is Metal3's. */
export function checkNotMetal3({ name, metal3 }: Target, force?: boolean): Transition | undefined {
  if (metal3 === undefined || (force && metal3.holder === undefined)) return undefined;
  const doubt = metal3.holder === undefined ? ", or pass --force if it has no BareMetalHost" : "";
  return refused(`${metal3.message}: replace or remove ${name} through its Machine and BareMetalHost${doubt}`);
}

export function checkNotReady({ node }: Target, force: boolean | undefined): Transition | undefined {
  if (!isReady(node) || force) return undefined;
  return refused(`Node ${node?.metadata.name} is Ready: drain it and power it off first, or pass --force`);
}

export function etcdNotes({ host, node }: Target): string[] {
  if (!mayBeMaster(host, node)) return [];
  return [
    "This is a control-plane node, and Rollcall does not touch etcd membership. Remove its member first, as",
    '"Replacing an unhealthy etcd member" in the OpenShift documentation describes.',
  ];
}

/** The decisions that the Host will hold, without the list that is tidied at every write. */
export function decisionsIn({ spec: { blocked, cutOff, approval, replacement } }: Decision): HostSpec {
  return { blocked, cutOff, approval, replacement };
}

export function record({ name }: Target, action: string, detail: string): Write {
  return { do: "record", deed: { host: name, action, detail } };
}

/** For the history, which holds no serial and no secret. */
export function retiringDetail({ keyFingerprint, secretHash, serial, uuid, tpm, nodeName }: RetiredEntry): string {
  const things = [
    keyFingerprint && `the key ${keyFingerprint}`,
    secretHash && "its join secret",
    (serial ?? uuid) && "its board",
    tpm && `the TPM ${tpm}`,
    nodeName && `the node ${nodeName}`,
  ];
  return `retired ${things.filter(Boolean).join(", ") || "nothing"}`;
}

export function cutOffSteps(nodeName: string): string[] {
  return [`refuse every write by the certificates that ${nodeName} has now`];
}
