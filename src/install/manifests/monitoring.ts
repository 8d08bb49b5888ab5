/** What Prometheus needs to scrape the controller, and the alerts. */
import { CONTROLLER_NAME, GROUP, NAMESPACE } from "../../api/names.ts";
import { type ControllerOptions, METRICS_PORT, POD_LABELS } from "./controller.ts";
import type { Manifest } from "./manifest.ts";
import { grant, rule } from "./rbac.ts";

export const MONITORING_API = "monitoring.coreos.com/v1";

/** Which of OpenShift's two scrapes the controller. Red Hat reserves the platform's for its own components. */
export const PROMETHEUSES = ["user", "platform"] as const;
export type Prometheus = (typeof PROMETHEUSES)[number];
/** On the ServiceMonitor: the choice, for the next upgrade. */
export const PROMETHEUS_ANNOTATION = `${GROUP}/prometheus`;
/** The platform's Prometheus reads only namespaces with this label, and the user-workload one reads only the others. */
export const MONITORED_NAMESPACE_LABELS = { "openshift.io/cluster-monitoring": "true" };

const PLATFORM_PROMETHEUS = { kind: "ServiceAccount", namespace: "openshift-monitoring", name: "prometheus-k8s" };
const METRICS_NAME = "rollcall-metrics";

export function metricsService(namespace: string): Manifest {
  const { name, containerPort } = METRICS_PORT;
  return {
    apiVersion: "v1",
    kind: "Service",
    metadata: { namespace, name: METRICS_NAME, labels: POD_LABELS },
    spec: { clusterIP: "None", selector: POD_LABELS, ports: [{ name, port: containerPort, targetPort: name }] },
  };
}

export function monitoring(options: ControllerOptions, prometheus: Prometheus = "user"): Manifest[] {
  // The user-workload Prometheus confines a monitor and a rule to their namespace. Only our own is ever labelled.
  const namespace = prometheus === "user" ? options.namespace : NAMESPACE;
  const common = { apiVersion: MONITORING_API, metadata: { namespace, name: CONTROLLER_NAME } };
  const discover = ["get", "list", "watch"];
  return [
    // Also with "user": the platform's Prometheus takes over in a namespace that has the label for other reasons.
    ...grant(
      METRICS_NAME,
      options.namespace,
      [PLATFORM_PROMETHEUS],
      [rule("", ["services", "endpoints", "pods"], discover), rule("discovery.k8s.io", ["endpointslices"], discover)],
    ),
    {
      ...common,
      kind: "ServiceMonitor",
      metadata: { ...common.metadata, annotations: { [PROMETHEUS_ANNOTATION]: prometheus } },
      spec: {
        namespaceSelector: { matchNames: [options.namespace] },
        selector: { matchLabels: POD_LABELS },
        endpoints: [{ port: METRICS_PORT.name, interval: "30s" }],
      },
    },
    { ...common, kind: "PrometheusRule", spec: { groups: [{ name: "rollcall", rules: alerts(options, namespace) }] } },
  ];
}

function alerts({ observeOnly, abilities }: ControllerOptions, namespace: string): object[] {
  // A controller that only observes never leads, and without agents nothing joins and no policy is installed.
  if (observeOnly) return [];
  return [NO_LEADER, ...(abilities.agents ? JOINING : [])].map(({ summary, description, ...alert }) => ({
    ...alert,
    // Aggregation drops the namespace, by which OpenShift routes alerts.
    labels: { severity: "warning", namespace },
    annotations: { summary, description },
  }));
}

const NO_LEADER = {
  alert: "RollcallNoLeader",
  expr: "absent(max(rollcall_leader) == 1)",
  for: "10m",
  summary: "No Rollcall controller is leading",
  description: 'No host can join and no kubelet certificate is approved. Run "rollcall doctor".',
};

const JOINING = [
  {
    alert: "RollcallHostStuckJoining",
    expr: "max(rollcall_oldest_joining_seconds) > 30 * 60",
    for: "5m",
    summary: "A host was admitted over 30 minutes ago and has not joined",
    description: 'Find it with "rollcall hosts", then run "rollcall explain" with its name.',
  },
  {
    alert: "RollcallJoinRequestFlood",
    expr: "sum(increase(rollcall_join_requests_evicted_total[5m])) > 0",
    for: "10m",
    summary: "JoinRequests arrive faster than Rollcall keeps them",
    description: "Listed hosts still join. Look in the API server's audit log for who uses the bootstrap credential.",
  },
  {
    alert: "RollcallPolicyNotEnforced",
    expr: "max(rollcall_policy_enforced) == 0",
    for: "10m",
    summary: "Rollcall's admission policies are not enforced",
    description: 'The controller gives no host a token until they are. Run "rollcall install" to put them back.',
  },
];
