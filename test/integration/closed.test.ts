/** What the holder of the bootstrap credential, and an admitted host with its own token, cannot do. */
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { generateKey, pointOf } from "../../src/pki/keys.ts";
import { openGrant } from "../../src/pki/sealed-grant.ts";
import { ACCOUNTS, CONFIG, CSRS, HOSTS, LINKER, MACHINES, NODES, REQUESTS } from "../lab/cluster/paths.ts";
import { condition, startRollcall } from "../lab/cluster/rollcall.ts";
import { answerTo, apply, bootstrapClient, clientOfHost, resealed, signed } from "../lab/hosts/applicant.ts";
import { fileCsr, nodeSubject } from "../lab/stand-ins/kubelet-csrs.ts";
import { eventually } from "../lab/support/eventually.ts";

const VIP = "10.1.0.250";
let lab, bootstrap, evil, evilClient;
beforeAll(async () => {
  lab = await startRollcall({
    render: ["--machine-network=10.1.0.0/16", `--reserved-network=${VIP}`, "--domain=example.test"],
  });
  bootstrap = await bootstrapClient(lab);
  await lab.joinedHost({ hostname: "master-0", addresses: ["10.1.9.10"], serial: "MASTER0" });
  await lab.list("w08", { match: { serial: "NOTYET8" } });
  evil = await lab.joinedHost({ hostname: "evil", addresses: ["10.1.9.66"] });
  evilClient = await clientOfHost(lab, evil, "evil");
});
afterAll(() => lab?.stop());

const statusOf = async (client, ...request) => (await client.request(...request)).status;
const csrVerdict = (name) =>
  eventually(async () => ({ ...(await lab.admin.get(`${CSRS}/${name}`)).status.conditions[0] }));

describe.each(["the bootstrap credential", "an admitted host"])("%s", (who) => {
  const client = () => (who === "an admitted host" ? evilClient : bootstrap);

  test("cannot read the inventory, the policy, requests or another Machine", async () => {
    const paths = [
      HOSTS,
      `${HOSTS}/evil`,
      CONFIG,
      REQUESTS,
      `${REQUESTS}?watch=1`,
      MACHINES,
      `${MACHINES}?watch=1`,
      `${MACHINES}/master-0`,
      NODES,
    ];
    for (const path of paths) expect([path, await statusOf(client(), "GET", path)]).toEqual([path, 403]);
  });

  test("cannot change another Machine, any status, a Host or a Node, or mint a token", async () => {
    const patch = { metadata: { annotations: { [`${LINKER}/hostname`]: "x" } } };
    for (const path of [
      `${MACHINES}/master-0`,
      `${MACHINES}/evil/status`,
      `${HOSTS}/evil`,
      `${HOSTS}/evil/status`,
      `${NODES}/evil`,
    ]) {
      expect([path, await statusOf(client(), "PATCH", path, patch)]).toEqual([path, 403]);
    }
    const ownerReferences = [{ apiVersion: "v1", kind: "Node", name: "x", uid: "1" }];
    expect(await statusOf(client(), "PATCH", `${MACHINES}/evil`, { metadata: { ownerReferences } })).toBe(403);
    expect(await statusOf(client(), "DELETE", `${MACHINES}/evil`)).toBe(403);
    expect(await statusOf(client(), "POST", `${ACCOUNTS}/master-0/token`, { spec: {} })).toBe(403);
    const { name } = await fileCsr(bootstrap, "client", nodeSubject("w08"));
    expect(await statusOf(client(), "PATCH", `${CSRS}/${name}/approval`, { status: {} })).toBe(403);
  });
});

