import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Json } from "../lab/cluster/client.ts";
import { startCluster } from "../lab/cluster/cluster.ts";
import { createObjects } from "../lab/cluster/manifests.ts";
import { CONFIG, HOSTS, MACHINES, NODES } from "../lab/cluster/paths.ts";
import { install as installAsOnDay1, Rollcall } from "../lab/cluster/rollcall.ts";
import { pool, standIn } from "../lab/stand-ins/kinds.ts";
import { eventually } from "../lab/support/eventually.ts";

const RBAC = "/apis/rbac.authorization.k8s.io/v1";
const POLICIES = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
const MACHINE_CONFIGS = "/apis/machineconfiguration.openshift.io/v1/machineconfigs";
const CONFIGURATION = "/apis/operator.openshift.io/v1/machineconfigurations/cluster";
const MONITORING = "/apis/monitoring.coreos.com/v1";
const deploymentIn = (namespace: string) => `/apis/apps/v1/namespaces/${namespace}/deployments/controller`;

let lab: Rollcall;
const names = async (path: string) => (await lab.admin.list(path)).map(({ metadata }) => metadata.name);

async function succeed(...args: string[]): Promise<string> {
  const { exitCode, stdout, stderr } = await lab.cli(...args);
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: "" });
  return stdout;
}

async function refused(...args: string[]): Promise<string> {
  const { exitCode, stderr } = await lab.cli(...args);
  expect(exitCode).toBe(2);
  return stderr;
}

async function controllerMay(verb: string, resource: string, namespace = "rollcall"): Promise<boolean> {
  const spec = { user: `system:serviceaccount:${namespace}:controller`, resourceAttributes: { verb, resource } };
  return (await lab.admin.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec })).status.allowed;
}

