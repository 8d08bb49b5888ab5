/**
 * Every reason for which a host is refused or kept waiting. Conditions, Events, metrics, `rollcall explain` and the
 * troubleshooting page all read them from here. In a remedy, NAME stands for the host.
 */
import { machineCommand, OPENSHIFT_MACHINES } from "./machine-kind.ts";

export const STEPS = [
  "request",
  "admission",
  "annotations",
  "validation",
  "promotion",
  "client certificate",
  "Node",
  "link",
  "serving certificate",
  "labels",
] as const;
export type Step = (typeof STEPS)[number];

interface ReasonEntry {
  readonly step: Step;
  readonly meaning: string;
  readonly remedy: string;
}

const EDIT_CONFIG = "oc edit rollcallconfig cluster";
/** `rollcall explain` gives this for the kind of Machine that the cluster uses. */
export const EDIT_MACHINE = machineCommand(OPENSHIFT_MACHINES, "edit");
const READ_AGENT_LOG = "on the host: journalctl -u rollcall-agent";
const RESTART_AGENT = "on the host: systemctl restart rollcall-agent";
const READ_KUBELET_LOG = "on the host: journalctl -u kubelet";

function entry(step: Step, meaning: string, remedy: string): ReasonEntry {
  return { step, meaning, remedy };
}

