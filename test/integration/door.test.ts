/** The ways round admission that are closed by default, and the history of who was let in. */
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { POLICIES } from "../../src/api/names.ts";
import { ACCOUNTS, HOSTS, NODES } from "../lab/cluster/paths.ts";
import { condition, startRollcall } from "../lab/cluster/rollcall.ts";
import { bootstrapClient, clientOfHost } from "../lab/hosts/applicant.ts";
import { approveCsr, nodeSubject } from "../lab/stand-ins/kubelet-csrs.ts";
import { eventually } from "../lab/support/eventually.ts";
import { runProcess } from "../lab/support/processes.ts";

const HISTORY = "/apis/rollcall.internal/v1alpha1/historyentries";
const RBAC = "/apis/rbac.authorization.k8s.io/v1";

let lab;
beforeAll(async () => (lab = await startRollcall()));
afterAll(() => lab?.stop());

async function cli(...args) {
  const outcome = await lab.cli(...args);
  expect(outcome.exitCode, outcome.stderr).toBe(0);
  return outcome.stdout;
}

const history = async (...args) => JSON.parse(await cli("history", ...args, "-o", "json")).entries;

/** A node that got its certificate from somebody else. */
async function runningNode(hostname, labels?) {
  const host = await lab.host({ hostname });
  const { cert, key } = lab.cluster.issueClientCertificate(nodeSubject(hostname));
  await host.write({ "var/lib/kubelet/pki/kubelet-client-current.pem": cert + key });
  await host.kubelet.register();
  if (labels) await lab.admin.patch(`${NODES}/${hostname}`, { metadata: { labels } });
  return host;
}

describe("adoption", () => {
  test("takes any running node until a Host is listed, and then an unlisted one waits for approve", async () => {
    const approved = await lab.host({ hostname: "a0" });
    await approved.register();
    await cli("approve", "a0");
    await approved.join();
    expect((await (await runningNode("a1")).register()).exitCode).toBe(0);
    expect((await (await runningNode("a2")).register()).exitCode).toBe(0);

    await lab.joinedHost({ hostname: "a3" });
    // GitOps may take every Host away for a moment.
    await lab.admin.delete(`${HOSTS}/a3`);
    const late = await runningNode("a4");
    expect(await late.register()).toMatchObject({ reason: "NotListed" });
    await lab.list("a3", { match: { serial: "ANY3" } });
    expect(await cli("hosts")).toMatch(/^a4 +Unlisted/m);
    expect((await lab.cli("doctor")).stdout).toContain("Node a4 has no Host");
    await late.kubelet.setReady(true);
    await cli("approve", "a4");
    expect((await late.register()).exitCode).toBe(0);
  });

  test("takes unlisted masters only up to the control plane's size, the oldest first", async () => {
    await lab.list("m0", { role: "ControlPlane" });
    const hosts = [];
    for (const name of ["m1", "m2", "m3"])
      hosts.push(await runningNode(name, { "node-role.kubernetes.io/master": "" }));
    const reasons = [];
    for (const host of hosts.toReversed()) reasons.push((await host.register()).reason);
    expect(reasons).toEqual(["NotListed", undefined, undefined]);
    expect(await hosts[2].register()).toMatchObject({ reason: "NotListed" });
  });

  test("a kubelet certificate that somebody else approved is reported, also once its CSR is gone", async () => {
    const csr = await (await lab.host({ hostname: "f1" })).kubelet.requestClientCertificate();
    await approveCsr(lab.admin, csr.name);
    await eventually(async () => expect(await history("f1")).toMatchObject([{ action: "ForeignApproval" }]));
    await lab.admin.delete(`/apis/certificates.k8s.io/v1/certificatesigningrequests/${csr.name}`);
    expect((await lab.cli("doctor")).stdout).toMatch(/WARN +approvals +f1: CSR/);
  });
});

