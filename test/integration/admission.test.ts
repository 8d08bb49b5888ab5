import { cp, mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { generateKey, hashSecret } from "../../src/pki/keys.ts";
import { ACCOUNTS, HOSTS } from "../lab/cluster/paths.ts";
import { startRollcall } from "../lab/cluster/rollcall.ts";
import { apply, bootstrapClient, signed } from "../lab/hosts/applicant.ts";
import { eventually } from "../lab/support/eventually.ts";

let lab, bootstrap;
beforeAll(async () => {
  lab = await startRollcall();
  bootstrap = await bootstrapClient(lab);
});
afterAll(() => lab?.stop());

const UUID = "4c4c4544-0042-3510-8054-b4c04f4e4d32";
const reasonFor = async (claims) => (await apply(bootstrap, claims)).reason;

/** Lists the Host and waits until the controller has seen it. */
async function list(name, spec) {
  await lab.list(name, spec);
  await eventually(async () => expect((await lab.hostObject(name)).status?.phase).toBeDefined());
}

describe("proofs", () => {
  test("a join secret admits, and only with every other field of the match", async () => {
    await list("p1", { match: { secretHash: hashSecret("open sesame"), serial: "P1" } });
    expect(await reasonFor({ nodeName: "p1", serial: "P1" })).toBe("NotListed");
    expect(await reasonFor({ nodeName: "p1", serial: "P1", secret: "open barley" })).toBe("NotListed");
    expect(await reasonFor({ nodeName: "p1", serial: "P2", secret: "open sesame" })).toBe("NotListed");
    expect(await reasonFor({ nodeName: "p1", serial: "P1", secret: "open sesame" })).toBe("Secret");
    expect(await reasonFor({ nodeName: "p1", serial: "P1", secret: "open sesame" })).toBe("NameTaken");
  });

  test("a listed key admits that key alone", async () => {
    const { key, fingerprint } = await signed({ nodeName: "p2" });
    await list("p2", { match: { keyFingerprint: fingerprint } });
    expect(await reasonFor({ nodeName: "p2" })).toBe("NotListed");
    expect(await reasonFor({ nodeName: "p2", key })).toBe("Key");
  });

  test("a UUID or a MAC, which PXE broadcasts, admits only once it is in admitBy", async () => {
    await list("p3", { match: { uuid: UUID.toUpperCase() } });
    await list("p4", { match: { mac: "52-54-00-AB-CD-EF" } });
    const [byUuid, byMac] = [
      { nodeName: "p3", uuid: UUID },
      { nodeName: "p4", macs: ["02:00:00:00:00:09", "52:54:00:ab:cd:ef"] },
    ];
    expect([await reasonFor(byUuid), await reasonFor(byMac)]).toEqual(["NotListed", "NotListed"]);
    await lab.configure({ admitBy: ["Secret", "Key", "Serial", "UUID", "MAC"] });
    await eventually(async () => expect(await reasonFor(byUuid)).toBe("UUID"));
    expect(await reasonFor(byMac)).toBe("MAC");
    await lab.configure({ admitBy: null });
  });

  test("a Host with no match, or only a placeholder, admits nobody", async () => {
    await list("p5", {});
    await list("p6", { match: { serial: "Default string" } });
    expect(await reasonFor({ nodeName: "p5", serial: "ANY" })).toBe("NotListed");
    expect(await reasonFor({ nodeName: "p6", serial: "Default string" })).toBe("NotListed");
  });

  test("a wrong serial reads exactly like an unlisted name, and five of them suspend serials for that name", async () => {
    await list("p7", { match: { serial: "RIGHT7" } });
    const wrong = await apply(bootstrap, { nodeName: "p7", serial: "GUESS0" });
    const unlisted = await apply(bootstrap, { nodeName: "p8" });
    expect(wrong.message.replace("p7", "p8")).toBe(unlisted.message);
    for (const serial of ["GUESS1", "GUESS2", "GUESS3", "GUESS3"])
      expect(await reasonFor({ nodeName: "p7", serial })).toBe("NotListed");
    await reasonFor({ nodeName: "p7", serial: "GUESS4" });
    const right = await signed({ nodeName: "p7" });
    const claims = { nodeName: "p7", serial: "RIGHT7", key: right.key };
    expect(await reasonFor(claims)).toBe("SerialSuspended");
    expect((await lab.cli("approve", "p7", "--fingerprint", right.fingerprint)).exitCode).toBe(0);
    await eventually(async () => expect(await reasonFor(claims)).toBe("Approval"));
  });
});

describe("names", () => {
  test("a Host accepts its name under any domain, and a Host with the exact name wins", async () => {
    await list("n1", { match: { serial: "SHORT1" } });
    await list("n1.b.example.test", { match: { serial: "EXACT1" } });
    expect(await reasonFor({ nodeName: "n1.b.example.test", serial: "SHORT1" })).toBe("NotListed");
    expect(await reasonFor({ nodeName: "n10", serial: "SHORT1" })).toBe("NotListed");
    expect(await apply(bootstrap, { nodeName: "n1.a.example.test", serial: "SHORT1" })).toMatchObject({
      message: "admitted as Host n1",
    });
  });

  test.each(["localhost", "localhost.localdomain", "api-int.lab.example.test", "default", "bad_name\u001b[2J"])(
    "%j is no node name",
    async (nodeName) => {
      const { reason, message } = await apply(bootstrap, { nodeName });
      expect(reason).toBe("InvalidName");
      expect(message).toMatch(/^[ -~]+$/);
    },
  );

  test.each(["default", "builder", "deployer"])("a Host may not be named %s", async (name) => {
    await expect(lab.list(name, {})).rejects.toThrow(/may not be named/);
  });

  test("a name that has a Node is taken, whatever the serial", async () => {
    await lab.admin.create("/api/v1/nodes", { metadata: { name: "n2" } });
    await list("n2", { match: { serial: "N2" } });
    expect(await reasonFor({ nodeName: "n2", serial: "N2" })).toBe("NameTaken");
  });

  test("a running node is not adopted by a Host whose match disagrees", async () => {
    await lab.admin.create("/api/v1/nodes", { metadata: { name: "n3" } });
    await list("n3", { match: { serial: "N3" } });
    const requester = "system:node:n3";
    const node = lab.cluster.clientFor(
      lab.cluster.issueClientCertificate({ commonName: requester, groups: ["system:nodes"] }),
    );
    expect((await apply(node, { nodeName: "n3", serial: "OTHER3", requester })).reason).toBe("NameTaken");
    expect((await apply(node, { nodeName: "n2", serial: "N2", requester })).reason).toBe("NameTaken");
    expect((await apply(node, { nodeName: "n3", serial: "N3", requester })).reason).toBe("Adoption");
    node.close();
  });

  test("W01.Example.Test is lower case everywhere, and one claim with w01.example.test", async () => {
    const host = await lab.joinedHost({ hostname: "W01.Example.Test", addresses: ["10.1.9.1"] });
    const before = await lab.machine("w01");
    expect(await lab.addresses("w01")).toEqual([
      "InternalIP 10.1.9.1",
      "Hostname w01.example.test",
      "InternalDNS w01.example.test",
    ]);
    await host.change({ hostname: "w01.example.test" });
    expect((await host.register()).exitCode).toBe(0);
    expect(await lab.machine("w01")).toEqual(before);
  });

  test("a linked host that comes back as fedora or localhost keeps its name and its status", async () => {
    const host = await lab.joinedHost({ hostname: "w03" });
    const addresses = await lab.addresses("w03");
    for (const hostname of ["fedora", "localhost.localdomain"]) {
      await host.change({ hostname });
      const agent = host.agent("once");
      await agent.waitForOutput(new RegExp(`Refused \\(NameMismatch\\): expected w03, host says ${hostname}`));
      await agent.stop();
      expect(await lab.addresses("w03")).toEqual(addresses);
      expect([await lab.machine(hostname), await lab.hostObject(hostname)]).toEqual([undefined, undefined]);
    }
    await host.change({ hostname: "w03" });
    expect((await host.agent("once").exited).exitCode).toBe(0);
  });
});

describe("identity", () => {
  test("boards with placeholder serials and UUIDs stay separate hosts", async () => {
    const serials = ["To Be Filled By O.E.M.", "Default string", "Not Specified", "None"];
    const names = serials.map((_, index) => `oem${index}`);
    for (const [index, hostname] of names.entries()) {
      const host = await lab.host({ hostname, serial: serials[index], uuid: "03000200-0400-0500-0006-000700080009" });
      const agent = host.agent("once");
      await agent.waitForOutput(/NotListed/);
      await lab.cli("approve", hostname);
      expect((await agent.exited).exitCode).toBe(0);
    }
    const hosts = await Promise.all(names.map(lab.hostObject));
    expect(new Set(hosts.map(({ status }) => status.keyFingerprint)).size).toBe(4);
    expect(hosts.map(({ status }) => status.identity)).toEqual([{}, {}, {}, {}]);
  });

  test("a second board with the same serial is pending, and the first is untouched", async () => {
    await lab.joinedHost({ hostname: "t1", serial: "TWIN1" });
    const before = [await lab.hostObject("t1"), await lab.machine("t1")];
    const twin = await lab.listedHost({ hostname: "t2", serial: "TWIN1" });
    expect(await twin.register()).toMatchObject({ exitCode: 3, reason: "DuplicateSerial" });
    expect([await lab.hostObject("t1"), await lab.machine("t1")]).toEqual(before);
    expect(await lab.machine("t2")).toBeUndefined();
  });

  test("a clone of a disk, key included, is pending, and the original is untouched", async () => {
    const original = await lab.joinedHost({ hostname: "c1" });
    const before = [await lab.hostObject("c1"), await lab.machine("c1")];
    for (const hostname of ["c1", "c2"]) {
      const clone = await lab.host({ hostname });
      await cp(join(original.root, "var"), join(clone.root, "var"), { recursive: true, verbatimSymlinks: true });
      expect(await clone.register()).toMatchObject({ exitCode: 3, reason: "HardwareChanged" });
    }
    expect([await lab.hostObject("c1"), await lab.machine("c1")]).toEqual(before);
  });

  test("a key approved ahead is bound to the first hardware that shows it", async () => {
    const { key, fingerprint } = await signed({ nodeName: "c3" });
    await lab.cli("approve", "c3", "--fingerprint", fingerprint);
    await eventually(async () => expect(await reasonFor({ nodeName: "c3", serial: "FIRST3", key })).toBe("Approval"));
    expect(await reasonFor({ nodeName: "c3", serial: "SECOND3", key })).toBe("HardwareChanged");
  });

  const STEPS = {
    "the key is saved": (host) => host.read("var/lib/rollcall/host-key.pem"),
    "the key is pinned": async (_, name) => expect((await lab.hostObject(name)).status?.keyFingerprint).toBeDefined(),
    "the account exists": async (_, name) => expect(await lab.admin.get(`${ACCOUNTS}/${name}`)).toBeDefined(),
    "the claim is promoted": async (_, name) => expect(await lab.addresses(name)).not.toEqual([]),
    "the name is pinned": async (_, name) => expect((await lab.hostObject(name)).status?.nodeName).toBe(name),
  };
  test.each(Object.keys(STEPS))("power fails once %s, and the host resumes with the same key", async (step) => {
    const name = `f${Object.keys(STEPS).indexOf(step)}`;
    const host = await lab.listedHost({ hostname: name });
    const agent = host.agent("once");
    await eventually(() => STEPS[step](host, name), { intervalMs: 1 });
    await agent.stop("SIGKILL");
    const key = await host.read("var/lib/rollcall/host-key.pem");
    await host.join();
    expect(await host.read("var/lib/rollcall/host-key.pem")).toBe(key);
    expect((await lab.phase(name, "Joined")).status.keyFingerprint).toBe(await host.fingerprint());
  });

  test("a host whose key cannot be saved asks for nothing", async () => {
    const host = await lab.listedHost({ hostname: "f9" });
    await mkdir(join(host.root, "var/lib"), { recursive: true });
    await host.write({ "var/lib/rollcall": "a file where the folder should be" });
    const agent = host.agent("once");
    await agent.waitForOutput(/Waiting \(HostError\): cannot write .*host-key\.pem/);
    expect((await lab.hostObject("f9")).status?.keyFingerprint).toBeUndefined();
    await rm(join(host.root, "var/lib/rollcall"));
    expect((await agent.exited).exitCode).toBe(0);
  });
});

test("a blocked Host is refused before any proof is looked at", async () => {
  const key = generateKey();
  await list("b1", { match: { serial: "B1" } });
  expect(await reasonFor({ nodeName: "b1", serial: "B1", key })).toBe("Serial");
  await lab.admin.patch(`${HOSTS}/b1`, { spec: { blocked: true } });
  await lab.phase("b1", "Blocked");
  expect(await reasonFor({ nodeName: "b1", serial: "B1", key })).toBe("Blocked");
  expect(await reasonFor({ nodeName: "b1", serial: "B1" })).toBe("Blocked");
});