describe("the bootstrap credential", () => {
  test("cannot be admitted as a master, even with its serial, and the operator sees that once", async () => {
    const held = async () => [
      (await lab.hostObject("master-0")).status.keyFingerprint,
      (await lab.machine("master-0")).status,
      (await lab.node("master-0")).metadata.uid,
    ];
    const before = await held();
    const stranger = await lab.host({ hostname: "master-0", serial: "MASTER0", addresses: [VIP] });
    for (let round = 0; round < 2; round++)
      expect(await stranger.register()).toMatchObject({ exitCode: 3, reason: "NameTaken" });
    const refusals = async () => (await lab.events("master-0")).filter(({ type }) => type === "Warning");
    const reasons = async () => (await refusals()).map(({ reason }) => reason).toSorted();
    await eventually(async () => expect(await reasons()).toEqual(["IdentityContested", "NameTaken"]));
    expect(await held()).toEqual(before);
  });

  test("cannot file as a node, or answer its own request", async () => {
    const forged = await signed({ nodeName: "master-0", requester: "system:node:master-0" });
    await expect(bootstrap.create(REQUESTS, forged.object)).rejects.toThrow(/422.*spec.requester must be the caller/);
    const { object } = await signed({ nodeName: "x1" });
    const created = await bootstrap.create(REQUESTS, { ...object, status: { sealedToken: "mine" } });
    expect(created.status).toBeUndefined();
    expect(await statusOf(bootstrap, "PATCH", `${REQUESTS}/${object.metadata.name}/status`, { status: {} })).toBe(403);
  });

  test("gains nothing by replaying a request", async () => {
    await lab.list("r1", { match: { serial: "REPLAY1" } });
    await lab.phase("r1", "Listed");
    const { object, replyKey } = await signed({ nodeName: "r1", serial: "REPLAY1" }, bootstrap);
    expect((await openGrant((await answerTo(bootstrap, object)).sealedToken, replyKey)).host).toBe("r1");

    const renamed = { ...object, metadata: { ...object.metadata, name: "0".repeat(32) } };
    expect(await answerTo(bootstrap, renamed)).toEqual({
      conditions: [expect.objectContaining({ reason: "InvalidRequest" })],
    });
    await lab.admin.delete(`${REQUESTS}/${object.metadata.name}`);
    const { sealedToken } = await answerTo(bootstrap, object);
    await expect(openGrant(sealedToken, generateKey())).rejects.toThrow(/decryption/);
  });

  test("cannot put its own reply key into somebody's request", async () => {
    // Only the controller can open a request, so this goes further than the bootstrap credential could.
    const { object } = await signed({ nodeName: "w08", serial: "NOTYET8" }, bootstrap);
    object.spec.request = await resealed(lab, object.spec.request, (signature, payload) => {
      return `${signature}\n${JSON.stringify({ ...JSON.parse(payload), replyKey: pointOf(generateKey()) })}`;
    });
    expect((await answerTo(bootstrap, object)).conditions[0].message).toMatch(/signature verification failed/);
    expect((await lab.hostObject("w08")).status.keyFingerprint).toBeUndefined();
  });

  test("gets no certificate for a host that is admitted but has no Node yet", async () => {
    const host = await lab.listedHost({ hostname: "w09" });
    expect((await host.register()).exitCode).toBe(0);
    const { name } = await fileCsr(bootstrap, "client", nodeSubject("w09"));
    // A later CSR has been dealt with, so the controller has seen this one.
    await csrVerdict((await fileCsr(evilClient, "client", nodeSubject("w09"))).name);
    expect((await lab.admin.get(`${CSRS}/${name}`)).status).toEqual({});
    expect((await lab.addresses("w09")).join()).not.toContain("InternalDNS");
  });

  test("cannot store more than a small request", async () => {
    const junk = Object.fromEntries(Array.from({ length: 5000 }, (_, index) => [`f:junk${index}`, {}]));
    const entry = {
      manager: "x",
      operation: "Apply",
      apiVersion: "rollcall.internal/v1alpha1",
      fieldsType: "FieldsV1",
    };
    const padded = [
      { annotations: { pad: "x".repeat(200_000) } },
      { labels: { pad: "x" } },
      { finalizers: ["example.test/forever"] },
      { managedFields: [{ ...entry, fieldsV1: { "f:spec": junk } }] },
      { managedFields: [{ ...entry, fieldsV1: { "f:spec": { "f:other": junk } } }] },
      { name: "guessable" },
    ];
    for (const metadata of padded) {
      const { object } = await signed({ nodeName: "x2" });
      const { status, body } = await bootstrap.request("POST", REQUESTS, {
        ...object,
        metadata: { ...object.metadata, ...metadata },
      });
      expect([status, body.message]).toEqual([422, expect.stringContaining("rollcall-join-requests")]);
    }
    const { object } = await signed({ nodeName: "x2" });
    object.spec.request = "x".repeat(9000);
    await expect(bootstrap.create(REQUESTS, object)).rejects.toThrow(/spec.request: Too long/);
  });
});

