/** What a stored JoinRequest gives away, to whom, and how the key that seals it is kept. */
import { createHmac } from "node:crypto";
import { afterAll, beforeAll, expect, test } from "vitest";
import { readJoinKey } from "../../src/pki/join-key.ts";
import { pointOf } from "../../src/pki/keys.ts";
import { REQUESTS } from "../lab/cluster/paths.ts";
import { bundle, startRollcall } from "../lab/cluster/rollcall.ts";
import { bootstrapClient, JOIN_KEY_SECRET, PUBLISHED_KEY, publishedKey } from "../lab/hosts/applicant.ts";
import { Release } from "../lab/release/release.ts";
import { eventually } from "../lab/support/eventually.ts";
import { runProcess } from "../lab/support/processes.ts";

const SECRETS = "/api/v1/namespaces/rollcall/secrets";
const RBAC = "/apis/rbac.authorization.k8s.io/v1";
const JOIN_SECRET = "the-join-secret-of-this-host";

let lab, bootstrap;
beforeAll(async () => {
  lab = await startRollcall({ controller: false });
  bootstrap = await bootstrapClient(lab);
});
afterAll(() => lab?.stop());

const statusOf = async (client, method, path, body?) => (await client.request(method, path, body)).status;
const requestsOf = async (name) => (await lab.admin.list(REQUESTS)).filter(({ status }) => status?.nodeName === name);

/** An object's text, with whatever in it is base64 decoded at each alignment, twice over. */
function readable(object): string {
  const decoded = (text: string) =>
    (text.match(/[\w+/-]{8,}/g) ?? [])
      .flatMap((run) => [0, 1, 2, 3].map((skip) => Buffer.from(run.slice(skip), "base64").toString("latin1")))
      .join("\n");
  const text = JSON.stringify(object);
  return [text, decoded(text), decoded(decoded(text))].join("\n");
}

async function hostWithSecret(hostname, options = {}) {
  const host = await lab.host({ hostname, serial: `SERIAL-OF-${hostname.toUpperCase()}`, ...options });
  await host.write({ "etc/rollcall/join-secret": JOIN_SECRET });
  return host;
}

function keysAgree() {
  return eventually(async () => {
    const key = readJoinKey(await lab.admin.get(JOIN_KEY_SECRET))!;
    expect(await publishedKey(bootstrap)).toEqual(pointOf(key.privateKey));
    return key.fingerprint;
  });
}

test("an agent files nothing until a controller has published a key, and then joins", async () => {
  const agent = (await lab.listedHost({ hostname: "w01" })).agent("once");
  await agent.waitForOutput(/AwaitingController.*no join key/);
  expect(await lab.admin.list(REQUESTS)).toEqual([]);
  await lab.startController();
  expect((await agent.exited).exitCode).toBe(0);
});

test("a stored request shows no secret, serial or UUID, nor their lengths", async () => {
  const [host, plain] = [await hostWithSecret("x01"), await lab.host({ hostname: "x02", serial: "S2" })];
  for (const one of [host, plain]) expect((await one.register()).reason).toBe("NotListed");
  const [[listed], [other]] = [await requestsOf("x01"), await requestsOf("x02")];
  const stored = await bootstrap.get(`${REQUESTS}/${listed.metadata.name}`);
  const visible = readable([stored, await lab.events("x01"), lab.controller.process.stderr]);
  expect(visible).toContain('"sub":"x01"');
  for (const hidden of [JOIN_SECRET, host.serial, host.uuid, '"jwk"']) expect(visible).not.toContain(hidden);
  expect(Object.keys(stored.status).toSorted()).toEqual(["address", "conditions", "keyFingerprint", "nodeName"]);
  expect(stored.spec.request).toHaveLength(other.spec.request.length);
});

