/** How an installation differs from the one that is in the cluster. */
import { POLICIES } from "../../api/names.ts";
import type { Deployment, Metadata } from "../../api/objects.ts";
import { clusterScoped, namespaced, type Resource } from "../../api/resources.ts";
import { ADMISSION_POLICIES, readRevocations, revocationVariables } from "../../api/revocation.ts";
import { dig } from "../../text/yaml.ts";
import { POWER_FENCING_ROLE } from "../manifests/bmc.ts";
import { HOST_POOLS_FLAG } from "../manifests/controller.ts";
import { MANAGED_BY, type Manifest, titleOf } from "../manifests/manifest.ts";
import { MONITORING_API, type Prometheus, PROMETHEUS_ANNOTATION, PROMETHEUSES } from "../manifests/monitoring.ts";

const RBAC = "rbac.authorization.k8s.io/v1";
const ADMISSION = "admissionregistration.k8s.io/v1";

/** Every kind that an installation owns, in the order of removal: a right goes before the policy that bounds it. */
export const OWNED_KINDS: readonly Resource<Manifest>[] = [
  clusterScoped("machineconfiguration.openshift.io/v1", "MachineConfig"),
  namespaced(MONITORING_API, "PrometheusRule"),
  namespaced(MONITORING_API, "ServiceMonitor"),
  namespaced("apps/v1", "Deployment"),
  namespaced("policy/v1", "PodDisruptionBudget"),
  namespaced("v1", "Service"),
  namespaced("v1", "ConfigMap"),
  namespaced("v1", "Secret"),
  namespaced(RBAC, "RoleBinding"),
  clusterScoped(RBAC, "ClusterRoleBinding"),
  namespaced(RBAC, "Role"),
  clusterScoped(RBAC, "ClusterRole"),
  namespaced("v1", "ServiceAccount"),
  clusterScoped(ADMISSION, "ValidatingAdmissionPolicyBinding"),
  clusterScoped(ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
  clusterScoped("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
  clusterScoped("v1", "Namespace"),
];

/** Deleting one of these would delete the operator's data, or change every node of a pool. */
const NEVER_PRUNED = ["CustomResourceDefinition", "Namespace", "MachineConfig"];

export const FIELD_MANAGER = "rollcall";

export function resourceOf({ apiVersion, kind }: Manifest): Resource<Manifest> {
  return OWNED_KINDS.find((resource) => resource.kind === kind) ?? clusterScoped(apiVersion, kind);
}

export function toPrune(installed: readonly Manifest[], wanted: readonly Manifest[]): Manifest[] {
  const kept = new Set(wanted.map(titleOf));
  return installed.filter((object) => !kept.has(titleOf(object)) && !NEVER_PRUNED.includes(object.kind));
}

/** What the earlier install chose, which an upgrade keeps unless a flag says otherwise. */
export function earlierChoices(installed: readonly Manifest[]): {
  namespace?: string;
  image?: string;
  hostPools?: boolean;
  observeOnly?: boolean;
  powerFencing: boolean;
  monitoring?: Prometheus;
} {
  const deployment = installed.find(({ kind }) => kind === "Deployment") as Deployment | undefined;
  const { image, args } = deployment?.spec?.template.spec?.containers[0] ?? {};
  const monitor = installed.find(({ kind }) => kind === "ServiceMonitor");
  return {
    namespace: deployment?.metadata.namespace,
    image,
    hostPools: args?.includes(HOST_POOLS_FLAG),
    observeOnly: args?.includes("--observe-only"),
    powerFencing: installed.some(({ kind, metadata }) => kind === "Role" && metadata.name === POWER_FENCING_ROLE),
    monitoring: PROMETHEUSES.find((each) => each === monitor?.metadata.annotations?.[PROMETHEUS_ANNOTATION]),
  };
}

type FieldsEntry = NonNullable<Metadata["managedFields"]>[number];

function isOurApply({ manager, operation }: FieldsEntry): boolean {
  return manager === FIELD_MANAGER && operation === "Apply";
}

/** The entry of managedFields that holds what we ship: our own, or that of whoever created it from a rendered file. */
export function shippedEntry({ metadata: { managedFields = [] } }: Manifest): FieldsEntry | undefined {
  const ownsLabel = ({ fieldsV1 }: FieldsEntry) => dig(fieldsV1, "f:metadata", "f:labels", `f:${MANAGED_BY.key}`);
  return managedFields.find(isOurApply) ?? managedFields.find(ownsLabel);
}

/**
 * Server-side apply removes only fields that its own manager set. So what the installer or `oc` created from rendered
 * files is first handed to ours; this gives the managedFields that do that, or nothing if there is no need.
 */
export function handedOver(object: Manifest): Metadata["managedFields"] {
  const creator = shippedEntry(object);
  if (creator === undefined || isOurApply(creator)) return undefined;
  return object.metadata.managedFields?.map((entry) =>
    entry === creator ? { ...entry, manager: FIELD_MANAGER, operation: "Apply" } : entry,
  );
}

export function holdsRevocations({ kind, metadata }: Manifest): boolean {
  return kind === ADMISSION_POLICIES.kind && metadata.name === POLICIES.revoked;
}

/** The lists of who is cut off are the controller's. An upgrade keeps them, and fails if they have changed meanwhile. */
export function withLiveLists(manifest: Manifest, live: Manifest | undefined): Manifest {
  if (live === undefined || !holdsRevocations(manifest)) return manifest;
  const variables = revocationVariables(readRevocations(live));
  const metadata = { ...manifest.metadata, resourceVersion: live.metadata.resourceVersion };
  return { ...manifest, metadata, spec: { ...(manifest["spec"] as object), variables } };
}
