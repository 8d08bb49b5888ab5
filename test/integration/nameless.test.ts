/** Hosts that ask as localhost. Setting the name is the boot tests' part; here the test plays the unit that does it. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { generateKey, hashSecret } from "../../src/pki/keys.ts";
import { type Rollcall, startRollcall } from "../lab/cluster/rollcall.ts";
import { apply, bootstrapClient } from "../lab/hosts/applicant.ts";
import type { LabHost } from "../lab/hosts/rollcall-host.ts";
import { LabTpm, TPM_PROGRAMS } from "../lab/hosts/tpm.ts";
import { eventually } from "../lab/support/eventually.ts";
import { lacks } from "../lab/support/requirements.ts";

let lab: Rollcall;
let bootstrap;
beforeAll(async () => {
  lab = await startRollcall();
  bootstrap = await bootstrapClient(lab);
});
afterAll(() => lab?.stop());

const nameless = (options = {}) => lab.host({ hostname: "localhost.localdomain", ...options });
const ask = (claims) => apply(bootstrap, { nodeName: "localhost", ...claims });

/** Waits for the agent to ask for a name, gives it that name, and follows it until it has registered. */
async function nameTakenBy(host: LabHost, agent = host.agent("once")): Promise<string> {
  const name = (await eventually(() => host.read("run/rollcall/hostname"))).trim();
  await expect(host.read("var/lib/kubelet/pki/kubelet-client-current.pem")).rejects.toThrow("ENOENT");
  await host.change({ hostname: name });
  expect(await agent.exited).toMatchObject({ exitCode: 0 });
  return name;
}

test("a host is found by its serial, also after its agent was stopped while it waited for the name", async () => {
  const host = await nameless();
  await lab.list("n01", { match: { serial: host.serial } });
  const first = host.agent("once");
  await first.waitForOutput(/AwaitingHostname/);
  await first.stop();
  expect(await nameTakenBy(host)).toBe("n01");
  await host.kubelet.start();
  expect((await lab.phase("n01", "Joined")).status).toMatchObject({ admittedBy: "Serial", nodeName: "n01" });
});

test("a host that waits is found once it is listed by its secret", async () => {
  const host = await nameless({ serial: undefined });
  await host.write({ "etc/rollcall/join-secret": "open-sesame" });
  const agent = host.agent("once");
  await agent.waitForOutput(/Refused \(InvalidName\).*no Host lists it/);
  await lab.list("n02", { match: { secretHash: hashSecret("open-sesame") } });
  expect(await nameTakenBy(host, agent)).toBe("n02");
});

test("a host that two Hosts list is refused, until an operator approves its key for one", async () => {
  const host = await nameless();
  for (const name of ["n03", "n04"]) await lab.list(name, { match: { serial: host.serial } });
  const agent = host.agent("once");
  await agent.waitForOutput(/more than one Host lists it/);
  const fingerprint = await host.fingerprint();
  expect(await lab.cli("approve", "localhost", "--fingerprint", fingerprint)).toMatchObject({ exitCode: 1 });
  expect(await lab.cli("approve", "n04", "--fingerprint", fingerprint)).toMatchObject({ exitCode: 0 });
  expect(await nameTakenBy(host, agent)).toBe("n04");
});

test("a reinstalled host is refused until it is replaced, and then gets its old node name", async () => {
  const host = await lab.joinedHost({ hostname: "n05.example.test" });
  host.kubelet.stop();
  await host.wipe();
  await host.change({ hostname: "localhost" });
  const agent = host.agent("once");
  await agent.waitForOutput(/Refused \(NameTaken\)/);
  expect((await lab.cli("explain", "n05")).stdout).toContain(await host.fingerprint());
  expect(await lab.cli("replace", "n05", "--force", "--yes")).toMatchObject({ exitCode: 0 });
  expect(await nameTakenBy(host, agent)).toBe("n05.example.test");
});

test.skipIf(lacks(...TPM_PROGRAMS))("a host is found by the TPM that it proves", async () => {
  const [host, tpm] = [await nameless(), await LabTpm.start(lab.cluster.dir)];
  lab.onStop(() => tpm.stop());
  await lab.list("n06", { match: { tpm: await tpm.id() } });
  await tpm.plugInto(host.root);
  expect(await nameTakenBy(host)).toBe("n06");
  expect((await lab.hostObject("n06")).status.admittedBy).toBe("TPM");
});

test.each([
  ["blocked", { blocked: true }, "Blocked"],
  ["master", { role: "ControlPlane" }, "InvalidName"],
  [`${"a".repeat(40)}.${"b".repeat(40)}`, {}, "InvalidName"],
])("the Host %s lets no nameless host in", async (name, spec, reason) => {
  const serial = `SN-${name}`;
  await lab.list(name, { match: { serial }, ...spec });
  await eventually(async () => expect((await lab.hostObject(name)).status).toBeDefined());
  const answer = await ask({ serial });
  expect(answer).toMatchObject({ reason, token: undefined });
  expect(answer.message).not.toContain("no Host lists it");
});

test("every listed field must agree, and one of them must be a proof in admitBy", async () => {
  const [uuid, other] = ["7d1e44a0-2c6b-4f19-9a03-c1d2e3f40001", "7d1e44a0-2c6b-4f19-9a03-c1d2e3f40002"];
  await lab.list("by-uuid", { match: { uuid: other } });
  await lab.list("blade", { match: { serial: "CHASSIS-7", uuid } });
  await lab.phase("blade", "Listed");
  expect(await ask({ serial: "CHASSIS-7", uuid: other })).toMatchObject({ reason: "InvalidName" });
  expect(await ask({ serial: "CHASSIS-7", uuid })).toMatchObject({
    reason: "Serial",
    message: "admitted as Host blade",
  });
});

test("five wrong serials suspend serials for every nameless host, and for nobody else", async () => {
  await lab.list("by-serial", { match: { serial: "RIGHT-1" } });
  await lab.list("by-secret", { match: { serial: "RIGHT-2", secretHash: hashSecret("s2") } });
  await lab.phase("by-secret", "Listed");
  const key = generateKey();
  // The test before this one has used up one.
  for (const serial of ["WRONG-1", "WRONG-2", "WRONG-3", "WRONG-4"]) {
    expect(await ask({ serial, key })).toMatchObject({ reason: "InvalidName" });
  }
  const wrong = await ask({ serial: "WRONG-5" });
  expect(wrong.reason).toBe("SerialSuspended");
  expect(await ask({ serial: "RIGHT-1" })).toEqual(wrong);

  expect(await ask({ serial: "RIGHT-2", secret: "s2" })).toMatchObject({ reason: "Secret" });
  expect(await ask({ serial: "RIGHT-1", nodeName: "by-serial" })).toMatchObject({ reason: "Serial" });
  // A serial that has been counted is no new guess.
  await lab.list("late", { match: { serial: "WRONG-1" } });
  await lab.phase("late", "Listed");
  expect(await ask({ serial: "WRONG-1", key })).toMatchObject({ reason: "Serial" });
});
