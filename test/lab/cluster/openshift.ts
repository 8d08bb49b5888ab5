import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Client, Json } from "./client.ts";
import { createObjects, readManifest, readManifests } from "./manifests.ts";

export const CLUSTER_DOMAIN = "lab.example.test";
export const BOOTSTRAPPER = { namespace: "openshift-machine-config-operator", name: "node-bootstrapper" };

const REAL_SCHEMAS = join(import.meta.dirname, "../../../../shared/data");
const STAND_IN_SCHEMAS = join(import.meta.dirname, "schemas");
const CONFIG_GROUP = "config.openshift.io";

function binding(name: string, role: string, subject: object): object {
  return {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRoleBinding",
    metadata: { name },
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: role },
    subjects: [subject],
  };
}

function nodeBootstrapObjects(): object[] {
  return [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: "openshift-machine-api" } },
    { apiVersion: "v1", kind: "Namespace", metadata: { name: BOOTSTRAPPER.namespace } },
    { apiVersion: "v1", kind: "ServiceAccount", metadata: BOOTSTRAPPER },
    binding("system-bootstrap-node-bootstrapper", "system:node-bootstrapper", {
      kind: "ServiceAccount",
      ...BOOTSTRAPPER,
    }),
    binding("system-bootstrap-node-renewal", "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient", {
      kind: "Group",
      name: "system:nodes",
    }),
  ];
}

function configObjects(): object[] {
  const apiVersion = `${CONFIG_GROUP}/v1`;
  const networks = {
    clusterNetwork: [{ cidr: "10.128.0.0/14", hostPrefix: 23 }],
    serviceNetwork: ["172.30.0.0/16"],
    networkType: "OVNKubernetes",
  };
  const release = { version: "4.18.0", image: "registry.example.test/release:4.18.0" };
  const installed = "2025-01-01T00:00:00Z";
  return [
    {
      apiVersion,
      kind: "Infrastructure",
      metadata: { name: "cluster" },
      spec: { platformSpec: { type: "None" } },
      status: {
        infrastructureName: "lab-x7k2p",
        platform: "None",
        platformStatus: { type: "None" },
        apiServerURL: `https://api.${CLUSTER_DOMAIN}:6443`,
        apiServerInternalURI: `https://api-int.${CLUSTER_DOMAIN}:6443`,
      },
    },
    { apiVersion, kind: "Network", metadata: { name: "cluster" }, spec: networks, status: networks },
    {
      apiVersion,
      kind: "ClusterVersion",
      metadata: { name: "version" },
      spec: { clusterID: randomUUID() },
      status: {
        desired: release,
        history: [
          { ...release, state: "Completed", startedTime: installed, completionTime: installed, verified: true },
        ],
        availableUpdates: [],
        observedGeneration: 1,
        versionHash: "lab",
      },
    },
  ];
}

export const MACHINE_CRD = "machines.machine.openshift.io";

/**
 * Rollcall only reads the kinds of `CONFIG_GROUP`, and their real schemas cost the API server more than the rest of its
 * start. So those are stand-ins unless `allReal` is set.
 */
export async function openShiftSchemas(admin: Client, allReal = false): Promise<Json[]> {
  // The real ones use CEL functions that came with Kubernetes 1.31.
  const isRecent = Number.parseInt((await admin.get("/version")).minor) >= 31;
  const standIns = await readManifests(STAND_IN_SCHEMAS);
  if (!isRecent || !existsSync(REAL_SCHEMAS)) return standIns;
  const real = ({ spec }: Json) => readManifest(join(REAL_SCHEMAS, `${spec.names.kind.toLowerCase()}-crd.yaml`));
  return Promise.all(standIns.map(async (crd) => (allReal || crd.spec.group !== CONFIG_GROUP ? real(crd) : crd)));
}

/** Gives a plain control plane the parts of OpenShift that Rollcall touches. */
export async function installOpenShift(
  admin: Client,
  options: { withConfig: boolean; allReal?: boolean },
): Promise<void> {
  const { withConfig, allReal } = options;
  const schemas = await openShiftSchemas(admin, allReal);
  const wanted = schemas.filter((crd) => withConfig || crd.spec.group !== CONFIG_GROUP);
  await createObjects(admin, [...wanted, ...nodeBootstrapObjects()]);
  // The API server holds each create for 2 s while a CRD is new, so these wait side by side.
  if (withConfig) await Promise.all(configObjects().map((object) => createObjects(admin, [object])));
}