describe("an admitted host", () => {
  const claim = (annotations) =>
    evilClient.patch(`${MACHINES}/evil`, {
      metadata: {
        annotations: Object.fromEntries(Object.entries(annotations).map(([key, value]) => [`${LINKER}/${key}`, value])),
      },
    });
  const HONEST = { "internal-ip": "10.1.9.66", hostname: "evil", "internal-dns": null };

  test("cannot be admitted as another host with its own key", async () => {
    const other = await clientOfHost(lab, evil, "w08");
    expect(await statusOf(other, "GET", `${MACHINES}/evil`)).toBe(200);
    expect((await lab.hostObject("w08")).status.keyFingerprint).toBeUndefined();
    expect(await statusOf(evilClient, "POST", REQUESTS, (await signed({ nodeName: "w08" })).object)).toBe(403);
  });

  const hugeFields = {
    "f:metadata": { "f:annotations": Object.fromEntries(Array.from({ length: 5000 }, (_, i) => [`f:j${i}`, {}])) },
  };
  const owner = {
    manager: "x",
    operation: "Apply",
    apiVersion: "machine.openshift.io/v1beta1",
    fieldsType: "FieldsV1",
  };
  // Most of these would also break the rule on managedFields, so each names the rule that must stop it.
  const [SPEC, METADATA, ANNOTATIONS] = [
    "Machine's spec",
    "labels, finalizers or owners",
    "only the agent's annotations",
  ];
  const annotated = (annotations) => ({ metadata: { annotations } });
  const ownedAs = (fieldsV1) => ({ metadata: { managedFields: [{ ...owner, fieldsV1 }] } });
  test.each([
    ["spec labels", SPEC, { spec: { metadata: { labels: { "node-role.kubernetes.io/master": "" } } } }],
    ["spec taints", SPEC, { spec: { taints: [{ key: "a", effect: "NoExecute" }] } }],
    ["providerID", SPEC, { spec: { providerID: "x" } }],
    ["labels", METADATA, { metadata: { labels: { a: "b" } } }],
    ["finalizers", METADATA, { metadata: { finalizers: ["example.test/x"] } }],
    ["pin", ANNOTATIONS, annotated({ "rollcall.internal/pin": "{}" })],
    ["marker", ANNOTATIONS, annotated({ "rollcall.internal/host": null })],
    ["phase", ANNOTATIONS, annotated({ [`${LINKER}/manage-phase`]: "true" })],
    ["external address", ANNOTATIONS, annotated({ "rollcall.internal/external-ip": "10.1.9.67" })],
    ["annotation's size limit", "holds at most", annotated({ [`${LINKER}/hostname`]: "x".repeat(5000) })],
    ["managedFields", "its own managedFields", ownedAs(hugeFields)],
    ["managedFields of the spec", "its own managedFields", ownedAs({ "f:spec": hugeFields })],
  ])("cannot change its Machine's %s", async (_, rule, patch) => {
    const { status, body } = await evilClient.request("PATCH", `${MACHINES}/evil`, patch);
    expect([status, body.message]).toEqual([
      422,
      expect.stringMatching(`rollcall-machines.*denied request: .*${rule}`),
    ]);
  });

  test("cannot slip a status in with its annotations", async () => {
    const before = await lab.addresses("evil");
    await evilClient.patch(`${MACHINES}/evil`, { status: { addresses: [{ type: "InternalIP", address: VIP }] } });
    expect(await lab.addresses("evil")).toEqual(before);
  });

  test.each([
    [{ "internal-ip": VIP }, "AddressReserved"],
    [{ "internal-ip": "10.128.0.5" }, "AddressReserved"],
    [{ "internal-ip": "127.0.0.1" }, "AddressReserved"],
    [{ "internal-ip": "169.254.0.2" }, "AddressReserved"],
    [{ "internal-ip": "224.0.0.1" }, "AddressReserved"],
    [{ "internal-ip": `::ffff:${VIP}` }, "AddressReserved"],
    [{ "internal-ip": "10.2.0.1" }, "AddressOutsideNetworks"],
    [{ "internal-ip": "10.1.9.10" }, "AddressInUse"],
    [{ "internal-ip": "10.1.9.66,10.1.9.67" }, "InvalidClaim"],
    [{ "internal-ip": "10.1.9.066" }, "InvalidClaim"],
    [{ "internal-ip": null }, "InvalidClaim"],
    [{ hostname: "evil\n\u001b[31m" }, "InvalidClaim"],
    [{ hostname: "master-0" }, "NameMismatch"],
    [{ "internal-dns": "master-0.example.test" }, "NameMismatch"],
    [{ "internal-dns": "api.lab.example.test" }, "NameMismatch"],
    [{ "internal-dns": "evil.apps.lab.example.test" }, "NameReserved"],
    [{ "internal-dns": "evil.default.svc" }, "NameReserved"],
    [{ "internal-dns": "evil.elsewhere.test" }, "NameOutsideDomains"],
  ])("cannot claim %j: %s, and its last good status stays", async (annotations, reason) => {
    await claim({ ...HONEST, ...annotations });
    const refused = await eventually(async () => {
      const machine = await lab.machine("evil");
      expect(condition(machine, "AddressesValid")).toMatchObject({
        status: "False",
        reason,
        message: expect.stringMatching(/^[ -~]+$/),
      });
      return machine;
    });
    expect(refused.status.addresses.map(({ address }) => address)).toEqual(["10.1.9.66", "evil", "evil"]);
    await eventually(async () =>
      expect(
        (await lab.events("evil")).filter(
          (event) => event.reason === reason && event.involvedObject.kind === "Machine",
        ),
      ).toHaveLength(1),
    );
    await claim(HONEST);
    await eventually(async () => expect(condition(await lab.machine("evil"), "AddressesValid")).toBeUndefined());
  });

  test("cannot take the name of a Host that has not come yet", async () => {
    await lab.list("evil.b.example.test", {});
    await lab.phase("evil.b.example.test", "Listed");
    await claim({ "internal-dns": "evil.b.example.test" });
    await eventually(async () =>
      expect(condition(await lab.machine("evil"), "AddressesValid")?.reason).toBe("NameInUse"),
    );
    await claim(HONEST);
  });

  test.each([
    ["another node", "client", nodeSubject("master-0"), "NameMismatch"],
    ["a second name of its own", "client", nodeSubject("evil.example.test"), "NameMismatch"],
    [
      "another group",
      "client",
      { commonName: "system:node:evil", groups: ["system:nodes", "system:monitoring"] },
      "InvalidCSR",
    ],
    ["alternative names", "client", { ...nodeSubject("evil"), dnsNames: ["master-0"] }, "InvalidCSR"],
    ["serving", "serving", { ...nodeSubject("evil"), dnsNames: ["evil"] }, "WrongRequester"],
  ])("is denied a certificate for %s", async (_, purpose, subject, reason) => {
    const { name } = await fileCsr(evilClient, purpose, subject);
    expect(await csrVerdict(name)).toMatchObject({ type: "Denied", reason });
  });

  test("is denied a certificate with more usages or a second request behind the first, and gets none from another signer", async () => {
    const other = await fileCsr(evilClient, "client", nodeSubject("evil"), {
      signerName: "kubernetes.io/kube-apiserver-client",
    });
    const { request } = (
      await lab.admin.get(`${CSRS}/${(await fileCsr(bootstrap, "client", nodeSubject("evil"))).name}`)
    ).spec;
    const specs = [
      [{ usages: ["digital signature", "client auth", "server auth"] }, "InvalidCSR"],
      [{ request: btoa(atob(request) + atob(request)) }, "InvalidCSR"],
      [{ request: btoa(atob(request) + "#".repeat(20_000)) }, "InvalidCSR"],
    ];
    for (const [spec, reason] of specs) {
      const { name } = await fileCsr(evilClient, "client", nodeSubject("evil"), spec);
      expect(await csrVerdict(name)).toMatchObject({ type: "Denied", reason });
    }
    expect((await lab.admin.get(`${CSRS}/${other.name}`)).status).toEqual({});
    expect(lab.controller.process.stderr).not.toContain('"level":"error"');
  });

  test("gets no serving certificate for a name or an address that is not its own, even through its kubelet", async () => {
    const pem = await evil.read("var/lib/kubelet/pki/kubelet-client-current.pem");
    const kubelet = lab.cluster.clientFor({ cert: pem, key: pem });
    const own = { ...nodeSubject("evil"), dnsNames: ["evil"], ipAddresses: ["10.1.9.66"] };
    // What a kubelet writes on its own Node counts for nothing.
    await evil.kubelet.setAddresses(["10.1.9.66", VIP]);
    const greedy = [
      { ipAddresses: ["10.1.9.66", VIP] },
      { ipAddresses: ["10.1.9.10"] },
      { dnsNames: ["evil", "master-0"] },
    ];
    const filed = await Promise.all(greedy.map((more) => fileCsr(kubelet, "serving", { ...own, ...more })));
    await (await fileCsr(kubelet, "serving", own)).issued();
    for (const { name } of filed) expect((await lab.admin.get(`${CSRS}/${name}`)).status).toEqual({});
    await eventually(async () =>
      expect((await lab.events("evil")).map(({ reason }) => reason)).toContain("CertificateMismatch"),
    );
    kubelet.close();
  });

  test("cannot use a CSR from an account that it has lost", async () => {
    await lab.controller.process.stop();
    const { name } = await fileCsr(evilClient, "client", nodeSubject("evil"));
    const { metadata } = await lab.admin.get(`${ACCOUNTS}/evil`);
    await lab.admin.delete(`${ACCOUNTS}/evil`);
    await lab.admin.create(ACCOUNTS, { metadata: { name: "evil", annotations: metadata.annotations } });
    await lab.startController();
    expect(await csrVerdict(name)).toMatchObject({ type: "Denied", reason: "WrongRequester" });
  });
});

