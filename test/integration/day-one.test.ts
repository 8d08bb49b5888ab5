/** An install from rendered files, on the oldest Kubernetes that the agent supports. */
import { mkdtemp, readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import type { Json } from "../lab/cluster/client.ts";
import { startCluster } from "../lab/cluster/cluster.ts";
import { asAgentInstallerFiles, createObjects, creationPass, readManifests } from "../lab/cluster/manifests.ts";
import { CONFIG, HOSTS, NODES } from "../lab/cluster/paths.ts";
import { Rollcall } from "../lab/cluster/rollcall.ts";
import { writeFiles } from "../lab/hosts/host-files.ts";
import { becomeNode } from "../lab/stand-ins/other-approver.ts";
import { eventually } from "../lab/support/eventually.ts";

const LISTED = 150;
const BACKED_UP_PIN = {
  keyFingerprint: `SHA256:${"A".repeat(43)}`,
  admittedBy: "Serial",
  admittedAt: "2026-01-01T00:00:00Z",
};
const REVOKED = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/rollcall-revoked";
const UNPACKING_ROLE = "/apis/rbac.authorization.k8s.io/v1/clusterroles/rollcall-packed-hosts";

let lab: Rollcall;
let folder: string;
let objects: Json[];

beforeAll(async () => {
  lab = new Rollcall(await startCluster({ version: "1.30" }));
  const dir = await mkdtemp(join(lab.cluster.dir, "site-"));
  const items = Array.from({ length: LISTED }, (_, index) => ({
    apiVersion: "rollcall.internal/v1alpha1",
    kind: "Host",
    metadata: { name: `w${index}` },
    spec: {
      role: "Infra",
      match: { serial: `SN${1000 + index}` },
      bmc: { address: `redfish://bmc${index}.example.test` },
    },
    ...(index === 0 && { status: BACKED_UP_PIN }),
  }));
  await writeFiles(dir, {
    "install-config.yaml": "platform: {none: {}}\nnetworking: {machineNetwork: [{cidr: 10.1.0.0/16}]}\n",
    "agent-config.yaml": "kind: AgentConfig\n",
    "hosts.json": JSON.stringify({ apiVersion: "v1", kind: "List", items }),
  });
  expect(await lab.cli("render", `--dir=${dir}`, `--inventory=${dir}/hosts.json`, "--lock-nodes")).toMatchObject({
    exitCode: 0,
  });
  folder = join(dir, "uploaded");
  await writeFiles(folder, await asAgentInstallerFiles(join(dir, "openshift")));
  objects = await readManifests(folder);
});
afterAll(() => lab?.stop());

test("the files, as the agent-based installer writes them anew, meet the assisted service's rules", async () => {
  for (const name of await readdir(folder)) {
    expect(name).toMatch(/^[^. /][^ /]*-0\.yaml$/);
    expect((await stat(join(folder, name))).size, name).toBeLessThanOrEqual(1024 * 1024);
  }
  expect(objects.length).toBeLessThan(70);
});

// Each test takes the cluster from where the one before left it.
test("a controller that starts between the installer's passes adopts nobody before the inventory is whole", async () => {
  const waiting = [...(await creationPass(lab.admin, objects)).keys()];
  expect(waiting.map(({ kind }) => kind)).toEqual(["RollcallConfig"]);
  await lab.policiesEnforced();
  await expect(becomeNode(lab.cluster, await lab.host({ hostname: "x1" }), "x1")).rejects.toThrow("lockNodes");
  await lab.startController();

  // The installer's own approver has let in the host that is last in the inventory.
  const early = await lab.host({ hostname: `w${LISTED - 1}`, serial: `SN${1000 + LISTED - 1}` });
  await becomeNode(lab.cluster, early, `w${LISTED - 1}`);
  expect(await early.register()).toMatchObject({ reason: "NotListed" });
  expect(await lab.admin.list(HOSTS)).toEqual([]);

  await createObjects(lab.admin, waiting);
  expect(await early.agent("once", "--timeout=20").exited).toMatchObject({ exitCode: 0 });
  expect(await lab.admin.list(HOSTS)).toHaveLength(LISTED);
  expect(await lab.hostObject(`w${LISTED - 1}`)).toMatchObject({
    spec: { role: "Infra", match: { serial: early.serial } },
    status: { admittedBy: "Adoption" },
  });
});

test("the Hosts have their BMCs and a backup's pin, and the controller has given up the right that this took", async () => {
  expect(await lab.hostObject("w0")).toMatchObject({
    spec: { bmc: { address: "redfish://bmc0.example.test" } },
    status: BACKED_UP_PIN,
  });
  const controller = lab.cluster.clientFor({ token: await lab.cluster.serviceAccountToken("rollcall", "controller") });
  lab.onStop(() => controller.close());
  const host = {
    apiVersion: "rollcall.internal/v1alpha1",
    kind: "Host",
    metadata: { name: "x" },
    spec: { bmc: { address: "redfish://x.example.test" } },
  };
  await eventually(() =>
    expect(controller.create(`${HOSTS}?dryRun=All`, host)).rejects.toThrow("may not change spec.bmc"),
  );
  await expect(controller.patch(CONFIG, { spec: { admitBy: ["MAC"] } })).rejects.toThrow("403");
  const rules = [{ apiGroups: ["rollcall.internal"], resources: ["rollcallconfigs"], verbs: ["patch"] }];
  await expect(controller.patch(UNPACKING_ROLE, { rules })).rejects.toThrow("403");
});

test("a listed host joins and gets its role, a stranger is refused, and doctor finds the policies enforced", async () => {
  await (await lab.host({ hostname: "w1", serial: "SN1001" })).join();
  await lab.phase("w1", "Joined");
  await eventually(async () =>
    expect((await lab.node("w1")).metadata.labels).toHaveProperty(["node-role.kubernetes.io/infra"]),
  );
  expect(await (await lab.host({ hostname: "stranger" })).register()).toMatchObject({ reason: "NotListed" });
  expect((await lab.cli("doctor")).stdout).toMatch(/^ok +platform[^]*^ok +policies/m);
});

test("neither the installer's second round nor a new controller brings back a Host that was removed", async () => {
  expect(await lab.cli("remove", "w1", "--force", "--yes")).toMatchObject({ exitCode: 0 });
  await lab.controller.process.stop();
  await createObjects(lab.admin, objects);
  await lab.startController();
  await (await lab.host({ hostname: "w3", serial: "SN1003" })).join();
  expect(await lab.hostObject("w1")).toBeUndefined();
});

test("while a pack is pending, doctor names it and install keeps the right to unpack it", async () => {
  const setPacks = (names: string | null) =>
    lab.admin.patch(CONFIG, { metadata: { annotations: { "rollcall.internal/packed-hosts": names } } });
  await setPacks("lost");
  expect((await lab.cli("doctor")).stdout).toMatch(/FAIL +inventory +the Secret rollcall\/lost is missing/);
  expect((await lab.cli("install", "--dry-run")).stdout).toContain("These objects are as this version ships them.");
  await setPacks(null);
});

test("a later install keeps the controller's lists, and removes the packed inventory without asking", async () => {
  const lists = async () => (await lab.admin.get(REVOKED)).spec.variables;
  await eventually(async () => expect(JSON.stringify(await lists())).toContain('variables.name in [\\"w1\\"]'));
  await lab.controller.process.stop();
  const before = await lists();
  expect((await lab.cli("install")).stdout).toMatch(/delete Secret rollcall\/rollcall-packed-hosts-1[^]*Installed/);
  expect(await lab.admin.get(UNPACKING_ROLE)).toBeUndefined();
  expect(await lists()).toEqual(before);
});

test("a pool's first agent approves the running Nodes that the inventory lacks, and an upgrade of it approves none", async () => {
  const addNode = (name: string) => lab.admin.create(NODES, { metadata: { name } });
  await Promise.all(["extra", "w1", "w4.example.test"].map(addNode));
  const { stdout } = await lab.cli("install", "--agent=infra", "--yes");
  expect(stdout).toMatch(/No Host lists these running Nodes.*\n {2}extra\n[^ ]/);
  expect([await lab.hostObject("extra"), await lab.hostObject("w1")]).toEqual([expect.anything(), undefined]);
  expect((await lab.cli("history", "extra")).stdout).toMatch(/extra +Approved +system:admin/);

  await addNode("later");
  expect(await lab.cli("install", "--agent=infra", "--node-path=/opt/node", "--yes")).toMatchObject({ exitCode: 0 });
  expect(await lab.hostObject("later")).toBeUndefined();
});
