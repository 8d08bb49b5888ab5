/** A host that is blocked, removed or replaced can write nothing, and its successor can. */
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { readRevocations } from "../../src/api/revocation.ts";
import { HOSTS, MACHINES, NODES } from "../lab/cluster/paths.ts";
import { condition, startRollcall } from "../lab/cluster/rollcall.ts";
import { approveCsr, fileCsr, nodeSubject } from "../lab/stand-ins/kubelet-csrs.ts";
import { eventually } from "../lab/support/eventually.ts";

const POLICY = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/rollcall-revoked";
const PODS = "/api/v1/namespaces/default/pods";
const SECRETS = "/api/v1/namespaces/default/secrets";

let lab;
const lists = async () => readRevocations(await lab.admin.get(POLICY));

async function cli(...args) {
  const outcome = await lab.cli(...args);
  expect(outcome.exitCode, outcome.stderr).toBe(0);
  return outcome.stdout;
}

function clientWith(credential) {
  const client = lab.cluster.clientFor(credential);
  lab.onStop(() => client.close());
  return client;
}

/** With the certificate that the host's kubelet has now. */
async function kubeletOf(host) {
  const pem = await host.read("var/lib/kubelet/pki/kubelet-client-current.pem");
  return clientWith({ cert: pem, key: pem });
}

async function runPod(name, nodeName, metadata = {}) {
  await lab.admin.create(SECRETS, { metadata: { name } });
  const containers = [{ name: "c", image: "none", envFrom: [{ secretRef: { name } }] }];
  const spec = { nodeName, containers, automountServiceAccountToken: false };
  await lab.admin.create(PODS, { metadata: { name, ...metadata }, spec });
}

const reads = (client, secret, status) =>
  eventually(async () => expect((await client.request("GET", `${SECRETS}/${secret}`)).status).toBe(status));

