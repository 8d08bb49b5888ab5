/** No decision is forgotten, and no slip strips a running node. */
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { lookUp } from "../../src/diagnosis/read/look-up.ts";
import { Kube } from "../../src/kube/client.ts";
import { kubeconfigSource } from "../../src/kube/kubeconfig.ts";
import { Transport } from "../../src/kube/transport.ts";
import { hashSecret } from "../../src/pki/keys.ts";
import { ACCOUNTS, CONFIG, CSRS, HOSTS, LINKER, MACHINES, RETIREMENTS } from "../lab/cluster/paths.ts";
import { condition, startRollcall } from "../lab/cluster/rollcall.ts";
import { clientOfHost } from "../lab/hosts/applicant.ts";
import { fileCsr, nodeSubject } from "../lab/stand-ins/kubelet-csrs.ts";
import { eventually } from "../lab/support/eventually.ts";
import { startProcess } from "../lab/support/processes.ts";

let lab;
beforeAll(async () => (lab = await startRollcall({ render: ["--machine-network=10.1.0.0/16", "--host-pools"] })));
afterAll(() => lab?.stop());

const POOLS = "/apis/rollcall.internal/v1alpha1/hostpools";
const INFRA = { role: "Infra", nodeLabels: { tier: "gold" }, taints: [{ key: "infra", effect: "NoSchedule" }] };

async function marks(name) {
  const { metadata, spec } = await lab.node(name);
  return { uid: metadata.uid, labels: metadata.labels, taints: spec.taints?.map(({ key }) => key) };
}

let probes = 0;
/** Resolves once the controller has worked through all that came before. */
async function caughtUp() {
  const name = `probe${++probes}`;
  await lab.list(name, {});
  await lab.phase(name, "Listed");
}

async function cli(...args) {
  const outcome = await lab.cli(...args);
  expect(outcome.exitCode, outcome.stderr).toBe(0);
  return outcome.stdout;
}

