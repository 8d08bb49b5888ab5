import { cp, rm } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { hashSecret } from "../../src/pki/keys.ts";
import { ACCOUNTS, CSRS, HOSTS, LINKER, MACHINES, NODES } from "../lab/cluster/paths.ts";
import { condition, startRollcall } from "../lab/cluster/rollcall.ts";
import { approveCsr } from "../lab/stand-ins/kubelet-csrs.ts";
import { eventually } from "../lab/support/eventually.ts";

let lab;
beforeAll(async () => (lab = await startRollcall()));
afterAll(() => lab?.stop());

async function replace(name, ...flags) {
  await lab.markUnreachable(name);
  const outcome = await lab.cli("replace", name, "--yes", ...flags);
  expect(outcome.exitCode, outcome.stderr).toBe(0);
  await eventually(async () => expect(await lab.node(name)).toBeUndefined());
  return outcome;
}

/** The same disks, to boot again later. */
async function copyOf(host, hostname) {
  const copy = await lab.host({ hostname, serial: host.serial, uuid: host.uuid, addresses: host.addresses });
  await cp(join(host.root, "var"), join(copy.root, "var"), { recursive: true, verbatimSymlinks: true });
  return copy;
}

describe("replace", () => {
  test("shows its plan, and changes nothing for a Ready Node, a dry run or want of a terminal", async () => {
    await lab.joinedHost({ hostname: "r1", serial: "OLD1" }, { role: "ControlPlane" });
    for (const hostname of ["m2", "m3"]) await lab.joinedHost({ hostname }, { role: "ControlPlane" });
    await lab.admin.patch(`${NODES}/r1`, { metadata: { labels: { "by-hand": "yes" } } });
    expect(await lab.cli("replace", "r1", "--yes")).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/is Ready.*--force/),
    });
    const { stdout } = await lab.cli("replace", "r1", "--force", "--dry-run", "--serial", "new1");
    for (const line of [
      "delete Node r1",
      "retire keyFingerprint SHA256:",
      "retire serial OLD1",
      "serial NEW1",
      "by-hand",
      "etcd member",
    ]) {
      expect(stdout).toContain(line);
    }
    expect(await lab.cli("replace", "r1", "--force")).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining("--yes"),
    });
    expect((await lab.cli("replace", "r1", "--serial", "Default string")).exitCode).toBe(2);
    expect((await lab.hostObject("r1")).spec.replacement).toBeUndefined();
  });

  test("before the wipe: new hardware takes the name, and the old key and hardware are retired", async () => {
    const old = await lab.joinedHost({ hostname: "r2", addresses: ["10.1.9.2"] }, { nodeLabels: { tier: "gold" } });
    const spec = { metadata: { labels: { from: "spec" } }, taints: [{ key: "slow", effect: "NoSchedule" }] };
    await lab.admin.patch(`${MACHINES}/r2`, { spec });
    const account = await lab.admin.get(`${ACCOUNTS}/r2`);
    await replace("r2", "--serial", "NEW2");
    await lab.phase("r2", "Replacing");
    expect(await lab.addresses("r2")).toEqual([]);
    expect(await lab.admin.get(`${ACCOUNTS}/r2`)).toBeUndefined();
    expect(await old.register()).toMatchObject({ reason: "Blocked" });
    await old.wipe();
    expect(await old.register()).toMatchObject({ reason: "Blocked" });

    await (await lab.host({ hostname: "r2", serial: "NEW2", addresses: ["10.1.9.22"] })).join();
    await lab.phase("r2", "Joined");
    const node = await lab.node("r2");
    expect(node.metadata.labels).toMatchObject({ tier: "gold", from: "spec" });
    expect(node.spec.taints).toContainEqual(spec.taints[0]);
    expect(await lab.addresses("r2")).toEqual(["InternalIP 10.1.9.22", "Hostname r2", "InternalDNS r2"]);
    expect((await lab.admin.get(`${ACCOUNTS}/r2`)).metadata.uid).not.toBe(account.metadata.uid);
    const deletion = (await lab.events("r2")).find(({ reason }) => reason === "NodeDeleted");
    expect(deletion.message).toContain("system:admin");
  });

  test("resumes whenever the controller dies, and a repeated command does not retire the new host", async () => {
    const host = await lab.joinedHost({ hostname: "r3" });
    await lab.controller.process.stop();
    await lab.markUnreachable("r3");
    for (let round = 0; round < 2; round++) expect((await lab.cli("replace", "r3", "--yes")).exitCode).toBe(0);
    await host.wipe();
    const agent = host.agent("once");
    const steps = [
      async () => expect(await lab.addresses("r3")).toEqual([]),
      async () => expect(await lab.node("r3")).toBeUndefined(),
      async () => expect((await lab.hostObject("r3")).status.replacementID).toBeDefined(),
    ];
    for (const step of steps) {
      const { process } = await lab.startController({ flags: ["--leader-elect=false"], wait: false });
      await eventually(step, { intervalMs: 1 });
      await process.stop("SIGKILL");
    }
    await lab.startController();
    expect((await agent.exited).exitCode).toBe(0);
    expect(await lab.cli("replace", "r3", "--yes")).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining("still joining"),
    });
    await host.kubelet.start();
    expect((await lab.phase("r3", "Joined")).spec.retired.filter((old) => old.keyFingerprint)).toHaveLength(1);
  });

  test("runs out, and then only a new command lets a host in", async () => {
    const host = await lab.joinedHost({ hostname: "r4" });
    await replace("r4", "--expires=0s");
    await host.wipe();
    await eventually(async () =>
      expect(condition(await lab.hostObject("r4"), "Joined").reason).toBe("ReplacementExpired"),
    );
    await new Promise((resolve) => setTimeout(resolve, 1000));
    expect(await host.register()).toMatchObject({ reason: "ReplacementExpired" });
    expect((await lab.cli("replace", "r4", "--yes")).exitCode).toBe(0);
    await host.join();
  });

  test("a spent join secret admits nobody again", async () => {
    const host = await lab.host({ hostname: "r5", serial: "None" });
    await host.write({ "etc/rollcall/join-secret": "once only\n" });
    await lab.list("r5", { match: { secretHash: hashSecret("once only") } });
    await host.join();
    expect((await replace("r5")).stdout).toContain('wait for "rollcall approve r5"');
    await host.wipe();
    expect(await host.register()).toMatchObject({ reason: "NotListed" });
  });

  test("the old host is never adopted, even with a new key, and its Node is not linked in the new host's place", async () => {
    const old = await lab.joinedHost({ hostname: "r6", addresses: ["10.1.9.6"] });
    await replace("r6", "--serial=NEW6");
    const fresh = await lab.host({ hostname: "r6", serial: "NEW6", addresses: ["10.1.9.6"] });
    expect((await fresh.register()).exitCode).toBe(0);

    // The old host can do this only before Kubernetes 1.32, so an administrator does it here.
    await lab.admin.create(NODES, { metadata: { name: "r6" }, status: { nodeInfo: { systemUUID: old.uuid } } });
    const csr = await fresh.kubelet.requestServingCertificate();
    await eventually(async () => expect(condition(await lab.machine("r6"), "NodeLinked")?.reason).toBe("StaleNode"));
    await rm(join(old.root, "var/lib/rollcall"), { recursive: true });
    expect(await old.register()).toMatchObject({ reason: "NameTaken" });
    expect((await lab.machine("r6")).status.nodeRef).toBeUndefined();
    expect((await lab.admin.get(`${CSRS}/${csr.name}`)).status).toEqual({});
  });

  test("outlasts the inventory being applied again, and the Host being deleted and listed again", async () => {
    const inventory = join(lab.cluster.dir, "r7.csv");
    const host = await lab.joinedHost({ hostname: "r7", serial: "OLD7" });
    const old = await copyOf(host, "r7");
    await host.write({ "../r7.csv": "name,serial\nr7,OLD7\n" });
    await replace("r7", "--serial=NEW7");
    expect((await lab.cli("inventory", "apply", inventory)).exitCode).toBe(0);
    await host.wipe();
    expect(await host.register()).toMatchObject({ reason: "Blocked" });
    const fresh = await lab.host({ hostname: "r7", serial: "NEW7" });
    await fresh.join();

    await lab.admin.delete(`${HOSTS}/r7`);
    expect(await old.register()).toMatchObject({ reason: "Blocked" });
    await lab.cli("inventory", "apply", inventory);
    expect(await old.register()).toMatchObject({ reason: "Blocked" });
    expect(await host.register()).toMatchObject({ reason: "NameTaken" });
    expect((await fresh.register()).exitCode).toBe(0);
  });
});

