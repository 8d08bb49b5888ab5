const ROLE = "machineconfiguration.openshift.io/role";

/** A kind that one of OpenShift's operators would serve, with any content. */
export function standIn(apiVersion: string, kind: string, scope: string): object {
  const [group, name] = apiVersion.split("/");
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope, names: { kind, plural }, versions: [{ name, served: true, storage: true, schema }] },
  };
}

export function pool(name: string, machineCount: number, values: string[]): object {
  const spec = { machineConfigSelector: { matchExpressions: [{ key: ROLE, operator: "In", values }] } };
  const apiVersion = "machineconfiguration.openshift.io/v1";
  return { apiVersion, kind: "MachineConfigPool", metadata: { name }, spec, status: { machineCount } };
}