test("a Machine's copy of the pin is no means to try serials", async () => {
  const host = await lab.joinedHost({ hostname: "w02" });
  const { pin } = JSON.parse((await lab.machine("w02")).metadata.annotations["rollcall.internal/pin"]);
  // HMAC hashes a key that is longer than a block, which made release 0.1.0's key the fingerprint.
  const tried = createHmac("sha256", Buffer.from(pin.keyFingerprint.slice("SHA256:".length), "base64"))
    .update(JSON.stringify([host.serial, host.uuid]))
    .digest("base64url");
  expect(pin.hardwareDigests).toEqual([expect.not.stringContaining(tried.slice(0, 22))]);
});

test("no host can read the key or publish another, and the controller can touch no other Secret", async () => {
  const node = lab.cluster.clientFor(
    lab.cluster.issueClientCertificate({ commonName: "system:node:w02", groups: ["system:nodes"] }),
  );
  const account = lab.cluster.clientFor({ token: await lab.cluster.serviceAccountToken("rollcall-hosts", "w02") });
  const controller = lab.cluster.clientFor({ token: await lab.cluster.serviceAccountToken("rollcall", "controller") });
  for (const client of [node, account, controller]) lab.onStop(() => client.close());
  const named = (name) => ({ metadata: { name } });
  for (const client of [bootstrap, node, account]) {
    expect(await statusOf(client, "GET", JOIN_KEY_SECRET)).toBe(403);
    for (const method of ["PUT", "PATCH", "DELETE"]) {
      expect(await statusOf(client, method, PUBLISHED_KEY, method === "DELETE" ? undefined : named("join-key"))).toBe(
        403,
      );
    }
    expect(await statusOf(client, "POST", PUBLISHED_KEY.replace("/join-key", ""), named("join-key"))).toBe(403);
  }
  await lab.admin.create(SECRETS, named("other"));
  for (const path of [SECRETS, `${SECRETS}/other`, `${SECRETS}?fieldSelector=metadata.name%3Dother`]) {
    expect(await statusOf(controller, "GET", path)).toBe(403);
  }
  expect(await statusOf(controller, "POST", SECRETS, named("another"))).toBe(403);
});

test("an operator sees the serial, also before the controller answers, and a mere reader of requests does not", async () => {
  const rules = [
    { apiGroups: ["rollcall.internal"], resources: ["*"], verbs: ["*"] },
    {
      apiGroups: ["machine.openshift.io", "config.openshift.io", "certificates.k8s.io"],
      resources: ["*"],
      verbs: ["get", "list"],
    },
    { apiGroups: [""], resources: ["nodes", "configmaps"], verbs: ["get", "list"] },
  ];
  await lab.admin.create(`${RBAC}/clusterroles`, { metadata: { name: "reader" }, rules });
  await lab.admin.create("/api/v1/namespaces/default/serviceaccounts", { metadata: { name: "reader" } });
  await lab.admin.create(`${RBAC}/clusterrolebindings`, {
    metadata: { name: "reader" },
    roleRef: { kind: "ClusterRole", name: "reader" },
    subjects: [{ kind: "ServiceAccount", namespace: "default", name: "reader" }],
  });
  const kubeconfig = await lab.cluster.kubeconfigFor({
    token: await lab.cluster.serviceAccountToken("default", "reader"),
  });
  const asReader = (...args) =>
    runProcess([process.execPath, bundle("rollcall"), `--kubeconfig=${kubeconfig}`, ...args]);
  expect((await lab.cli("explain", "x01")).stdout).toContain("serial SERIAL-OF-X01");
  const { stdout } = await asReader("explain", "x01");
  expect(stdout).toMatch(/x01, key SHA256:.*serial hidden[^]*NotListed/);
  expect(stdout).not.toContain("SERIAL-OF");
  expect((await asReader("approve", "x01")).stdout).toMatch(/^Approved x01, key SHA256:.*serial hidden/);

  await lab.controller.process.stop();
  const agent = (await hostWithSecret("x03")).agent("once");
  await agent.waitForOutput(/AwaitingController.*no answer/);
  expect((await lab.cli("explain", "x03")).stdout).toContain("serial SERIAL-OF-X03");
  expect((await lab.cli("approve", "x03")).stdout).toContain("serial SERIAL-OF-X03");
  const before = await keysAgree();
  await lab.startController();
  expect((await agent.exited).exitCode).toBe(0);
  expect(await keysAgree()).toBe(before);
});

