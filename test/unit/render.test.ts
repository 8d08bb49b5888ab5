import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { stringify } from "yaml";
import type { Json } from "../lab/cluster/client.ts";
import { readManifests } from "../lab/cluster/manifests.ts";
import { bundle } from "../lab/cluster/rollcall.ts";
import { writeFiles } from "../lab/hosts/host-files.ts";
import { runProcess } from "../lab/support/processes.ts";

const scratch = mkdtempSync(join(tmpdir(), "render-"));
afterAll(() => rmSync(scratch, { recursive: true }));

const INSTALL_CONFIG = {
  networking: { machineNetwork: [{ cidr: "192.0.2.0/24" }] },
  platform: { none: {} },
  proxy: { httpProxy: "http://me:hunter2@proxy.test" },
  pullSecret: "hunter2",
};
const USUAL = { "install-config.yaml": stringify(INSTALL_CONFIG), "hosts.csv": "name,serial\nw01,0O17\nno,12E4\n" };

async function directory(files: Record<string, string> = USUAL) {
  const dir = mkdtempSync(join(scratch, "dir-"));
  await writeFiles(dir, files);
  const folder = join(dir, "openshift");
  const texts = () =>
    Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "utf8")]));
  return {
    dir,
    render: (...flags: string[]) =>
      runProcess([process.execPath, bundle("rollcall"), "render", "--dir=.", ...flags], { cwd: dir }),
    texts,
    named: (part: string) => Object.entries(texts()).filter(([name]) => name.includes(part)),
    ofKind: async (kind: string): Promise<Json[]> => (await readManifests(folder)).filter((each) => each.kind === kind),
  };
}

test("two directories get the same bytes, with LF endings and no secret, and policies sort before rights", async () => {
  const [a, b] = [
    await directory(),
    await directory({ ...USUAL, "hosts.csv": USUAL["hosts.csv"].replaceAll("\n", "\r\n") }),
  ];
  const [{ stdout }] = await Promise.all([a.render("--inventory=hosts.csv"), b.render("--inventory=hosts.csv")]);
  expect(stdout).toMatch(/Wrote \d+ files to openshift:[^]*2 Host\n[^]*Next: openshift-install create manifests/);
  expect(a.texts()).toEqual(b.texts());
  expect(Object.values(a.texts()).filter((text) => /\r|hunter2|^---/m.test(text))).toEqual([]);
  expect(a.named("host_w01")[0]?.[1]).toContain('serial: "0O17"');

  const names = Object.keys(a.texts()).toSorted();
  const last = (part: string) => names.findLastIndex((name) => name.includes(part));
  expect(names.findIndex((name) => name.includes("role"))).toBeGreaterThan(last("validatingadmission"));
  expect(last("deployment")).toBeGreaterThan(last("-host_"));
  expect(last("servicemonitor")).toBe(-1);
});

test("a directory whose Ignition configs are made is refused, unless a new attempt has begun in it", async () => {
  const late = await directory({ "bootstrap.ign": "{}" });
  expect(await late.render()).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/bootstrap.ign is already made.*"rollcall install"/),
  });
  expect(readdirSync(late.dir)).toEqual(["bootstrap.ign"]);
  expect((await (await directory({ ...USUAL, "bootstrap.ign": "{}" })).render()).exitCode).toBe(0);
});

test("each pool gets a MachineConfig under 200 KiB", async () => {
  const { render, named } = await directory();
  await render("--pool=infra,worker");
  expect(named("machineconfig").map(([name]) => /99-(\w+)/.exec(name)?.[1])).toEqual(["infra", "master", "worker"]);
  for (const [, text] of named("machineconfig")) expect(text.length).toBeLessThan(200 * 1024);
});

