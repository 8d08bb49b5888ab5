/** The admission policies that say what RBAC cannot. None matches the installer, so none can stall an install. */
import { HISTORY } from "../../api/history.ts";
import type { MachineKind } from "../../api/machine-kind.ts";
import * as names from "../../api/names.ts";
import { groupOf } from "../../api/resources.ts";
import { NO_REVOCATIONS, type RevocationLists, revocationVariables } from "../../api/revocation.ts";
import type { Manifest } from "./manifest.ts";
import { type AdmissionRules, policyWithBinding } from "./policy.ts";

const JOIN_REQUESTS: AdmissionRules = {
  name: names.POLICIES.joinRequests,
  isProbedDirectly: true,
  rule: { group: names.GROUP, resources: ["joinrequests"], operations: ["CREATE"] },
  failurePolicy: "Fail",
  validations: {
    "spec.requester must be the caller's user name": "object.?spec.?requester.orValue('') == request.userInfo.username",
    "a JoinRequest's name is 32 hexadecimal digits, and it has no labels, annotations, finalizers or owners": `
      object.metadata.name.matches('^[0-9a-f]{32}$') &&
      dyn(object.metadata).all(field, field in
        ['name', 'namespace', 'uid', 'creationTimestamp', 'generation', 'managedFields'])`,
    // A caller may send managedFields of its own, and they are stored at any size.
    "a JoinRequest may not bring its own managedFields": `
      !has(object.metadata.managedFields) || size(object.metadata.managedFields) == 1 &&
      object.metadata.managedFields.all(entry, size(entry.apiVersion) < 64 && !has(entry.subresource) &&
        entry.fieldsV1.all(top, top == 'f:spec' &&
          entry.fieldsV1[top].all(f, f in ['.', 'f:requester', 'f:request'] && size(entry.fieldsV1[top][f]) == 0)))`,
  },
};

const MACHINES: Omit<AdmissionRules, "rule"> = {
  name: names.POLICIES.machines,
  isProbedDirectly: true,
  callers: `'${names.HOSTS_GROUP}' in request.userInfo.groups ||
    request.dryRun && request.?name.orValue('') == '${names.POLICY_PROBE_NAME}'`,
  failurePolicy: "Fail",
  variables: {
    allowed: JSON.stringify(Object.values(names.AGENT_ANNOTATIONS)),
    before: "oldObject.metadata.?annotations.orValue({})",
    after: "object.metadata.?annotations.orValue({})",
    owners: "dyn(oldObject.metadata).?managedFields.orValue([])",
  },
  validations: {
    "a host may not create a Machine": "request.operation == 'UPDATE'",
    "a host may not change its Machine's spec": "object.?spec == oldObject.?spec",
    "a host may not change its Machine's labels, finalizers or owners": `
      ['labels', 'finalizers', 'ownerReferences', 'generateName'].all(field,
        dyn(object.metadata)[?field] == dyn(oldObject.metadata)[?field])`,
    "a host may change only the agent's annotations": `
      variables.after.all(key, key in variables.allowed || variables.before[?key] == variables.after[?key]) &&
      variables.before.all(key, key in variables.allowed || key in variables.after)`,
    [`an agent's annotation holds at most ${names.MAX_AGENT_ANNOTATION_LENGTH} characters`]: `
      variables.allowed.all(key, size(variables.after[?key].orValue('')) <= ${names.MAX_AGENT_ANNOTATION_LENGTH})`,
    // Each entry is one that was there, apart from which of the Machine's annotations it owns.
    "a host may not bring its own managedFields": `
      !has(object.metadata.managedFields) ||
      size(object.metadata.managedFields) <= (size(variables.owners) < 16 ? 16 : size(variables.owners)) &&
      object.metadata.managedFields.all(entry, entry in variables.owners ||
        size(entry.apiVersion) < 64 && !has(entry.subresource) &&
        entry.fieldsV1.all(top, top != 'f:metadata'
          ? variables.owners.exists(old, old.manager == entry.manager && old.fieldsV1[?top] == entry.fieldsV1[?top])
          : entry.fieldsV1[top].all(f, f != 'f:annotations'
            ? variables.owners.exists(old, old.fieldsV1[?top][?f] == entry.fieldsV1[top][?f])
            : entry.fieldsV1[top][f].all(key, size(entry.fieldsV1[top][f][key]) == 0 &&
                (key == '.' || key.substring(2) in variables.after)))))`,
  },
};

const MAX_NODE_BYTES = 1024 * 1024;

