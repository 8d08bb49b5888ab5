/** Other projects' objects, as far as Rollcall reads them. */
import type * as k8s from "@kubernetes/client-node";

/** client-node's types describe deserialised objects; on the wire a time is a string. */
type Wire<T> = T extends Date ? string : T extends object ? { [K in keyof T]: Wire<T[K]> } : T;

export type Metadata = Wire<k8s.V1ObjectMeta> & { name: string };

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: Metadata;
}

type Named<T> = Omit<Wire<T>, "metadata"> & KubeObject;

export type Node = Named<k8s.V1Node>;
export type NodeAddress = k8s.V1NodeAddress;
export type Csr = Named<k8s.V1CertificateSigningRequest>;
export type ServiceAccount = Named<k8s.V1ServiceAccount>;
export type Role = Named<k8s.V1Role>;
export type RoleBinding = Named<k8s.V1RoleBinding>;
export type ConfigMap = Named<k8s.V1ConfigMap>;
export type Deployment = Named<k8s.V1Deployment>;
export type Event = Named<k8s.CoreV1Event>;
export type Lease = Named<k8s.V1Lease>;
export type TokenRequest = Wire<k8s.AuthenticationV1TokenRequest>;

export interface Condition {
  type: string;
  status: string;
  reason?: string | undefined;
  message?: string | undefined;
  lastTransitionTime: string;
  observedGeneration?: number | undefined;
}

export interface Taint {
  key: string;
  value?: string | undefined;
  effect: string;
}

export interface MachineSpec {
  providerID?: string;
  metadata?: { labels?: Record<string, string>; annotations?: Record<string, string> };
  taints?: Taint[];
}

export interface MachineStatus {
  addresses?: NodeAddress[] | undefined;
  nodeRef?: { kind?: string; name?: string; uid?: string } | undefined;
  phase?: string | undefined;
  providerStatus?: Record<string, unknown> | undefined;
  conditions?: Condition[] | undefined;
  lastUpdated?: string | undefined;
}

export interface Machine extends KubeObject {
  spec?: MachineSpec;
  status?: MachineStatus;
}

export interface Infrastructure extends KubeObject {
  status?: {
    apiServerURL?: string;
    apiServerInternalURI?: string;
    platform?: string;
    controlPlaneTopology?: string;
    platformStatus?: { type?: string };
  };
}

/** `networks.config.openshift.io`. */
export interface ClusterNetwork extends KubeObject {
  spec?: { clusterNetwork?: { cidr?: string }[]; serviceNetwork?: string[] };
  status?: { networkType?: string; clusterNetworkMTU?: number };
}

export interface ClusterVersion extends KubeObject {
  status?: { desired?: { version?: string } };
}

/** The addresses of one type in a Machine's or a Node's status, in order. */
export function addressesOfType(holder: Machine | Node | undefined, type: string): string[] {
  return (holder?.status?.addresses ?? []).filter((entry) => entry.type === type).map((entry) => entry.address);
}

export function isReady(node: Node | undefined): boolean {
  return node?.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}

function runsApiServer(node: Node | undefined): boolean {
  const labels = node?.metadata.labels ?? {};
  return "node-role.kubernetes.io/master" in labels || "node-role.kubernetes.io/control-plane" in labels;
}

/** An arbiter is a member of etcd, and runs no API server. */
export function isArbiter(node: Node | undefined): boolean {
  return "node-role.kubernetes.io/arbiter" in (node?.metadata.labels ?? {}) && !runsApiServer(node);
}

export const CONTROL_PLANE_LABELS = ["master", "control-plane", "arbiter"].map(
  (role) => `node-role.kubernetes.io/${role}`,
);

export function isControlPlane(node: Node | undefined): boolean {
  return CONTROL_PLANE_LABELS.some((key) => key in (node?.metadata.labels ?? {}));
}

/** A time as Kubernetes stores it: RFC 3339, in whole seconds. */
export function timestamp(time: Date): string {
  return time.toISOString().replace(/\.\d+Z$/, "Z");
}
