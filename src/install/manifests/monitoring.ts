/** What Prometheus needs to scrape the controller, with the alerts and the dashboard. */
import { CONTROLLER_NAME, GROUP, NAMESPACE } from "../../api/names.ts";
import { alerts } from "./alerts.ts";
import { type ControllerOptions, METRICS_PORT, POD_LABELS } from "./controller.ts";
import { dashboard } from "./dashboard.ts";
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
    dashboard(namespace),
  ];
}