test("a second run replaces its own files and removes its stale ones; policy changes no MachineConfig", async () => {
  const theirs = { "openshift/rollcall-mine.yaml": "kind: Mine\n", "openshift/99_other.yaml": "kind: Other\n" };
  const { render, named, texts } = await directory({ ...USUAL, ...theirs });
  await render("--inventory=hosts.csv");
  const machineConfigs = named("machineconfig");
  const { stdout } = await render(
    "--machine-network=198.51.100.0/24",
    "--admit-by=key",
    "--certificates=MachineApprover",
  );
  expect(stdout).toContain("Removed 4 files of an earlier run");
  expect([...named("-host_"), ...named("approve")]).toEqual([]);
  expect(named("rollcallconfig_")[0]?.[1]).toMatch(/machineNetworks:\n +- 198.51.100.0\/24\n  res/);
  expect(named("machineconfig")).toEqual(machineConfigs);
  expect(texts()).toMatchObject({ "rollcall-mine.yaml": "kind: Mine\n", "99_other.yaml": "kind: Other\n" });
});

test("a file of the operator's under one of our names stops the run", async () => {
  const mine = "rollcall-40-rollcallconfig_cluster.yaml";
  const { render, texts } = await directory({ [`openshift/${mine}`]: "kind: Mine\n" });
  expect(await render()).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(mine) });
  expect(texts()).toEqual({ [mine]: "kind: Mine\n" });
});

test("the consumed install config is read, and its default machine network is said not to be policy", async () => {
  const config = { ...INSTALL_CONFIG, networking: { machineCIDR: "10.0.0.0/16", serviceCIDR: "172.31.0.0/16" } };
  const operator = {
    apiVersion: "operator.openshift.io/v1",
    kind: "Network",
    spec: { defaultNetwork: { ovnKubernetesConfig: { v4InternalSubnet: "100.99.0.0/16" } } },
  };
  const { render, ofKind } = await directory({
    "manifests/cluster-config.yaml": stringify({ kind: "ConfigMap", data: { "install-config": stringify(config) } }),
    "manifests/cluster-network-03-config.yml": stringify(operator),
  });
  const { stdout, stderr } = await render("--controller-only");
  expect(stderr).toContain("10.0.0.0/16 is the installer's default");
  expect(stdout).toContain("Next: openshift-install create ignition-configs --dir .");
  expect((await ofKind("RollcallConfig"))[0].spec).toMatchObject({
    machineNetworks: [],
    reservedNetworks: expect.arrayContaining(["172.31.0.0/16", "100.99.0.0/16"]),
  });
});

test("an old installer needs --controller-only, and 4.10 gets a pod that it admits", async () => {
  const { render, texts } = await directory({
    ".openshift_install.log": 'level=debug msg="OpenShift Installer 4.10.3"',
  });
  expect(await render()).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/4\.10 has no .* --controller-only/),
  });
  expect(await render("--openshift-version=4.9")).toMatchObject({
    stderr: expect.stringContaining("4.9 is not supported"),
  });
  await render("--controller-only");
  expect(Object.keys(texts()).filter((name) => /machineconfig|admission|rollcall-join/.test(name))).toEqual([]);
  expect(Object.values(texts()).filter((text) => /^ *(seccompProfile:|pod-security)/m.test(text))).toEqual([]);
});

test("with mirrors that cannot serve the image nothing is written, until one that they can is passed", async () => {
  const imageDigestSources = [{ source: "quay.io/openshift-release-dev", mirrors: ["m.test/ocp"] }];
  const { dir, render, ofKind } = await directory({
    "install-config.yaml": stringify({ ...INSTALL_CONFIG, imageDigestSources }),
    "agent-config.yaml": "kind: AgentConfig\n",
  });
  expect(await render()).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("pass --image m.test/ubi9/") });
  expect(statSync(join(dir, "openshift"), { throwIfNoEntry: false })).toBeUndefined();

  const { stdout, stderr } = await render("--image=m.test/node:24");
  expect((await ofKind("Deployment"))[0].spec.template.spec.containers[0].image).toBe("m.test/node:24");
  expect(stdout).toContain("Next: openshift-install agent create pxe-files");
  expect(stderr).toMatch(/about \d+ KiB of an agent ISO/);
});

test("an inventory past the size limit is refused unread", async () => {
  const { dir, render } = await directory();
  writeFileSync(join(dir, "huge.csv"), "");
  truncateSync(join(dir, "huge.csv"), 2 ** 32);
  expect(await render("--inventory=huge.csv")).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("32 MiB"),
  });
});