describe("while a policy is not enforced", () => {
  const BINDINGS = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings";
  async function without(policy, during) {
    const { spec } = await lab.admin.get(`${BINDINGS}/${policy}`);
    await lab.admin.delete(`${BINDINGS}/${policy}`);
    await during();
    await lab.admin.create(BINDINGS, { metadata: { name: policy }, spec });
    await lab.policiesEnforced();
  }

  test("no token is issued, and a waiting host joins once it is back", async () => {
    const key = generateKey();
    await lab.list("u1", { match: { serial: "UNSAFE1" } });
    const host = await lab.listedHost({ hostname: "u2" });
    let agent;
    await without("rollcall-machines", async () => {
      await eventually(async () =>
        expect(await apply(bootstrap, { nodeName: "u1", serial: "UNSAFE1", key })).toMatchObject({
          reason: "PolicyNotEnforced",
          token: undefined,
        }),
      );
      agent = host.agent("once");
      await agent.waitForOutput(/PolicyNotEnforced/);
      expect(await lab.machine("u2")).toBeUndefined();
    });
    expect((await agent.exited).exitCode).toBe(0);
  });

  test("a requester that was forged while no controller looked is never believed", async () => {
    await lab.admin.create(NODES, { metadata: { name: "master-1" } });
    await lab.controller.process.stop();
    const { object } = await signed({ nodeName: "master-1", requester: "system:node:master-1" });
    await without("rollcall-join-requests", () => eventually(() => bootstrap.create(REQUESTS, object)));
    await lab.startController();
    await eventually(async () => expect(await lab.admin.get(`${REQUESTS}/${object.metadata.name}`)).toBeUndefined());
    expect(await lab.hostObject("master-1")).toBeUndefined();
  });
});
