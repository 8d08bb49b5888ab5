import * as v from "valibot";
import { DNS_NAME } from "../net/dns-name.ts";
import { parseMac } from "../net/mac.ts";
import { Bmc } from "./bmc.ts";
import { ClaimApproval, ClaimRecord, ListedAddresses } from "./claims.ts";
import { Conditions, type Definition, described, Fingerprint, Labels, openApi, Taints, text, Time } from "./fields.ts";
import { MAX_SERIAL_LENGTH, parseSerial, parseUuid } from "./hardware.ts";
import { API_VERSION, FORBIDDEN_HOST_NAMES } from "./names.ts";
import type { KubeObject, MachineSpec, Taint } from "./objects.ts";
import { clusterScoped } from "./resources.ts";
import { Role, ROLE_FORMS } from "./role.ts";

export const HOSTS = clusterScoped<Host>(API_VERSION, "Host");

export const PROOFS = ["Secret", "Key", "TPM", "Serial", "UUID", "MAC"] as const;
export type Proof = (typeof PROOFS)[number];

export const PHASES = ["Listed", "Admitted", "Joined", "Replacing", "Blocked"] as const;
export type Phase = (typeof PHASES)[number];

const TpmId = v.pipe(v.string(), v.regex(/^[0-9a-f]{64}$/, "must be 64 lower-case hexadecimal digits"));

export const Match = v.object({
  serial: v.optional(described("The system serial number. Letter case does not matter.", text(MAX_SERIAL_LENGTH))),
  uuid: v.optional(
    described("The SMBIOS system UUID.", v.pipe(v.string(), v.regex(/^([0-9a-fA-F]{4}-?){7}[0-9a-fA-F]{4}$/))),
  ),
  mac: v.optional(
    described(
      "The permanent MAC address of any physical link.",
      v.pipe(v.string(), v.regex(/^([0-9a-fA-F]{2}[-:.]?){5}[0-9a-fA-F]{2}$/)),
    ),
  ),
  keyFingerprint: v.optional(described("The host's key, as its login banner shows it.", Fingerprint)),
  tpm: v.optional(described('The ID of the host\'s TPM, as "rollcall-agent facts" prints it.', TpmId)),
  secretHash: v.optional(
    described(
      'The hash of a one-time join secret, as "rollcall ignition" makes it.',
      v.pipe(v.string(), v.regex(/^sha256:[0-9a-f]{64}$/)),
    ),
  ),
});
export type Match = v.InferOutput<typeof Match>;

