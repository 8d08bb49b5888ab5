import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { deflateRawSync } from "node:zlib";
import { afterAll, expect, test } from "vitest";
import { bundle } from "../lab/cluster/rollcall.ts";
import { runProcess } from "../lab/support/processes.ts";

const dir = await mkdtemp(join(tmpdir(), "rollcall-limits-"));
afterAll(() => rm(dir, { recursive: true }));

/** Runs the CLI with a heap that is too small to parse any of these files. */
async function capped(file, content, ...args) {
  await writeFile(join(dir, file), content);
  return runProcess([process.execPath, "--max-old-space-size=128", bundle("rollcall"), ...args], { cwd: dir });
}

const thirtyMB = (piece) => piece.repeat(30e6 / piece.length);
const level = (n) => `l${n + 1}: &l${n + 1} [${Array(9).fill(`*l${n}`).join()}]\n`;
const BOMB = `l0: &l0 [lol]\n${Array.from({ length: 12 }, (_, n) => level(n)).join("")}`;
const HOST = "apiVersion: rollcall.internal/v1alpha1\nkind: Host\nmetadata: { name: w01 }\n";

function zipBomb(declaredSize = 100e6) {
  const [name, data] = [Buffer.from("xl/worksheets/sheet1.xml"), deflateRawSync(Buffer.alloc(100e6))];
  const header = Buffer.alloc(30);
  header.write("504b0304140000000800", "hex");
  header.writeUInt32LE(data.length, 18);
  header.writeUInt32LE(declaredSize, 22);
  header.writeUInt16LE(name.length, 26);
  return Buffer.concat([header, name, data]);
}

test.each([
  ["one row of commas", "hosts.csv", () => `name,serial\nw01${thirtyMB(",")}\n`, /more than \d+ cells/],
  ["many rows of commas", "hosts.csv", () => `name,serial\n${thirtyMB(`${",".repeat(599)}\n`)}`, /more than \d+ cells/],
  ["line ends", "hosts.csv", () => `name\n${thirtyMB("\n")}`, /more than \d+ rows/],
  ["one-letter entries", "hosts.yaml", () => thirtyMB("- a\n"), /more than \d+ values/],
  ["one-letter entries on one line", "hosts.yaml", () => `[${thirtyMB("a,")}]`, /more than \d+ values/],
  ["empty documents", "hosts.yaml", () => thirtyMB("---\n"), /more than \d+ values/],
  ["document ends", "hosts.yaml", () => thirtyMB("a\n...\n"), /more than \d+ values/],
  ["empty JSON objects", "hosts.json", () => `[${thirtyMB("{},")}{}]`, /more than \d+ values/],
  ["an alias bomb", "hosts.yaml", () => `${BOMB}${HOST}spec: { retired: *l12 }\n`, /aliases/],
  ["one long text, many times", "hosts.yaml", () => `- &a ${"a".repeat(1e6)}\n${"- *a\n".repeat(1e4)}`, /aliases/],
  ["one-letter lines", "hosts.ini", () => thirtyMB("a\n"), /more than \d+ lines/],
  ["a workbook that unpacks to 100 MB", "hosts.xlsx", () => zipBomb(), /unpacks to more than 64 MiB/],
  ["the same, declaring 100 bytes", "hosts.xlsx", () => zipBomb(100), /unpacks to more than 64 MiB/],
  ["an alias inside itself", "hosts.yaml", () => "hosts: &a [*a]\n", /aliases/],
])("an inventory of %s is refused", async (_, file, content, cause) => {
  const { exitCode, stderr } = await capped(file, content(), "inventory", "check", file);
  expect([exitCode, stderr]).toEqual([2, expect.stringMatching(cause)]);
});

test("an alias bomb in install-config.yaml is refused", async () => {
  const outcome = await capped("install-config.yaml", `${BOMB}baseDomain: *l12\n`, "render", "--dir", ".");
  expect(outcome).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(/install-config.yaml.*aliases/) });
});

test("an alias bomb in a kubeconfig is refused", async () => {
  const kubeconfig = `${BOMB}users: [{ name: u, user: { token: *l12 } }]\n`;
  const outcome = await capped("kubeconfig", kubeconfig, "--kubeconfig=kubeconfig", "inventory", "export");
  expect(outcome).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(/kubeconfig.*aliases/) });
});
