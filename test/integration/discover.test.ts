import { once } from "node:events";
import { mkdtemp, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { describe, expect, onTestFinished, test } from "vitest";
import { LabBmc, PASSWORD, USERNAME } from "../lab/bmc/bmc.ts";
import { onTerminal } from "../lab/bmc/terminal.ts";
import { VENDORS } from "../lab/bmc/vendors.ts";
import { rollcallCommand } from "../lab/cluster/rollcall.ts";
import { eventually } from "../lab/support/eventually.ts";
import { mustRun, runProcess } from "../lab/support/processes.ts";
import { lacks } from "../lab/support/requirements.ts";

const CLI = rollcallCommand("inventory");
const DISCOVER = [...CLI, "discover", `--username=${USERNAME}`];

async function start(options) {
  const bmc = await LabBmc.start(options);
  onTestFinished(() => bmc.stop());
  return bmc;
}

async function discover(args, input = `${PASSWORD}\n`) {
  // A proxy in the environment is not for BMCs.
  const env = { HTTPS_PROXY: "http://127.0.0.1:1", NODE_USE_ENV_PROXY: "1", NODE_NO_WARNINGS: "1" };
  const outcome = await runProcess([...DISCOVER, "--password-stdin", ...args], { input, env });
  expect(outcome.stdout + outcome.stderr).not.toContain(PASSWORD);
  const errors = outcome.stderr.split("\n").filter((line) => line.startsWith("error: "));
  return { ...outcome, errors, rows: parse<any>(outcome.stdout, { columns: true }) };
}

async function fileWith(text) {
  const path = join(await mkdtemp(join(tmpdir(), "bmcs-")), "bmcs.csv");
  await writeFile(path, text);
  return path;
}

async function hostsIn(inventory) {
  const { items } = JSON.parse(await mustRun([...CLI, "check", "-", "-o", "json"], { input: inventory }));
  return items.filter(({ kind }) => kind === "Host");
}

test("every vendor's BMC gives a row that an inventory takes as it is", async () => {
  const bmcs = await Promise.all(
    Object.keys(VENDORS).map((vendor, n) => start({ vendor, serial: `lab${n}`, hostName: `W${n}.example.com` })),
  );
  const blank = await start({ vendor: "supermicro", serial: "0123456789", hostName: "blank" });
  const list = await fileWith(
    ["\uFEFF# rack 1", ...[...bmcs, blank, blank].map(({ port }) => `127.0.0.1:${port}`), ""].join("\r\n"),
  );
  const { exitCode, stdout, stderr } = await discover(["--from", list, "--yes"]);
  expect(exitCode, stderr).toBe(0);
  const specOf = (bmc) => ({ ...bmc.spec, address: bmc.address + bmc.system.path + (bmc === bmcs[1] ? "/" : "") });
  expect((await hostsIn(stdout)).map(({ metadata, spec }) => [metadata.name, spec])).toEqual([
    ...bmcs.map((bmc, n) => [`w${n}.example.com`, { match: { serial: `LAB${n}` }, bmc: specOf(bmc) }]),
    ["blank", { match: { uuid: expect.stringContaining(blank.system.uuid.slice(-17)) }, bmc: specOf(blank) }],
  ]);
  for (const bmc of [...bmcs, blank]) {
    expect(stderr).toContain(bmc.fingerprint);
    expect(bmc.requests.map(({ method, login }) => `${method} ${login}`)).toEqual([
      "GET none",
      "GET right",
      "GET right",
    ]);
  }
});

test("a table keeps its names and other columns, and its pins and serials are held against the BMCs", async () => {
  const [good, renewed, crossed, pair] = await Promise.all(
    [1, 2, 3, 4].map((n) => start({ serial: `LAB${n}`, hostName: "x" })),
  );
  pair.addSystem({ id: "GPU_0", serial: "BOARD1" });
  const oldPin = renewed.fingerprint;
  renewed.renewCertificate();
  const table = await fileWith(
    [
      "Rack 7;;;;",
      "Name;Rack;BMC;Serial;bmcFingerprint",
      `w1;r7;idrac-${good.address};;${good.fingerprint}`,
      `w2;r7;${renewed.address};;${oldPin}`,
      `w3;r7;${crossed.address};LAB9;${crossed.fingerprint}`,
      `w4;r7;${pair.address};lab4;${pair.fingerprint}\n`,
    ].join("\n"),
  );
  const { exitCode, rows, errors } = await discover(["--from", table]);
  expect(rows).toMatchObject([
    { name: "w1", rack: "r7", serial: "LAB1", bmc: `idrac-${good.address}${good.system.path}` },
    { name: "w4", bmc: pair.address + pair.system.path },
  ]);
  expect(errors).toEqual([
    expect.stringMatching(`:${renewed.port}: .*${renewed.fingerprint}, not the pinned ${oldPin}; .*bmcFingerprint`),
    expect.stringMatching(`:${crossed.port}: the BMC has the serial LAB3, not LAB9; correct`),
  ]);
  expect([exitCode, renewed.httpBytes]).toEqual([1, 0]);
});

test("each BMC that fails gets one line with its remedy, and the others are printed", async () => {
  const [good, gone, locked, site] = await Promise.all(
    [1, 2, 3, 4].map((n) => start({ vendor: "dell", serial: `LAB${n}`, hostName: `w${n}` })),
  );
  gone.stop();
  locked.password = "another";
  site.intercept = (_, response) => response.end("<html>");
  const twice = locked.address + locked.system.path;
  const { exitCode, rows, errors } = await discover([
    gone.address,
    locked.address,
    site.address,
    good.address,
    twice,
    "--yes",
  ]);
  expect([exitCode, rows.map(({ name }) => name), locked.wrongLogins]).toEqual([1, ["w1"], 1]);
  expect(errors).toEqual([
    expect.stringMatching(`:${gone.port}: cannot reach the BMC .ECONNREFUSED.; check the address`),
    expect.stringMatching(`:${locked.port}: the BMC refuses the user name or the password; check both`),
    expect.stringMatching(`:${site.port}: no Redfish service .*; check the address and the port`),
    errors[1],
  ]);
});

test("what a BMC reports becomes no formula, control code, twin or unusable name", async () => {
  const bmcs = await Promise.all(
    [
      { serial: "=HYPERLINK(1)", hostName: "=cmd|x" },
      { serial: "A\u001b[2J", hostName: "a\u001b[2J" },
      { serial: "LAB3", hostName: "localhost.localdomain" },
      { serial: "LAB4", hostName: "MINWINPC" },
      { serial: "LAB5", hostName: "MINWINPC" },
      { serial: "LAB5", hostName: "twin" },
    ].map(start),
  );
  bmcs[2]!.addSystem({ id: "GPU_0", serial: "", uuid: "" });
  const { stdout, stderr, rows } = await discover([...bmcs.map(({ address }) => address), "--yes"]);
  expect(stdout + stderr).toMatch(/^[ -~\n]*$/);
  expect(rows.map(({ name, serial, uuid }) => [name, serial || uuid])).toEqual(
    ["'=HYPERLINK(1)", bmcs[1]!.system.uuid, "LAB3", "LAB4", "LAB5"].map((identity) => ["", identity]),
  );
  expect(stderr.match(/fill in the name/g)).toHaveLength(5);
  expect(stderr).toMatch(`${bmcs[5]!.port}/redfish/v1/Systems/1 is left out: it has the serial LAB5`);
});

test("bad input, or nobody to ask, sends nothing", async () => {
  const bmc = await start({ serial: "LAB1" });
  const secret = `redfish://root:${PASSWORD}@127.0.0.1:${bmc.port}`;
  for (const [args, input, message] of [
    [[bmc.address, secret, "--yes"], PASSWORD, /argument 2: .*holds a user name or a password/],
    [["--from", await fileWith(`${bmc.address}\n127.0.0.0/30\n`), "--yes"], PASSWORD, /line 2: the address has a path/],
    [["--from", await fileWith("name,serial\nw1,LAB1\n"), "--yes"], PASSWORD, /no "bmc" column/],
    [["--from", await fileWith("\n"), "--yes"], PASSWORD, /lists no BMC/],
    [["--from", "-", "--yes"], PASSWORD, /both the list and the password/],
    [["--yes"], PASSWORD, /either addresses or --from/],
    [[bmc.address, `--username=root:${PASSWORD}`, "--yes"], PASSWORD, /a name alone/],
    [[bmc.address, "--yes"], "\n", /password is empty/],
    [[bmc.address], PASSWORD, /pass --yes/],
  ] as const) {
    expect(await discover(args, input)).toMatchObject({
      exitCode: 2,
      stdout: "",
      stderr: expect.stringMatching(message),
    });
  }
  expect(bmc.httpBytes).toBe(0);
});

describe.skipIf(lacks("script"))("on a terminal", () => {
  test("the password is not echoed, and goes out after a yes, while a dead BMC is still awaited", async () => {
    const bmc = await start({ serial: "LAB1", hostName: "w1" });
    const waiting = [];
    const dead = createServer((socket) => waiting.push(socket)).listen(0, "127.0.0.1");
    await once(dead, "listening");
    const terminal = onTerminal([...DISCOVER, `127.0.0.1:${(dead.address() as any).port}`, bmc.address]);
    await terminal.answer(/Password of rollcall/, PASSWORD);
    await terminal.shows(/Trust 1 certificate/);
    expect([bmc.httpBytes, terminal.output]).toEqual([0, expect.stringContaining(bmc.fingerprint)]);
    await terminal.answer(/Trust/, "y");
    await terminal.shows(/\[#+-+\] 1\/2 BMCs/);
    expect(terminal.output).not.toMatch("error");
    await eventually(() => waiting[0].destroy());
    dead.close();
    expect(await terminal.exited).toBe(1);
    expect(terminal.output).toMatch(/\(ECONNRESET\)[^]*^w1,LAB1,/m);
    expect(terminal.output).not.toContain(PASSWORD);
  });

  test("a no sends nothing", async () => {
    const bmc = await start({ serial: "LAB1" });
    const terminal = onTerminal([...DISCOVER, bmc.address]);
    await terminal.answer(/Password/, PASSWORD);
    await terminal.answer(/Trust/, "n");
    expect([await terminal.exited, bmc.httpBytes]).toEqual([1, 0]);
  });
});
