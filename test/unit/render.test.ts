import { hash } from "node:crypto";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { afterAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { renderedFiles } from "../../src/install/plan/rendered-files.ts";
import type { Json } from "../lab/cluster/client.ts";
import { readManifests } from "../lab/cluster/manifests.ts";
import { rollcallCommand } from "../lab/cluster/rollcall.ts";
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
    render: (...flags: string[]) => runProcess(rollcallCommand("render", "--dir=.", ...flags), { cwd: dir }),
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
  expect(last("rollcallconfig_")).toBeGreaterThan(last("-host_"));
  expect(last("servicemonitor")).toBe(-1);
});

test("a listed address that the policy would refuse is named before day 1", async () => {
  const { render } = await directory({
    "hosts.csv": "name,serial,addresses\nw01,S1A,198.51.100.4\nw02,S2A,192.0.2.4\n",
  });
  const { stderr } = await render("--inventory=hosts.csv", "--machine-network=192.0.2.0/24");
  expect(stderr.match(/\w+ will be refused its address.*/g)).toEqual([
    "w01 will be refused its address: 198.51.100.4 is outside machineNetworks [192.0.2.0/24]",
  ]);
});

const STATE_FILE = ".openshift_install_state.json";

test.each([
  ["bootstrap.ign", "{}"],
  ["worker.ign", "{}"],
  ["bootstrap-in-place-for-live-iso.ign", "{}"],
  ["agent.ppc64le.iso", ""],
  ["agentconfig.noarch.iso", ""],
  ["boot-artifacts/agent.s390x-initrd.img", ""],
  [STATE_FILE, '{\n  "*bootstrap.Bootstrap": {}\n}'],
])("a directory that holds %s is finished, and is refused", async (path, content) => {
  const [name] = path.split("/");
  const { dir, render } = await directory({ [path]: content });
  const { exitCode, stderr } = await render();
  expect(exitCode).toBe(2);
  expect(stderr).toMatch(new RegExp(`${name} .*already made.*"rollcall install"`));
  expect(readdirSync(dir)).toEqual([name]);
});

test("a new attempt among the files of an earlier one is warned of, but a state file alone is normal", async () => {
  const reused = await directory({ ...USUAL, "bootstrap.ign": "{}", [STATE_FILE]: '{"*bootstrap.Bootstrap":{}}' });
  expect(await reused.render()).toMatchObject({
    exitCode: 0,
    stderr: expect.stringMatching(
      /warning: .*bootstrap.ign, .openshift_install_state.json .*certificates.*empty directory/,
    ),
  });
  const fresh = await directory({ ...USUAL, [STATE_FILE]: '{"*installconfig.InstallConfig":{},"*tls.RootCA":{}}' });
  expect((await fresh.render()).stderr).not.toContain("warning");
});

test("an arbiter's pool gets a MachineConfig, and a pasted pull secret may go on at any indentation", async () => {
  const { pullSecret: _, ...config } = { ...INSTALL_CONFIG, arbiter: { name: "arbiter", replicas: 1 } };
  const { render, ofKind } = await directory({
    "install-config.yaml": `${stringify(config)}pullSecret: '{\n"auths": {}\n}'\n`,
  });
  expect(await render()).toMatchObject({ exitCode: 0 });
  const roles = (await ofKind("MachineConfig")).map(
    ({ metadata }) => metadata.labels["machineconfiguration.openshift.io/role"],
  );
  expect(roles).toEqual(["arbiter", "master", "worker"]);
});

