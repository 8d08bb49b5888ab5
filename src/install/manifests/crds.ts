import { toJsonSchema } from "@valibot/to-json-schema";
import type * as v from "valibot";
import { CONFIG_DEFINITION } from "../../api/config.ts";
import type { Definition } from "../../api/fields.ts";
import { FLEET_SUMMARY_DEFINITION } from "../../api/fleet-summary.ts";
import { HISTORY_DEFINITION } from "../../api/history.ts";
import { HOST_MACHINE_DEFINITION } from "../../api/host-machine.ts";
import { HOST_DEFINITION } from "../../api/host.ts";
import { JOIN_REQUEST_DEFINITION } from "../../api/join-request.ts";
import { HOST_MACHINES, type MachineKind } from "../../api/machine-kind.ts";
import { GROUP, VERSION } from "../../api/names.ts";
import { RETIREMENT_DEFINITION } from "../../api/retirement.ts";
import type { Manifest } from "./manifest.ts";

export const CORE_DEFINITIONS: readonly Definition[] = [
  HOST_DEFINITION,
  CONFIG_DEFINITION,
  JOIN_REQUEST_DEFINITION,
  RETIREMENT_DEFINITION,
  FLEET_SUMMARY_DEFINITION,
  HISTORY_DEFINITION,
];

const OWN_APPROVER_ONLY = {
  rule: "!has(self.spec) || !has(self.spec.certificates) || self.spec.certificates == 'Rollcall'",
  message: "certificates must be Rollcall, since the stock approver cannot read HostMachines",
};

/** Never a kind in one of OpenShift's groups. */
export function definitionsFor(machines: MachineKind): readonly Definition[] {
  if (machines !== HOST_MACHINES) return CORE_DEFINITIONS;
  const config = { ...CONFIG_DEFINITION, rules: [...(CONFIG_DEFINITION.rules ?? []), OWN_APPROVER_ONLY] };
  return [...CORE_DEFINITIONS.map((each) => (each === CONFIG_DEFINITION ? config : each)), HOST_MACHINE_DEFINITION];
}

export function crd({ resource, description, spec, status, rules, columns }: Definition): Manifest {
  const { kind, plural, namespaced } = resource;
  const properties = {
    apiVersion: { type: "string" },
    kind: { type: "string" },
    metadata: { type: "object" },
    spec: openApiSchema(spec),
    ...(status && { status: openApiSchema(status) }),
  };
  const version = {
    name: VERSION,
    served: true,
    storage: true,
    ...(status && { subresources: { status: {} } }),
    additionalPrinterColumns: [
      ...columns.map((column) => ({ type: "string", ...column })),
      { type: "date", name: "Age", jsonPath: ".metadata.creationTimestamp" },
    ],
    schema: {
      openAPIV3Schema: { type: "object", description, properties, ...(rules && { "x-kubernetes-validations": rules }) },
    },
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${GROUP}` },
    spec: {
      group: GROUP,
      scope: namespaced ? "Namespaced" : "Cluster",
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), categories: ["rollcall"] },
      versions: [version],
    },
  };
}

/** Kubernetes takes a subset of JSON Schema. What it lacks, such as rules for a map's keys, is given beside it in CEL. */
function openApiSchema(schema: v.GenericSchema): unknown {
  const full = toJsonSchema(schema, { ignoreActions: ["check"] });
  return JSON.parse(JSON.stringify(full), (key, value: unknown) => {
    const isEmptyList = Array.isArray(value) && value.length === 0;
    return key === "$schema" || key === "propertyNames" || (key === "required" && isEmptyList) ? undefined : value;
  });
}
