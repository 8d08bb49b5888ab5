import type { Host } from "../../api/host.ts";
import type { KubeObject } from "../../api/objects.ts";
import { clusterScoped } from "../../api/resources.ts";
import { customRoleLabel } from "../../api/role.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import type { Finding } from "../findings.ts";

interface Pool extends KubeObject {
  spec?: { nodeSelector?: { matchLabels?: Record<string, string>; matchExpressions?: { key: string }[] } };
}

const POOLS = clusterScoped<Pool>("machineconfiguration.openshift.io/v1", "MachineConfigPool");

/** A note if the Host has a custom role that no MachineConfigPool selects, as happens with a misspelt one. */
export async function customRoleFinding(kube: Kube, host: Host | undefined): Promise<Finding | undefined> {
  const label = customRoleLabel(host?.spec?.role);
  const pools = label && (await kube.list(POOLS).catch(ignoring(403, 404)));
  if (!pools) return undefined;
  const isSelected = pools.some(({ spec }) => {
    const { matchLabels = {}, matchExpressions = [] } = spec?.nodeSelector ?? {};
    return label in matchLabels || matchExpressions.some(({ key }) => key === label);
  });
  return isSelected ? undefined : { step: "labels", state: "note", message: `no MachineConfigPool selects ${label}` };
}
