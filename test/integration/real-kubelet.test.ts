/** The stories in which kubelet's own behaviour matters. */
import { X509Certificate } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { readCertificate } from "../../src/pki/certificate.ts";
import { CSRS, HOSTS, MACHINES, NODES } from "../lab/cluster/paths.ts";
import { condition, startRollcall } from "../lab/cluster/rollcall.ts";
import { BOOTSTRAP_USER } from "../lab/hosts/applicant.ts";
import { startNetwork } from "../lab/hosts/network.ts";
import { RealHost } from "../lab/hosts/real-host.ts";
import { nodeSubject } from "../lab/stand-ins/kubelet-csrs.ts";
import { eventually } from "../lab/support/eventually.ts";
import { startProcess } from "../lab/support/processes.ts";
import { lacks } from "../lab/support/requirements.ts";

const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
const PATIENT = { timeoutMs: 60_000 };

describe.skipIf(lacks("root", "containerd"))("with real kubelets", { timeout: 120_000 }, () => {
  let lab, network;
  beforeAll(async () => {
    lab = await startRollcall({ render: ["--machine-network=192.0.2.0/24,2001:db8::/64"] });
    network = await startNetwork(lab.cluster);
  });
  afterAll(async () => {
    await network?.stop();
    await lab?.stop();
  });

  const pki = (host, purpose) => join(host.root, `var/lib/kubelet/pki/kubelet-${purpose}-current.pem`);
  const certificate = async (host, purpose) => new X509Certificate(await readFile(pki(host, purpose)));
  const servesFor = (host, names) =>
    eventually(async () => expect((await certificate(host, "server")).subjectAltName).toBe(names), PATIENT);
  const isReady = (name) =>
    eventually(async () => expect(condition(await lab.node(name), "Ready").status).toBe("True"), PATIENT);

  async function joined(hostname, addresses, spec = {}) {
    const host = await RealHost.create(network, { hostname, addresses, serial: `SN-${hostname}` });
    await lab.list(hostname.split(".")[0], { match: { serial: `SN-${hostname}` }, ...spec });
    await host.join();
    await lab.phase(hostname.split(".")[0], "Joined", PATIENT.timeoutMs);
    return host;
  }

  async function expire(host, name) {
    await host.machine.stopKubelet();
    await lab.markUnreachable(name);
    const [notBefore, notAfter] = [90, 60].map((days) => new Date(Date.now() - days * 86_400_000));
    const { cert, key } = lab.cluster.issueClientCertificate({
      commonName: `system:node:${name}`,
      groups: ["system:nodes"],
      notBefore,
      notAfter,
    });
    await writeFile(pki(host, "client"), cert + key);
    await rm(pki(host, "server"));
  }

  test("a dual-stack host joins, and kubelet files no client CSR of its own", async () => {
    const host = await joined("k1.example.test", ["192.0.2.11", "2001:db8::11"]);
    await servesFor(host, "DNS:k1.example.test, IP Address:192.0.2.11, IP Address:2001:DB8:0:0:0:0:0:11");
    expect((await lab.admin.list(CSRS)).filter(({ spec }) => spec.username === BOOTSTRAP_USER)).toEqual([]);
    // Kubelet's absolute symlinks and its own files are read as valid, and left alone.
    const before = await certificate(host, "client");
    expect((await host.register()).exitCode).toBe(0);
    expect((await certificate(host, "client")).serialNumber).toBe(before.serialNumber);
    await host.machine.stopKubelet();
  });

  test("a wiped host is pending until one command, and then has one Machine and one Node, labels restored", async () => {
    const host = await joined("k2", ["192.0.2.12"], {
      role: "Infra",
      nodeLabels: { tier: "gold" },
      taints: [{ key: "infra", effect: "NoSchedule" }],
    });
    const old = await lab.node("k2");
    await host.wipe();
    await lab.markUnreachable("k2");
    const agent = host.agent("once");
    await agent.waitForOutput(/Refused \(NameTaken\)/);
    expect(await lab.cli("replace", "k2", "--yes")).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining("delete Node k2"),
    });
    expect((await agent.exited).exitCode).toBe(0);
    await host.startKubelet();
    expect((await lab.cli("wait", "k2", "--timeout=60s")).exitCode).toBe(0);

    const node = await lab.node("k2");
    expect(node.metadata.uid).not.toBe(old.metadata.uid);
    expect(node.metadata.labels).toMatchObject({ tier: "gold", "node-role.kubernetes.io/infra": "" });
    expect(node.spec.taints).toContainEqual({ key: "infra", effect: "NoSchedule" });
    const machines = (await lab.admin.list(MACHINES)).filter(({ status }) => status?.nodeRef?.name === "k2");
    expect(machines.map(({ status }) => status.nodeRef.uid)).toEqual([node.metadata.uid]);
    await host.machine.stopKubelet();
  });

  const renewedAt = async (name) => (await lab.admin.get(`${LEASES}/${name}`))?.spec.renewTime;

  async function isRefusedAtStart({ machine }, address) {
    await machine.stopKubelet();
    await (await machine.startKubelet({ nodeIPs: [address] })).waitForOutput(/rollcall-revoked/, PATIENT);
    await machine.stopKubelet();
  }

  test("a blocked kubelet can write nothing, and its agent has it restarted when the block is undone", async () => {
    const host = await joined("k5", ["192.0.2.15"]);
    const agent = host.agent("run");
    await agent.waitForOutput(/^Registered/m);
    const marker = join(host.root, "run/rollcall/certificate-written");
    await rm(marker);
    expect((await lab.cli("block", "k5", "--yes")).stdout).toContain("k5 is cut off");
    await agent.waitForOutput(/Refused \(Blocked\)/);
    await isRefusedAtStart(host, "192.0.2.15");
    expect([await lab.node("k5"), existsSync(marker)]).toEqual([undefined, false]);

    await lab.cli("block", "k5", "--undo");
    // On a real host, systemd restarts kubelet when this file appears.
    await eventually(() => expect(existsSync(marker)).toBe(true));
    await host.startKubelet();
    await isReady("k5");
    await agent.stop();
    await host.machine.stopKubelet();
  });

  test("a replaced host that comes back can write nothing, and its successor rotates its certificate and writes on", async () => {
    const old = await joined("k3", ["192.0.2.13"]);
    await lab.cli("replace", "k3", "--serial=NEWK3", "--force", "--yes");
    expect(await old.register()).toMatchObject({ exitCode: 3, reason: "Blocked" });
    const fresh = await RealHost.create(network, { hostname: "k3", addresses: ["192.0.2.33"], serial: "NEWK3" });
    await fresh.join();
    await lab.phase("k3", "Joined", PATIENT.timeoutMs);
    await isRefusedAtStart(old, "192.0.2.13");
    expect((await lab.node("k3")).status.addresses[0].address).toBe("192.0.2.33");

    // Kubelet rotates only near a certificate's end, so it is given one that old, as if it had had it all along.
    const [notBefore, notAfter] = [-29, 1].map((days) => new Date(Date.now() + days * 86_400_000));
    const { cert, key } = lab.cluster.issueClientCertificate({ ...nodeSubject("k3"), notBefore, notAfter });
    const aged = { id: readCertificate(cert)!.credentialID, issuedAt: notBefore, expiresAt: notAfter };
    await lab.admin.patch(`${MACHINES}/k3`, {
      metadata: { annotations: { "rollcall.internal/certificates": JSON.stringify([aged]) } },
    });
    await fresh.machine.stopKubelet();
    await writeFile(pki(fresh, "client"), cert + key);
    await fresh.startKubelet();
    await eventually(
      async () => expect(Date.parse((await certificate(fresh, "client")).validTo)).toBeGreaterThan(+notAfter!),
      PATIENT,
    );
    await fresh.machine.stopKubelet();
    const before = await renewedAt("k3");
    await fresh.startKubelet();
    await eventually(async () => expect(await renewedAt("k3")).not.toBe(before), PATIENT);
    await fresh.machine.stopKubelet();
  });

  test("a host that boots with a new address gets a serving certificate for it, and releases the old one", async () => {
    const host = await joined("k4", ["192.0.2.14"]);
    await host.machine.inside.ipBatch(["address del 192.0.2.14/24 dev eth0", "address add 192.0.2.44/24 dev eth0"]);
    await host.chooseNodeIPs(["192.0.2.44"]);
    // A joined node's kubelet does not wait for the agent, so its CSR comes first.
    await host.startKubelet();
    await eventually(
      async () => expect(condition(await lab.hostObject("k4"), "Joined").reason).toBe("CertificateMismatch"),
      PATIENT,
    );
    expect((await host.register()).exitCode).toBe(0);
    await servesFor(host, "DNS:k4, IP Address:192.0.2.44");
    expect(await lab.addresses("k4")).toEqual(["InternalIP 192.0.2.44", "Hostname k4", "InternalDNS k4"]);
    await lab.joinedHost({ hostname: "k4b", addresses: ["192.0.2.14"] });
    await host.machine.stopKubelet();
  });

  test("after 60 days off, with no controller, recover brings back a pinned master and an agentless one", async () => {
    const masters = { "node-role.kubernetes.io/master": "" };
    const pinned = await joined("m1", ["192.0.2.21"]);
    const agentless = await RealHost.create(network, { hostname: "m2", addresses: ["192.0.2.22"] });
    const { cert, key } = lab.cluster.issueClientCertificate({
      commonName: "system:node:m2",
      groups: ["system:nodes"],
    });
    await agentless.machine.writeFiles({
      "var/lib/kubelet/pki/kubelet-client-current.pem": cert + key,
      "var/lib/kubelet/pki/kubelet-server-current.pem": "",
    });
    await lab.admin.create(NODES, { metadata: { name: "m2", labels: masters } });
    await lab.admin.patch(`${NODES}/m1`, { metadata: { labels: masters } });
    await lab.controller.process.stop();
    await expire(pinned, "m1");
    // By then Kubernetes has deleted the old CSRs, and the dates in the Host's status have passed.
    await lab.admin.delete(CSRS);
    const past = "2020-01-01T00:00:00Z";
    const status = { clientCertificateExpiresAt: past, servingCertificateExpiresAt: past };
    await lab.admin.patch(`${HOSTS}/m1/status`, { status });
    await expire(agentless, "m2");
    await rm(pki(agentless, "client"));
    const uids = async () =>
      [await lab.node("m1"), await lab.node("m2"), await lab.machine("m1")].map(({ metadata }) => metadata.uid);
    const before = await uids();

    await agentless.startKubelet();
    await eventually(async () => {
      const { stdout } = await lab.cli("recover", "--dry-run");
      expect(stdout).toMatch(/client certificate of m2:\n.*control-plane node.*\n.*nothing proves which host sent it/);
    }, PATIENT);
    const recover = startProcess(lab.cliCommand("recover", "--yes", "--timeout=90s"));
    await pinned.join();
    expect(await recover.exited).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining("The masters are back"),
    });
    expect(recover.stdout).not.toContain("certificate of m1");

    await Promise.all([isReady("m1"), isReady("m2")]);
    await servesFor(pinned, "DNS:m1, IP Address:192.0.2.21");
    await servesFor(agentless, "DNS:m2, IP Address:192.0.2.22");
    expect(await uids()).toEqual(before);
  });
});