test("nobody but Rollcall can make a token for a host's account", async () => {
  await lab.joinedHost({ hostname: "t1" });
  const rules = [{ apiGroups: [""], resources: ["serviceaccounts/token", "secrets"], verbs: ["create"] }];
  await lab.admin.create(`${RBAC}/clusterroles`, { metadata: { name: "minter" }, rules });
  const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "minter" };
  await lab.admin.create(`${RBAC}/clusterrolebindings`, {
    metadata: { name: "minter" },
    roleRef,
    subjects: [{ kind: "User", name: "minter" }],
  });
  const minter = lab.cluster.clientFor(lab.cluster.issueClientCertificate({ commonName: "minter" }));
  lab.onStop(() => minter.close());
  await eventually(() => minter.create("/api/v1/namespaces/default/serviceaccounts/default/token", { spec: {} }));
  await expect(minter.create(`${ACCOUNTS}/t1/token`, { spec: {} })).rejects.toThrow(/only Rollcall may make a token/);
  const metadata = { name: "t1-token", annotations: { "kubernetes.io/service-account.name": "t1" } };
  const secret = { metadata, type: "kubernetes.io/service-account-token" };
  await expect(minter.create("/api/v1/namespaces/rollcall-hosts/secrets", secret)).rejects.toThrow(/only Rollcall/);
});

describe("a serial that the Node's UUID gives away", () => {
  const DELL = { serial: "4B5TNM2", uuid: "4c4c4544-0042-3510-8054-b4c04f4e4d32" };
  const HPE = { serial: "CZ2041W001", uuid: "39313550-3636-5a43-3230-343157303031" };

  test("admits nobody after replace, which says so", async () => {
    const host = await lab.joinedHost({ hostname: "u1", ...DELL });
    expect(await cli("replace", "u1", "--force", "--yes")).toMatch(/wait for "rollcall approve u1" or a new secret/);
    await host.wipe();
    expect(await host.register()).toMatchObject({ reason: "NotListed" });
    expect((await lab.cli("explain", "u1")).stdout).toContain("others can know its serial");
    await cli("approve", "u1");
    await host.join();
  });

  test("lets replace bind the one key that is asking, and stays public after remove", async () => {
    const host = await lab.joinedHost({ hostname: "u2", ...HPE });
    await host.wipe();
    await host.register();
    expect(await cli("replace", "u2", "--force", "--yes")).toContain(
      `only the key that is asking now, ${await host.fingerprint()}`,
    );
    const thief = await lab.host({ hostname: "u2", ...HPE });
    expect(await thief.register()).toMatchObject({ reason: "NotListed" });
    await host.join();
    await cli("remove", "u2", "--force", "--yes");
    await lab.list("u2-again", { match: { serial: HPE.serial } });
    await thief.change({ hostname: "u2-again" });
    expect(await thief.register()).toMatchObject({ reason: "NotListed" });
  });
});

describe("a second key with the proof that has just admitted another", () => {
  const taints = async (name) =>
    (await lab.node(name)).spec.taints?.filter(({ key }) => key.startsWith("rollcall")) ?? [];

  test("keeps new pods off the Node until an operator confirms the key, and evicts nothing", async () => {
    const host = await lab.joinedHost({ hostname: "c1" });
    await (await lab.host({ hostname: "c1", serial: "WRONG1" })).register();
    expect((await lab.hostObject("c1")).status.contestedBy).toBeUndefined();

    const rival = await lab.host({ hostname: "c1", serial: host.serial });
    expect(await rival.register()).toMatchObject({ reason: "NameTaken" });
    await eventually(async () => {
      expect(await taints("c1")).toEqual([{ key: "rollcall.internal/contested", effect: "NoSchedule" }]);
      expect(condition(await lab.hostObject("c1"), "IdentityContested").status).toBe("True");
    });
    expect((await lab.cli("explain", "c1")).stdout).toContain(`--fingerprint ${await host.fingerprint()}`);

    await cli("approve", "c1", "--fingerprint", await host.fingerprint());
    await eventually(async () => expect(await taints("c1")).toEqual([]));
    await rival.register();
    expect((await lab.hostObject("c1")).status).not.toHaveProperty("contestedBy");
  });

  test("does not disturb a node that was admitted over a day ago", async () => {
    const host = await lab.joinedHost({ hostname: "c2" });
    const admittedAt = new Date(Date.now() - 25 * 3_600_000).toISOString();
    await lab.admin.patch(`${HOSTS}/c2/status`, { status: { admittedAt } });
    expect(await (await lab.host({ hostname: "c2", serial: host.serial })).register()).toMatchObject({
      reason: "NameTaken",
    });
    expect([(await lab.hostObject("c2")).status.contestedBy, await taints("c2")]).toEqual([undefined, []]);
  });
});