// Each test takes the cluster from where the one before left it.
describe("on OpenShift", () => {
  const theirs = { path: "/etc/chrony.conf", actions: [{ type: "None" }] };
  const setVersion = (version: string) =>
    lab.admin.patch("/apis/config.openshift.io/v1/clusterversions/version/status", {
      status: { desired: { version } },
    });
  const setPlatform = (type: string) =>
    lab.admin.patch("/apis/config.openshift.io/v1/infrastructures/cluster/status", {
      status: { platformStatus: { type } },
    });

  beforeAll(async () => {
    lab = new Rollcall(await startCluster({ allRealSchemas: true }));
    await createObjects(lab.admin, [standIn("machineconfiguration.openshift.io/v1", "MachineConfigPool", "Cluster")]);
  });
  afterAll(() => lab?.stop());

  test("an unsupported platform or version is refused by name, and a dry run makes nothing", async () => {
    await setPlatform("AWS");
    expect(await refused("install")).toContain("platform AWS is not supported");
    await setPlatform("None");
    await setVersion("4.9.59");
    expect(await refused("install")).toContain("OpenShift 4.9.59 is not supported");
    await setVersion("4.16.3");
    expect(await refused("install", "--agent=worker")).toMatch(/4.16.3 has no .* needs 4.17/);
    const plan = await succeed("install", "--dry-run");
    expect(plan).toContain("Installing the controller alone");
    expect(plan).not.toMatch(/create Validating|rollcall-join/);
    await setVersion("4.18.0");
    expect(await lab.admin.get("/api/v1/namespaces/rollcall")).toBeUndefined();
  });

  test("--observe-only reports what it would do, with a controller that may change nothing", async () => {
    await lab.createMachine("old", { "machine-node-linker.github.com/internal-ip": "10.1.9.9" });
    const addresses = [{ type: "InternalIP", address: "10.9.9.9" }];
    await lab.admin.create(NODES, { metadata: { name: "far" }, status: { addresses } });
    expect((await lab.cli("doctor")).stderr).toMatch(/^error: this cluster lacks a resource.*"rollcall install"/);
    const report = await succeed(
      "install",
      "--observe-only",
      "--machine-network=10.1.0.0/16",
      "--image=m.test/node:24",
    );
    expect(report).toMatch(/old.*10\.1\.9\.9/);
    expect(report).toMatch(/would be refused.*\n +far: 10.9.9.9 is outside machineNetworks/);
    expect(report).not.toContain("stops acting");
    await lab.admin.delete(`${NODES}/far`);
    expect([await controllerMay("list", "nodes"), await controllerMay("patch", "nodes")]).toEqual([true, false]);
    expect(await names(`${RBAC}/namespaces/rollcall/rolebindings`)).toEqual(["rollcall-read"]);
    expect((await lab.admin.get(CONFIG)).spec).toMatchObject({
      machineNetworks: ["10.1.0.0/16"],
      reservedNetworks: expect.arrayContaining(["10.128.0.0/14", "172.30.0.0/16", "100.64.0.0/16"]),
    });
    expect(await lab.addresses("old")).toEqual([]);
  });

  test("installing again keeps the operator's config and image, reboots nothing, and lets a host join", async () => {
    const { spec } = await lab.configure({ domains: ["example.test"] });
    const plan = await succeed("install", "--domain=other.test");
    expect(plan).toMatch(/Ignoring --domain[^]*No node reboots/);
    expect((await lab.admin.get(CONFIG)).spec).toEqual(spec);
    expect(await names(MACHINE_CONFIGS)).toEqual([]);
    const [container] = (await lab.admin.get(deploymentIn("rollcall"))).spec.template.spec.containers;
    expect(container.image).toBe("m.test/node:24");
    expect(container.args).not.toContain("--observe-only");

    await lab.policiesEnforced();
    await lab.startController();
    await lab.joinedHost({ hostname: "w01" });
    await lab.controller.process.stop();
  });

  test("the controller's pod passes Pod Security restricted, which its namespace enforces", async () => {
    const { metadata, spec } = (await lab.admin.get(deploymentIn("rollcall"))).spec.template;
    const create = (changes: object) =>
      lab.admin.request("POST", "/api/v1/namespaces/rollcall/pods?dryRun=All", {
        metadata: { ...metadata, name: "probe" },
        spec: { ...spec, ...changes },
      });
    expect(await create({})).toMatchObject({ status: 201 });
    expect((await create({ securityContext: {} })).body.message).toContain('PodSecurity "restricted');
  });

  test("going back to --observe-only asks, and takes the write grants away", async () => {
    expect(await refused("install", "--observe-only")).toContain("--yes");
    expect(await controllerMay("patch", "nodes")).toBe(true);
    expect(await succeed("install", "--observe-only", "--yes")).toContain("no host can join until");
    expect(await controllerMay("patch", "nodes")).toBe(false);
    expect(await names(POLICIES)).toContain("rollcall-machines");
  });

  test("--agent counts the nodes that would reboot, and merges into the NodeDisruptionPolicy first", async () => {
    await createObjects(lab.admin, [
      pool("master", 3, ["master"]),
      pool("worker", 5, ["worker"]),
      pool("infra", 2, ["worker", "infra"]),
    ]);
    expect(await refused("install", "--agent=wroker")).toContain("no MachineConfigPool wroker");
    expect(await succeed("install", "--agent=worker", "--dry-run")).toContain("7 nodes would be drained and reboot");

    const [apiVersion, kind] = ["operator.openshift.io/v1", "MachineConfiguration"];
    await createObjects(lab.admin, [
      standIn(apiVersion, kind, "Cluster"),
      standIn("monitoring.coreos.com/v1", "ServiceMonitor", "Namespaced"),
      standIn("monitoring.coreos.com/v1", "PrometheusRule", "Namespaced"),
      { apiVersion, kind, metadata: { name: "cluster" }, spec: { nodeDisruptionPolicy: { files: [theirs] } } },
    ]);
    expect(await refused("install", "--agent=worker")).toContain("--yes");
    const plan = await succeed("install", "--agent=worker", "--node-path=/opt/node", "--yes");
    expect(plan).toMatch(/0 nodes would reboot.* 7 nodes/);

    const [configuration, [machineConfig]] = [
      await lab.admin.get(CONFIGURATION),
      await lab.admin.list(MACHINE_CONFIGS),
    ];
    const { files, units } = configuration.spec.nodeDisruptionPolicy;
    const { storage, systemd } = machineConfig.spec.config;
    const keys = (entries: Json[]) => new Set(entries.map((entry) => entry.path ?? entry.name));
    expect(files[0]).toEqual(theirs);
    expect(keys([...files.slice(1), ...units])).toEqual(keys([...storage.files, ...systemd.units]));
    expect(Number(configuration.metadata.resourceVersion)).toBeLessThan(Number(machineConfig.metadata.resourceVersion));
  });

  test("before OpenShift 4.20, a pool with on-cluster layering is counted as rebooting", async () => {
    const [apiVersion, kind] = ["machineconfiguration.openshift.io/v1alpha1", "MachineOSConfig"];
    const layered = (name: string) => ({ apiVersion, kind, metadata: { name }, spec: { machineConfigPool: { name } } });
    await createObjects(lab.admin, [standIn(apiVersion, kind, "Cluster"), layered("infra"), layered("master")]);
    await setVersion("4.19.7");
    for (const command of [["install", "--agent=worker", "--node-path=/opt/other"], ["uninstall"]]) {
      expect(await succeed(...command, "--dry-run")).toMatch(
        /\n2 nodes would be drained and reboot.*\(infra\).* 5 nodes/,
      );
    }
    await setVersion("4.20.0");
    expect(await succeed("uninstall", "--dry-run")).toMatch(/\n0 nodes would reboot.* 7 nodes/);
  });

  test("monitoring is for the user-workload Prometheus, unless the platform's was asked for", async () => {
    const places = async () => {
      const lists = ["servicemonitors", "prometheusrules"].map((kind) => lab.admin.list(`${MONITORING}/${kind}`));
      const { labels } = (await lab.admin.get("/api/v1/namespaces/rollcall")).metadata;
      const namespaces = (await Promise.all(lists)).flat().map(({ metadata }) => metadata.namespace);
      return [...namespaces, labels["openshift.io/cluster-monitoring"]];
    };
    expect(await places()).toEqual(["rollcall", "rollcall", undefined]);
    await succeed("install", "--monitoring=platform", "--namespace=ops", "--yes");
    expect(await succeed("install")).not.toContain("enableUserWorkload");
    expect(await places()).toEqual(["rollcall", "rollcall", "true"]);

    // An install that recorded no choice, as 0.1.0's did not, loses the label.
    await lab.admin.patch(`${MONITORING}/namespaces/rollcall/servicemonitors/controller`, {
      metadata: { annotations: null },
    });
    expect(await succeed("install", "--yes")).toContain('"enableUserWorkload: true"');
    expect(await places()).toEqual(["ops", "ops", undefined]);

    const metadata = { namespace: "openshift-monitoring", name: "cluster-monitoring-config" };
    await createObjects(lab.admin, [
      { apiVersion: "v1", kind: "Namespace", metadata: { name: metadata.namespace } },
      { apiVersion: "v1", kind: "ConfigMap", metadata, data: { "config.yaml": "enableUserWorkload: true\n" } },
    ]);
    expect(await succeed("install", "--namespace=rollcall", "--yes")).not.toContain("enableUserWorkload");
  });

  test("--dry-run shows what has drifted from what we ship, and install puts it back", async () => {
    const drift = async () =>
      (await succeed("install", "--dry-run"))
        .split("\n")
        .filter((line) => !line.startsWith("keep"))
        .map((line) => line.trim());
    expect(await drift()).toEqual(["These objects are as this version ships them.", "No node reboots.", ""]);

    const containers = [{ name: "controller", env: [{ name: "DEBUG", value: "1" }] }];
    const edit = { spec: { replicas: 0, template: { spec: { containers } } } };
    const contentType = "application/strategic-merge-patch+json";
    await lab.admin.request("PATCH", `${deploymentIn("rollcall")}?fieldManager=someone`, edit, { contentType });
    await lab.admin.delete(`${POLICIES}/rollcall-nodes`);
    await lab.admin.patch(CONFIGURATION, { spec: { nodeDisruptionPolicy: { units: [] } } });
    const addition =
      'spec.template.spec.containers[{"name":"controller"}].env[{"name":"DEBUG"}], set by someone, stays';
    expect(await drift()).toEqual([
      "create ValidatingAdmissionPolicy rollcall-nodes",
      "update Deployment rollcall/controller",
      "spec.replicas: 0 -> 2",
      addition,
      "2 objects differ from what this version ships.",
      expect.stringContaining("The NodeDisruptionPolicy lacks entries"),
      "No node reboots.",
      "",
    ]);
    expect((await lab.admin.get(deploymentIn("rollcall"))).spec.replicas).toBe(0);

    await succeed("install", "--agent=worker");
    expect(await drift()).toEqual([addition, "1 object differs from what this version ships.", "No node reboots.", ""]);
  });

  test("--power-fencing needs host pools, is kept by a later install, and goes with them", async () => {
    const roles = () => names(`${RBAC}/namespaces/rollcall-bmc/roles`);
    expect(await refused("install", "--power-fencing")).toContain("needs --host-pools");
    await succeed("install", "--host-pools", "--power-fencing");
    expect(await succeed("install", "--dry-run")).toContain("keep   Role rollcall-bmc/rollcall-power-fencing");
    await succeed("install", "--no-host-pools", "--yes");
    expect(await roles()).toEqual(["rollcall-power"]);
  });

  test("the upgrade that first cuts off removed hosts names them, and asks if one still has a Node", async () => {
    const removed = { metadata: { name: "removed-hosts" }, data: { gone: "", back: "" } };
    await lab.admin.create("/api/v1/namespaces/rollcall/configmaps", removed);
    await lab.admin.create(NODES, { metadata: { name: "back" } });
    await lab.admin.delete(`${POLICIES}/rollcall-revoked`);
    const { exitCode, stdout } = await lab.cli("install");
    expect([exitCode, stdout]).toEqual([
      2,
      expect.stringContaining("cut off:\n  back, whose Node will be deleted\n  gone\n"),
    ]);
    await lab.admin.delete(`${NODES}/back`);
    expect(await succeed("install")).toContain("cut off:\n  back\n  gone\n");
  });

  test("an image that Image/cluster forbids is refused, and doctor says so of the installed one", async () => {
    const [apiVersion, kind] = ["config.openshift.io/v1", "Image"];
    const spec = { registrySources: { blockedRegistries: ["m.test"] } };
    await createObjects(lab.admin, [
      standIn(apiVersion, kind, "Cluster"),
      { apiVersion, kind, metadata: { name: "cluster" }, spec },
    ]);
    expect(await refused("install")).toContain('m.test/node:24 is blocked by "m.test"');
    expect((await lab.cli("doctor")).stdout).toContain('m.test/node:24 is blocked by "m.test"');
    await succeed("install", "--image=other.test/node:24", "--dry-run");
    await lab.admin.delete(`/apis/${apiVersion}/images/cluster`);
  });

  test("a MachineConfig changes only when its pool is named and its content differs", async () => {
    const before = await lab.admin.list(MACHINE_CONFIGS);
    expect(await succeed("install", "--agent=worker")).toContain("No node reboots");
    expect(await succeed("install", "--image=m.test/node:25")).toContain("add --agent worker");
    expect(await lab.admin.list(MACHINE_CONFIGS)).toEqual(before);

    await lab.admin.patch(`${MACHINE_CONFIGS}/${before[0].metadata.name}`, { metadata: { annotations: null } });
    expect(await succeed("install", "--dry-run")).toMatch(/pool worker is too old .* AgentOutdated/);
  });

  test("uninstall leaves every Node and Machine as it was, and no right or policy", async () => {
    const fleet = async () => [await lab.admin.list(MACHINES), await lab.admin.list(NODES)];
    const before = await fleet();
    expect(await succeed("uninstall", "--dry-run")).toMatch(/1 Host and[^]*0 nodes would reboot/);
    expect(await refused("uninstall")).toContain("--yes");
    expect(await names(HOSTS)).toEqual(["w01"]);

    await succeed("uninstall", "--yes");
    expect(await fleet()).toEqual(before);
    const rights = ["roles", "rolebindings", "clusterroles", "clusterrolebindings"].map((kind) => `${RBAC}/${kind}`);
    for (const path of [...rights, POLICIES, `${POLICIES.slice(0, -3)}ybindings`, MACHINE_CONFIGS]) {
      expect((await names(path)).filter((name) => name.includes("rollcall"))).toEqual([]);
    }
    await eventually(async () => expect(await lab.admin.get(HOSTS)).toBeUndefined());
    expect((await lab.admin.get(CONFIGURATION)).spec.nodeDisruptionPolicy.files).toContainEqual(theirs);
    expect(await lab.admin.list("/apis/rollcall.internal/v1alpha1/historyentries")).not.toEqual([]);
    await lab.admin.delete(`${MACHINES}/w01`);
    expect(await lab.machine("w01")).toBeUndefined();
  });
});

