import type { KubeObject } from "../../src/api/objects.ts";
import type { Resource } from "../../src/api/resources.ts";
import type { Kube } from "../../src/kube/client.ts";
import { StartOver } from "./attempt.ts";

/**
 * Together well within the life of the token; after them the agent starts over, and gets a new one. Each is short,
 * since a watch that was dropped without a word is noticed only when its end is overdue.
 */
const WATCHES = { count: 4, timeoutSeconds: 30 };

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
  const { name, namespace } = written.metadata;
  let { resourceVersion } = written.metadata;
  const options = { namespace, fieldSelector: `metadata.name=${name}`, timeoutSeconds: WATCHES.timeoutSeconds, signal };
  for (let watches = 0; watches < WATCHES.count; watches++) {
    for await (const { type, object } of kube.watch(resource, { ...options, resourceVersion })) {
      if (type === "DELETED") throw new StartOver();
      ({ resourceVersion } = object.metadata);
      const result = type === "BOOKMARK" ? undefined : conclude(object);
      if (result !== undefined) return result;
    }
  }
  throw new StartOver();
}
