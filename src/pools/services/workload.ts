/** The one builder: any service as a ConfigMap, a Deployment and a Service that its pool owns. */
import { createHash } from "node:crypto";
import { GROUP, LABELS } from "../../api/names.ts";
import type { ConfigMap, Deployment, Metadata } from "../../api/objects.ts";
import { HOST_POOLS, type HostPool } from "../api/host-pool.ts";
import { MOUNTS, POOLS_NAMESPACE, type Service, type ServiceEntry } from "../api/services.ts";

export interface MountedSecret {
  readonly name: string;
  readonly revision: string;
}

/** What sets one kind of service apart. */
export interface Program {
  readonly command?: string[] | undefined;
  readonly args?: string[] | undefined;
  readonly port: number;
  readonly containerPort: number;
  /** Where /healthz answers. Default: the pod is ready once its port takes connections. */
  readonly monitorPort?: number;
  readonly defaultReplicas: number;
  readonly files: Readonly<Record<string, string>>;
  /** A file that is read afresh at each use, so that a change to it needs no new pod. */
  readonly liveFile?: string;
  readonly secret?: MountedSecret | undefined;
  readonly hostKey?: MountedSecret;
}

export interface Workload {
  readonly configMap: ConfigMap;
  readonly deployment: Deployment;
  readonly service: Service;
}

type Pod = NonNullable<NonNullable<Deployment["spec"]>["template"]["spec"]>;
type Volume = NonNullable<Pod["volumes"]>[number];

const SERVICE_LABEL = `${GROUP}/service`;
const CONFIG_DIGEST = `${GROUP}/config-digest`;

export function objectName(pool: HostPool, { name }: ServiceEntry): string {
  return `${pool.metadata.name}-${name}`;
}

export function ownedMetadata({ metadata }: HostPool, name: string): Metadata {
  const { apiVersion, kind } = HOST_POOLS;
  const owner = { apiVersion, kind, name: metadata.name, uid: metadata.uid ?? "", controller: true };
  return { name, namespace: POOLS_NAMESPACE, labels: { [LABELS.pool]: metadata.name }, ownerReferences: [owner] };
}

export function digestOf(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 32);
}

export function buildWorkload(pool: HostPool, entry: ServiceEntry, program: Program): Workload {
  const { nodePort, clusterIP, replicas = program.defaultReplicas } = entry;
  const { files, liveFile, secret, hostKey, port } = program;
  const metadata = ownedMetadata(pool, objectName(pool, entry));
  const labels = { ...metadata.labels, [SERVICE_LABEL]: entry.name };
  const annotations = {
    // A new digest is what rolls the pods.
    [CONFIG_DIGEST]: digestOf([Object.entries(files).filter(([name]) => name !== liveFile), secret, hostKey]),
    "openshift.io/required-scc": "restricted-v2",
  };
  return {
    configMap: { metadata, data: files },
    deployment: {
      metadata,
      spec: {
        replicas,
        // An older ReplicaSet would mount today's ConfigMap, so there is nothing to roll back to.
        revisionHistoryLimit: 0,
        // A pod goes only once its successor is ready, so an image or config that does not start takes nothing down.
        strategy: { type: "RollingUpdate", rollingUpdate: { maxUnavailable: 0, maxSurge: "100%" } },
        selector: { matchLabels: labels },
        template: { metadata: { labels, annotations }, spec: pod(metadata.name, labels, entry, program) },
      },
    },
    service: {
      metadata,
      spec: {
        type: nodePort === undefined ? "ClusterIP" : "NodePort",
        clusterIP,
        selector: labels,
        ports: [{ name: "main", protocol: "TCP", port, targetPort: "main", nodePort }],
      },
    },
  };
}

function pod(name: string, labels: Record<string, string>, entry: ServiceEntry, program: Program): Pod {
  const secretVolume = (given: MountedSecret | undefined) => given && { secret: { secretName: given.name } };
  const sources: [string, Omit<Volume, "name"> | undefined][] = [
    [MOUNTS.config, { configMap: { name } }],
    [MOUNTS.secret, secretVolume(program.secret)],
    [MOUNTS.hostKey, secretVolume(program.hostKey)],
    [MOUNTS.home, { emptyDir: { medium: "Memory", sizeLimit: "64Mi" } }],
    ["/tmp", { emptyDir: { sizeLimit: "256Mi" } }],
  ];
  const volumes = sources.flatMap(([mountPath, source]) =>
    source ? [{ mountPath, source, name: mountPath.slice(mountPath.lastIndexOf("/") + 1) }] : [],
  );
  const volumeMounts = volumes.map(({ name, mountPath }) => ({ name, mountPath }));
  const apart = { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: labels } };
  return {
    automountServiceAccountToken: false,
    // A program that reads its settings from the environment could mistake a Service's variables for settings.
    enableServiceLinks: false,
    nodeSelector: entry.nodeLabels,
    tolerations: entry.tolerations,
    affinity: {
      podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm: apart }] },
    },
    // OpenShift assigns the user ID.
    securityContext: { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } },
    containers: [{ ...container(entry, program), volumeMounts }],
    volumes: volumes.map(({ name, source }) => ({ name, ...source })),
  };
}

function container(
  { image }: ServiceEntry,
  { command, args, containerPort, monitorPort }: Program,
): Pod["containers"][number] {
  const probe = monitorPort ? { httpGet: { path: "/healthz", port: monitorPort } } : { tcpSocket: { port: "main" } };
  return {
    name: "main",
    image,
    // A failover starts new pods, and must not depend on a registry.
    imagePullPolicy: "IfNotPresent",
    command,
    args,
    ports: [{ name: "main", containerPort, protocol: "TCP" }],
    readinessProbe: { ...probe, periodSeconds: 5 },
    resources: { requests: { cpu: "10m", memory: "64Mi" } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
    terminationMessagePolicy: "FallbackToLogsOnError",
  };
}
