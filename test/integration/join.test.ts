import { X509Certificate } from "node:crypto";
import { lstat, readdir, readlink, stat } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ACCOUNTS, CSRS, HOSTS, LINKER, MACHINES, REQUESTS } from "../lab/cluster/paths.ts";
import { condition, startRollcall } from "../lab/cluster/rollcall.ts";
import { eventually } from "../lab/support/eventually.ts";

let lab;
beforeAll(async () => (lab = await startRollcall({ render: ["--machine-network=10.1.0.0/16,2001:db8::/64"] })));
afterAll(() => lab?.stop());

const CURRENT = "var/lib/kubelet/pki/kubelet-client-current.pem";

test("a listed host goes from nothing to a linked Node with both certificates", async () => {
  const host = await lab.listedHost({ hostname: "w01.example.test", addresses: ["10.1.9.1"] });
  await host.write({ "etc/ssh/ssh_host_ecdsa_key.pub": "ecdsa-sha2-nistp256 AAAAE2VjZHNh root@w01\n" });
  expect(await host.register()).toMatchObject({ exitCode: 0, stdout: "" });

  const certificate = new X509Certificate(await host.read(CURRENT));
  expect(certificate.subject).toBe("O=system:nodes\nCN=system:node:w01.example.test");
  expect((await lstat(join(host.root, CURRENT))).isSymbolicLink()).toBe(true);
  expect(await readlink(join(host.root, CURRENT))).toMatch(/^kubelet-client-\d{4}(-\d\d){5}\.pem$/);
  for (const secret of [CURRENT, "var/lib/rollcall/host-key.pem"]) {
    expect((await stat(join(host.root, secret))).mode & 0o777).toBe(0o600);
  }
  // With InternalDNS here, the stock approver would give this name's certificate to anyone.
  expect(await lab.addresses("w01")).toEqual(["InternalIP 10.1.9.1", "Hostname w01.example.test"]);

  const serving = await host.kubelet.start();
  expect(new X509Certificate(serving.cert).subjectAltName).toBe("DNS:w01.example.test, IP Address:10.1.9.1");
  const { status } = await lab.phase("w01", "Joined");
  expect(status).toMatchObject({ nodeName: "w01.example.test", admittedBy: "Serial", addresses: ["10.1.9.1"] });
  expect(status.keyFingerprint).toBe(await host.fingerprint());

  const [machine, node] = [await lab.machine("w01"), await lab.node("w01.example.test")];
  expect(machine.status.nodeRef).toEqual({ kind: "Node", name: "w01.example.test", uid: node.metadata.uid });
  expect(await lab.addresses("w01")).toContain("InternalDNS w01.example.test");
  expect(machine.status.phase).toBeUndefined();
  expect(node.metadata.annotations["machine.openshift.io/machine"]).toBe("openshift-machine-api/w01");
  expect(machine.metadata.annotations).toMatchObject({
    [`${LINKER}/internal-ip`]: "10.1.9.1",
    [`${LINKER}/hostname`]: "w01.example.test",
    "rollcall.internal/ssh-host-keys": "ecdsa-sha2-nistp256 AAAAE2VjZHNh",
  });
  expect(JSON.parse(machine.metadata.annotations["rollcall.internal/inventory"]).memoryBytes).toBeGreaterThan(0);
  expect(JSON.stringify([machine, node])).not.toContain(host.serial);
  await eventually(async () => expect((await lab.events("w01")).map(({ reason }) => reason)).toContain("Admitted"));
});

test("a dual-stack host joins with the bootstrap node's certificate, and its IPv6 address is made canonical", async () => {
  const credential = await lab.cluster.bootstrapCredential("certificate");
  await lab.joinedHost({ hostname: "w02", addresses: ["2001:DB8:0::2", "10.1.9.2"], credential });
  const addresses = ["InternalIP 2001:db8::2", "InternalIP 10.1.9.2", "Hostname w02", "InternalDNS w02"];
  expect(await lab.addresses("w02")).toEqual(addresses);
  const [csr] = (await lab.admin.list(CSRS)).filter(({ spec }) => spec.username.endsWith(":rollcall-hosts:w02"));
  expect(csr.status.conditions[0]).toMatchObject({ type: "Approved", message: expect.stringContaining("Host w02") });
});

test("an unlisted host gets no Machine or account, and the operator is told once", async () => {
  const stranger = await lab.host({ hostname: "x99" });
  for (let round = 0; round < 2; round++) {
    expect(await stranger.register()).toMatchObject({ exitCode: 3, reason: "NotListed" });
  }
  expect(await lab.machine("x99")).toBeUndefined();
  expect(await lab.admin.get(`${ACCOUNTS}/x99`)).toBeUndefined();
  expect(await stranger.read("run/rollcall/status")).toMatch(
    /^Rollcall: Refused \(NotListed\)\n.*x99\n {2}key SHA256:/,
  );
  const request = (await lab.admin.list(REQUESTS)).find(({ status }) => status?.nodeName === "x99");
  expect(condition(request, "Admitted")).toMatchObject({ status: "False", reason: "NotListed" });
  await eventually(async () =>
    expect(await lab.events("x99")).toMatchObject([{ type: "Warning", reason: "NotListed" }]),
  );
  expect(await lab.controller.metric('rollcall_refusals_total{reason="NotListed"}')).toBe(2);
});

