/** Reading and writing the objects of an installation. */
import type { Resource } from "../../api/resources.ts";
import { isOwned, type Manifest, OWNED_SELECTOR, titleOf } from "../../install/manifests/manifest.ts";
import { type Drift, driftOf } from "../../install/plan/drift.ts";
import {
  FIELD_MANAGER,
  handedOver,
  holdsRevocations,
  OWNED_KINDS,
  resourceOf,
  withLiveLists,
} from "../../install/plan/upgrade.ts";
import { hasStatus, ignoring } from "../../kube/api-error.ts";
import type { Kube, Selection, WriteOptions } from "../../kube/client.ts";
import { retryOnConflict } from "../../kube/retry.ts";
import { sleep } from "../../runtime/backoff.ts";
import { inParallel } from "../../runtime/parallel.ts";
import { describeError } from "../../runtime/text.ts";

const NEW_KIND_WAIT = { attempts: 100, intervalMs: 200 };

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

/** How each of these that exists differs from the cluster's, by its title. The operator's own objects never differ. */
export async function driftsOf(kube: Kube, manifests: readonly Manifest[]): Promise<Map<string, Drift>> {
  const entries = await inParallel(manifests, async (manifest): Promise<[string, Drift][]> => {
    const [resource, title] = [resourceOf(manifest), titleOf(manifest)];
    const live = await kube.get(resource, manifest.metadata);
    if (live === undefined) return [];
    if (!isOwned(manifest)) return [[title, { changes: [], additions: [] }]];
    try {
      return [[title, driftOf(live, await applyOwned(kube, manifest, { dryRun: true }))]];
    } catch (error) {
      // A dry run is a write to the API server, and a user who may only read can still see the plan.
      if (!hasStatus(error, 403, 422)) throw error;
      return [[title, { changes: [`cannot be compared: ${describeError(error)}`], additions: [] }]];
    }
  });
  return new Map(entries.flat());
}

export async function applyManifest(kube: Kube, manifest: Manifest, live: Manifest | undefined): Promise<void> {
  const resource = resourceOf(manifest);
  const { name, namespace } = manifest.metadata;
  try {
    const managedFields = live && handedOver(live);
    if (managedFields) await kube.patch(resource, { name, namespace }, { metadata: { managedFields } });
    if (isOwned(manifest)) await applyOwned(kube, manifest);
    else await createOnce(kube, resource, manifest);
  } catch (cause) {
    throw new Error(`cannot apply ${titleOf(manifest)}`, { cause });
  }
}

function applyOwned(kube: Kube, manifest: Manifest, options?: WriteOptions): Promise<Manifest> {
  const resource = resourceOf(manifest);
  return retryOnConflict(async () => {
    const live = holdsRevocations(manifest) ? await kube.get(resource, manifest.metadata) : undefined;
    return kube.apply(resource, withLiveLists(manifest, live), FIELD_MANAGER, options);
  });
}

async function createOnce(kube: Kube, resource: Resource<Manifest>, manifest: Manifest): Promise<void> {
  if (await kube.get(resource, manifest.metadata)) return;
  await onceServed(() => kube.create(resource, manifest).catch(ignoring(409)));
}

/** A CRD is served a moment after it is created. */
export async function onceServed<T>(write: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await write();
    } catch (error) {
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