describe.each(["1.34", "1.30"])("on Kubernetes %s", (version: any) => {
  beforeAll(async () => (lab = await startRollcall({ version })));
  afterAll(() => lab?.stop());
  const isCurrent = version === "1.34";

  test("block shows what is lost and asks, cuts the host off, frees its address, and can be undone", async () => {
    const host = await lab.joinedHost({ hostname: "b1" }, { role: "Infra" });
    await runPod("b1-db", "b1");
    await runPod("b1-held", "b1", { finalizers: ["example.test/hold"] });
    const kubelet = await kubeletOf(host);
    const network = clientWith(
      lab.cluster.issueClientCertificate({ commonName: "system:ovn-node:b1", groups: ["system:masters"] }),
    );
    await reads(kubelet, "b1-db", 200);

    expect(await cli("block", "b1", "--dry-run")).toMatch(
      /delete Node b1\n.*pods on b1.*\n +default.b1-db[^]*rotate.*\n +default.b1-db/,
    );
    expect(await lab.cli("block", "b1")).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("--yes") });
    expect((await lab.hostObject("b1")).spec.blocked).toBeUndefined();

    const said = await cli("block", "b1", "--yes");
    expect(said).toMatch(/b1 is cut off.*Deleted 1 pod\.\nPod default.b1-held stays/);
    expect(await lab.node("b1")).toBeUndefined();
    await expect(host.kubelet.register()).rejects.toThrow(/this node is cut off/);
    await expect(fileCsr(kubelet, "client", nodeSubject("b1"))).rejects.toThrow(/this node is cut off/);
    await lab.cutOff(network, "b1");
    await reads(kubelet, "b1-db", 403);
    expect(await host.register()).toMatchObject({ reason: "Blocked" });
    await eventually(async () => expect(await cli("hosts")).toMatch(/^b1 +Blocked .* CutOff/m));
    expect(await cli("uninstall", "--dry-run")).toMatch(/can write to the cluster again.*\n +b1\n/);
    const { spec: whileBlocked } = await lab.hostObject("b1");
    expect([await lab.addresses("b1"), (await lab.machine("b1")).status.nodeRef.name]).toEqual([[], "b1"]);

    await cli("block", "b1", "--undo");
    await host.join();
    await lab.phase("b1", "Joined");
    const node = await lab.node("b1");
    expect(node.metadata.labels).toHaveProperty(["node-role.kubernetes.io/infra"]);

    // A copy of the Host from before the undo blocks it again, and does not cost it its Node.
    await lab.admin.patch(`${HOSTS}/b1`, { spec: whileBlocked });
    await lab.phase("b1", "Blocked");
    await eventually(async () => expect(condition(await lab.hostObject("b1"), "Joined").reason).toBe("Blocked"));
    expect([(await lists()).revoked, (await lab.node("b1")).metadata.uid]).toEqual([[], node.metadata.uid]);
  });

  test("after replace the successor works and renews, and from 1.32 on the old certificate does neither", async () => {
    const host = await lab.joinedHost({ hostname: "r1" });
    const old = await kubeletOf(host);
    expect(await cli("replace", "r1", "--force", "--yes")).toContain("r1 is cut off");
    await lab.cutOff(old, "r1");
    await host.wipe();
    await host.join();
    await lab.phase("r1", "Joined");
    await lab.cutOff(old, "r1", isCurrent);

    const renewal = await fileCsr(await kubeletOf(host), "client", nodeSubject("r1"));
    await approveCsr(lab.admin, renewal.name).catch(() => {});
    const renewed = clientWith(await renewal.issued());
    await lab.cutOff(renewed, "r1", false);
    if (!isCurrent) return;
    await expect(fileCsr(old, "client", nodeSubject("r1"))).rejects.toThrow(/had this node name before/);

    // Neither the loss of its Host, nor of its Machine too, makes the successor pass for the old host.
    const { uid } = (await lab.node("r1")).metadata;
    await lab.admin.delete(`${HOSTS}/r1`);
    await lab.joinedHost({ hostname: "r2" });
    await cli("remove", "r2", "--force", "--yes");
    await lab.cutOff(old, "r1");
    await lab.admin.delete(`${MACHINES}/r1`);
    await eventually(async () => expect((await lists()).certificates).toEqual({}));
    expect([(await lists()).revoked, (await lab.node("r1")).metadata.uid]).toEqual([["r2"], uid]);
  });

  test.runIf(isCurrent)(
    "the lists come back when they are emptied, and a Node that came meanwhile is deleted",
    async () => {
      const host = await lab.joinedHost({ hostname: "e1" });
      await cli("remove", "e1", "--force", "--yes");
      await lab.controller.process.stop();
      const { spec } = await lab.admin.get(POLICY);
      const variables = spec.variables.map((each) =>
        each.name === "revoked" ? { ...each, expression: "false" } : each,
      );
      await lab.admin.patch(POLICY, { spec: { variables } });
      await eventually(() => host.kubelet.register());
      expect((await lab.cli("doctor")).stdout).toContain("e1 should be cut off, and is not");
      await lab.startController();
      await eventually(async () => expect(await lab.node("e1")).toBeUndefined());
      await expect(host.kubelet.register()).rejects.toThrow(/cut off/);
    },
  );

  test.runIf(isCurrent)("a host that lost only Rollcall's files is given a new certificate after replace", async () => {
    const host = await lab.joinedHost({ hostname: "k1" });
    const old = await kubeletOf(host);
    await cli("replace", "k1", "--force", "--yes");
    await rm(join(host.root, "var/lib/rollcall"), { recursive: true });
    await host.join();
    await lab.cutOff(old, "k1");
  });

  test.runIf(isCurrent)("a stranger stays cut off when the Host that its block made is deleted or older", async () => {
    const stranger = clientWith(lab.cluster.issueClientCertificate(nodeSubject("x2")));
    const spec = { providerID: "baremetalhost:///made/up" };
    await stranger.create(NODES, { metadata: { name: "x2" }, spec });
    expect((await lab.cli("block", "x2", "--yes")).stderr).toContain("pass --force");
    expect(await cli("block", "x2", "--yes", "--force")).toContain("x2 is cut off");
    await lab.admin.patch(`${HOSTS}/x2`, { spec: { blocked: false, cutOff: null } });
    await eventually(async () =>
      expect((await lab.hostObject("x2")).spec).toMatchObject({ blocked: true, cutOff: {} }),
    );
    await lab.admin.delete(`${HOSTS}/x2`);
    await lab.joinedHost({ hostname: "x3" });
    await cli("block", "x3", "--yes");
    expect((await lists()).revoked).toEqual(expect.arrayContaining(["x2", "x3"]));
  });

  test.runIf(isCurrent)("--keep-running leaves the Node, and doctor names the host", async () => {
    const host = await lab.joinedHost({ hostname: "s1" });
    expect(await cli("block", "s1", "--keep-running")).toMatch(/Blocked s1[^]*keeps running/);
    await host.kubelet.setReady(true);
    expect((await lab.cli("doctor")).stdout).toMatch(/WARN +blocks [^]*s1 is blocked, and s1 keeps its access/);
  });

  test.runIf(isCurrent)("no command loses quorum, and the controller spares the last Ready master", async () => {
    for (const hostname of ["m1", "m2", "m3"]) await lab.joinedHost({ hostname }, { role: "ControlPlane" });
    expect(await lab.cli("block", "m1", "--yes")).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining("--force"),
    });
    for (const verb of ["block", "remove", "replace"]) {
      expect((await lab.cli(verb, "m1", "m2", "--force", "--yes")).stderr).toContain("1 of 3 control-plane nodes");
    }
    for (const name of ["m1", "m2"]) await lab.markUnreachable(name);
    const cutOff = { id: "by hand", nodeName: "m3", at: new Date().toISOString() };
    await lab.admin.patch(`${HOSTS}/m3`, { spec: { blocked: true, cutOff } });
    await eventually(async () => expect(await lab.controller.metric("rollcall_not_cut_off")).toBe(1));
    expect((await lists()).revoked).not.toContain("m3");
    await cli("block", "m3", "--undo");
  });

  test.runIf(isCurrent)(
    "--drain keeps to a disruption budget, and deletes nothing while it cannot finish",
    async () => {
      await lab.joinedHost({ hostname: "d1" });
      const owner = { apiVersion: "apps/v1", kind: "ReplicaSet", name: "web", controller: true };
      const template = { metadata: { labels: { app: "web" } }, spec: { containers: [{ name: "c", image: "none" }] } };
      const { metadata } = await lab.admin.create("/apis/apps/v1/namespaces/default/replicasets", {
        metadata: { name: "web" },
        spec: { selector: { matchLabels: { app: "web" } }, template },
      });
      await runPod("d1-web", "d1", { labels: { app: "web" }, ownerReferences: [{ ...owner, uid: metadata.uid }] });
      await lab.admin.patch(`${PODS}/d1-web/status`, {
        status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] },
      });
      const budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
      await lab.admin.create(budgets, {
        metadata: { name: "web" },
        spec: { minAvailable: 1, selector: { matchLabels: { app: "web" } } },
      });
      await lab.admin.create("/api/v1/namespaces/openshift-machine-api/pods", {
        metadata: { name: "guard", labels: { app: "guard" } },
        spec: { ...template.spec, nodeName: "d1", automountServiceAccountToken: false },
      });
      await runPod("d1-bare", "d1");
      expect(await lab.cli("remove", "d1", "--drain", "--dry-run")).toMatchObject({
        exitCode: 1,
        stderr: expect.stringContaining("no controller would start default/d1-bare"),
      });
      await lab.admin.request("DELETE", `${PODS}/d1-bare`, { gracePeriodSeconds: 0 });
      const held = await lab.cli("remove", "d1", "--drain", "--drain-timeout=0s", "--yes");
      expect(held).toMatchObject({
        exitCode: 1,
        stderr: expect.stringMatching(/d1-web.* would not leave.*disruption budget/),
      });
      expect((await lab.node("d1")).spec.unschedulable).toBe(true);

      const guard = "/api/v1/namespaces/openshift-machine-api/pods/guard";
      expect((await lab.admin.get(guard)).metadata.deletionTimestamp).toBeDefined();
      await lab.admin.request("DELETE", guard, { gracePeriodSeconds: 0 });
      await lab.admin.delete(`${budgets}/web`);
      const removing = cli("remove", "d1", "--drain", "--yes");
      await eventually(async () =>
        expect((await lab.admin.get(`${PODS}/d1-web`)).metadata.deletionTimestamp).toBeDefined(),
      );
      expect(await lab.node("d1")).toBeDefined();
      await lab.admin.request("DELETE", `${PODS}/d1-web`, { gracePeriodSeconds: 0 });
      expect(await removing).toContain("Removed d1");
    },
  );

  test.runIf(isCurrent)("with lockNodes, a certificate for an unlisted name cannot register a Node", async () => {
    const stranger = clientWith(lab.cluster.issueClientCertificate(nodeSubject("x1")));
    await lab.configure({ lockNodes: true });
    await lab.cutOff(stranger, "x1");
    await lab.list("x1", {});
    await lab.cutOff(stranger, "x1", false);
    expect((await stranger.request("POST", NODES, { metadata: { name: "x1" } })).status).toBe(201);
  });
});
