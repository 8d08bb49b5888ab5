/** An install from rendered files, on the oldest Kubernetes that the agent supports. */
import { mkdtemp, readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import type { Json } from "../lab/cluster/client.ts";
import { startCluster } from "../lab/cluster/cluster.ts";
import { asAgentInstallerFiles, createObjects, creationPass, readManifests } from "../lab/cluster/manifests.ts";
import { CONFIG, HOSTS } from "../lab/cluster/paths.ts";
import { Rollcall } from "../lab/cluster/rollcall.ts";
import { writeFiles } from "../lab/hosts/host-files.ts";
import { becomeNode } from "../lab/stand-ins/other-approver.ts";
import { eventually } from "../lab/support/eventually.ts";

const LISTED = 300;

let lab: Rollcall;
let folder: string;
let objects: Json[];

beforeAll(async () => {
  lab = new Rollcall(await startCluster({ version: "1.30" }));
  const dir = await mkdtemp(join(lab.cluster.dir, "site-"));
  const rows = Array.from({ length: LISTED }, (_, index) => `w${index},SN${1000 + index},Infra\n`);
  await writeFiles(dir, {
    "install-config.yaml": "platform: {none: {}}\nnetworking: {machineNetwork: [{cidr: 10.1.0.0/16}]}\n",
    "agent-config.yaml": "kind: AgentConfig\n",
    "hosts.csv": `name,serial,role\n${rows.join("")}`,
  });
  expect(await lab.cli("render", `--dir=${dir}`, `--inventory=${dir}/hosts.csv`)).toMatchObject({ exitCode: 0 });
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
  await lab.startController();

  // The installer's own approver has let in the host that is last in the inventory.
  const early = await lab.host({ hostname: `w${LISTED - 1}`, serial: `SN${1000 + LISTED - 1}` });
  await becomeNode(lab.cluster, early, `w${LISTED - 1}`);
  expect(await early.register()).toMatchObject({ reason: "NotListed" });
  expect(await lab.admin.list(HOSTS)).toEqual([]);

  await createObjects(lab.admin, waiting);
  expect(await early.agent("once", "--timeout=50").exited).toMatchObject({ exitCode: 0 });
  expect(await lab.admin.list(HOSTS)).toHaveLength(LISTED);
  expect(await lab.hostObject(`w${LISTED - 1}`)).toMatchObject({
    spec: { role: "Infra", match: { serial: early.serial } },
    status: { admittedBy: "Adoption" },
  });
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
  expect(await lab.cli("remove", "w2", "--yes")).toMatchObject({ exitCode: 0 });
  await lab.controller.process.stop();
  await createObjects(lab.admin, objects);
  await lab.startController();
  await (await lab.host({ hostname: "w3", serial: "SN1003" })).join();
  expect(await lab.hostObject("w2")).toBeUndefined();
});

test("while a pack is pending, doctor names it and install keeps the right to unpack it", async () => {
  const setPacks = (names: string | null) =>
    lab.admin.patch(CONFIG, { metadata: { annotations: { "rollcall.internal/packed-hosts": names } } });
  await setPacks("lost");
  expect((await lab.cli("doctor")).stdout).toMatch(/FAIL +inventory +the Secret rollcall\/lost is missing/);
  expect((await lab.cli("install", "--dry-run")).stdout).toContain("These objects are as this version ships them.");
  await setPacks(null);
});

test("a later install removes the packed copy of the inventory without asking", async () => {
  expect((await lab.cli("install")).stdout).toMatch(/delete Secret rollcall\/rollcall-packed-hosts-1[^]*Installed/);
  expect(await lab.admin.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/rollcall-packed-hosts")).toBeUndefined();
});
