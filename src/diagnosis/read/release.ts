import { CLUSTER_VERSIONS } from "../../api/resources.ts";
import type { Release } from "../../install/manifests/abilities.ts";
import type { Kube } from "../../kube/client.ts";

export async function releaseOf(kube: Kube): Promise<Release> {
  const version = (await kube.get(CLUSTER_VERSIONS, { name: "version" }))?.status?.desired?.version;
  if (version) return { product: "OpenShift", version };
  const { gitVersion } = await kube.transport.json<{ gitVersion: string }>({ method: "GET", path: "/version" });
  return { product: "Kubernetes", version: gitVersion.replace(/^v/, "") };
}