describe("approve", () => {
  test("accepts a new motherboard under the same disks, retires the old, and leaves the node running", async () => {
    const host = await lab.joinedHost({ hostname: "a1" });
    const oldBoard = await copyOf(host, "a1");
    await host.change({ serial: "BOARD2", uuid: "0a0a0a0a-1111-4222-8333-444444444444" });
    await host.kubelet.register();
    const node = await lab.node("a1");
    expect(await host.register()).toMatchObject({ reason: "HardwareChanged" });
    expect((await lab.cli("approve", "a1")).stdout).toMatch(/Approved a1, key SHA256:\S+, \S+, serial BOARD2/);
    expect((await host.register()).exitCode).toBe(0);
    expect(await oldBoard.register()).toMatchObject({ reason: "Blocked" });
    expect(await lab.node("a1")).toEqual(node);
    expect((await lab.hostObject("a1")).status).toMatchObject({ phase: "Joined", identity: { serial: "BOARD2" } });
  });

  test("--keep-node accepts a host that lost only its key, and no other", async () => {
    const host = await lab.joinedHost({ hostname: "a2" });
    const [oldKey, node, addresses] = [await copyOf(host, "a2"), await lab.node("a2"), await lab.addresses("a2")];
    const impostor = await lab.host({ hostname: "a2" });
    await impostor.register();
    expect(await lab.cli("approve", "a2", "--keep-node")).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining("other hardware"),
    });

    await rm(join(host.root, "var/lib/rollcall"), { recursive: true });
    expect(await host.register()).toMatchObject({ reason: "NameTaken" });
    const fingerprint = ["--fingerprint", await host.fingerprint()];
    expect(await lab.cli("approve", "a2", ...fingerprint)).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining("--keep-node"),
    });
    expect((await lab.cli("explain", "a2")).stdout).toContain(
      `rollcall approve a2 ${fingerprint.join(" ")} --keep-node`,
    );
    expect((await lab.cli("approve", "a2", "--keep-node", ...fingerprint)).exitCode).toBe(0);
    expect((await host.register()).exitCode).toBe(0);
    expect(await oldKey.register()).toMatchObject({ reason: "Blocked" });
    expect([await lab.node("a2"), await lab.addresses("a2")]).toEqual([node, addresses]);
    expect((await lab.phase("a2", "Joined")).status.keyFingerprint).toBe(fingerprint[1]);
  });

  test("refuses to choose between two claimants, and binds the one that is named", async () => {
    const [real, other] = [await lab.host({ hostname: "a3" }), await lab.host({ hostname: "a3.example.test" })];
    await Promise.all([real.register(), other.register()]);
    const { exitCode, stderr } = await lab.cli("approve", "a3");
    expect([exitCode, stderr]).toEqual([2, expect.stringContaining("2 hosts ask for a3")]);
    for (const host of [real, other]) expect(stderr).toContain(await host.fingerprint());
    await lab.cli("approve", "a3", "--fingerprint", await real.fingerprint());
    expect(await other.register()).toMatchObject({ reason: "NotListed" });
    expect((await real.register()).exitCode).toBe(0);
  });
});