describe("what is retired", () => {
  test("a spent secret, and the keys of earlier replacements, stay retired after remove and a new listing", async () => {
    const match = { secretHash: hashSecret("only once") };
    const host = await lab.host({ hostname: "d1", serial: "None" });
    await host.write({ "etc/rollcall/join-secret": "only once" });
    await lab.list("d1", { match });
    await host.join();
    await cli("remove", "d1", "--force", "--yes");
    await host.wipe();
    for (const hostname of ["d1", "d1b"]) {
      await lab.list(hostname, { match });
      await host.change({ hostname });
      expect(await host.register()).toMatchObject({ reason: "NotListed" });
    }

    const first = await lab.joinedHost({ hostname: "d2" });
    await cli("replace", "d2", "--force", "--yes");
    await cli("remove", "d2", "--force", "--yes");
    await lab.list("d2", { match: { serial: first.serial } });
    expect(await first.register()).toMatchObject({ reason: "Blocked" });
  });

  test("an admission is in the history even if its Host is deleted before the controller's next look", async () => {
    const pin = {
      keyFingerprint: `SHA256:${"A".repeat(43)}`,
      admittedBy: "Serial",
      admittedAt: "2030-01-01T00:00:00Z",
    };
    await lab.list("brief", {});
    await lab.phase("brief", "Listed");
    lab.controller.process.signal("SIGSTOP");
    await lab.admin.patch(`${HOSTS}/brief/status`, { status: pin });
    await lab.admin.delete(`${HOSTS}/brief`);
    lab.controller.process.signal("SIGCONT");
    await eventually(async () =>
      expect(await cli("history", "brief")).toContain(`pinned the key ${pin.keyFingerprint}`),
    );
  });

  test("a record cannot be changed, and a host cannot read it", async () => {
    const [{ metadata }] = await lab.admin.list(RETIREMENTS);
    const change = lab.admin.patch(`${RETIREMENTS}/${metadata.name}`, { spec: { host: "other" } });
    await expect(change).rejects.toThrow(/cannot be changed/);
    const client = await clientOfHost(lab, await lab.joinedHost({ hostname: "d3" }), "d3");
    expect((await client.request("GET", RETIREMENTS)).status).toBe(403);
  });

  test("a Host that comes back with an older replacement keeps its pin, and its old board can be expected again", async () => {
    const first = await lab.joinedHost({ hostname: "d4", serial: "FIRST4" });
    await cli("replace", "d4", "--force", "--yes");
    await first.wipe();
    await first.join();
    const { spec: older } = await lab.phase("d4", "Joined");
    await cli("replace", "d4", "--force", "--yes", "--serial=SECOND4");
    const second = await lab.host({ hostname: "d4", serial: "SECOND4" });
    await second.join();
    await lab.phase("d4", "Joined");
    await lab.settledMachine("d4");
    const [before, addresses] = [await marks("d4"), await lab.addresses("d4")];

    await lab.admin.delete(`${HOSTS}/d4`);
    await lab.list("d4", older);
    expect((await lab.phase("d4", "Joined")).status.keyFingerprint).toBe(await second.fingerprint());
    expect([await marks("d4"), await lab.addresses("d4")]).toEqual([before, addresses]);
    expect((await second.register()).exitCode).toBe(0);

    await cli("replace", "d4", "--force", "--yes", "--serial=FIRST4");
    const boards = async () => (await lab.admin.list(RETIREMENTS)).flatMap(({ spec }) => spec.hardware?.serial ?? []);
    await eventually(async () => expect(await boards()).toEqual(["SECOND4"]));
    await first.wipe();
    await first.join();
  });

  test("an old host's pending CSRs are not approved, and do not hold up its replacement's", async () => {
    const old = await lab.joinedHost({ hostname: "d5" });
    const client = await clientOfHost(lab, old, "d5");
    await lab.controller.process.stop();
    await Promise.all(Array.from({ length: 80 }, () => fileCsr(client, "client", nodeSubject("d5"))));
    const serving = await old.kubelet.requestServingCertificate();
    const { creationTimestamp } = (await lab.admin.get(`${CSRS}/${serving.name}`)).metadata;
    await eventually(() => expect(Date.now()).toBeGreaterThan(Date.parse(creationTimestamp) + 2000));
    await cli("replace", "d5", "--force", "--yes");
    await lab.startController();
    await old.wipe();
    await old.join();
    await lab.phase("d5", "Joined");
    const stillPending = (await lab.admin.list(CSRS)).filter(({ status }) => !status.conditions);
    expect(stillPending.length).toBeGreaterThan(20);
    expect(stillPending.map(({ metadata }) => metadata.name)).toContain(serving.name);
  });
});

