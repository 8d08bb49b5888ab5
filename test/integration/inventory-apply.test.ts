import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { CONFIG, HOSTS, MACHINES } from "../lab/cluster/paths.ts";
import { type Rollcall, startRollcall } from "../lab/cluster/rollcall.ts";
import { anyHosts, essenceOf } from "../lab/hosts/any-host.ts";
import { eventually } from "../lab/support/eventually.ts";
import { mustRun, runProcess } from "../lab/support/processes.ts";
import { lacks } from "../lab/support/requirements.ts";

const API = "rollcall.internal/v1alpha1";
const [POOLS, RETIREMENTS, HISTORY] = ["hostpools", "retirements", "historyentries"].map(
  (kind) => `/apis/${API}/${kind}`,
);

let lab: Rollcall;
beforeAll(async () => {
  lab = await startRollcall({ openshift: false, render: ["--host-pools"] });
});
afterAll(() => lab?.stop());

const apply = (input, ...flags) => runProcess(lab.cliCommand("inventory", "apply", "-", ...flags), { input });
const exported = (format) => mustRun(lab.cliCommand("inventory", "export", "-o", format));
const labelsOf = async (name) => (await lab.node(name)).metadata.labels;
const csv = (cells) => `${Object.keys(cells).join()}\n${Object.values(cells).join()}\n`;

describe("a running node", () => {
  const row = { name: "w01", serial: "SN01", role: "Worker", rack: "r1", labels: "disk=ssd", taints: "gpu:NoSchedule" };
  beforeAll(async () => {
    await apply(csv(row));
    await (await lab.host({ hostname: "w01.example.test", serial: "SN01" })).join();
    const roles = [
      { name: "edge", selector: { matchLabels: { "rollcall.internal/rack": "r1" } }, count: { active: 1 } },
    ];
    await lab.admin.create(POOLS, { apiVersion: API, kind: "HostPool", metadata: { name: "p" }, spec: { roles } });
    await eventually(async () => expect(await labelsOf("w01.example.test")).toHaveProperty(["rollcall.internal/pool"]));
  });

  test.each([
    [{ role: "Infra" }, "role: Worker -> Infra", "can reboot it"],
    [{ labels: "" }, "label disk: ssd -> (none)", "loses the label disk"],
    [{ taints: "" }, 'taint gpu:NoSchedule: "" -> (none)', "loses the taint gpu:NoSchedule"],
    [{ serial: "SN02" }, "serial: SN01 -> SN02", "is pinned"],
    [{ rack: "r2" }, "rack: r1 -> r2", "may lose its place as edge in the HostPool p"],
  ])("is not given %j without a yes", async (change, difference, hazard) => {
    const before = await lab.hostObject("w01");
    const { exitCode, stdout, stderr } = await apply(`${csv({ ...row, ...change })}new1,SN99\n`);
    expect([exitCode, stderr]).toEqual([2, expect.stringContaining("--yes")]);
    expect(stdout).toContain(difference);
    expect(stdout).toContain(hazard);
    expect((await lab.hostObject("w01")).metadata.generation).toBe(before.metadata.generation);
    expect(await lab.hostObject("new1")).toBeUndefined();
  });

  test("gets a label with no question, and loses it with --yes", async () => {
    expect(await apply(csv({ ...row, labels: "disk=ssd zone=b" }))).toMatchObject({
      exitCode: 0,
      stdout: "host/w01 updated\n  label zone: (none) -> b\n1 host: 0 created, 1 updated, 0 unchanged\n",
    });
    await eventually(async () => expect(await labelsOf("w01.example.test")).toHaveProperty("zone"));
    expect(await apply(csv(row), "--yes")).toMatchObject({ exitCode: 0 });
    await eventually(async () => expect(await labelsOf("w01.example.test")).not.toHaveProperty("zone"));
  });

  test("keeps its serial to itself", async () => {
    expect(await apply("name,serial\nw02,sn01\n", "--yes")).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('row 2: serial "SN01" belongs to the Host w01'),
    });
  });

  test.skipIf(lacks("script"))("is changed after a yes only if the plan still holds", async () => {
    const file = join(lab.cluster.dir, "asked.csv");
    await writeFile(file, csv({ ...row, role: "Infra" }));
    async function sayYesAfter(meanwhile) {
      const terminal = spawn("script", ["-qec", lab.cliCommand("inventory", "apply", file).join(" "), "/dev/null"]);
      lab.onStop(() => terminal.kill("SIGKILL"));
      let screen = "";
      terminal.stdout.on("data", (text) => (screen += text));
      await eventually(() => expect(screen).toContain("Go ahead?"));
      await lab.admin.patch(`${HOSTS}/w01`, meanwhile);
      terminal.stdin.write("y\r");
      const [exitCode] = await once(terminal, "close");
      return [exitCode, (await lab.hostObject("w01")).spec.role];
    }
    expect(await sayYesAfter({ spec: { role: "APIServer" } })).toEqual([1, "APIServer"]);
    expect(await sayYesAfter({ metadata: { annotations: { note: "unrelated" } } })).toEqual([0, "Infra"]);
  });
});

