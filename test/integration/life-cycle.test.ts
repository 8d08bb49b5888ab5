import { X509Certificate } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:https";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createAuthority, issueCertificate } from "../lab/cluster/certificates.ts";
import { kubeconfigText } from "../lab/cluster/kubeconfig.ts";
import { ACCOUNTS, HOSTS, LINKER, MACHINES, REQUESTS } from "../lab/cluster/paths.ts";
import { condition, startRollcall } from "../lab/cluster/rollcall.ts";
import { clientOfHost } from "../lab/hosts/applicant.ts";
import { agentCommand, outcomeOf } from "../lab/hosts/rollcall-host.ts";
import { eventually } from "../lab/support/eventually.ts";
import { startProcess } from "../lab/support/processes.ts";

let lab;
beforeAll(async () => (lab = await startRollcall({ render: ["--machine-network=10.1.0.0/16"] })));
afterAll(() => lab?.stop());

const CURRENT = "var/lib/kubelet/pki/kubelet-client-current.pem";
const DAY_MS = 86_400_000;
const ips = async (name) => (await lab.addresses(name)).flatMap((entry) => /^InternalIP (.*)/.exec(entry)?.[1] ?? []);
const serialOf = async (host) => new X509Certificate(await host.read(CURRENT)).serialNumber;

function giveCertificate(host, name, dates = {}) {
  const { cert, key } = lab.cluster.issueClientCertificate({
    commonName: `system:node:${name}`,
    groups: ["system:nodes"],
    ...dates,
  });
  return host.write({ [CURRENT]: cert + key });
}

/** A node that was in the cluster before Rollcall. */
async function runningNode(hostname) {
  const host = await lab.host({ hostname });
  await giveCertificate(host, hostname);
  await host.kubelet.register();
  return host;
}

// These come first, before any Host is listed.
describe("a running cluster with no inventory", () => {
  test("a node is adopted, shown as adopted, and not done until it has a serving certificate", async () => {
    const host = await runningNode("m1.example.test");
    const [before, csr] = [await serialOf(host), await host.kubelet.requestServingCertificate()];
    expect((await host.register()).exitCode).toBe(0);
    await csr.issued();
    await lab.phase("m1.example.test", "Joined");
    expect(await serialOf(host)).toBe(before);
    expect((await lab.cli("hosts")).stdout).toMatch(/^m1.example.test +Joined .* Adopted/m);

    const quiet = await runningNode("m2");
    await quiet.register();
    await eventually(async () =>
      expect(condition(await lab.hostObject("m2"), "Joined")?.reason).toBe("AwaitingServingCertificate"),
    );
    expect(await lab.cli("wait", "m2", "--timeout=1s")).toMatchObject({
      exitCode: 3,
      stdout: expect.stringMatching(/m2 +Admitted +AwaitingServingCertificate/),
    });
  });

  test("a node that has a Machine under its short name keeps that Machine", async () => {
    const host = await runningNode("m3.example.test");
    const { metadata } = await lab.createMachine("m3", { [`${LINKER}/internal-ip`]: host.addresses[0] });
    await eventually(async () => expect((await lab.machine("m3")).status.nodeRef).toBeDefined());
    expect((await host.register()).exitCode).toBe(0);
    expect((await lab.hostObject("m3")).status.nodeName).toBe("m3.example.test");
    expect([(await lab.machine("m3")).metadata.uid, await lab.machine("m3.example.test")]).toEqual([
      metadata.uid,
      undefined,
    ]);
  });

  test("an agent that is refused a name with a Node files again once kubelet has a credential", async () => {
    const host = await lab.host({ hostname: "m4" });
    await lab.admin.create("/api/v1/nodes", { metadata: { name: "m4" } });
    const agent = host.agent("once");
    await agent.waitForOutput(/NameTaken/);
    await giveCertificate(host, "m4");
    expect((await agent.exited).exitCode).toBe(0);
    expect((await lab.hostObject("m4")).status.admittedBy).toBe("Adoption");
  });

  test("the next host joins with one approve, which outlasts its JoinRequest", async () => {
    const host = await lab.host({ hostname: "m5" });
    await host.register();
    expect((await lab.cli("approve", "m5")).exitCode).toBe(0);
    await lab.admin.delete(REQUESTS);
    await host.join();
    expect((await lab.phase("m5", "Joined")).status.admittedBy).toBe("Approval");
    await eventually(async () =>
      expect((await lab.events("m5")).map(({ message }) => message).join()).toContain("approval of system:admin"),
    );
  });
});