export const REASONS = {
  NeverHeardFrom: entry("request", "No agent has asked for this name.", "on the host's console: rollcall-agent status"),
  InvalidRequest: entry("request", "The request is malformed, or its signature is wrong.", READ_AGENT_LOG),
  AgentOutdated: entry(
    "request",
    "The host's agent is too old to encrypt its request. A node that has joined keeps running.",
    "rollcall install --agent POOL",
  ),
  TPMChallenge: entry(
    "request",
    "The host must prove its TPM, which its agent does in a second request.",
    READ_AGENT_LOG,
  ),
  AwaitingController: entry("admission", "The controller has not answered yet.", "rollcall doctor"),
  PolicyNotEnforced: entry(
    "admission",
    "One of Rollcall's admission policies has no effect, so the controller gives no host a token.",
    "rollcall install",
  ),
  NotListed: entry(
    "admission",
    "No Host matches this host by a proof that the RollcallConfig's admitBy accepts.",
    "rollcall approve NAME",
  ),
  InvalidName: entry(
    "admission",
    "The host has no name that a node can have.",
    "on the host: hostnamectl set-hostname NAME",
  ),
  DuplicateSerial: entry("admission", "Another admitted host has the same serial.", "rollcall approve NAME"),
  SerialSuspended: entry(
    "admission",
    "Too many wrong serials were tried for this name, so serials do not admit it for now.",
    "rollcall approve NAME --fingerprint FINGERPRINT",
  ),
  NameTaken: entry(
    "admission",
    "Another host's key is pinned for this name, or a Node of this name already exists.",
    "rollcall replace NAME",
  ),
  ManagedByMetal3: entry(
    "admission",
    "Metal3 manages this host. The stock approver lets it in, and Rollcall then adopts it and leaves it alone.",
    "oc -n openshift-machine-api get machines,baremetalhosts",
  ),
  HardwareChanged: entry(
    "admission",
    "The pinned key came from other hardware: a new board, or a cloned disk.",
    "rollcall approve NAME",
  ),
  TPMChanged: entry(
    "admission",
    "The pinned key proved another TPM: new firmware, a new board, or a copy of the disk.",
    "rollcall approve NAME",
  ),
  TPMRequired: entry(
    "admission",
    "The host proved no TPM, although one is pinned for it or the RollcallConfig requires one.",
    "on the host's console: rollcall-agent status",
  ),
  TPMUntrusted: entry(
    "admission",
    "No root certificate in the RollcallConfig's tpmRoots certifies the host's TPM.",
    EDIT_CONFIG,
  ),
  DuplicateTPM: entry(
    "admission",
    "The host's only proof is its TPM, and that TPM is pinned for another Host.",
    "rollcall approve NAME",
  ),
  Blocked: entry(
    "admission",
    "The Host is blocked, or else the host's key or hardware is retired. A host with a retired key must be wiped.",
    "if it is blocked: rollcall block NAME --undo",
  ),
  CutOff: entry(
    "admission",
    "The Host is blocked, its Node is deleted, and its kubelet may write nothing.",
    "rollcall block NAME --undo",
  ),
  AwaitingCutOff: entry(
    "admission",
    "The Host is blocked, and the controller has not yet confirmed that its kubelet may write nothing.",
    "rollcall doctor",
  ),
  NotCutOff: entry(
    "admission",
    "The controller could not add a node's name to the admission policy rollcall-revoked, so that node can still write.",
    "power the old host off, and wipe it",
  ),
  IdentityContested: entry(
    "admission",
    "A second key presented the proof that admitted the host, so its Node gets no new pods.",
    "if the host's banner shows the pinned key: rollcall approve NAME --fingerprint FINGERPRINT",
  ),
  AwaitingReplacement: entry("admission", "The old host is retired and no new one has come.", "power on the new host"),
  ReplacementExpired: entry(
    "admission",
    "No new host asked to join in the time that the replacement allowed.",
    "rollcall replace NAME",
  ),
  AwaitingClaim: entry(
    "annotations",
    "The host is admitted, but its agent has not yet written its addresses into its Machine's annotations.",
    `${RESTART_AGENT}; after a rename, first set its new hostname`,
  ),
  InvalidClaim: entry("validation", "An annotation on the Machine is not a valid address or name.", EDIT_MACHINE),
  InvalidConfig: entry(
    "validation",
    "The RollcallConfig is missing, or holds a network that cannot be read.",
    EDIT_CONFIG,
  ),
  AddressOutsideNetworks: entry(
    "validation",
    "An address lies outside the RollcallConfig's machineNetworks.",
    `add its subnet to machineNetworks: ${EDIT_CONFIG}`,
  ),
  AddressReserved: entry(
    "validation",
    "An address is a VIP, or lies in a range that no node may use.",
    `give the host another address, or correct reservedNetworks: ${EDIT_CONFIG}`,
  ),
  AddressInUse: entry(
    "validation",
    "Another Machine or Node holds the address.",
    "give the host another address, or if the holder is gone: rollcall remove HOLDER",
  ),
  AddressNotListed: entry(
    "validation",
    "The Host lists its addresses, and this is not one of them.",
    "give the host a listed address, or correct spec.addresses: oc edit host NAME",
  ),
  ClusterAddress: entry(
    "validation",
    "The cluster's API or ingress name resolves to the address.",
    "give the host another address, or if it is the host's own, list it in spec.addresses: oc edit host NAME",
  ),
  AwaitingLookup: entry(
    "validation",
    "The controller has not yet looked up the cluster's API and ingress names in DNS.",
    "rollcall doctor",
  ),
  TooManyAddresses: entry(
    "validation",
    "The host has had five new addresses within a day.",
    "if you expected that: rollcall approve NAME",
  ),
  DomainChanged: entry(
    "validation",
    "The host claims its name under another domain than the one that it first reported.",
    "if you expected that: rollcall approve NAME",
  ),
  ExternalIPDenied: entry(
    "validation",
    "An ExternalIP lies outside the RollcallConfig's externalIPNetworks.",
    `add its subnet to externalIPNetworks: ${EDIT_CONFIG}`,
  ),
  NameMismatch: entry(
    "validation",
    "The host claims a name that is not its own.",
    "on the host: hostnamectl set-hostname NAME",
  ),
  NameReserved: entry(
    "validation",
    "The name is localhost, or an API, ingress or service name.",
    "on the host: hostnamectl set-hostname NAME",
  ),
  NameOutsideDomains: entry(
    "validation",
    "A name lies outside the RollcallConfig's domains.",
    `add its domain to domains: ${EDIT_CONFIG}`,
  ),
  NameInUse: entry(
    "validation",
    "The name belongs to another Host, Machine or Node.",
    "give the host another name, or if the holder is gone: rollcall remove HOLDER",
  ),
  AwaitingPromotion: entry(
    "promotion",
    "The controller has not yet checked the addresses in the Machine's annotations.",
    "rollcall doctor",
  ),
  AwaitingCertificate: entry("client certificate", "Kubelet has no client certificate yet.", READ_AGENT_LOG),
  InvalidCSR: entry("client certificate", "A CSR is malformed, or asks for more than a kubelet needs.", READ_AGENT_LOG),
  WrongRequester: entry(
    "client certificate",
    "A CSR came from an account that may not have that certificate.",
    "if you did not expect it: rollcall block NAME",
  ),
  CertificateExpired: entry("client certificate", "Kubelet's certificates have run out.", "rollcall recover"),
  ApproverWindowClosed: entry(
    "client certificate",
    "The stock approver takes a client CSR only within two hours of its Machine's creation.",
    "oc adm certificate approve CSR",
  ),
  ApproverNodeExists: entry(
    "client certificate",
    "The stock approver gives no client certificate for a name that has a Node or a nodeRef.",
    "oc adm certificate approve CSR",
  ),
  ApproverNameMissing: entry(
    "client certificate",
    "The stock approver needs every name and address of a CSR among the Machine's addresses.",
    EDIT_MACHINE,
  ),
  ApproverPendingLimit: entry(
    "client certificate",
    "The stock approver approves nothing while the pending CSRs outnumber the Machines or Nodes by more than 100.",
    "delete the pending CSRs that are not your hosts': oc get csr",
  ),
  AwaitingNode: entry("Node", "Kubelet has not registered its Node.", READ_KUBELET_LOG),
  AwaitingLink: entry(
    "link",
    "The Machine cannot be linked, because no Node that it may link to has one of its addresses.",
    RESTART_AGENT,
  ),
  StaleNode: entry(
    "link",
    "A Node of this name comes from a host that was replaced.",
    "power off and wipe the old host, then: oc delete node NAME",
  ),
  AmbiguousNode: entry(
    "link",
    "More than one Node or Machine has the same providerID or address.",
    "oc get nodes -o wide",
  ),
  AwaitingServingCertificate: entry("serving certificate", "Kubelet has no serving certificate yet.", READ_KUBELET_LOG),
  CertificateMismatch: entry(
    "serving certificate",
    "A CSR names an address or a name that is not validated for the host.",
    RESTART_AGENT,
  ),
  InvalidLabel: entry(
    "labels",
    "A label, annotation or taint is one that no Node can have.",
    "correct it in the source that the message names",
  ),
  NodePadded: entry(
    "labels",
    "The Node's annotations left no room for Rollcall's own, so some were removed.",
    "if its kubelet wrote them: rollcall block NAME",
  ),
  LabelConflict: entry("labels", "The Machine's spec overrides a label or taint from another source.", EDIT_MACHINE),
} as const satisfies Record<string, ReasonEntry>;

export type Reason = keyof typeof REASONS;

export function isReason(text: string | undefined): text is Reason {
  return text !== undefined && Object.hasOwn(REASONS, text);
}
