/** The controller's pods: a stock Node image that runs the bundle from a ConfigMap. */
import { createHash } from "node:crypto";
import type { V1Container, V1PodSpec } from "@kubernetes/client-node";
import { HOST_MACHINES, type MachineKind, OPENSHIFT_MACHINES } from "../../api/machine-kind.ts";
import { CONTROLLER_NAME } from "../../api/names.ts";
import type { Abilities } from "./abilities.ts";
import type { Manifest } from "./manifest.ts";

export interface ControllerOptions {
  readonly namespace: string;
  readonly image: string;
  readonly controllerBundle: string;
  /** The controller may only read. */
  readonly observeOnly: boolean;
  readonly hostPools?: boolean | undefined;
  readonly abilities: Abilities;
  readonly machines: MachineKind;
}

export const POD_LABELS = { "app.kubernetes.io/name": "rollcall", "app.kubernetes.io/component": "controller" };
export const METRICS_PORT = { name: "metrics", containerPort: 8080 };
export const HOST_POOLS_FLAG = "--host-pools";
/** On a machine with memory to spare, V8 would let the heap grow to four times what is in use. These set no limit. */
export const NODE_FLAGS = ["--max-semi-space-size=4", "--heap-growing-percent=20"];
/** glibc would keep a pool of freed memory for each of V8's threads. */
export const NODE_ENVIRONMENT = { MALLOC_ARENA_MAX: "1" };
const OWN_MACHINES_FLAG = `--machine-kind=${HOST_MACHINES.kind}`;
const HEALTH_PORT = { name: "health", containerPort: 8081 };
const BUNDLE = { folder: "/opt/rollcall", file: "controller.js" };
const MASTER = "node-role.kubernetes.io/master";

export function controller(options: ControllerOptions): Manifest[] {
  const { namespace, controllerBundle, abilities } = options;
  const metadata = { namespace, name: CONTROLLER_NAME };
  const selector = { matchLabels: POD_LABELS };
  // A new bundle gets a new name, which is what rolls the Deployment.
  const bundleName = `${CONTROLLER_NAME}-${createHash("sha256").update(controllerBundle).digest("hex").slice(0, 12)}`;
  const annotations = abilities.restrictedPods ? { "openshift.io/required-scc": "restricted-v2" } : undefined;
  const template = { metadata: { labels: POD_LABELS, annotations }, spec: pod(options, bundleName) };
  // Without it, a controller that cannot start would keep control-plane nodes from being drained.
  const unhealthyPodEvictionPolicy = abilities.agents ? "AlwaysAllow" : undefined;
  return [
    {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { namespace, name: bundleName },
      immutable: true,
      data: { [BUNDLE.file]: controllerBundle },
    },
    {
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata,
      spec: { selector, maxUnavailable: 1, unhealthyPodEvictionPolicy },
    },
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      // An older ReplicaSet would name a ConfigMap that the upgrade has pruned.
      spec: { replicas: 2, revisionHistoryLimit: 0, selector, template },
    },
  ];
}

export function isControllerBundle({ kind, data }: Manifest): boolean {
  return kind === "ConfigMap" && BUNDLE.file in Object(data);
}

function pod(options: ControllerOptions, bundleName: string): V1PodSpec {
  const apart = { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: POD_LABELS } };
  return {
    serviceAccountName: CONTROLLER_NAME,
    priorityClassName: "system-cluster-critical",
    // It runs on the control plane, because a worker cannot join until the controller runs.
    nodeSelector: { [MASTER]: "" },
    tolerations: [
      ...[MASTER, "node-role.kubernetes.io/control-plane"].map((key) => ({
        key,
        operator: "Exists",
        effect: "NoSchedule",
      })),
      ...["not-ready", "unreachable"].map((state) => ({
        key: `node.kubernetes.io/${state}`,
        operator: "Exists",
        effect: "NoExecute",
        tolerationSeconds: 120,
      })),
    ],
    // Only preferred, so that both replicas start on a single control-plane node.
    affinity: {
      podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm: apart }] },
    },
    // OpenShift assigns the user ID.
    securityContext: {
      runAsNonRoot: true,
      ...(options.abilities.restrictedPods && { seccompProfile: { type: "RuntimeDefault" } }),
    },
    containers: [container(options)],
    volumes: [{ name: "bundle", configMap: { name: bundleName } }],
  };
}

function container({ image, observeOnly, hostPools, machines }: ControllerOptions): V1Container {
  const probe = (path: string) => ({ httpGet: { path, port: HEALTH_PORT.name }, timeoutSeconds: 5 });
  return {
    name: CONTROLLER_NAME,
    image,
    // The default for a tag would make every restart depend on the registry.
    imagePullPolicy: "IfNotPresent",
    command: ["node", ...NODE_FLAGS, `${BUNDLE.folder}/${BUNDLE.file}`],
    env: Object.entries(NODE_ENVIRONMENT).map(([name, value]) => ({ name, value })),
    args: [
      `--metrics-bind-address=:${METRICS_PORT.containerPort}`,
      `--health-probe-bind-address=:${HEALTH_PORT.containerPort}`,
      ...(observeOnly ? ["--observe-only", "--leader-elect=false"] : []),
      ...(hostPools ? [HOST_POOLS_FLAG] : []),
      ...(machines === HOST_MACHINES ? [OWN_MACHINES_FLAG] : []),
    ],
    ports: [METRICS_PORT, HEALTH_PORT],
    livenessProbe: { ...probe("/healthz"), periodSeconds: 20 },
    readinessProbe: { ...probe("/readyz"), periodSeconds: 5 },
    resources: { requests: { cpu: "10m", memory: "180Mi" } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
    terminationMessagePolicy: "FallbackToLogsOnError",
    volumeMounts: [{ name: "bundle", mountPath: BUNDLE.folder, readOnly: true }],
  };
}

/** The kind that a controller with these arguments uses. */
export function machineKindIn(args: readonly string[]): MachineKind {
  return args.includes(OWN_MACHINES_FLAG) ? HOST_MACHINES : OPENSHIFT_MACHINES;
}