describe("a running node", () => {
  test("keeps its role, labels and taints when its Host is deleted and it is adopted again", async () => {
    const host = await lab.joinedHost({ hostname: "n1" }, INFRA);
    const before = await marks("n1");
    await lab.admin.delete(`${HOSTS}/n1`);
    expect((await host.register()).exitCode).toBe(0);
    expect((await lab.phase("n1", "Joined")).spec).toEqual(INFRA);
    expect(await marks("n1")).toEqual(before);
  });

  test.each(["running", "stopped"])(
    "gets a deleted Machine back with no check-in, with the controller %s",
    async (how) => {
      const name = `n2-${how}`;
      await lab.joinedHost({ hostname: name }, INFRA);
      await lab.admin.patch(`${MACHINES}/${name}`, { spec: { metadata: { labels: { from: "spec" } } } });
      await eventually(async () => expect((await marks(name)).labels.from).toBe("spec"));
      const [before, addresses] = [await marks(name), await lab.addresses(name)];
      if (how === "stopped") await lab.controller.process.stop();
      await lab.admin.delete(`${MACHINES}/${name}`);
      if (how === "stopped") await lab.startController();
      await eventually(async () => expect(await lab.addresses(name)).toEqual(addresses));
      await caughtUp();
      expect([await marks(name), (await lab.hostObject(name)).status.phase]).toEqual([before, "Joined"]);
    },
  );

  test("loses nothing, and nothing new is promoted, while the RollcallConfig is deleted", async () => {
    await lab.configure({ nodeLabels: { worker: { fleet: "blue" } } });
    const host = await lab.joinedHost({ hostname: "n3" });
    const [before, addresses, config] = [await marks("n3"), await lab.addresses("n3"), await lab.admin.get(CONFIG)];
    expect(before.labels.fleet).toBe("blue");
    await lab.admin.delete(CONFIG);
    try {
      await lab.createMachine("n3-other", { [`${LINKER}/internal-ip`]: "203.0.113.9" });
      await host.change({ addresses: ["203.0.113.8"] });
      expect(await host.register()).toMatchObject({ reason: "InvalidConfig" });
      await caughtUp();
      expect([await marks("n3"), await lab.addresses("n3"), await lab.addresses("n3-other")]).toEqual([
        before,
        addresses,
        [],
      ]);
    } finally {
      await lab.admin.create("/apis/rollcall.internal/v1alpha1/rollcallconfigs", {
        ...config,
        metadata: { name: "cluster" },
      });
    }
  });
});

describe("a pool's members", () => {
  const STANDBY = "rollcall.internal/standby";
  let active, standby;
  beforeAll(async () => {
    for (const name of ["p1", "p2"]) {
      await lab.joinedHost({ hostname: name });
      await lab.admin.patch(`${HOSTS}/${name}`, { metadata: { labels: { pooled: "yes" } } });
    }
    const role = { name: "edge", selector: { matchLabels: { pooled: "yes" } }, count: { active: 1, standby: 1 } };
    const pool = { apiVersion: "rollcall.internal/v1alpha1", kind: "HostPool", metadata: { name: "edge" } };
    await lab.admin.create(POOLS, { ...pool, spec: { roles: [role] } });
    await eventually(async () => {
      const { members } = (await lab.admin.get(`${POOLS}/edge`)).status;
      [active, standby] = ["Active", "Standby"].map((state) => members.find((each) => each.state === state).host);
      expect((await marks(standby)).taints).toContain(STANDBY);
    });
  });

  test("keep their labels and taints under recover, and under a controller that may not see pools", async () => {
    const before = [await marks(active), await marks(standby)];
    const path = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
    const { metadata, ...binding } = await lab.admin.get(`${path}/rollcall-pools`);
    await lab.controller.process.stop();
    await lab.markUnreachable("n1");
    const recover = startProcess(lab.cliCommand("recover"));
    await caughtUp();
    await recover.stop();
    await lab.admin.delete(`${path}/rollcall-pools`);
    await lab.startController();
    await caughtUp();
    const after = [await marks(active), await marks(standby)];
    await lab.admin.create(path, { ...binding, metadata: { name: metadata.name } });
    await lab.controller.process.stop();
    await lab.startController();
    expect(after).toEqual(before);
  });

  test("a blocked standby leaves the pool and keeps its taint", async () => {
    await lab.admin.patch(`${HOSTS}/${standby}`, { spec: { blocked: true } });
    await eventually(async () => expect((await marks(standby)).labels).not.toHaveProperty(["rollcall.internal/pool"]));
    expect((await marks(standby)).taints).toContain(STANDBY);
  });
});

