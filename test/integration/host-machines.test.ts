/** Rollcall on its own kind of Machine: first with no Machine API, and then on platform BareMetal beside Metal3. */
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Json } from "../lab/cluster/client.ts";
import { startCluster } from "../lab/cluster/cluster.ts";
import { createObjects } from "../lab/cluster/manifests.ts";
import { MACHINE_CRD, openShiftSchemas } from "../lab/cluster/openshift.ts";
import { CONFIG, CSRS, HOSTS, MACHINES, NODES } from "../lab/cluster/paths.ts";
import { hostPool, POOLS, untilMembers } from "../lab/cluster/pools.ts";
import { condition, Rollcall } from "../lab/cluster/rollcall.ts";
import type { LabHost } from "../lab/hosts/rollcall-host.ts";
import { becomeNode } from "../lab/stand-ins/other-approver.ts";
import { eventually } from "../lab/support/eventually.ts";

const CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const HOST_MACHINES = "/apis/rollcall.internal/v1alpha1/namespaces/rollcall-hosts/hostmachines";
const INFRA = "node-role.kubernetes.io/infra";

let lab: Rollcall;
let w1: LabHost;

beforeAll(async () => {
  lab = new Rollcall(await startCluster({ allRealSchemas: true }));
  lab.machines = { path: HOST_MACHINES, kind: "HostMachine" };
  await lab.admin.delete(`${CRDS}/${MACHINE_CRD}`);
  await eventually(async () => expect(await lab.admin.get("/apis/machine.openshift.io/v1beta1")).toBeUndefined());
});
afterAll(() => lab?.stop());

const labelsOf = async (name: string) => (await lab.node(name)).metadata.labels;

function metal3Machine(name: string, status: object): object {
  const spec = { providerID: `baremetalhost:///openshift-machine-api/${name}/0f1e` };
  return {
    apiVersion: "machine.openshift.io/v1beta1",
    kind: "Machine",
    metadata: { namespace: "openshift-machine-api", name },
    spec,
    status,
  };
}

// Each test takes the cluster from where the one before left it.
describe("with no Machine API", () => {
  test("install chooses our own kind, which the stock approver cannot serve", async () => {
    expect(await lab.cli("install", "--certificates=MachineApprover")).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining("the stock approver cannot read the HostMachines"),
    });
    expect((await lab.cli("install", "--host-pools")).stdout).toMatch(/Each host gets a HostMachine[^]*Installed/);
    expect(await lab.admin.get(`${CRDS}/${MACHINE_CRD}`)).toBeUndefined();
    const { spec } = await lab.admin.get("/apis/apps/v1/namespaces/rollcall/deployments/controller");
    expect(spec.template.spec.containers[0].args).toContain("--machine-kind=HostMachine");
    await expect(lab.admin.patch(CONFIG, { spec: { certificates: "MachineApprover" } })).rejects.toThrow(
      "must be Rollcall",
    );
    await lab.policiesEnforced();
    await lab.startController({ flags: ["--host-pools"] });
  });

  test("a listed host joins and is labelled, and its Node names no Machine", async () => {
    w1 = await lab.joinedHost({ hostname: "w1" }, { role: "Infra" });
    expect((await lab.machine("w1")).status.nodeRef.name).toBe("w1");
    await eventually(async () => expect(await labelsOf("w1")).toHaveProperty([INFRA]));
    expect((await lab.node("w1")).metadata.annotations).not.toHaveProperty(["machine.openshift.io/machine"]);
    expect(await lab.cli("explain", "w1")).toMatchObject({ exitCode: 0 });
    expect((await lab.cli("doctor")).stdout).toMatch(/^ok +machines +each host has a HostMachine[^]*^ok +policies/m);
  });

  test("a host may write only the agent's annotations of its own HostMachine", async () => {
    await lab.joinedHost({ hostname: "w2" });
    const client = lab.cluster.clientFor({ token: await lab.cluster.serviceAccountToken("rollcall-hosts", "w1") });
    lab.onStop(() => client.close());
    const mtu = { metadata: { annotations: { "rollcall.internal/mtu": "9000" } } };
    await client.patch(`${HOST_MACHINES}/w1`, mtu);
    await expect(client.patch(`${HOST_MACHINES}/w2`, mtu)).rejects.toThrow("403");
    await expect(client.patch(`${HOST_MACHINES}/w1`, { spec: { providerID: "x" } })).rejects.toThrow("may not change");
  });

  test("a deleted Host gets its pin back, and replace and remove do their work", async () => {
    const { keyFingerprint } = (await lab.hostObject("w1")).status;
    await lab.admin.delete(`${HOSTS}/w1`);
    await lab.list("w1", { match: { serial: w1.serial }, role: "Infra" });
    await eventually(async () => expect((await lab.hostObject("w1")).status?.keyFingerprint).toBe(keyFingerprint));

    expect(await lab.cli("replace", "w2", "--serial=NEW2", "--force", "--yes")).toMatchObject({ exitCode: 0 });
    await (await lab.host({ hostname: "w2", serial: "NEW2" })).join();
    await lab.phase("w2", "Joined");
    expect(await lab.cli("remove", "w2", "--force", "--yes")).toMatchObject({ exitCode: 0 });
    expect([await lab.machine("w2"), await lab.node("w2")]).toEqual([undefined, undefined]);
  });

  test("enabling the capability later moves no pin", async () => {
    await createObjects(
      lab.admin,
      (await openShiftSchemas(lab.admin)).filter(({ metadata }) => metadata.name === MACHINE_CRD),
    );
    await eventually(async () => expect(await lab.admin.list(MACHINES)).toEqual([]));
    expect((await lab.cli("install", "--dry-run")).stdout).toContain("These objects are as this version ships them.");
  });
});

