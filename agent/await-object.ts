import type { KubeObject } from "../src/api/objects.ts";
import type { Resource } from "../src/api/resources.ts";
import type { Kube } from "../src/kube/client.ts";
import { StartOver } from "./attempt.ts";

/** Well within the life of the token. After this the agent starts over, and gets a new one. */
const PATIENCE_SECONDS = 120;

/** Follows an object that we have just written until `conclude` makes something of it. */
export async function awaitObject<T extends KubeObject, R>(
  kube: Kube,
  resource: Resource<T>,
  written: T,
  signal: AbortSignal,
  conclude: (object: T) => R | undefined,
): Promise<R> {
  const already = conclude(written);
  if (already !== undefined) return already;
  const { name, namespace, resourceVersion } = written.metadata;
  const options = { namespace, fieldSelector: `metadata.name=${name}`, resourceVersion, signal };
  for await (const { type, object } of kube.watch(resource, { ...options, timeoutSeconds: PATIENCE_SECONDS })) {
    if (type === "DELETED") break;
    const result = type === "BOOKMARK" ? undefined : conclude(object);
    if (result !== undefined) return result;
  }
  throw new StartOver();
}