describe("the ZTP form of the agent-based installer's input", () => {
  const overrides = { networking: { ovnKubernetesConfig: { ipv4: { internalJoinSubnet: "100.99.0.0/16" } } } };
  const ZTP = {
    "cluster-manifests/agent-cluster-install.yaml": stringify({
      kind: "AgentClusterInstall",
      metadata: { annotations: { "agent-install.openshift.io/install-config-overrides": JSON.stringify(overrides) } },
      spec: {
        networking: { ...INSTALL_CONFIG.networking, serviceNetwork: ["172.31.0.0/16"], userManagedNetworking: true },
        provisionRequirements: { controlPlaneAgents: 2, arbiterAgents: 1 },
      },
    }),
    "mirror/registries.conf": "unqualified-search-registries = []\n",
  };

  test("gives the networks and the pools", async () => {
    const { render, ofKind } = await directory(ZTP);
    expect((await render()).stdout).toMatch(/from cluster-manifests[^]*Next: openshift-install agent create image/);
    expect((await ofKind("RollcallConfig"))[0].spec).toMatchObject({
      machineNetworks: ["192.0.2.0/24"],
      reservedNetworks: expect.arrayContaining(["172.31.0.0/16", "100.99.0.0/16"]),
    });
    expect(await ofKind("MachineConfig")).toHaveLength(3);
  });

  test.each([
    [
      "mirror/registries.conf",
      "[[registry]]\nlocation = 'quay.io/ocp'\n  [[registry.mirror]]\n  location = 'm.test/ocp' # ours\n",
      "pass --image m.test/ubi9/",
    ],
    ["mirror/registries.conf", "\n[[registry]\n", "registries.conf is not valid TOML: line 2"],
    ["cluster-manifests/cluster-image-set.yaml", "spec: {releaseImage: 'm.test:5000/r:4.16.9-x86_64'}", "4.16 has no"],
    [
      "cluster-manifests/agent-cluster-install.yaml",
      "spec: {platformType: VSphere}",
      "platform vsphere is not supported",
    ],
  ])("is refused for %s: %j", async (path, text, cause) => {
    const { render } = await directory({ ...ZTP, [path]: text });
    expect(await render()).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(cause) });
  });
});

test("platform baremetal gets our own kind of Machine, and nothing in OpenShift's group or namespace but a right to read", async () => {
  const platform = { baremetal: { apiVIPs: ["192.0.2.5"], ingressVIPs: ["192.0.2.6"] } };
  const { render, ofKind, texts } = await directory({
    "install-config.yaml": stringify({ ...INSTALL_CONFIG, platform }),
  });
  for (const flag of ["--machine-kind=Machine", "--certificates=MachineApprover"]) {
    expect(await render(flag)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(flag.split("=")[0]!) });
  }
  await render();
  expect((await ofKind("RollcallConfig"))[0].spec.reservedNetworks).toEqual(
    expect.arrayContaining(["192.0.2.5/32", "192.0.2.6/32"]),
  );
  const naming = Object.entries(texts()).filter(
    ([name, text]) => !name.includes("configmap") && /- machine\.openshift\.io|: openshift-machine-api/.test(text),
  );
  expect(naming.map(([name]) => name)).toEqual([
    "rollcall-30-clusterrole_rollcall-read.yaml",
    "rollcall-32-clusterrole_rollcall-operator.yaml",
    "rollcall-32-clusterrole_rollcall-viewer.yaml",
  ]);
});

test("a GitOps folder keeps its kind of Machine when the flag is left out", async () => {
  const { render, texts, named } = await directory({});
  await render("--machine-kind=hostmachine");
  const first = texts();
  await render();
  expect(named("hostmachines")).toHaveLength(1);
  expect(texts()).toEqual(first);
});

test("an image that the hosts' registry policy would reject is refused", async () => {
  const spec = { registrySources: { allowedRegistries: ["quay.io", "*.m.test"] } };
  const { render } = await directory({
    ...USUAL,
    "openshift/image.yaml": stringify({ apiVersion: "config.openshift.io/v1", kind: "Image", spec }),
  });
  expect(await render("--ignore-mirrors")).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("allowedRegistries"),
  });
  expect(await render("--image=a.m.test:5000/node:24")).toMatchObject({ exitCode: 0 });
});

test("a long inventory is packed for an installer, in files that each fit, and never for GitOps", async () => {
  const rows = (count: number) =>
    Array.from({ length: count }, (_, index) => `w${index},${hash("sha256", String(index)).slice(0, 60)}\n`);
  const csv = (count: number) => `name,serial\n${rows(count).join("")}`;
  const dayOne = await directory({ ...USUAL, "hosts.csv": csv(20_000), "few.csv": csv(100) });
  expect((await dayOne.render("--inventory=hosts.csv")).stdout).toContain("The 20000 Hosts are packed");
  const secrets = await dayOne.ofKind("Secret");
  const hosts = secrets.flatMap(({ data }) =>
    JSON.parse(String(gunzipSync(Buffer.from(data["hosts.json.gz"], "base64")))),
  );
  expect(secrets.length).toBeGreaterThan(1);
  expect(hosts.map(({ metadata, spec }) => `${metadata.name},${spec.match.serial.toLowerCase()}\n`)).toEqual(
    rows(20_000),
  );
  expect(Object.keys(dayOne.texts()).length).toBeLessThan(70);

  await dayOne.render("--inventory=few.csv");
  expect([dayOne.named("-host_").length, dayOne.named("packed").length]).toEqual([100, 0]);
  const gitOps = await directory({ "hosts.csv": csv(101) });
  await gitOps.render("--inventory=hosts.csv");
  expect([gitOps.named("-host_").length, gitOps.named("packed").length]).toEqual([101, 0]);
});

