import type { KubeObject } from "../../api/objects.ts";
import { clusterScoped } from "../../api/resources.ts";
import { dig, scalarText } from "../../text/yaml.ts";

/** The one image that Rollcall runs, on hosts and in the cluster. A release adds its digest: see CONTRIBUTING.md. */
export const DEFAULT_IMAGE = "registry.access.redhat.com/ubi9/nodejs-24-minimal:latest";

export interface Mirror {
  /** A registry, a repository or a part of its path, or `*.domain`. */
  readonly source: string;
  readonly locations: readonly string[];
  /** Which pulls are redirected. */
  readonly by: "digest" | "tag";
}

export const IMAGE_CONFIGS = clusterScoped<KubeObject>("config.openshift.io/v1", "Image");

/** The kinds that configure mirrors, with the field of the spec that lists them. */
export const MIRROR_KINDS = [
  { apiVersion: "config.openshift.io/v1", kind: "ImageDigestMirrorSet", field: "imageDigestMirrors", by: "digest" },
  { apiVersion: "config.openshift.io/v1", kind: "ImageTagMirrorSet", field: "imageTagMirrors", by: "tag" },
  {
    apiVersion: "operator.openshift.io/v1alpha1",
    kind: "ImageContentSourcePolicy",
    field: "repositoryDigestMirrors",
    by: "digest",
  },
] as const;

const REFERENCE =
  /^(?<registry>localhost(:\d+)?|[\w-]+(\.[\w-]+)+(:\d+)?|([\w-]+|\[[\da-f:]+\]):\d+)(?<path>(\/[a-z0-9][\w.-]*)+)(?<tag>:\w[\w.-]{0,127})?(?<digest>@sha256:[\da-f]{64})?$/;

/** Only with its registry: podman and CRI-O could resolve a short name to different images, or to none. */
export function isImageReference(text: string): boolean {
  return REFERENCE.test(text);
}

export function hasDigest(image: string): boolean {
  return REFERENCE.exec(image)?.groups?.["digest"] !== undefined;
}

/** Beside a digest, a tag is only for readers, and skopeo refuses a reference that has both. */
export function asPulled(image: string): string {
  const { registry, path, digest } = REFERENCE.exec(image)?.groups ?? {};
  return digest ? `${registry}${path}${digest}` : image;
}

/** A scope is `*.domain`, a registry, the start of a repository's path, or one whole reference. */
function isInScope(image: string, scope: string): boolean {
  const { registry = "", path = "", tag, digest } = REFERENCE.exec(image)?.groups ?? {};
  if (scope.startsWith("*.")) return registry.replace(/:\d+$/, "").endsWith(scope.slice(1));
  return `${registry}${path}/`.startsWith(`${scope}/`) || scope === `${registry}${path}${digest ?? tag ?? ":latest"}`;
}

/** Says why hosts would refuse the image, given `Image/cluster`. They judge the name that is asked for, not a mirror's. */
export function registryProblem(image: string, imageConfig: unknown): string | undefined {
  const scopes = (list: string) =>
    [dig(imageConfig, "spec", "registrySources", list)].flat().flatMap((scope) => scalarText(scope) ?? []);
  const field = "Image/cluster's spec.registrySources";
  const blocking = scopes("blockedRegistries").find((scope) => isInScope(image, scope));
  if (blocking !== undefined) return `${image} is blocked by "${blocking}" in ${field}.blockedRegistries`;
  const allowed = scopes("allowedRegistries");
  if (allowed.length === 0 || allowed.some((scope) => isInScope(image, scope))) return undefined;
  return `${image} is not in ${field}.allowedRegistries`;
}

export const REGISTRY_REMEDY = "change that list, or pass --image with a copy in a registry that it permits";

export function mirrorsIn(list: unknown, by: Mirror["by"]): Mirror[] {
  return [list ?? []].flat().map((entry) => ({
    source: scalarText(dig(entry, "source")) ?? "",
    locations: [dig(entry, "mirrors")].flat().flatMap((location) => scalarText(location) ?? []),
    by,
  }));
}

export function mirrorsOfObjects(objects: readonly unknown[]): Mirror[] {
  return MIRROR_KINDS.flatMap(({ kind, field, by }) =>
    objects.flatMap((object) => (dig(object, "kind") === kind ? mirrorsIn(dig(object, "spec", field), by) : [])),
  );
}

/** Says what to pass, if the cluster has mirrors and they would not serve the image. */
export function mirrorProblem(image: string, mirrors: readonly Mirror[]): string | undefined {
  const { registry = "", path = "", digest } = REFERENCE.exec(image)?.groups ?? {};
  const registries = mirrors.flatMap(({ locations }) => locations.map((location) => location.split("/")[0]));
  if (registries.length === 0 || registries.includes(registry)) return undefined;
  const repository = registry + path;
  const covering = mirrors.filter(({ source }) => isInScope(image, source));
  if (covering.some(({ by }) => by === (digest ? "digest" : "tag"))) return undefined;
  const remedy =
    covering.length > 0
      ? `they redirect only pulls by ${digest ? "tag" : "digest"}, so pass --image ${repository}${digest ? ":TAG" : "@sha256:DIGEST"}`
      : `copy it to a mirror and pass --image ${registries[0]}${path}@sha256:DIGEST`;
  return `--image: the cluster's mirrors cannot serve ${image}: ${remedy}, or --ignore-mirrors if hosts can reach ${registry}`;
}