test("a key that is deleted, damaged or restored mends itself, and a host that waits files again", async () => {
  const host = await lab.host({ hostname: "x04" });
  const agent = host.agent("once");
  await agent.waitForOutput(/NotListed/);
  const [original, backup, published] = await Promise.all([
    keysAgree(),
    lab.admin.get(JOIN_KEY_SECRET),
    lab.admin.get(PUBLISHED_KEY),
  ]);
  const changesFrom = (old) => eventually(async () => (expect(await keysAgree()).not.toBe(old), keysAgree()));

  await lab.admin.delete(JOIN_KEY_SECRET);
  const second = await changesFrom(original);
  await lab.admin.patch(PUBLISHED_KEY, { data: published.data });
  expect(await keysAgree()).toBe(second);
  await lab.admin.delete(PUBLISHED_KEY);
  expect(await keysAgree()).toBe(second);
  await lab.admin.patch(JOIN_KEY_SECRET, { data: { "key.pem": btoa("damaged") } });
  const third = await changesFrom(second);
  await eventually(async () => expect((await lab.cli("explain", "x04")).stdout).toContain(host.serial));
  await lab.admin.patch(JOIN_KEY_SECRET, { data: backup.data });
  expect(await changesFrom(third)).toBe(original);

  await lab.list("x04", { match: { serial: host.serial } });
  expect((await agent.exited).exitCode).toBe(0);
});

test("an agent of 0.1.0 is refused as outdated, what it sent is erased, and its node stays", async () => {
  const release = await Release.on(lab);
  const [joined, fresh] = [await lab.joinedHost({ hostname: "w03" }), await hostWithSecret("x05")];
  const before = [await lab.node("w03"), (await lab.hostObject("w03")).status.keyFingerprint];
  for (const host of [joined, fresh]) expect((await release.register(host)).reason).toBe("AgentOutdated");
  await eventually(async () => {
    const refused = (await lab.admin.list(REQUESTS)).filter(
      ({ status }) => status?.conditions[0].reason === "AgentOutdated",
    );
    expect(refused.map(({ spec }) => spec.request)).toEqual(["", ""]);
  });
  expect([await lab.node("w03"), (await lab.phase("w03", "Joined")).status.keyFingerprint]).toMatchObject([
    { metadata: { uid: before[0].metadata.uid } },
    before[1],
  ]);
  expect((await lab.cli("hosts")).stdout).toMatch(/^w03 +Joined .*AgentOutdated/m);
  for (const name of ["w03", "x05"]) {
    expect((await lab.cli("explain", name)).stdout).toMatch(/AgentOutdated[^]*rollcall install --agent/);
  }
  expect((await lab.cli("approve", "x05")).stderr).toMatch(/cannot approve x05: .*agent/);

  expect((await joined.register()).exitCode).toBe(0);
  await eventually(async () => expect((await lab.cli("hosts")).stdout).not.toMatch(/^w03 .*AgentOutdated/m));
});

test("doctor names the pools whose agent is outdated", async () => {
  const named = async () => {
    const { checks } = JSON.parse((await lab.cli("doctor", "-o", "json")).stdout);
    return checks.find(({ name }) => name === "agent pools").problems;
  };
  expect(await named()).toEqual([]);
  // As release 0.1.0 wrote it.
  await lab.admin.patch("/apis/machineconfiguration.openshift.io/v1/machineconfigs/99-worker-rollcall", {
    metadata: { annotations: { "rollcall.internal/agent-protocol": null } },
  });
  expect(await named()).toEqual(["the agent in pool worker is refused with AgentOutdated"]);
});