describe("on Kubernetes 1.24", () => {
  beforeAll(async () => {
    lab = new Rollcall(await startCluster({ version: "1.24", openshift: false }));
  });
  afterAll(() => lab?.stop());

  test("an upgrade of what the installer created prunes the objects and fields that this version lacks", async () => {
    await installAsOnDay1(lab.cluster, ["--controller-only", "--namespace=linker", "--domain=example.test"]);
    const { metadata, spec } = await lab.admin.get(deploymentIn("linker"));
    // As an earlier release would have rendered them.
    spec.template.spec.containers[0].env.push({ name: "GONE", value: "1" });
    await lab.admin.delete(deploymentIn("linker"));
    const common = { namespace: "linker", labels: metadata.labels };
    await createObjects(lab.admin, [
      { apiVersion: "apps/v1", kind: "Deployment", metadata: { ...common, name: "controller" }, spec },
      { apiVersion: "v1", kind: "ConfigMap", metadata: { ...common, name: "controller-old" } },
      { apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: "linker", name: "theirs" } },
    ]);

    expect(await refused("install", "--agent=worker")).toContain("Kubernetes 1.24.3 has no ValidatingAdmissionPolicy");
    expect(await succeed("install")).toContain("delete ConfigMap linker/controller-old");
    const { volumes, containers } = (await lab.admin.get(deploymentIn("linker"))).spec.template.spec;
    expect(containers[0].env.map(({ name }) => name)).toEqual(["MALLOC_ARENA_MAX"]);
    const configMaps = await names("/api/v1/namespaces/linker/configmaps");
    expect(configMaps.filter((name) => !name.startsWith("kube-"))).toEqual([volumes[0].configMap.name, "theirs"]);
    expect((await lab.admin.get(CONFIG)).spec.domains).toEqual(["example.test"]);
  });

  test("uninstall keeps a namespace that the operator named", async () => {
    await succeed("uninstall", "--yes");
    expect(await lab.admin.get(deploymentIn("linker"))).toBeUndefined();
    expect((await lab.admin.get("/api/v1/namespaces/linker")).status.phase).toBe("Active");
  });

  test("install is refused while a part of the last one is still being deleted", async () => {
    const labels = { "app.kubernetes.io/managed-by": "rollcall-cli" };
    const configMaps = "/api/v1/namespaces/linker/configmaps";
    await lab.admin.create(configMaps, { metadata: { name: "held", labels, finalizers: ["example.test/hold"] } });
    await lab.admin.delete(`${configMaps}/held`);
    expect(await refused("install")).toContain("ConfigMap linker/held is still being deleted");
  });
});
