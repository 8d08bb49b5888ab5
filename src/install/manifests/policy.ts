/** A ValidatingAdmissionPolicy with its binding. */
import { GROUP, probeNameOf } from "../../api/names.ts";
import { RETIREMENTS } from "../../api/retirement.ts";
import type { Manifest } from "./manifest.ts";

interface Rule {
  readonly group: string;
  readonly resources: readonly string[];
  readonly operations: readonly string[];
  readonly resourceNames?: readonly string[];
}

export interface AdmissionRules {
  readonly name: string;
  readonly rule: Rule;
  /** What the policy never applies to, whatever it is changed to say. */
  readonly exempt?: readonly Rule[];
  readonly namespaces?: readonly string[];
  /** A CEL condition on the caller. */
  readonly callers?: string;
  readonly failurePolicy: "Fail" | "Ignore";
  readonly variables?: Readonly<Record<string, string>>;
  /** Each message, with the CEL expression that must hold. */
  readonly validations: Readonly<Record<string, string>>;
  /** The controller probes it with a write of the kind that it guards. Any other policy gets a rule for its probe. */
  readonly isProbedDirectly?: boolean;
}

export function policyWithBinding(policy: AdmissionRules): Manifest[] {
  const { name, rule, exempt, namespaces, failurePolicy, variables } = policy;
  const { rules, callers, validations } = policy.isProbedDirectly ? { ...policy, rules: [rule] } : withProbe(policy);
  const common = { apiVersion: "admissionregistration.k8s.io/v1", metadata: { name } };
  const namespaceSelector = namespaces && {
    matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: "In", values: namespaces }],
  };
  const spec = {
    failurePolicy,
    matchConstraints: { resourceRules: rules.map(resourceRule), ...(namespaceSelector && { namespaceSelector }) },
    ...(callers && { matchConditions: [{ name: "callers", expression: oneLine(callers) }] }),
    ...(variables && { variables: Object.entries(variables).map(([key, expression]) => ({ name: key, expression })) }),
    validations: Object.entries(validations).map(([message, cel]) => ({ expression: oneLine(cel), message })),
  };
  const matchResources = exempt && { excludeResourceRules: exempt.map(resourceRule) };
  const binding = { policyName: name, validationActions: ["Deny"], ...(matchResources && { matchResources }) };
  return [
    { ...common, kind: "ValidatingAdmissionPolicy", spec },
    { ...common, kind: "ValidatingAdmissionPolicyBinding", spec: binding },
  ];
}

function withProbe({ name, rule, callers, validations }: AdmissionRules) {
  const isProbe = `request.?name.orValue('') == '${probeNameOf(name)}'`;
  const probe = {
    group: GROUP,
    resources: [RETIREMENTS.plural],
    operations: ["CREATE"],
    resourceNames: [probeNameOf(name)],
  };
  return {
    rules: [rule, probe],
    callers: callers && `${isProbe} || (${callers})`,
    validations: {
      "this name is reserved for the controller, which uses it to test that the policy is enforced": `!(${isProbe})`,
      ...validations,
    },
  };
}

function resourceRule({ group, ...matched }: Rule): object {
  return { apiGroups: [group], apiVersions: ["*"], ...matched };
}

function oneLine(expression: string): string {
  return expression.trim().replace(/\s+/g, " ");
}