describe("commands", () => {
  test("a short name never reaches the Node of a Host with a longer one", async () => {
    const other = await lab.host({ hostname: "t1.r1.example.test" });
    await lab.list("t1.r1.example.test", { match: { serial: other.serial } });
    await other.join();
    await (await lab.host({ hostname: "t1.r1.example.test" })).register();
    await lab.list("t1", { match: { serial: "LATER1" } });
    const before = await marks("t1.r1.example.test");
    for (const verb of ["block", "replace", "remove"]) {
      expect(await cli(verb, "t1", "--yes", ...(verb === "block" ? [] : ["--force"]))).not.toContain("r1.example");
      await caughtUp();
      expect(await marks("t1.r1.example.test")).toEqual(before);
    }
    expect(await lab.hostObject("t1")).toBeUndefined();
  });

  test("a Host that is named as another's node is refused in a file, and never stands for that other Host", async () => {
    const host = await lab.joinedHost({ hostname: "twin.example.test" });
    await host.write({ "stray.csv": "name,serial\ntwin.example.test,STRAY1\n" });
    expect(await lab.cli("inventory", "apply", join(host.root, "stray.csv"))).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining("twin.example.test is the node of the Host twin"),
    });

    for (const naming of ["twin.example.test", "--selector=stray"]) {
      await lab.list("twin.example.test", {}, { labels: { stray: "yes" } });
      expect(await cli("remove", naming, "--force", "--yes")).not.toContain("Node");
      expect(await lab.hostObject("twin.example.test")).toBeUndefined();
    }
    expect(await lab.node("twin.example.test")).toBeDefined();
    expect((await lab.hostObject("twin")).status.phase).toBe("Joined");

    // A selector or --prune has read the stray Host's name, and somebody has deleted that Host since.
    const kube = new Kube(new Transport(kubeconfigSource({ kubeconfig: lab.cluster.adminKubeconfig })));
    lab.onStop(() => kube.transport.close());
    const hostOf = async (isExact) => (await lookUp(kube, ["twin.example.test"], { isExact }))[0].host?.metadata.name;
    expect([await hostOf(false), await hostOf(true)]).toEqual(["twin", undefined]);
  });

  test("approve --keep-node retires no key while nobody is asking", async () => {
    const host = await lab.joinedHost({ hostname: "c1" });
    const outcome = await lab.cli("approve", "c1", "--keep-node", "--fingerprint", "A".repeat(43));
    expect(outcome).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("no host is asking") });
    expect((await host.register()).exitCode).toBe(0);
  });

  test("a plan that no longer holds when the question is answered is not carried out", async () => {
    const host = await lab.joinedHost({ hostname: "c2" });
    await lab.markUnreachable("c2");
    const answer = join(host.root, "answer");
    const script = `(until [ -e ${answer} ]; do sleep 0.05; done; echo y) | script -qec "$*" /dev/null`;
    const asking = startProcess(["sh", "-c", script, "sh", ...lab.cliCommand("remove", "c2")]);
    await asking.waitForOutput(/Go ahead/);
    await host.kubelet.setReady(true);
    await host.write({ answer: "" });
    expect(await asking.exited).toMatchObject({
      exitCode: 1,
      stdout: expect.stringMatching(/changed meanwhile.*is Ready/),
    });
    expect((await lab.hostObject("c2")).spec.blocked).toBeUndefined();
    await rm(answer);
  });

  test("block says that it is only recorded while no controller runs", async () => {
    await lab.joinedHost({ hostname: "c3" });
    await lab.markUnreachable("c3");
    await lab.controller.process.stop();
    const said = await cli("block", "c3");
    expect(await lab.admin.get(`${ACCOUNTS}/c3`)).toBeDefined();
    const shown = [await cli("hosts"), (await lab.cli("explain", "c3")).stdout];
    await lab.startController();
    for (const text of shown) expect(text).toContain("AwaitingCutOff");
    expect(said).toContain("Recorded the block of c3");
    expect(said).not.toMatch(/is revoked|Blocked c3/);
  });

  test("a rack gets one plan and a result for each host, and running it again finishes the rest", async () => {
    const hosts = await Promise.all(["k1", "k2", "k3"].map((hostname) => lab.joinedHost({ hostname })));
    for (const name of ["k1", "k2", "k3"])
      await lab.admin.patch(`${HOSTS}/${name}`, { metadata: { labels: { rack: "k" } } });
    await hosts[0].write({ "delivery.csv": "Hostname;Serial Number\nK1;NEWK1\nk2;NEWK2\nk3;NEWK3\n" });
    const replace = ["replace", "--from", join(hosts[0].root, "delivery.csv"), "--yes"];
    for (const name of ["k1", "k3"]) await lab.markUnreachable(name);
    expect((await lab.cli(...replace, "--dry-run")).exitCode).toBe(1);
    const first = await lab.cli(...replace);
    expect([first.exitCode, first.stderr]).toEqual([
      1,
      expect.stringMatching(/k2 failed: Node k2 is Ready[^]*1 of 3 hosts: k2/),
    ]);
    const replacements = async () =>
      (await lab.admin.list(`${HOSTS}?labelSelector=rack`)).map(({ spec }) => spec.replacement);
    const [one, none, three] = await replacements();
    expect([one.serial, none, three.serial]).toEqual(["NEWK1", undefined, "NEWK3"]);

    await lab.markUnreachable("k2");
    expect(await cli(...replace)).toContain("k1 already has or awaits the serial NEWK1");
    expect(await replacements()).toEqual([one, expect.objectContaining({ serial: "NEWK2" }), three]);
    expect((await lab.cli("remove", "-l", "", "--yes")).exitCode).toBe(2);
    expect(await cli("remove", "-l", "rack=k", "--yes")).toMatch(/\[3\/3\] Removed k/);
    expect(await cli("remove", "k1", "k2", "--yes")).toContain("k2 is already removed");
    expect((await lab.cli("explain", "k2")).stderr).toMatch(/k2 was removed at .*rollcall history k2/);
  });

  test("replace changes nothing for another host's serial, a bare number of hours, or a file with two serials", async () => {
    const [host, other] = await Promise.all(["e1", "e2"].map((hostname) => lab.joinedHost({ hostname })));
    await host.write({ "two.csv": `Hostname,Serial,New Serial\ne1,${host.serial},NEWE1\n` });
    const from = `--from=${join(host.root, "two.csv")}`;
    for (const [flags, cause] of [
      [["e1", `--serial=${other.serial}`], "belongs to the Host e2"],
      [["e1", "--expires=72"], "with its unit"],
      [[from], "--column 'serial=New Serial'"],
    ] as const) {
      expect((await lab.cli("replace", ...flags, "--force", "--yes")).stderr).toContain(cause);
    }
    expect((await lab.hostObject("e1")).spec.replacement).toBeUndefined();
    expect(await cli("replace", from, "--column=serial=New Serial", "--force", "--dry-run")).toContain("serial NEWE1");
  });

  test("remove gets past the Machine API's finalizer, and says which other one holds a Machine", async () => {
    const host = await lab.joinedHost({ hostname: "c4" });
    await lab.joinedHost({ hostname: "c5" });
    await lab.admin.patch(`${MACHINES}/c4`, { metadata: { finalizers: ["example.test/hold"] } });
    await lab.admin.patch(`${MACHINES}/c5`, { metadata: { finalizers: ["machine.machine.openshift.io"] } });
    const said = await cli("remove", "c4", "c5", "--force", "--yes");
    expect(said).toContain("Machine c4 stays until the finalizer example.test/hold");
    expect([await lab.hostObject("c4"), await lab.node("c4"), await lab.machine("c5")]).toEqual([
      undefined,
      undefined,
      undefined,
    ]);

    await lab.joinedHost({ hostname: "c4", addresses: host.addresses });
    await lab.admin.patch(`${MACHINES}/c4`, { metadata: { finalizers: null } });
    await eventually(async () => expect(condition(await lab.machine("c4"), "AddressesPromoted")).toBeDefined());
  });
});