// The controller removes whatever this annotation lists, and a kubelet may write its own Node's annotations.
const NODES: AdmissionRules = {
  name: names.POLICIES.nodes,
  rule: { group: "", resources: ["nodes", "nodes/status"], operations: ["CREATE", "UPDATE"] },
  callers: `'${names.NODES_GROUP}' in request.userInfo.groups`,
  // A fault in a policy must never keep a kubelet from reporting.
  failurePolicy: "Ignore",
  variables: { text: "'%s'.format([dyn(object)])" },
  validations: {
    // etcd stores 1.5 MiB, and a Node that has that size can be given no taint. Counting bytes costs more than
    // counting characters, and an expression that costs too much is a fault.
    "a node may not grow past 1 MiB": `
      size(variables.text) <= ${MAX_NODE_BYTES} && size(bytes(variables.text)) <= ${MAX_NODE_BYTES}`,
    [`a node may not change ${names.ANNOTATIONS.owned}`]: `
      object.metadata.?annotations[?'${names.ANNOTATIONS.owned}'].orValue('') ==
      (oldObject == null ? '' : oldObject.metadata.?annotations[?'${names.ANNOTATIONS.owned}'].orValue(''))`,
  },
};

// OpenShift mints a token for every service account, and a host's account can ask for its node's certificate.
const HOST_TOKENS: AdmissionRules = {
  name: names.POLICIES.hostTokens,
  rule: { group: "", resources: ["serviceaccounts/token", "secrets"], operations: ["CREATE"] },
  namespaces: [names.HOSTS_NAMESPACE, names.NAMESPACE],
  // The controller may create the Secret of its join key, and must not make that a lasting token of its own.
  callers: `request.?namespace.orValue('') == '${names.HOSTS_NAMESPACE}' || request.?name.orValue('') == '${names.JOIN_KEY_NAME}'`,
  failurePolicy: "Fail",
  validations: {
    // This asks for a right and not for a name, because "rollcall recover" issues tokens as the operator.
    "only Rollcall may make a token for a host's account": `
      request.resource.resource == 'secrets' ? object.?type.orValue('') != 'kubernetes.io/service-account-token' :
      authorizer.group('${names.GROUP}').resource('hosts').check('patch').allowed()`,
  },
};

const HISTORY_ENTRIES: AdmissionRules = {
  name: names.POLICIES.history,
  rule: { group: names.GROUP, resources: [HISTORY.plural], operations: ["CREATE"] },
  failurePolicy: "Fail",
  validations: {
    "spec.user, or in a restored entry spec.restoredBy, must be the caller's user name":
      "object.spec.?restoredBy.orValue(object.spec.user) == request.userInfo.username",
  },
};

const WRITES = ["CREATE", "UPDATE", "DELETE"];

function revoked(lists: RevocationLists): AdmissionRules {
  const everythingIn = (group: string) => ({ group, resources: ["*/*"], operations: WRITES });
  return {
    name: names.POLICIES.revoked,
    rule: everythingIn("*"),
    // The controller may rewrite this policy. These are exempt, so its stolen token cannot lock an administrator out.
    exempt: [
      { group: "", resources: ["secrets"], operations: WRITES },
      { group: names.GROUP, resources: ["hosts"], operations: WRITES },
      ...["rbac.authorization.k8s.io", "oauth.openshift.io", "user.openshift.io"].map(everythingIn),
    ],
    callers: `request.userInfo.username.matches('${names.NODE_USER.source}')`,
    failurePolicy: "Ignore",
    variables: Object.fromEntries(revocationVariables(lists).map(({ name, expression }) => [name, expression])),
    validations: {
      "this node is cut off: its host was blocked, removed or replaced": "!variables.revoked",
      "this certificate belongs to a host that had this node name before": `
        size(variables.pin) == 0 || variables.id == '' || variables.id in variables.pin ||
        variables.times.exists(t, type(t) == string && t > variables.date)`,
      "no Host lists this node, and the RollcallConfig has lockNodes": "variables.allowed",
    },
  };
}

/** `lists` are those that the cluster has, or on day 1 those that it starts with. */
export function policies(machines: MachineKind, lists = NO_REVOCATIONS): Manifest[] {
  const rule = { group: groupOf(machines), resources: [machines.plural], operations: ["CREATE", "UPDATE"] };
  return [NODES, revoked(lists), HOST_TOKENS, HISTORY_ENTRIES, JOIN_REQUESTS, { ...MACHINES, rule }].flatMap(
    policyWithBinding,
  );
}
