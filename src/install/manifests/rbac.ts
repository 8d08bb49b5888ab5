/** Every right that Rollcall takes or gives, except each host's own Role, which the controller makes. */
import type { V1PolicyRule } from "@kubernetes/client-node";
import type { CertificateMode } from "../../api/config.ts";
import { type MachineKind, OPENSHIFT_MACHINES } from "../../api/machine-kind.ts";
import * as names from "../../api/names.ts";
import { groupOf } from "../../api/resources.ts";
import type { Manifest } from "./manifest.ts";

export interface RbacOptions {
  /** Where the controller runs. */
  readonly namespace: string;
  readonly certificates: CertificateMode;
  /** The controller may only read. */
  readonly observeOnly: boolean;
  /** Hosts may file JoinRequests. Give this only together with the admission policies. */
  readonly agents: boolean;
  readonly machines: MachineKind;
}

type Subject = { readonly kind: string; readonly name: string; readonly namespace?: string };

const RBAC = "rbac.authorization.k8s.io";
const CERTIFICATES = "certificates.k8s.io";
const ADMISSION = "admissionregistration.k8s.io";
const READ = ["list", "watch"];

export function rule(group: string, resources: string[], verbs: string[], resourceNames?: string[]): V1PolicyRule {
  return { apiGroups: [group], resources, verbs, ...(resourceNames && { resourceNames }) };
}

/** A role and its binding: in one namespace, or with `undefined` across the cluster. */
export function grant(
  name: string,
  namespace: string | undefined,
  subjects: Subject[],
  rules: V1PolicyRule[],
): Manifest[] {
  const kind = namespace === undefined ? "ClusterRole" : "Role";
  const common = { apiVersion: `${RBAC}/v1`, metadata: { name, ...(namespace !== undefined && { namespace }) } };
  return [
    { ...common, kind, rules },
    { ...common, kind: `${kind}Binding`, roleRef: { apiGroup: RBAC, kind, name }, subjects },
  ];
}

export function controllerSubject(namespace: string): Subject {
  return { kind: "ServiceAccount", namespace, name: names.CONTROLLER_NAME };
}

export function rbac({ namespace, certificates, observeOnly, agents, machines }: RbacOptions): Manifest[] {
  const controller = [controllerSubject(namespace)];
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace, name: names.CONTROLLER_NAME } },
    ...reading(controller, machines),
    ...(observeOnly ? [] : writing(controller, machines)),
    ...(observeOnly || certificates !== "Rollcall" ? [] : approving(controller)),
    ...(agents ? joining() : []),
  ];
}

function reading(controller: Subject[], machines: MachineKind): Manifest[] {
  // Beside our own kind it reads OpenShift's, to tell which hosts are Metal3's.
  const machineKinds = [...new Set([machines, OPENSHIFT_MACHINES])];
  return [
    ...grant("rollcall-read", undefined, controller, [
      rule(names.GROUP, ["hosts", "rollcallconfigs", "joinrequests", "retirements"], READ),
      ...machineKinds.map((kind) => rule(groupOf(kind), [kind.plural], READ)),
      rule("", ["nodes"], READ),
      rule(CERTIFICATES, ["certificatesigningrequests"], READ),
      rule(ADMISSION, ["validatingadmissionpolicies"], READ, [names.POLICIES.revoked]),
      rule("config.openshift.io", ["infrastructures", "networks"], READ),
    ]),
    ...grant("rollcall-read", names.NAMESPACE, controller, [
      rule("", ["configmaps"], READ, [names.REMOVED_HOSTS_NAME]),
      rule("", ["secrets", "configmaps"], READ, [names.JOIN_KEY_NAME]),
    ]),
    ...grant("rollcall-read", names.HOSTS_NAMESPACE, controller, [rule("", ["serviceaccounts"], READ)]),
  ];
}

function writing(controller: Subject[], machines: MachineKind): Manifest[] {
  const onMachines = [
    // It never reads a single Machine, but it cannot give a host a right that it lacks.
    rule(groupOf(machines), [machines.plural], ["create", "get", "watch", "patch", "delete"]),
    rule(RBAC, ["roles", "rolebindings"], ["create", "get", "delete"]),
  ];
  const isWithAccounts = machines.namespace === names.HOSTS_NAMESPACE;
  return [
    ...grant("rollcall-write", undefined, controller, [
      // It creates a Host to adopt a Node, and patches one to restore the block that its Machine remembers.
      rule(names.GROUP, ["hosts"], ["create", "patch"]),
      rule(names.GROUP, ["hosts/status", "rollcallconfigs/status"], ["patch"]),
      rule(names.GROUP, ["fleetsummaries"], [...READ, "create", "patch"]),
      rule(names.GROUP, ["retirements"], ["create"]),
      // It lists and deletes entries only to keep the history within its limit.
      rule(names.GROUP, ["historyentries"], ["create", "list", "delete"]),
      rule(ADMISSION, ["validatingadmissionpolicies"], ["patch"], [names.POLICIES.revoked]),
      rule(groupOf(machines), [`${machines.plural}/status`], ["patch"]),
      // It deletes a Node or a Machine only on the command of "rollcall block", "replace" or "remove".
      rule("", ["nodes"], ["patch", "delete"]),
      rule("", ["events"], ["create"]),
    ]),
    ...(isWithAccounts ? [] : grant("rollcall-write", machines.namespace, controller, onMachines)),
    ...grant("rollcall-write", names.HOSTS_NAMESPACE, controller, [
      ...(isWithAccounts ? onMachines : []),
      rule("", ["serviceaccounts"], ["create", "delete"]),
      rule("", ["serviceaccounts/token"], ["create"]),
    ]),
    ...grant("rollcall-write", names.NAMESPACE, controller, [
      // It creates a JoinRequest only as the dry run that the policy must deny, and patches one to erase it.
      rule(names.GROUP, ["joinrequests"], ["create", "patch", "delete"]),
      // With a name, "create" holds only for server-side apply.
      rule("", ["secrets", "configmaps"], ["create", "patch"], [names.JOIN_KEY_NAME]),
      rule(names.GROUP, ["joinrequests/status"], ["patch"]),
    ]),
    ...grant("rollcall-lease", names.NAMESPACE, controller, [
      rule("coordination.k8s.io", ["leases"], ["create"]),
      rule("coordination.k8s.io", ["leases"], ["get", "update"], [names.CONTROLLER_NAME]),
    ]),
  ];
}

function approving(controller: Subject[]): Manifest[] {
  return grant("rollcall-approve", undefined, controller, [
    rule(CERTIFICATES, ["certificatesigningrequests/approval"], ["patch"]),
    rule(CERTIFICATES, ["signers"], ["approve"], [names.CLIENT_SIGNER, names.SERVING_SIGNER]),
  ]);
}

function joining(): Manifest[] {
  const group = (name: string) => ({ apiGroup: RBAC, kind: "Group", name });
  const applicants = [{ kind: "ServiceAccount", ...names.BOOTSTRAP_ACCOUNT }, group(names.NODES_GROUP)];
  return [
    // The bootstrap credential is public. Without list or watch, a request is private to whoever knows its name.
    ...grant("rollcall-join", names.NAMESPACE, applicants, [
      rule(names.GROUP, ["joinrequests"], ["create", "get"]),
      rule("", ["configmaps"], ["get"], [names.JOIN_KEY_NAME]),
    ]),
    ...grant(
      "rollcall-host",
      undefined,
      [group(names.HOSTS_GROUP)],
      [rule(CERTIFICATES, ["certificatesigningrequests"], ["create", "watch"])],
    ),
  ];
}
