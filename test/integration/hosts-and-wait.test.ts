import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { cellsOf, startSmallFleet } from "../lab/cluster/small-fleet.ts";
import { runProcess, startProcess } from "../lab/support/processes.ts";
import { lacks } from "../lab/support/requirements.ts";

let lab;
beforeAll(async () => (lab = await startSmallFleet()));
afterAll(() => lab?.stop());

test("lists Hosts in natural order, with those that are refused", async () => {
  await lab.phase("w10", "Listed");
  expect(cellsOf((await lab.cli("hosts")).stdout)).toEqual([
    ["NAME", "STATE", "ROLE", "NODE", "ADDRESSES", "ADMITTED", "REASON", "READY"],
    ["w2", "Joined", "Infra", "w2.example.test", "10.1.9.2", "Serial", "-", "Ready"],
    ["w10", "Listed", "-", "-", "-", "-", "NeverHeardFrom", "-"],
    ["x9", "Unlisted", "-", "-", "10.1.9.9", "-", "NotListed", "-"],
  ]);
});

test("filters by label and state, and prints wide, JSON and YAML", async () => {
  const names = async (...flags) =>
    cellsOf((await lab.cli("hosts", ...flags)).stdout)
      .slice(1)
      .map(([name]) => name);
  expect(await names("-l", "rack=r7")).toEqual(["w10"]);
  expect(await names("--state", "joined,unlisted")).toEqual(["w2", "x9"]);
  expect((await lab.cli("hosts", "-o", "wide")).stdout).toMatch(/^x9 .*SHA256:\S+ +no Host lists/m);
  const json = JSON.parse((await lab.cli("hosts", "-o", "json")).stdout);
  expect(json).toMatchObject({
    kind: "List",
    items: [{ kind: "Host" }, { kind: "Host" }],
    refused: [{ name: "x9", reason: "NotListed" }],
  });
  expect(parse((await lab.cli("hosts", "-o", "yaml")).stdout)).toEqual(json);
  expect((await lab.cli("hosts", "--state", "asleep")).exitCode).toBe(2);
});

test("--watch and wait follow a host as it joins, and wait names the stragglers", async () => {
  const host = await lab.listedHost({ hostname: "w3" });
  const [watch, wait] = [startProcess(lab.cliCommand("hosts", "--watch")), startProcess(lab.cliCommand("wait", "w3"))];
  await Promise.all([watch.waitForOutput(/^w3 +Listed/m), wait.waitForOutput(/^w3: Listed/m)]);
  await host.join();
  await watch.waitForOutput(/^w3 +Joined/m);
  expect((await watch.stop()).exitCode).toBe(0);
  expect(await wait.exited).toMatchObject({
    exitCode: 0,
    stdout: expect.stringMatching(/w3: Joined\n1 of 1 host joined.\n$/),
  });
  expect(wait.stdout).not.toContain("\u001b");

  const late = await lab.cli("wait", "--timeout=1s");
  expect(late).toMatchObject({
    exitCode: 3,
    stdout: expect.stringMatching(/2 of 3 hosts joined.*\n +w10 +Listed +NeverHeardFrom[^]*explain w10/),
  });
});

test.skipIf(lacks("script"))("wait redraws its progress on a terminal", async () => {
  const { stdout } = await runProcess([
    "script",
    "-qec",
    lab.cliCommand("wait", "--timeout=1s").join(" "),
    "/dev/null",
  ]);
  expect(stdout).toContain("2 of 3 hosts joined\r\n  w10");
  expect(stdout).toContain("\u001b[2A");
});