describe("the history", () => {
  test("says who let a host in and who took it out, after its Host and its Events are gone", async () => {
    const alice = lab.cluster.kubeconfigFor(
      lab.cluster.issueClientCertificate({ commonName: "alice", groups: ["system:masters"] }),
    );
    const asAlice = (...args) => runProcess(lab.cliCommand(`--kubeconfig=${alice}`, ...args));
    const host = await lab.host({ hostname: "h1", serial: "HIDDEN1" });
    await host.register();
    await asAlice("approve", "h1");
    await host.join();
    await lab.phase("h1", "Joined");
    await asAlice("block", "h1", "--keep-running");
    await cli("remove", "h1", "--force", "--yes");
    await lab.admin.delete("/api/v1/namespaces/default/events");

    const entries = await history("h1");
    const controller = "system:serviceaccount:rollcall:controller";
    expect(
      entries.map(({ action, user }) => `${action} ${user}`).filter((line) => !/^(Revoked|CutOff)/.test(line)),
    ).toEqual(["Approved alice", `Admitted ${controller}`, "Blocked alice", "Removed system:admin"]);
    expect(entries[1].detail).toBe(`pinned the key ${await host.fingerprint()} by Approval`);
    expect(JSON.stringify(entries)).not.toContain("HIDDEN1");
    expect(await cli("history", "h1", "--since", "1h")).toMatch(/^\S+Z +h1 +Approved +alice +approved the key/m);
    expect(await history("--since", "2999-01-01")).toEqual([]);
    expect((await lab.cli("history", "--since", "yesterday")).exitCode).toBe(2);
  });

  test("takes no entry in another's name and no change, and is closed to hosts and strangers", async () => {
    const spec = { host: "h2", action: "Approved", detail: "", at: new Date().toISOString(), user: "alice" };
    const entry = {
      apiVersion: "rollcall.internal/v1alpha1",
      kind: "HistoryEntry",
      metadata: { name: "forged" },
      spec,
    };
    await expect(lab.admin.create(HISTORY, entry)).rejects.toThrow(/must be the caller's user name/);
    const [{ metadata }] = await lab.admin.list(HISTORY);
    await expect(lab.admin.patch(`${HISTORY}/${metadata.name}`, { spec: { user: "bob" } })).rejects.toThrow(
      /cannot be changed/,
    );
    const kubelet = lab.cluster.clientFor(lab.cluster.issueClientCertificate(nodeSubject("h2")));
    lab.onStop(() => kubelet.close());
    for (const client of [
      await bootstrapClient(lab),
      kubelet,
      await clientOfHost(lab, await lab.joinedHost({ hostname: "h2" }), "h2"),
    ]) {
      expect([
        (await client.request("GET", HISTORY)).status,
        (await client.request("POST", HISTORY, entry)).status,
      ]).toEqual([403, 403]);
    }
  });

  test("keeps to its limit, at the cost of the writer with the most entries", async () => {
    const counts = async () => {
      const byUser = Object.groupBy(await lab.admin.list(HISTORY), ({ spec }: any) => spec.user);
      return Object.values(byUser)
        .map((entries) => entries!.length)
        .toSorted((a, b) => a - b);
    };
    const [fewest] = await counts();
    await lab.configure({ historyLimit: 10 + fewest! });
    await eventually(async () => expect(await counts()).toEqual([fewest, 5, 5]));
  });
});

test("the controller and doctor notice when the binding of any policy is deleted", async () => {
  const bindings = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings";
  const shipped = (await lab.admin.list(bindings)).map(({ metadata }) => metadata.name);
  expect(shipped.sort()).toEqual(Object.values(POLICIES).sort());
  await lab.admin.delete(`${bindings}/rollcall-nodes`);
  await eventually(async () => expect((await lab.cli("doctor")).stdout).toContain("rollcall-nodes is not enforced"));
  const host = await lab.listedHost({ hostname: "g1" });
  expect(await host.register()).toMatchObject({ reason: "PolicyNotEnforced" });
  expect(await lab.controller.metric("rollcall_policy_enforced")).toBe(0);
  await lab.admin.delete(bindings);
  await eventually(async () => {
    const { stdout } = await lab.cli("doctor");
    for (const name of shipped) expect(stdout).toContain(`${name} is not enforced`);
  });
});