describe("addresses", () => {
  test("hosts that pass their addresses round all converge", async () => {
    const names = ["x1", "x2", "x3"];
    const hosts = await Promise.all(
      names.map((hostname, n) => lab.joinedHost({ hostname, addresses: [`10.1.8.${n}`] })),
    );
    for (const [n, host] of hosts.entries()) await host.change({ addresses: [`10.1.8.${(n + 1) % 3}`] });
    const outcomes = await Promise.all(hosts.map((host) => host.agent("once").exited));
    expect(outcomes.map(({ exitCode }) => exitCode)).toEqual([0, 0, 0]);
    expect(await Promise.all(names.map(ips))).toEqual([["10.1.8.1"], ["10.1.8.2"], ["10.1.8.0"]]);
    for (const host of hosts) await host.kubelet.start();
    for (const name of names) expect((await lab.machine(name)).status.nodeRef.name).toBe(name);
  });

  test("a typo in RollcallConfig is refused or reported, and strips no running node's addresses", async () => {
    const host = await lab.joinedHost({ hostname: "x4" });
    const before = await lab.addresses("x4");
    await expect(lab.configure({ machineNetworks: ["10.1.0.0/166"] })).rejects.toThrow(/machineNetworks\[0\].*cidr/);
    await lab.configure({ machineNetworks: ["10.7.0.0/16"] });
    await eventually(async () =>
      expect(condition(await lab.hostObject("x4"), "AddressesValid")?.reason).toBe("AddressOutsideNetworks"),
    );
    expect(await lab.addresses("x4")).toEqual(before);
    expect((await lab.hostObject("x4")).status.phase).toBe("Joined");
    await (await host.kubelet.requestServingCertificate()).issued();
    await lab.configure({ machineNetworks: ["10.1.0.0/16"] });
    await eventually(async () => expect(condition(await lab.hostObject("x4"), "AddressesValid")).toBeUndefined());
  });
});

