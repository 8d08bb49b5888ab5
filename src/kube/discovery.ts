import { ignoring } from "./api-error.ts";
import type { Kube } from "./client.ts";

/** Any user who is logged in may ask this. */
export async function servesKind(kube: Kube, apiVersion: string, kind: string): Promise<boolean> {
  const group = await kube.transport
    .json<{ resources: { kind: string }[] }>({ method: "GET", path: `/apis/${apiVersion}` })
    .catch(ignoring(404));
  return group?.resources.some((resource) => resource.kind === kind) ?? false;
}
