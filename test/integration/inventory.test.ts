import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Json } from "../lab/cluster/client.ts";
import { HOSTS, MACHINES } from "../lab/cluster/paths.ts";
import { install, type Rollcall, startRollcall } from "../lab/cluster/rollcall.ts";
import { writeFiles } from "../lab/hosts/host-files.ts";
import { mustRun, runProcess } from "../lab/support/processes.ts";
import { findProgram, lacks } from "../lab/support/requirements.ts";

let lab: Rollcall;
beforeAll(async () => {
  lab = await startRollcall({ openshift: false });
});
afterAll(() => lab?.stop());

const apply = (input: string, ...flags: string[]) =>
  runProcess(lab.cliCommand("inventory", "apply", "-", ...flags), { input });
const path = (name: string) => join(lab.cluster.dir, name);
const POINTER = {
  ignition: { version: "3.2.0", config: { merge: [{ source: "https://api-int.example.test/worker" }] } },
};

test("a dry run and a file with a bad row change nothing", async () => {
  const sample = await mustRun(lab.cliCommand("inventory", "sample"));
  expect(await apply(sample, "--dry-run")).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining("3 hosts: 3 created, 0 updated, 0 unchanged (dry run)"),
    stderr: "",
  });
  expect(await apply(`${sample}w09,N/A\n`)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("row 5") });
  expect(await lab.admin.list(HOSTS)).toEqual([]);
});

test("what left the file is removed from a day-1 Host; decisions and others' fields stay", async () => {
  const first = 'name,serial,mac,role,rack,labels,taints\nd01,D1,52:54:00:00:00:01,Infra,r1,"a=1,b=2",k:NoSchedule\n';
  await writeFiles(lab.cluster.dir, { "day1.csv": first });
  await install(lab.cluster, ["--inventory", path("day1.csv")]);
  expect((await apply(first)).stdout).toBe("1 host: 0 created, 0 updated, 1 unchanged\n");

  const others = {
    blocked: true,
    approval: { keyFingerprint: `SHA256:${"k".repeat(43)}`, by: "admin" },
    replacement: { id: "r1", expiresAt: "2099-01-01T00:00:00Z", by: "admin" },
    retired: [{ serial: "OLD1" }],
  };
  const secretHash = `sha256:${"1".repeat(64)}`;
  await lab.admin.patch(`${HOSTS}/d01`, {
    metadata: { labels: { team: "x" } },
    spec: { ...others, match: { secretHash }, nodeLabels: { byHand: "1" } },
  });
  expect((await apply("name,serial,labels\nd01,D2,a=3\n")).stdout).toContain("host/d01 updated");
  const { metadata, spec } = await lab.hostObject("d01");
  expect(metadata.labels).toEqual({ team: "x" });
  expect(spec).toEqual({ ...others, match: { serial: "D2", secretHash }, nodeLabels: { a: "3", byHand: "1" } });
});

test("applying an unchanged file writes nothing", async () => {
  const rows = Array.from({ length: 60 }, (_, index) => `m${index},M${index},r1,"b=1,a=2","z:NoSchedule,y:NoExecute"`);
  const file = ["name,serial,rack,labels,taints", ...rows].join("\n");
  expect((await apply(file)).stdout).toContain("60 created");
  const writes = async () => {
    const counts = await lab.cluster.apiRequestCounts();
    return ["POST", "PUT", "PATCH", "APPLY"].map((verb) => counts[`${verb} hosts`]);
  };
  const before = await writes();
  expect((await apply(file)).stdout).toBe("60 hosts: 0 created, 0 updated, 60 unchanged\n");
  expect(await writes()).toEqual(before);
});

test("admitBy is the cluster's when an entry is said never to be admitted", async () => {
  const file = "name,mac\nmac01,52:54:00:00:00:02\n";
  expect((await apply(file)).stderr).toContain("mac01 can never be admitted");
  await lab.configure({ admitBy: ["Secret", "Serial", "MAC"] });
  expect((await apply(file)).stderr).not.toContain("never");
});

test.each(["yaml", "csv"])("a backup in %s restores a Host with its pin, which then checks in", async (format) => {
  const name = `b-${format}`;
  const host = await lab.listedHost({ hostname: name }, { role: "Worker", retired: [{ serial: "OLD2" }] });
  expect(await host.register()).toMatchObject({ exitCode: 0 });
  const before = await lab.hostObject(name);
  const backup = await mustRun(lab.cliCommand("inventory", "export", "-o", format));

  await lab.admin.delete(`${HOSTS}/${name}`);
  await lab.admin.delete(`${MACHINES}/${name}`);
  expect((await apply(backup)).stdout).toContain(`host/${name} created, pin restored`);
  const { keyFingerprint, admittedAt, admittedBy, hardwareDigests } = before.status;
  const after = await lab.hostObject(name);
  expect(after.spec).toEqual(before.spec);
  expect(after.status).toMatchObject({ keyFingerprint, admittedAt, admittedBy, hardwareDigests });
  expect((await apply(backup)).stdout).toMatch(/^\d+ hosts: 0 created, 0 updated/);
  expect(await host.register()).toMatchObject({ exitCode: 0 });
});

describe("ignition", () => {
  const ignition = (name: string, ...flags: string[]) =>
    runProcess(lab.cliCommand("ignition", name, "--from=worker.ign", ...flags), { cwd: lab.cluster.dir });
  beforeAll(() => writeFiles(lab.cluster.dir, { "worker.ign": JSON.stringify(POINTER) }));

  test("the secret admits its host, keeps the Host's other fields, and outlasts the inventory", async () => {
    const host = await lab.host({ hostname: "s01" });
    await apply("name,role\ns01,Infra\n");
    const { stdout, stderr } = await ignition("s01", "--apply");
    await apply("name,role,rack\ns01,Infra,r9\n");
    expect((await lab.hostObject("s01")).spec).toEqual({ role: "Infra", match: { secretHash: expect.any(String) } });
    expect(await host.register()).toMatchObject({ reason: "NotListed" });

    expect((await stat(path("s01.ign"))).mode & 0o777).toBe(0o600);
    const config: Json = JSON.parse(await readFile(path("s01.ign"), "utf8"));
    const secret = await (await fetch(config.storage.files[0].contents.source)).text();
    expect(stdout + stderr).not.toContain(secret);
    await host.write({ [config.storage.files[0].path]: secret });
    expect(await host.register()).toMatchObject({ exitCode: 0 });
    expect((await lab.hostObject("s01")).status.admittedBy).toBe("Secret");
  });

  test("the printed Host can be applied, and an existing config is not replaced", async () => {
    const { stdout } = await ignition("s02");
    const written = await readFile(path("s02.ign"), "utf8");
    expect((await apply(stdout)).stdout).toContain("host/s02 created");
    expect(await ignition("s02", "--apply")).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("--force") });
    expect(await readFile(path("s02.ign"), "utf8")).toBe(written);
    expect(stdout).toContain((await lab.hostObject("s02")).spec.match.secretHash);
    expect(await ignition("s03", "--hostname=other")).toMatchObject({ exitCode: 2 });
  });

  test.skipIf(lacks("ignition-validate"))("Ignition accepts the config", async () => {
    await ignition("s04", "--hostname=s04.example.test");
    const outcome = await runProcess([findProgram("ignition-validate")!, path("s04.ign")]);
    expect(outcome).toMatchObject({ exitCode: 0, stdout: "" });
  });
});
