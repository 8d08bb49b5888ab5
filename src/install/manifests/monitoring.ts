/** What Prometheus needs to scrape the controller, and the alerts. Never part of day 1, when its kinds may not exist. */
import { CONTROLLER_NAME, NAMESPACE } from "../../api/names.ts";
import { type ControllerOptions, METRICS_PORT, POD_LABELS } from "./controller.ts";
import type { Manifest } from "./manifest.ts";
import { grant, rule } from "./rbac.ts";

export const MONITORING_API = "monitoring.coreos.com/v1";
/** OpenShift's Prometheus reads ServiceMonitors and rules only in namespaces with this label. */
export const MONITORED_NAMESPACE_LABELS = { "openshift.io/cluster-monitoring": "true" };

const PROMETHEUS = { kind: "ServiceAccount", namespace: "openshift-monitoring", name: "prometheus-k8s" };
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

/** These live in Rollcall's own namespace wherever the controller runs, so no other namespace has to be labelled. */
export function monitoring(options: ControllerOptions): Manifest[] {
  const common = { apiVersion: MONITORING_API, metadata: { namespace: NAMESPACE, name: CONTROLLER_NAME } };
  const discover = ["get", "list", "watch"];
  return [
    ...grant(
      METRICS_NAME,
      options.namespace,
      [PROMETHEUS],
      [rule("", ["services", "endpoints", "pods"], discover), rule("discovery.k8s.io", ["endpointslices"], discover)],
    ),
    {
      ...common,
      kind: "ServiceMonitor",
      spec: {
        namespaceSelector: { matchNames: [options.namespace] },
        selector: { matchLabels: POD_LABELS },
        endpoints: [{ port: METRICS_PORT.name, interval: "30s" }],
      },
    },
    { ...common, kind: "PrometheusRule", spec: { groups: [{ name: "rollcall", rules: alerts(options) }] } },
  ];
}

function alerts({ observeOnly, abilities }: ControllerOptions): object[] {
  // A controller that only observes never leads, and without agents nothing joins and no policy is installed.
  if (observeOnly) return [];
  return [NO_LEADER, ...(abilities.agents ? JOINING : [])].map(({ summary, description, ...alert }) => ({
    ...alert,
    // Aggregation drops the namespace, by which OpenShift routes alerts.
    labels: { severity: "warning", namespace: NAMESPACE },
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