test("a file that an installer would refuse for its size is not written", () => {
  const stage = (kib: number) => [
    {
      name: "60",
      manifests: [{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" }, data: "é".repeat(kib * 512) }],
    },
  ];
  expect(renderedFiles(stage(899)).size).toBe(1);
  expect(() => renderedFiles(stage(900))).toThrow("no file above 900 KiB");
});

test("--monitoring adds its objects beside the controller, and labels our namespace only for the platform's Prometheus", async () => {
  const { render, ofKind } = await directory();
  const places = async () => [
    ...[...(await ofKind("ServiceMonitor")), ...(await ofKind("PrometheusRule"))].map(
      ({ metadata }) => metadata.namespace,
    ),
    ...(await ofKind("Namespace")).flatMap(({ metadata }) =>
      metadata.labels?.["openshift.io/cluster-monitoring"] ? `${metadata.name} is labelled` : [],
    ),
  ];
  await render("--namespace=ops", "--monitoring");
  expect(await places()).toEqual(["ops", "ops"]);
  await render("--namespace=ops", "--monitoring=platform");
  expect(await places()).toEqual(["rollcall", "rollcall", "rollcall is labelled"]);
});

test("an install config and a worker.ign that PowerShell saved as UTF-16 are read as any other", async () => {
  const { dir, render, ofKind } = await directory();
  const save = (name: string, text: string) => writeFileSync(join(dir, name), `\ufeff${text}`, "utf16le");
  save("install-config.yaml", USUAL["install-config.yaml"]);
  await render();
  expect((await ofKind("RollcallConfig"))[0].spec.machineNetworks).toEqual(["192.0.2.0/24"]);
  save("worker.ign", '{"ignition":{"version":"3.2.0"}}');
  await runProcess(rollcallCommand("ignition", "w01", "--from=worker.ign"), { cwd: dir });
  expect(JSON.parse(readFileSync(join(dir, "w01.ign"), "utf8")).storage.files).toHaveLength(1);
});

test("--lock-nodes on day 1 needs an inventory that could hold the control plane, and that fits the policy", async () => {
  const long = Array.from({ length: 1700 }, (_, index) => `${"w".repeat(56)}${index},SN${1000 + index}\n`);
  const { render, ofKind } = await directory({
    ...USUAL,
    "install-config.yaml": stringify({ ...INSTALL_CONFIG, controlPlane: { replicas: 1 }, arbiter: { replicas: 1 } }),
    "long.csv": `name,serial\n${long.join("")}`,
  });
  expect((await render("--lock-nodes")).stderr).toContain("must list all 2 of the control plane");
  expect((await render("--lock-nodes", "--inventory=long.csv")).stderr).toContain("that the policy has room for");
  expect((await render("--lock-nodes", "--inventory=hosts.csv")).stderr).toMatch(/^warning: .*the install stalls/m);
  expect((await ofKind("RollcallConfig"))[0].spec).toMatchObject({ lockNodes: true, controlPlaneSize: 2 });
});

test("--column says how to read the inventory", async () => {
  const { render, ofKind } = await directory({ "hosts.csv": "Box,Plate\nw01,SN1001\n" });
  await render("--inventory=hosts.csv", "--column=name=Box", "--column=serial=Plate");
  expect(await ofKind("Host")).toMatchObject([{ metadata: { name: "w01" }, spec: { match: { serial: "SN1001" } } }]);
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
  const mine = "rollcall-55-rollcallconfig_cluster.yaml";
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
  expect(stdout).toContain("Next: openshift-install agent create image");
  expect(stderr).not.toContain("warning");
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
