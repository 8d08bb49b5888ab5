import { afterAll, beforeAll, expect, test } from "vitest";
import { CSRS, LINKER, MACHINES, NODES } from "../lab/cluster/paths.ts";
import { cellsOf, startSmallFleet } from "../lab/cluster/small-fleet.ts";
import { bootstrapClient } from "../lab/hosts/applicant.ts";
import { fileCsr, nodeSubject } from "../lab/stand-ins/kubelet-csrs.ts";
import { eventually } from "../lab/support/eventually.ts";
import { runProcess } from "../lab/support/processes.ts";

let lab;
beforeAll(async () => (lab = await startSmallFleet()));
afterAll(() => lab?.stop());

/** The step that blocks, its reason and the remedy. */
async function blocker(name) {
  const { exitCode, stdout, stderr } = await lab.cli("explain", name, "-o", "json");
  const found = JSON.parse(stdout || stderr).findings.find(({ state }) => state === "blocked");
  expect(exitCode).toBe(found ? 3 : 0);
  return found;
}
const expectBlocker = (name, expected) => eventually(async () => expect(await blocker(name)).toMatchObject(expected));

test("walks the whole chain for a joined host, under either name, and says where each label came from", async () => {
  const { exitCode, stdout } = await lab.cli("explain", "W2.example.test");
  const steps = [
    "request",
    "admission",
    "annotations",
    "validation",
    "promotion",
    "client certificate",
    "Node",
    "link",
    "serving certificate",
  ];
  expect(
    cellsOf(stdout)
      .slice(0, 9)
      .map(([mark, step]) => `${mark} ${step}`),
  ).toEqual(steps.map((step) => `ok ${step}`));
  for (const line of [
    "fleet=blue from RollcallConfig's nodeLabels.worker",
    "infra= from role Infra",
    "tier=gold from the Host",
  ]) {
    expect(stdout).toContain(line);
  }
  expect([exitCode, stdout]).toEqual([0, expect.stringContaining("Nothing blocks w2.")]);
});

test("tells never heard from, a wrong name and a wrong serial apart, and its command works", async () => {
  await expectBlocker("w10", { step: "request", reason: "NeverHeardFrom" });
  await (await lab.host({ hostname: "dhcp-17", serial: "LATER10" })).register();
  await expectBlocker("w10", {
    reason: "NameMismatch",
    message: expect.stringContaining("dhcp-17"),
    remedy: "on the host: hostnamectl set-hostname w10",
  });
  await expectBlocker("dhcp-17", {
    message: expect.stringContaining("its serial is listed as w10"),
    remedy: "on the host: hostnamectl set-hostname w10",
  });
  const host = await lab.host({ hostname: "w10", serial: "TYPO10" });
  await host.register();
  const { message, remedy } = await blocker("w10");
  expect(message).toContain("does not have the listed serial LATER10");
  expect((await lab.cli(...remedy.split(" ").slice(1))).exitCode).toBe(0);
  expect((await host.register()).exitCode).toBe(0);

  expect((await lab.cli("replace", "w10", "--dry-run")).stdout).toContain("For a reimage, pass --serial=TYPO10");

  await expectBlocker("w10", { step: "Node", reason: "AwaitingNode" });
  await host.kubelet.register();
  await expectBlocker("w10", { step: "serving certificate", reason: "AwaitingServingCertificate" });
  await host.kubelet.setAddresses(["10.1.7.7"]);
  await host.kubelet.requestServingCertificate();
  await expectBlocker("w10", { step: "serving certificate", reason: "CertificateMismatch" });
});

test("names the holder of an address, and a subnet that is missing", async () => {
  const host = await lab.listedHost({ hostname: "w4", addresses: ["10.1.9.2"] });
  await host.register();
  await expectBlocker("w4", {
    step: "validation",
    reason: "AddressInUse",
    remedy: expect.stringContaining("rollcall remove w2"),
  });
  await host.change({ addresses: ["10.9.0.4"] });
  await host.register();
  await expectBlocker("w4", {
    reason: "AddressOutsideNetworks",
    remedy: expect.stringContaining("oc edit rollcallconfig cluster"),
  });
});

test("a stranger does not block a running node, and a host's serial stays one word in the remedy", async () => {
  await lab.joinedHost({ hostname: "w3" });
  await (await lab.host({ hostname: "w3", serial: "X'; rm -rf / #" })).register();
  expect(await blocker("w3")).toBeUndefined();
  expect(await lab.cli("wait", "w3")).toMatchObject({
    exitCode: 0,
    stderr: expect.stringContaining("w3 has joined, but shows NameTaken"),
  });
  await lab.markUnreachable("w3");
  const { remedy } = await blocker("w3");
  const { stdout } = await runProcess(["sh", "-c", `rollcall() { printf '%s\\n' "$@"; }; ${remedy}`]);
  expect(stdout).toBe("replace\nw3\n--serial=X'; RM -RF / #\n");
});

test("gives the stock approver's unspoken rules for a Machine that has no Host", async () => {
  const bootstrap = await bootstrapClient(lab);
  await lab.createMachine("old1");
  await expectBlocker("old1", { step: "annotations", reason: "AwaitingClaim" });
  const annotate = (annotations) => lab.admin.patch(`${MACHINES}/old1`, { metadata: { annotations } });
  await annotate({ [`${LINKER}/internal-ip`]: "10.1.6.1" });
  const { name } = await fileCsr(bootstrap, "client", nodeSubject("old1"));
  await expectBlocker("old1", { reason: "ApproverNameMissing" });
  await annotate({ [`${LINKER}/hostname`]: "old1" });
  await expectBlocker("old1", { reason: "AwaitingCertificate", remedy: `oc adm certificate approve ${name}` });
  await lab.admin.create(NODES, { metadata: { name: "old1" } });
  await expectBlocker("old1", { reason: "ApproverNodeExists" });
  await Promise.all(Array.from({ length: 110 }, () => fileCsr(bootstrap, "client", nodeSubject("junk"))));
  await expectBlocker("old1", { reason: "ApproverPendingLimit" });
  await lab.admin.delete(CSRS);
});

test("text from a host reaches no terminal as control codes", async () => {
  await lab.admin.patch(`${MACHINES}/w4`, {
    metadata: { annotations: { [`${LINKER}/hostname`]: "w4\u001b[2J\u009b\u202e\n" } },
  });
  await (await lab.host({ hostname: "x8\u001b]0;title\u0007" })).register();
  await expectBlocker("w4", { reason: "InvalidClaim" });
  for (const args of [
    ["explain", "w4"],
    ["explain", "w4", "-o", "yaml"],
    ["hosts", "-o", "wide"],
    ["hosts", "-o", "json"],
  ]) {
    expect((await lab.cli(...args)).stdout).toMatch(/^[ -~\n]+$/);
  }
});