describe("time", () => {
  /** Runs the agent with every reading of the wall clock moved. TLS keeps the machine's own. */
  async function registerWithClockOff(host, offsetMs) {
    const preload = join(host.root, "clock.cjs");
    await writeFile(
      preload,
      `const Real = Date; globalThis.Date = class extends Real {
      constructor(...given) { super(...(given.length ? given : [Real.now() + ${offsetMs}])); }
      static now() { return Real.now() + ${offsetMs}; } };`,
    );
    const [node, ...rest] = agentCommand(host.root, "once");
    return outcomeOf(startProcess([node, "--require", preload, ...rest]));
  }

  test("a certificate is renewed or kept by the API server's clock, not the host's", async () => {
    const host = await lab.joinedHost({ hostname: "t1" });
    const [node, first] = [await lab.node("t1"), await serialOf(host)];
    expect((await registerWithClockOff(host, 3000 * DAY_MS)).exitCode).toBe(0);
    expect(await serialOf(host)).toBe(first);

    await giveCertificate(host, "t1", {
      notBefore: new Date(Date.now() - 90 * DAY_MS),
      notAfter: new Date(Date.now() - 60 * DAY_MS),
    });
    expect((await registerWithClockOff(host, -70 * DAY_MS)).exitCode).toBe(0);
    expect(Date.parse(new X509Certificate(await host.read(CURRENT)).validTo)).toBeGreaterThan(Date.now());
    expect((await lab.node("t1")).metadata.uid).toBe(node.metadata.uid);
  });

  test("a server certificate that is not yet valid is not trusted, and the message names the clock", async () => {
    const authority = createAuthority("future");
    const pair = issueCertificate(
      { commonName: "api", ipAddresses: ["127.0.0.1"], notBefore: new Date(Date.now() + 8 * 3_600_000) },
      authority,
    );
    let requests = 0;
    const server = createServer(pair, () => requests++).listen(0, "127.0.0.1");
    await eventually(() => server.address().port);
    const host = await lab.host({ hostname: "t2" });
    await host.write({
      "etc/kubernetes/kubeconfig": kubeconfigText(`https://127.0.0.1:${server.address().port}`, authority.cert, {
        token: "t",
      }),
    });
    const agent = host.agent("once");
    await agent.waitForOutput(/Waiting \(ClockWrong\).*not yet valid.*check this host's clock, which says \d{4}-/);
    await agent.stop();
    server.close();
    expect(requests).toBe(0);
  });

  test("a host joins months after its Host and its Machine were made, and an open name on that Machine goes first", async () => {
    await lab.createMachine("t3", { [`${LINKER}/hostname`]: "t3" }, { metadata: { labels: { made: "ahead" } } });
    await eventually(async () => expect(await lab.addresses("t3")).toContain("InternalDNS t3"));
    const host = await lab.listedHost({ hostname: "t3" });
    await eventually(async () => expect(await lab.addresses("t3")).toEqual(["Hostname t3"]));
    // The API server dates the objects, so it is the controller's clock that we move on.
    await lab.controller.process.stop();
    const preload = join(host.root, "later.cjs");
    await writeFile(
      preload,
      `const now = Date.now; Date.now = () => now() + ${270 * DAY_MS};
      globalThis.Date = new Proxy(Date, { construct: (Real, given) => new Real(...(given.length ? given : [Date.now()])) });`,
    );
    const late = await lab.startController({ env: { NODE_OPTIONS: `--require ${preload}` } });
    await host.join();
    await eventually(async () => expect((await lab.node("t3")).metadata.labels.made).toBe("ahead"));
    await lab.phase("t3", "Joined");
    await late.process.stop();
    await lab.startController();
  });
});

describe("leaving", () => {
  test("a soft block revokes the account, says what it cannot revoke, and can be undone", async () => {
    const host = await lab.joinedHost({ hostname: "l1" });
    const client = await clientOfHost(lab, host, "l1");
    expect((await lab.cli("block", "l1", "--keep-running")).stdout).toContain("cannot revoke a kubelet certificate");
    await eventually(async () => expect([401, 403]).toContain((await client.request("GET", `${MACHINES}/l1`)).status));
    expect(await host.register()).toMatchObject({ reason: "Blocked" });
    const csr = await host.kubelet.requestServingCertificate();
    await eventually(async () =>
      expect((await lab.events("l1")).filter(({ involvedObject }) => involvedObject.kind === "Host")).toContainEqual(
        expect.objectContaining({ reason: "Blocked" }),
      ),
    );
    await expect(csr.issued({ timeoutMs: 0 })).rejects.toThrow(/not issued/);
    expect(await lab.node("l1")).toBeDefined();

    await lab.cli("block", "l1", "--undo");
    await csr.issued();
    expect((await host.register()).exitCode).toBe(0);
  });

  test("remove deletes Host, Machine and Node, and the host is not adopted when it comes back", async () => {
    const host = await lab.joinedHost({ hostname: "l2" });
    expect((await lab.cli("remove", "l2", "--yes")).exitCode).toBe(1);
    await lab.markUnreachable("l2");
    expect((await lab.cli("remove", "l2", "--dry-run")).stdout).toMatch(
      /delete Node l2\n.*Machine l2\n.*Host l2[^]*refuse every write/,
    );
    expect(await lab.node("l2")).toBeDefined();
    expect((await lab.cli("remove", "l2", "--yes")).exitCode).toBe(0);
    expect([await lab.hostObject("l2"), await lab.machine("l2"), await lab.node("l2")]).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
    await eventually(async () => expect(await lab.admin.get(`${ACCOUNTS}/l2`)).toBeUndefined());
    expect((await lab.events("l2")).find(({ reason }) => reason === "Removed").message).toContain("system:admin");

    await eventually(() => expect(host.kubelet.register()).rejects.toThrow(/cut off/));
    expect(await host.register()).toMatchObject({ reason: "Blocked" });
    await host.wipe();
    await giveCertificate(host, "l2");
    expect((await host.register()).reason).toMatch(/NotListed|NameTaken/);
    expect(await lab.hostObject("l2")).toBeUndefined();
  });

  test("removing a name a second time keeps the first key retired", async () => {
    const hosts = [];
    for (const serial of ["FIRST3", "SECOND3"]) {
      hosts.push(await lab.joinedHost({ hostname: "l3", serial }));
      expect((await lab.cli("remove", "l3", "--force", "--yes")).exitCode).toBe(0);
    }
    await lab.list("l3", { match: { serial: "FIRST3" } });
    for (const host of hosts) expect(await host.register()).toMatchObject({ reason: "Blocked" });
  });
});

describe("restore and GitOps", () => {
  test("deleting a Host revokes its account and nothing else, and listing it again brings back its pin", async () => {
    const host = await lab.joinedHost({ hostname: "g1" }, { role: "Infra" });
    const [{ spec, status }, machine, node] = [
      await lab.hostObject("g1"),
      await lab.machine("g1"),
      await lab.node("g1"),
    ];
    await lab.admin.delete(`${HOSTS}/g1`);
    await eventually(async () => expect(await lab.admin.get(`${ACCOUNTS}/g1`)).toBeUndefined());
    expect([await lab.machine("g1"), await lab.node("g1")]).toEqual([machine, node]);

    // With the same serial, it would be admitted if the pin were lost.
    const thief = await lab.host({ hostname: "g1.example.test", serial: host.serial });
    const asking = thief.agent("once");
    await asking.waitForOutput(/Refused/);
    await lab.list("g1", spec);
    await asking.waitForOutput(/NameTaken/);
    const { keyFingerprint, nodeName, admittedAt } = status;
    expect((await lab.phase("g1", "Joined")).status).toMatchObject({ keyFingerprint, nodeName, admittedAt });
    expect((await host.register()).exitCode).toBe(0);
  });

  test("a restore that drops every status keeps the pin and the block, and links the Node again", async () => {
    const [host, blocked] = [await lab.joinedHost({ hostname: "g2" }), await lab.joinedHost({ hostname: "g3" })];
    await lab.cli("block", "g3", "--keep-running");
    await eventually(async () =>
      expect((await lab.machine("g3")).metadata.annotations["rollcall.internal/pin"]).toContain('"blocked":true'),
    );
    await lab.controller.process.stop();
    for (const name of ["g2", "g3"]) {
      const [{ spec }, machine] = [await lab.hostObject(name), await lab.machine(name)];
      await Promise.all([lab.admin.delete(`${HOSTS}/${name}`), lab.admin.delete(`${MACHINES}/${name}`)]);
      await lab.list(name, { match: spec.match });
      await lab.createMachine(name, machine.metadata.annotations);
    }
    await lab.startController();
    expect((await lab.phase("g2", "Joined")).status.keyFingerprint).toBe(await host.fingerprint());
    expect((await lab.machine("g2")).status.nodeRef.name).toBe("g2");
    expect(await blocked.register()).toMatchObject({ reason: "Blocked" });
  });

  test("a restart with nothing to do writes nothing", async () => {
    const versions = async () => {
      const lists = await Promise.all([HOSTS, MACHINES, "/api/v1/nodes", ACCOUNTS].map((path) => lab.admin.list(path)));
      return Object.fromEntries(
        lists.flatMap((items, n) => items.map(({ metadata }) => [`${n} ${metadata.name}`, metadata.resourceVersion])),
      );
    };
    await lab.phase("g3", "Blocked");
    await lab.joinedHost({ hostname: "z1" });
    await lab.controller.process.stop();
    const before = await versions();
    await lab.startController();
    // Once another host has joined, every queue has been through the old ones.
    await lab.joinedHost({ hostname: "z2" });
    expect(await versions()).toMatchObject(before);
  });
});