describe("under certificates: MachineApprover", () => {
  beforeAll(() => lab.configure({ certificates: "MachineApprover" }));

  /** Kubelet files its own CSRs, and we check the stock approver's conditions before acting in its place. */
  async function joinByStockRules(host, name) {
    expect((await host.register()).exitCode).toBe(0);
    await expect(host.read("var/lib/kubelet/pki/kubelet-client-current.pem")).rejects.toThrow(/ENOENT/);
    const client = await host.kubelet.requestClientCertificate();
    const machine = await lab.machine(name);
    expect([await lab.node(name), machine.status.nodeRef]).toEqual([undefined, undefined]);
    expect(await lab.addresses(name)).toContain(`InternalDNS ${name}`);
    await approveCsr(lab.admin, client.name);
    await client.issued();
    await eventually(() => host.kubelet.register());
    const serving = await host.kubelet.requestServingCertificate();
    await eventually(async () =>
      expect(condition(await lab.hostObject(name), "Joined")?.reason).toBe("AwaitingServingCertificate"),
    );
    expect((await lab.admin.get(`${CSRS}/${serving.name}`)).status).toEqual({});
    await approveCsr(lab.admin, serving.name);
    await lab.phase(name, "Joined");
    return machine;
  }

  test("everything is promoted at once, Rollcall approves nothing, and a replacement makes the Machine anew", async () => {
    const host = await lab.listedHost({ hostname: "s1" });
    const first = await joinByStockRules(host, "s1");
    const kept = {
      metadata: { labels: { zone: "a" }, annotations: { [`${LINKER}/manage-phase`]: "true" } },
      spec: { metadata: { labels: { from: "spec" } } },
    };
    await lab.admin.patch(`${MACHINES}/s1`, kept);
    expect((await replace("s1")).stdout).toContain("delete Machine s1 and make it anew");
    await host.wipe();
    const second = await joinByStockRules(host, "s1");
    expect(second.metadata.uid).not.toBe(first.metadata.uid);
    expect(second).toMatchObject(kept);
    expect((await lab.node("s1")).metadata.labels.from).toBe("spec");
  });

  test("the name of a blocked or deleted Host that has no Node is not left open", async () => {
    for (const name of ["s2", "s3"])
      expect((await (await lab.listedHost({ hostname: name })).register()).exitCode).toBe(0);
    await lab.cli("block", "s2");
    await lab.admin.delete(`${HOSTS}/s3`);
    await eventually(async () =>
      expect([...(await lab.addresses("s2")), ...(await lab.addresses("s3"))].join()).not.toContain("InternalDNS"),
    );
  });
});
