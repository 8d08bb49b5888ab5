/** Reading and writing the objects of an installation. */
import type { Resource } from "../../api/resources.ts";
import { isOwned, type Manifest, OWNED_SELECTOR, titleOf } from "../../install/manifests/manifest.ts";
import { FIELD_MANAGER, handedOver, OWNED_KINDS, resourceOf } from "../../install/plan/upgrade.ts";
import { hasStatus, ignoring } from "../../kube/api-error.ts";
import type { Kube, Selection } from "../../kube/client.ts";
import { sleep } from "../../runtime/backoff.ts";

const NEW_KIND_WAIT = { attempts: 100, intervalMs: 200 };

export async function servesKind(kube: Kube, apiVersion: string, kind: string): Promise<boolean> {
  const group = await kube.transport
    .json<{ resources: { kind: string }[] }>({ method: "GET", path: `/apis/${apiVersion}` })
    .catch(ignoring(404));
  return group?.resources.some((resource) => resource.kind === kind) ?? false;
}

/** The objects with their kind, which the items of a list lack. None if the cluster has no such kind. */
export async function listManifests(kube: Kube, resource: Resource<Manifest>, only?: Selection): Promise<Manifest[]> {
  const items = (await kube.list(resource, only).catch(ignoring(404))) ?? [];
  return items.map((item) => ({ ...item, apiVersion: resource.apiVersion, kind: resource.kind }));
}

/** What `render` or `install` put in the cluster, in the order of removal. */
export async function installedObjects(kube: Kube): Promise<Manifest[]> {
  const lists = OWNED_KINDS.map((resource) => listManifests(kube, resource, { labelSelector: OWNED_SELECTOR }));
  return (await Promise.all(lists)).flat();
}

export async function applyManifest(kube: Kube, manifest: Manifest, live: Manifest | undefined): Promise<void> {
  const resource = resourceOf(manifest);
  const { name, namespace } = manifest.metadata;
  try {
    const managedFields = live && handedOver(live);
    if (managedFields) await kube.patch(resource, { name, namespace }, { metadata: { managedFields } });
    if (isOwned(manifest)) await kube.apply(resource, manifest, FIELD_MANAGER);
    else await createOnce(kube, resource, manifest);
  } catch (cause) {
    throw new Error(`cannot apply ${titleOf(manifest)}`, { cause });
  }
}

async function createOnce(kube: Kube, resource: Resource<Manifest>, manifest: Manifest): Promise<void> {
  if (await kube.get(resource, manifest.metadata)) return;
  for (let attempt = 1; ; attempt++) {
    try {
      await kube.create(resource, manifest).catch(ignoring(409));
      return;
    } catch (error) {
      // A CRD is served a moment after it is created.
      if (!hasStatus(error, 404) || attempt === NEW_KIND_WAIT.attempts) throw error;
      await sleep(NEW_KIND_WAIT.intervalMs);
    }
  }
}

export async function deleteManifest(kube: Kube, object: Manifest): Promise<void> {
  await kube.delete(resourceOf(object), object.metadata).catch((cause: unknown) => {
    throw new Error(`cannot delete ${titleOf(object)}`, { cause });
  });
}
