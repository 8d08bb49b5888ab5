/** The pods that are bound to a node, and the Secrets that they open to its kubelet. */
import type { V1PodSpec } from "@kubernetes/client-node";
import type { KubeObject } from "../api/objects.ts";
import { namespaced } from "../api/resources.ts";
import { ignoring } from "../kube/api-error.ts";
import { type Kube, pathOf } from "../kube/client.ts";
import { isMapping } from "../text/yaml.ts";

export interface Pod extends KubeObject {
  spec?: V1PodSpec;
  status?: { phase?: string };
}

export const PODS = namespaced<Pod>("v1", "Pod");

export function podsOn(kube: Kube, nodeName: string): Promise<Pod[]> {
  return kube.list(PODS, { fieldSelector: `spec.nodeName=${nodeName}` });
}

/** Each as `namespace/name`. */
export function secretsOf(pods: readonly Pod[]): string[] {
  const all = pods.flatMap(({ metadata, spec }) => secretNames(spec).map((name) => `${metadata.namespace}/${name}`));
  return [...new Set(all)].toSorted();
}

const SECRET_REFERENCES = new Set(["secret", "secretRef", "secretKeyRef", "nodePublishSecretRef", "imagePullSecrets"]);

/** A pod names Secrets in a dozen places, always under one of a few keys. */
function secretNames(value: unknown, key = ""): string[] {
  if (Array.isArray(value)) return value.flatMap((each) => secretNames(each, key));
  if (!isMapping(value)) return [];
  return Object.entries(value).flatMap(([field, inner]) => {
    const isName = field === "secretName" || (field === "name" && SECRET_REFERENCES.has(key));
    return isName && typeof inner === "string" ? inner : secretNames(inner, field);
  });
}

/** Resolves with the pods that a finalizer keeps. A node can read a pod's Secrets for as long as the pod exists. */
export async function forceDelete(kube: Kube, pods: readonly Pod[]): Promise<Pod[]> {
  const kept: Pod[] = [];
  for (const { metadata } of pods) {
    const body = { gracePeriodSeconds: 0, preconditions: { uid: metadata.uid } };
    const call = { method: "DELETE", path: pathOf(PODS, metadata), body } as const;
    const answer = await kube.transport.json<Pod>(call).catch(ignoring(404, 409));
    if (answer?.metadata.finalizers?.length) kept.push(answer);
  }
  return kept;
}