test("--prune removes what has left the file, after a question, and no Host that came from elsewhere", async () => {
  const row = { name: "w01", serial: "SN01", role: "Infra", rack: "r1", labels: "disk=ssd", taints: "gpu:NoSchedule" };
  await apply("name,serial\ngone1,SN11\n");
  await lab.list("byhand", {});
  const names = async () => (await lab.admin.list(HOSTS)).map(({ metadata }) => metadata.name);
  expect(await apply(csv(row), "--prune")).toMatchObject({
    exitCode: 2,
    stdout: expect.stringContaining("To remove gone1"),
  });
  expect(await apply("name,serial\n", "--prune", "--yes")).toMatchObject({ exitCode: 2 });
  expect(await names()).toEqual(["byhand", "gone1", "w01"]);
  expect(await apply(csv(row), "--prune", "--yes")).toMatchObject({ exitCode: 0 });
  expect(await names()).toEqual(["byhand", "w01"]);
  await lab.admin.delete(`${HOSTS}/byhand`);
  await lab.admin.request("DELETE", RETIREMENTS);
});

describe("a backup", () => {
  async function emptyCluster() {
    await lab.controller.process.stop();
    for (const path of [POOLS, HOSTS, MACHINES, RETIREMENTS, HISTORY]) await lab.admin.request("DELETE", path);
  }

  test("brings Hosts, pins, retirements, pools, the policy and the history back to an empty cluster", async () => {
    const key = (letter) => `SHA256:${letter.repeat(43)}`;
    await lab.configure({ admitBy: ["Serial", "MAC"], domains: ["example.test"] });
    await lab.controller.process.stop();
    await lab.list("old1", { retired: [{ keyFingerprint: key("a") }] });
    await lab.createMachine("old2", {
      "rollcall.internal/pin": JSON.stringify({ hostUID: "x", retiredKeys: [key("b")] }),
    });
    const removed = "/api/v1/namespaces/rollcall/configmaps";
    await lab.admin.request("DELETE", `${removed}/removed-hosts`);
    await lab.admin.create(removed, { metadata: { name: "removed-hosts" }, data: { old3: key("c") } });
    const backup = await exported("yaml");
    const keys = parse(backup).items.flatMap(({ spec }) => spec.keyFingerprint ?? []);
    expect(keys.toSorted()).toEqual([key("a"), key("b"), key("c")]);
    expect((await lab.cli("inventory", "export", "-o", "csv")).stderr).toMatch(
      /lacks the RollcallConfig, 4 Retirements, 1 HostPool, the history/,
    );

    await emptyCluster();
    await lab.admin.delete(`${removed}/removed-hosts`);
    await lab.admin.delete(CONFIG);
    expect(await apply(backup)).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining("w01 created, pin restored"),
    });
    expect((await lab.admin.get(`${POOLS}/p`)).status.members).toEqual([
      { host: "w01", role: "edge", state: "Active" },
    ]);
    expect(await lab.admin.list(RETIREMENTS)).toHaveLength(4);
    const sorted = (text) =>
      parse(text, (key, value) => (key === "restoredBy" ? undefined : value)).items.toSorted((a, b) =>
        a.metadata.name.localeCompare(b.metadata.name),
      );
    expect(sorted(await exported("json"))).toEqual(sorted(backup));
    expect((await apply(backup)).stdout).toBe("2 hosts: 0 created, 0 updated, 2 unchanged\n");
  });

  test("restores whatever the API server accepts, in every format", async () => {
    await emptyCluster();
    const [hosts] = fc.sample(anyHosts(60, 60), { seed: 5, numRuns: 1 });
    for (const { status, ...host } of hosts) {
      await lab.admin.create(HOSTS, { apiVersion: API, kind: "Host", ...host });
      if (status) await lab.admin.patch(`${HOSTS}/${host.metadata.name}/status`, { status });
    }
    const stored = async () => (await lab.admin.list(HOSTS)).map(essenceOf);
    const before = await stored();
    for (const format of ["yaml", "json", "csv"]) {
      const backup = await exported(format);
      await emptyCluster();
      await mustRun(lab.cliCommand("inventory", "apply", "-"), { input: backup });
      expect(await stored()).toEqual(before);
    }
  });
});