/** Gives a match in the form in which it is compared, without its placeholders. */
export function canonicalMatch({ serial, uuid, mac, ...exact }: Match = {}): Match {
  const fields = { ...exact, serial: parseSerial(serial ?? ""), uuid: parseUuid(uuid ?? ""), mac: parseMac(mac ?? "") };
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

/** Why something no longer counts as a host. Release 0.1.0 did not always record that. */
export const RETIREMENT_CAUSES = [
  "Removed",
  "Replaced",
  "Renamed",
  "KeyLost",
  "HardwareChanged",
  "Unrecorded",
] as const;
export type RetirementCause = (typeof RETIREMENT_CAUSES)[number];

const HardwareDigests = described(
  "Salted digests of the hardware's identity. A host that matches none of them counts as other hardware.",
  v.pipe(v.array(text(64)), v.maxLength(64)),
);

const Author = described("The user whose command this was.", text(512));

const Approval = v.object({
  keyFingerprint: described("The one key that is let in.", Fingerprint),
  hardwareDigests: v.optional(HardwareDigests),
  tpm: v.optional(described("The TPM that the key must prove. It takes the place of the pinned one.", TpmId)),
  withoutTpm: v.optional(described("The key may do without the TPM that was pinned at this time.", Time)),
  keepNode: v.optional(described("The key takes over the Node that has the host's name.", v.boolean())),
  by: Author,
});
export type Approval = v.InferOutput<typeof Approval>;

/** What one command retired. */
export const RetiredEntry = v.object({
  ...Match.entries,
  nodeName: v.optional(described("The name of the host's Node.", text(253))),
  nodeUID: v.optional(described("Tells this Node from others that have had its name.", text(64))),
  publicSerial: v.optional(
    described("A serial that others can know, so that it proves nothing.", text(MAX_SERIAL_LENGTH)),
  ),
  cause: v.optional(described("Why it was retired.", v.picklist(RETIREMENT_CAUSES))),
  by: v.optional(Author),
  at: v.optional(described("When it was retired.", Time)),
});
export type RetiredEntry = v.InferOutput<typeof RetiredEntry>;

export interface MachineTemplate {
  labels?: Record<string, string> | undefined;
  annotations?: Record<string, string> | undefined;
  spec?: MachineSpec | undefined;
}

const WeakProofAt = described(
  "For a machine that comes back by its TPM: when a serial, UUID or MAC admitted it. It can be contested for a day from then.",
  Time,
);

const Replacement = v.object({
  id: described("Tells this replacement from earlier ones.", text(64)),
  expiresAt: described("After this time only an approval admits a host.", Time),
  serial: v.optional(described("The serial to expect, in place of the one in spec.match.", text(MAX_SERIAL_LENGTH))),
  tpm: v.optional(described("The old host's TPM, which admits the new host at any time.", TpmId)),
  weakProofAt: v.optional(WeakProofAt),
  nodeName: v.optional(described("The Node to delete.", text(253))),
  nodeUID: v.optional(described("Only the Node of this UID is deleted.", text(64))),
  machineUID: v.optional(
    described("The Machine to create anew, because the stock approver accepts only a recent one.", text(64)),
  ),
  machine: v.optional(
    described(
      "The labels, annotations and spec that the new Machine gets.",
      v.pipe(
        v.object({}) as v.GenericSchema<MachineTemplate>,
        openApi<MachineTemplate>({ "x-kubernetes-preserve-unknown-fields": true }),
      ),
    ),
  ),
  by: Author,
});
export type Replacement = v.InferOutput<typeof Replacement>;

export const CutOff = v.object({
  id: described(
    "Identifies this cut-off, so that an older copy of the Host cannot bring back one that was undone.",
    text(64),
  ),
  nodeName: described("The node name whose certificates may write nothing.", text(253)),
  at: described("When the host was cut off.", Time),
});
export type CutOff = v.InferOutput<typeof CutOff>;

const Renaming = v.object({
  id: described("Tells this rename from earlier ones.", text(64)),
  from: described("The old Host.", text(253)),
  to: described("The new Host.", text(253)),
  nodeName: described("The node name to retire.", text(253)),
  nodeUID: v.optional(described("The UID of the old Node.", text(64))),
});
export type Renaming = v.InferOutput<typeof Renaming>;

export const HostSpec = v.object({
  match: v.optional(described("How the host is recognised. Every field that is given must agree.", Match)),
  addresses: v.optional(described("The host's only IP addresses, which no other host may have.", ListedAddresses)),
  role: v.optional(described(`Gives the Node its role label: ${ROLE_FORMS}. A Bastion gets no Node.`, Role)),
  nodeLabels: v.optional(described("Labels for the Node.", Labels)),
  taints: v.optional(described("Taints for the Node.", Taints)),
  bmc: v.optional(described("The host's BMC, for power and fencing.", Bmc)),
  // The CLI's decisions. An inventory leaves them unset, so applying it again undoes none of them.
  blocked: v.optional(described('Set by "rollcall block": the host gets no token or certificate.', v.boolean())),
  cutOff: v.optional(
    described(
      'Set by "rollcall block". It cuts the host off while spec.blocked is true, and stays here after an undo.',
      CutOff,
    ),
  ),
  approval: v.optional(described('Set by "rollcall approve".', Approval)),
  claimApproval: v.optional(described('Set by "rollcall approve", for a new domain or address.', ClaimApproval)),
  replacement: v.optional(described('Set by "rollcall replace".', Replacement)),
  renaming: v.optional(described('Set by "rollcall rename", until it has finished.', Renaming)),
  retired: v.optional(
    described(
      "What a command has retired. The controller copies each entry to Retirements, and the next command drops it.",
      v.pipe(v.array(RetiredEntry), v.maxLength(256)),
    ),
  ),
});
export type HostSpec = v.InferOutput<typeof HostSpec>;

/** Which key is this host. It is written before anything else, and everything else is derived from it. */
export const Pin = v.object({
  keyFingerprint: described("The pinned key.", Fingerprint),
  hardwareDigests: v.optional(HardwareDigests),
  tpm: v.optional(described("The TPM that the pinned key must prove.", TpmId)),
  tpmPinnedAt: v.optional(described("When that TPM was pinned.", Time)),
  weakProofAt: v.optional(WeakProofAt),
  admittedBy: described("The evidence that let the key in.", v.picklist([...PROOFS, "Approval", "Adoption"])),
  admittedAt: described("When the key was pinned.", Time),
  nodeName: v.optional(
    described(
      "The host's node name, which is pinned when its certificate is approved or its Node is adopted.",
      v.pipe(v.string(), v.regex(DNS_NAME)),
    ),
  ),
  contestedBy: v.optional(described("Another key that presented the same proof within a day.", Fingerprint)),
  claims: v.optional(described("What the host has claimed before.", ClaimRecord)),
  replacementID: v.optional(described("The replacement under which the key was pinned.", text(64))),
});
export type Pin = v.InferOutput<typeof Pin>;

export const MEMBER_STATES = ["Active", "Standby"] as const;
export type MemberState = (typeof MEMBER_STATES)[number];

const Membership = v.object({
  name: described("The HostPool.", v.string()),
  role: described("The role that the host has in it.", v.string()),
  state: described("A Standby is tainted until it takes over from an Active member.", v.picklist(MEMBER_STATES)),
});
export type Membership = v.InferOutput<typeof Membership>;

/** A membership, with what it gives the host's Node. */
export interface Placement {
  readonly membership: Membership;
  readonly labels: Readonly<Record<string, string>>;
  readonly taints: readonly Taint[];
}

export const HostStatus = v.partial(
  v.object({
    phase: described("Joined means a linked Node with both kubelet certificates.", v.picklist(PHASES)),
    ...Pin.entries,
    identity: described("What the pinned key presented at its last check-in.", Match),
    addresses: described("The validated IP addresses, primary first.", v.array(v.string())),
    macs: described("The permanent MAC addresses that the host presented at its last check-in.", v.array(v.string())),
    mtu: described("The MTU of the link that holds the primary address.", v.pipe(v.number(), v.integer())),
    lastCheckIn: described("When the agent last checked in, to the hour.", Time),
    clientCertificateExpiresAt: described("The end of the newest kubelet client certificate known.", Time),
    servingCertificateExpiresAt: described("The end of the newest kubelet serving certificate known.", Time),
    managedBy: described(
      "Set if Metal3 manages the host, in which case Rollcall only reports on it.",
      v.picklist(["Metal3"]),
    ),
    inHistory: described("Set once the history has the admission of this key.", v.boolean()),
    pool: described("The host's place in a HostPool, as that pool's status has it.", Membership),
    conditions: described(
      "Joined; AddressesValid and LabelsApplied while false; IdentityContested while true.",
      Conditions,
    ),
  }),
);
export type HostStatus = v.InferOutput<typeof HostStatus>;

export interface Host extends KubeObject {
  spec?: HostSpec;
  status?: HostStatus;
}

const FALSE_CONDITION = '.status.conditions[?(@.status=="False")]';

export const HOST_DEFINITION: Definition = {
  resource: HOSTS,
  description: "A bare-metal host that may join the cluster.",
  spec: HostSpec,
  status: HostStatus,
  rules: [
    {
      rule: `!(self.metadata.name in ${JSON.stringify(FORBIDDEN_HOST_NAMES)})`,
      message: `a Host may not be named ${FORBIDDEN_HOST_NAMES.join(", ")}: OpenShift owns those service accounts`,
    },
  ],
  columns: [
    { name: "Phase", jsonPath: ".status.phase" },
    { name: "Role", jsonPath: ".spec.role" },
    { name: "Node", jsonPath: ".status.nodeName" },
    { name: "Address", jsonPath: ".status.addresses[0]" },
    { name: "Admitted by", jsonPath: ".status.admittedBy" },
    { name: "Reason", jsonPath: `${FALSE_CONDITION}.reason` },
    { name: "Pool", jsonPath: ".status.pool.name", priority: 1 },
    { name: "Pool role", jsonPath: ".status.pool.role", priority: 1 },
    { name: "Pool state", jsonPath: ".status.pool.state", priority: 1 },
    { name: "Key", jsonPath: ".status.keyFingerprint", priority: 1 },
    { name: "Message", jsonPath: `${FALSE_CONDITION}.message`, priority: 1 },
  ],
};
