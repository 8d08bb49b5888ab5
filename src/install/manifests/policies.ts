/** The admission policies that say what RBAC cannot. None matches the installer, so none can stall an install. */
import type { MachineKind } from "../../api/machine-kind.ts";
import * as names from "../../api/names.ts";
import { groupOf } from "../../api/resources.ts";
import type { Manifest } from "./manifest.ts";

interface Policy {
  readonly name: string;
  readonly rule: { group: string; resources: string[]; operations: string[] };
  /** A CEL condition on the caller. */
  readonly callers?: string;
  readonly failurePolicy: "Fail" | "Ignore";
  readonly variables?: Readonly<Record<string, string>>;
  /** Each message, with the CEL expression that must hold. */
  readonly validations: Readonly<Record<string, string>>;
}

const JOIN_REQUESTS: Policy = {
  name: names.POLICIES.joinRequests,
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

const MACHINES: Omit<Policy, "rule"> = {
  name: names.POLICIES.machines,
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

// The controller removes whatever this annotation lists, and a kubelet may write its own Node's annotations.
const NODES: Policy = {
  name: names.POLICIES.nodes,
  rule: { group: "", resources: ["nodes", "nodes/status"], operations: ["CREATE", "UPDATE"] },
  callers: `'${names.NODES_GROUP}' in request.userInfo.groups`,
  // A fault in a policy must never keep a kubelet from reporting.
  failurePolicy: "Ignore",
  validations: {
    [`a node may not change ${names.ANNOTATIONS.owned}`]: `
      object.metadata.?annotations[?'${names.ANNOTATIONS.owned}'].orValue('') ==
      (oldObject == null ? '' : oldObject.metadata.?annotations[?'${names.ANNOTATIONS.owned}'].orValue(''))`,
  },
};

export function policies(machines: MachineKind): Manifest[] {
  const rule = { group: groupOf(machines), resources: [machines.plural], operations: ["CREATE", "UPDATE"] };
  return [JOIN_REQUESTS, { ...MACHINES, rule }, NODES].flatMap(policyWithBinding);
}

export function policyWithBinding({ name, rule, callers, failurePolicy, variables, validations }: Policy): Manifest[] {
  const common = { apiVersion: "admissionregistration.k8s.io/v1", metadata: { name } };
  const { group, ...matched } = rule;
  const spec = {
    failurePolicy,
    matchConstraints: { resourceRules: [{ apiGroups: [group], apiVersions: ["*"], ...matched }] },
    ...(callers && { matchConditions: [{ name: "callers", expression: oneLine(callers) }] }),
    ...(variables && { variables: Object.entries(variables).map(([key, expression]) => ({ name: key, expression })) }),
    validations: Object.entries(validations).map(([message, cel]) => ({ expression: oneLine(cel), message })),
  };
  return [
    { ...common, kind: "ValidatingAdmissionPolicy", spec },
    { ...common, kind: "ValidatingAdmissionPolicyBinding", spec: { policyName: name, validationActions: ["Deny"] } },
  ];
}

function oneLine(expression: string): string {
  return expression.trim().replace(/\s+/g, " ");
}
