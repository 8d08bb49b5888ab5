import { addressesOfType, isReady, type KubeObject } from "../../api/objects.ts";
import type { Resource } from "../../api/resources.ts";
import { hasStatus } from "../../kube/api-error.ts";
import { type Kube, pathOf } from "../../kube/client.ts";
import { SummaryKube } from "./summary-kube.ts";

/** The columns that `oc get -o wide` shows, which are a small part of the objects. */
export async function tableOf(
  kube: Kube,
  resource: Resource<KubeObject>,
  labelSelector?: string,
): Promise<Record<string, unknown>[]> {
  try {
    return await serversTable(kube, resource, labelSelector);
  } catch (error) {
    if (!(kube instanceof SummaryKube) || !hasStatus(error, 403)) throw error;
    // These are the only columns that are read.
    return (await kube.list(resource, { labelSelector })).map((object) => ({
      Name: object.metadata.name,
      Status: isReady(object) ? "Ready" : "NotReady",
      "Internal-IP": addressesOfType(object, "InternalIP")[0],
    }));
  }
}

async function serversTable(
  kube: Kube,
  resource: Resource<KubeObject>,
  labelSelector?: string,
): Promise<Record<string, unknown>[]> {
  const { columnDefinitions, rows } = await kube.transport.json<{
    columnDefinitions: { name: string }[];
    rows: { cells: unknown[] }[];
  }>({
    method: "GET",
    path: pathOf(resource, {}, undefined, { includeObject: "None", labelSelector, resourceVersion: kube.listVersion }),
    accept: "application/json;as=Table;v=v1;g=meta.k8s.io",
  });
  return rows.map(({ cells }) => Object.fromEntries(columnDefinitions.map(({ name }, index) => [name, cells[index]])));
}
