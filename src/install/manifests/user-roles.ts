/** The roles that an administrator gives to people. None is bound to anybody. */
import type { V1PolicyRule } from "@kubernetes/client-node";
import { BMC_NAMESPACE } from "../../api/bmc.ts";
import { FLEET_SUMMARIES } from "../../api/fleet-summary.ts";
import { HISTORY } from "../../api/history.ts";
import { type MachineKind, OPENSHIFT_MACHINES } from "../../api/machine-kind.ts";
import * as names from "../../api/names.ts";
import { groupOf } from "../../api/resources.ts";
import type { Manifest } from "./manifest.ts";
import { rule } from "./rbac.ts";

const READ = ["get", "list", "watch"];

export function userRoles(machines: MachineKind): Manifest[] {
  const apiVersion = "rbac.authorization.k8s.io/v1";
  return [
    { apiVersion, kind: "ClusterRole", metadata: { name: "rollcall-viewer" }, rules: viewing(machines) },
    {
      apiVersion,
      kind: "ClusterRole",
      metadata: { name: "rollcall-operator" },
      rules: [...viewing(machines), ...operating(machines)],
    },
    // A ClusterRole cannot give the Secrets of one namespace, and a BMC's password is worth a decision of its own.
    {
      apiVersion,
      kind: "Role",
      metadata: { namespace: BMC_NAMESPACE, name: "rollcall-power" },
      rules: [rule("", ["secrets"], ["get"])],
    },
  ];
}

/** Hosts, Retirements, JoinRequests and Nodes can each give a serial away, so a viewer has only their summary. */
function viewing(machines: MachineKind): V1PolicyRule[] {
  return [
    rule(names.GROUP, [FLEET_SUMMARIES.plural, HISTORY.plural, "hostpools", "rollcallconfigs"], READ),
    ...[...new Set([machines, OPENSHIFT_MACHINES])].map((kind) => rule(groupOf(kind), [kind.plural], READ)),
    rule("certificates.k8s.io", ["certificatesigningrequests"], READ),
    rule("config.openshift.io", ["infrastructures", "networks", "clusterversions"], READ),
    rule("admissionregistration.k8s.io", ["validatingadmissionpolicies"], READ, [names.POLICIES.revoked]),
    rule("coordination.k8s.io", ["leases"], READ, [names.CONTROLLER_NAME]),
    rule("", ["configmaps"], READ, [names.REMOVED_HOSTS_NAME]),
  ];
}

function operating(machines: MachineKind): V1PolicyRule[] {
  return [
    rule(names.GROUP, ["hosts"], [...READ, "create", "update", "patch", "delete"]),
    rule(names.GROUP, ["joinrequests"], READ),
    // It opens the requests, so that "approve" and "explain" can show the hardware that asks.
    rule("", ["secrets"], ["get"], [names.JOIN_KEY_NAME]),
    // "replace" deletes the record of a board that is to come back.
    rule(names.GROUP, ["retirements"], [...READ, "create", "delete"]),
    rule(names.GROUP, [HISTORY.plural], ["create"]),
    // "rename" moves a pin to a new Host, and makes that Host's Machine.
    rule(names.GROUP, ["hosts/status"], ["patch"]),
    rule(groupOf(machines), [machines.plural], ["create"]),
    // "remove" takes the Machine API's finalizer off, and leaves an Event. The page shows a pool's Events.
    rule(groupOf(machines), [machines.plural], ["patch", "delete"]),
    rule("", ["events"], ["list", "watch", "create"]),
    // "block" waits for the host's account to go.
    rule("", ["serviceaccounts"], ["get"]),
    // "--drain" cordons and evicts. A cut-off lists and deletes the pods that would keep Secrets open to the host.
    rule("", ["nodes"], [...READ, "patch", "delete"]),
    rule("", ["pods"], ["list", "delete"]),
    rule("", ["pods/eviction"], ["create"]),
  ];
}
