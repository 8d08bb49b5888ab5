/** Where the API server keeps the kinds of other projects. Each of our own is beside its schema. */
import type * as objects from "./objects.ts";

export interface Resource<T> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
  /** Never set: it carries the object's type to the client's methods. */
  readonly object?: T;
}

export function clusterScoped<T>(apiVersion: string, kind: string, plural = `${kind.toLowerCase()}s`): Resource<T> {
  return { apiVersion, kind, plural, namespaced: false };
}

export function namespaced<T>(apiVersion: string, kind: string, plural?: string): Resource<T> {
  return { ...clusterScoped<T>(apiVersion, kind, plural), namespaced: true };
}

export const INFRASTRUCTURES = clusterScoped<objects.Infrastructure>("config.openshift.io/v1", "Infrastructure");
export const CLUSTER_NETWORKS = clusterScoped<objects.ClusterNetwork>("config.openshift.io/v1", "Network");
export const CLUSTER_VERSIONS = clusterScoped<objects.ClusterVersion>("config.openshift.io/v1", "ClusterVersion");

export const NODES = clusterScoped<objects.Node>("v1", "Node");
export const EVENTS = namespaced<objects.Event>("v1", "Event");
export const CONFIG_MAPS = namespaced<objects.ConfigMap>("v1", "ConfigMap");
export const SECRETS = namespaced<objects.KubeObject & { data?: Record<string, string> }>("v1", "Secret");
export const SERVICE_ACCOUNTS = namespaced<objects.ServiceAccount>("v1", "ServiceAccount");
export const DEPLOYMENTS = namespaced<objects.Deployment>("apps/v1", "Deployment");
export const ROLES = namespaced<objects.Role>("rbac.authorization.k8s.io/v1", "Role");
export const ROLE_BINDINGS = namespaced<objects.RoleBinding>("rbac.authorization.k8s.io/v1", "RoleBinding");
export const CSRS = clusterScoped<objects.Csr>("certificates.k8s.io/v1", "CertificateSigningRequest");
export const LEASES = namespaced<objects.Lease>("coordination.k8s.io/v1", "Lease");

export function groupOf({ apiVersion }: Resource<unknown>): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}