test("a waiting host joins as soon as it is listed", async () => {
  const host = await lab.host({ hostname: "w03" });
  const agent = host.agent("once");
  await agent.waitForOutput(/NotListed/);
  await lab.list("w03", { match: { serial: host.serial.toLowerCase() } });
  expect((await agent.exited).exitCode).toBe(0);
});

test("a second check-in changes no Host, Machine, Node or certificate", async () => {
  const host = await lab.joinedHost({ hostname: "w04" });
  const state = async () => ({
    objects: [await lab.hostObject("w04"), await lab.machine("w04"), await lab.node("w04")],
    files: await readdir(join(host.root, "var/lib/kubelet/pki")),
  });
  const before = await state();
  expect((await host.register()).exitCode).toBe(0);
  expect(await state()).toEqual(before);
});

test("a Bastion is registered, and gets no certificate", async () => {
  const host = await lab.listedHost({ hostname: "b01", addresses: ["10.1.9.5"] }, { role: "Bastion" });
  expect((await host.register()).exitCode).toBe(0);
  await lab.phase("b01", "Joined");
  expect(await lab.addresses("b01")).toEqual(["InternalIP 10.1.9.5", "Hostname b01"]);
  await expect(host.read(CURRENT)).rejects.toThrow(/ENOENT/);
});

test("oc get shows who a host is and why it waits", async () => {
  const table = async (path) => {
    const headers = { accept: "application/json;as=Table;v=v1;g=meta.k8s.io" };
    const { body } = await lab.admin.request("GET", path, undefined, { headers });
    return body.rows.map(({ cells }) =>
      Object.fromEntries(cells.map((cell, i) => [body.columnDefinitions[i].name, cell])),
    );
  };
  await lab.list("w09", { match: { serial: "NEVER1" } });
  await lab.phase("w09", "Listed");
  expect(await table(HOSTS)).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ Name: "w01", Phase: "Joined", Node: "w01.example.test", Address: "10.1.9.1" }),
      expect.objectContaining({ Name: "w09", Phase: "Listed", Reason: "NeverHeardFrom" }),
    ]),
  );
  expect(await table(REQUESTS)).toContainEqual(
    expect.objectContaining({ Node: "x99", Reason: "NotListed", Key: expect.stringMatching(/^SHA256:/) }),
  );
});

test("the controller's log is JSON, and holds no token, key or serial", () => {
  const { stderr } = lab.controller.process;
  for (const line of stderr.trim().split("\n")) expect(JSON.parse(line)).toHaveProperty("message");
  expect(stderr).toContain("pinned SHA256:");
  expect(stderr).not.toMatch(/eyJ|PRIVATE KEY|LAB1\d{3}|"level":"error"/);
});

test("a check-in creates no Role or binding, unless somebody has deleted one", async () => {
  const host = await lab.joinedHost({ hostname: "w31" });
  const creates = async () => {
    const counts = await lab.cluster.apiRequestCounts();
    return [counts["POST roles"], counts["POST rolebindings"]];
  };
  const [roles, bindings] = await creates();
  expect((await host.register()).exitCode).toBe(0);
  expect(await creates()).toEqual([roles, bindings]);

  const rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/openshift-machine-api";
  for (const kind of ["roles", "rolebindings"]) await lab.admin.delete(`${rbac}/${kind}/rollcall:host:w31`);
  expect((await host.register()).exitCode).toBe(0);
  expect(await creates()).toEqual([roles + 1, bindings + 1]);
});

test("a listed host's Role and binding are made ahead, give nobody anything, and go with its Host", async () => {
  const binding = "/apis/rbac.authorization.k8s.io/v1/namespaces/openshift-machine-api/rolebindings/rollcall:host:";
  const [host] = await Promise.all([lab.listedHost({ hostname: "w32" }), lab.list("w33", {}), lab.list("w34", {})]);
  for (const name of ["w32", "w33", "w34"]) {
    await eventually(async () => expect(await lab.admin.get(binding + name)).toBeDefined());
  }
  for (const path of [`${ACCOUNTS}/w32`, `${MACHINES}/w32`]) expect(await lab.admin.get(path)).toBeUndefined();

  const before = await lab.cluster.apiRequestCounts();
  expect((await host.register()).exitCode).toBe(0);
  const after = await lab.cluster.apiRequestCounts();
  for (const call of ["POST roles", "POST rolebindings"]) expect(after[call]).toBe(before[call]);

  await lab.admin.delete(`${HOSTS}/w33`);
  await lab.admin.patch(`${HOSTS}/w34`, { spec: { blocked: true } });
  for (const name of ["w33", "w34"]) {
    await eventually(async () => expect(await lab.admin.get(binding + name)).toBeUndefined());
  }
  await expect(lab.admin.get(`${binding}w32`)).resolves.toBeDefined();
});
