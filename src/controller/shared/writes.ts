import type { Host, HostStatus } from "../../api/host.ts";
import type { KubeObject } from "../../api/objects.ts";
import type { Cache } from "../../kube/cache.ts";
import type { Kube } from "../../kube/client.ts";
import { mergePatch } from "../../kube/merge-patch.ts";
import type { Context } from "./context.ts";

/** Writes a status if it differs, provided that the object is still as we read it. */
export async function writeStatus<T extends KubeObject & { status?: object | undefined }, I extends string>(
  kube: Kube,
  cache: Cache<T, I>,
  object: T,
  status: NonNullable<T["status"]>,
): Promise<T> {
  const patch = mergePatch(object.status, status);
  if (patch === undefined) return object;
  return cache.remember(
    await kube.patch(cache.resource, object.metadata, { status: patch }, { subresource: "status" }),
  );
}

export function writeHostStatus({ kube, caches }: Context, host: Host, status: HostStatus): Promise<Host> {
  return writeStatus(kube, caches.hosts, host, status);
}