describe("on platform BareMetal", () => {
  let m3: LabHost;
  let before: Json;
  const versions = async () =>
    [await lab.admin.get(`${MACHINES}/lab-worker-0`), await lab.node("m3")].map(
      ({ metadata }) => metadata.resourceVersion,
    );

  beforeAll(async () => {
    await lab.controller.process.stop();
    await lab.admin.patch("/apis/config.openshift.io/v1/infrastructures/cluster/status", {
      status: { platform: "BareMetal", platformStatus: { type: "BareMetal" } },
    });
    m3 = await lab.listedHost({ hostname: "m3", addresses: ["10.1.7.3"] }, { role: "Infra" });
    const addresses = [
      ...["10.1.7.3", "10.1.7.103"].map((address) => ({ type: "InternalIP", address })),
      ...["Hostname", "InternalDNS"].map((type) => ({ type, address: "m3" })),
    ];
    await createObjects(lab.admin, [metal3Machine("lab-worker-0", { addresses })]);
    await lab.startController({ flags: ["--host-pools"] });
  });

  test("a controller that would use OpenShift's Machines stops, and says how to mend that", async () => {
    const { controller } = lab;
    const wrong = await lab.startController({ flags: ["--machine-kind=Machine"], wait: false });
    const { exitCode, stdout, stderr } = await wrong.process.exited;
    expect([exitCode, stdout + stderr]).toEqual([1, expect.stringContaining("--machine-kind HostMachine")]);
    lab.controller = controller;
  });

  test("Metal3's host is not admitted by its serial, and is adopted once the stock approver has let it in", async () => {
    expect(await m3.register()).toMatchObject({ reason: "ManagedByMetal3" });
    await becomeNode(lab.cluster, m3, "m3");
    before = await versions();
    expect(await m3.register()).toMatchObject({ exitCode: 0 });
    await eventually(async () => expect((await lab.machine("m3")).status.nodeRef.name).toBe("m3"));
    await eventually(async () => expect((await lab.cli("hosts")).stdout).toMatch(/^m3 .*Adopted.* Metal3$/m));
    expect((await lab.cli("doctor")).stdout).toContain("Metal3 manages 1 host, which Rollcall leaves alone");
  });

  test("its CSR is left to the stock approver, while another host's is approved", async () => {
    const { name, issued } = await m3.kubelet.requestServingCertificate();
    await lab.joinedHost({ hostname: "w4" });
    expect((await lab.admin.get(`${CSRS}/${name}`)).status.conditions).toBeUndefined();
    const conditions = [{ type: "Approved", status: "True", reason: "NodeCSRApprove" }];
    await lab.admin.patch(`${CSRS}/${name}/approval`, { status: { conditions } });
    await issued();
    await lab.phase("m3", "Joined");
    expect((await lab.cli("explain", "m3")).stdout).toContain(
      "Metal3 manages m3, through Machine openshift-machine-api/lab-worker-0",
    );
  });

  test("no other host gets an address of its Machine, even one that its Node does not report", async () => {
    const rival = await lab.listedHost({ hostname: "w5", addresses: ["10.1.7.103"] });
    expect(await rival.register()).toMatchObject({ reason: "AddressInUse" });
    expect(condition(await lab.machine("w5"), "AddressesValid").message).toContain(
      "openshift-machine-api/lab-worker-0",
    );
  });

  test("a pool passes it over", async () => {
    await lab.admin.create(POOLS, hostPool("edge", { roles: [{ name: "all", selector: {}, count: { active: 3 } }] }));
    await untilMembers(lab, "edge", "W1 W4");
    await lab.admin.delete(`${POOLS}/edge`);
  });

  test("replace and remove refuse it by name, and its Machine and Node were never written", async () => {
    for (const command of ["replace", "remove"]) {
      expect(await lab.cli(command, "m3", "--force", "--yes")).toMatchObject({
        exitCode: 1,
        stderr: expect.stringContaining("Metal3 manages m3"),
      });
    }
    expect(await versions()).toEqual(before);
  });

  test("one that no Host lists is adopted too, if a Machine of Metal3's links it", async () => {
    const host = await lab.host({ hostname: "m6" });
    await becomeNode(lab.cluster, host, "m6");
    expect(await host.register()).toMatchObject({ reason: "NotListed" });
    expect((await lab.cli("doctor")).stdout).toContain("Node m6 has no Host");
    await createObjects(lab.admin, [metal3Machine("lab-worker-1", { nodeRef: { kind: "Node", name: "m6" } })]);
    await eventually(async () => expect((await lab.cli("doctor")).stdout).not.toContain("Node m6 has no Host"));
    await eventually(async () => expect(await host.register()).toMatchObject({ exitCode: 0 }));
  });

  test("a providerID counts on a Node that came with it, until a block, and never on one that sets it later", async () => {
    const setProviderID = (name: string) =>
      lab.admin.patch(`${NODES}/${name}`, { spec: { providerID: `baremetalhost:///a/${name}/7` } });
    const adopted = async (hostname: string, prepare = async () => {}) => {
      const host = await lab.listedHost({ hostname });
      await becomeNode(lab.cluster, host, hostname);
      await prepare();
      await host.register();
      await eventually(async () => expect(condition(await lab.hostObject(hostname), "Joined")).toBeDefined());
    };
    await Promise.all([adopted("honest", () => setProviderID("honest")), adopted("late")]);
    await Promise.all(["late", "w4"].map(setProviderID));
    const isMetal3s = async (name: string) => (await lab.cli("block", name, "--dry-run")).stderr.includes("Metal3");
    expect(await Promise.all(["honest", "late", "w4"].map(isMetal3s))).toEqual([true, false, false]);
    expect(await lab.cli("remove", "honest", "--force", "--dry-run")).toMatchObject({ exitCode: 0 });
    await lab.admin.patch(`${HOSTS}/w4`, { spec: { role: "Infra" } });
    await eventually(async () => expect(await labelsOf("w4")).toHaveProperty([INFRA]));
    await lab.admin.patch(`${HOSTS}/honest`, { spec: { blocked: true } });
    expect(await isMetal3s("honest")).toBe(false);
  });

  test("once its Machine is gone, a host is ours to label, and its addresses are free", async () => {
    await lab.admin.delete(`${MACHINES}/lab-worker-0`);
    await eventually(async () => expect(await labelsOf("m3")).toHaveProperty([INFRA]));
    await eventually(async () => expect(await lab.addresses("w5")).toContain("InternalIP 10.1.7.103"));
  });
});
