import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { hashSecret } from "../../src/pki/keys.ts";
import type { Json } from "../lab/cluster/client.ts";
import { startCluster } from "../lab/cluster/cluster.ts";
import { ACCOUNTS, CONFIG, HOSTS, MACHINES, NODES, REQUESTS } from "../lab/cluster/paths.ts";
import { POOLS, untilMembers, untilReason } from "../lab/cluster/pools.ts";
import { Rollcall } from "../lab/cluster/rollcall.ts";
import type { LabHost } from "../lab/hosts/rollcall-host.ts";
import { lacksRelease } from "../lab/release/build.ts";
import { INVENTORY, KEY_FILE, makeFleet, type ReleasedFleet, SECRET_FILE, twinOf } from "../lab/release/fleet.ts";
import { Release } from "../lab/release/release.ts";
import { byGitOps, byInstall, kubectl } from "../lab/release/routes.ts";
import { eventually } from "../lab/support/eventually.ts";
import { mustRun } from "../lab/support/processes.ts";

const API = "/apis/rollcall.internal/v1alpha1";
const RETIREMENTS = `${API}/retirements`;
const REMOVED_HOSTS = "/api/v1/namespaces/rollcall/configmaps/removed-hosts";

const pinOf = ({ status: { keyFingerprint, hardwareDigests, admittedBy, admittedAt, nodeName } }: Json) => ({
  keyFingerprint,
  hardwareDigests,
  admittedBy,
  admittedAt,
  nodeName,
});

function marksOf({ metadata, spec }: Json): string[] {
  const labels = Object.entries<string>(metadata.labels).map(([key, value]) => `${key}=${value}`);
  return [...labels, ...(spec.taints ?? []).map(({ key, value = "", effect }) => `${key}=${value}:${effect}`)];
}

const secretHashOf = async (host: LabHost) => hashSecret((await host.read(SECRET_FILE)).trim());

/** Runs today's agent on the files that the host has. */
async function answerTo(asking: LabHost | Promise<LabHost>): Promise<string> {
  const { exitCode, reason, stderr } = await (await asking).register();
  return exitCode === 0 ? "admitted" : (reason ?? stderr);
}
const answersTo = (...hosts: Parameters<typeof answerTo>[0][]) => Promise.all(hosts.map(answerTo));

// Each test takes the cluster from where the one before left it.
describe.skipIf(lacksRelease()).each([
  { way: "install", routeFor: byInstall, restores: ["yaml", "json", "csv"] },
  { way: "render and apply", routeFor: byGitOps, restores: [] },
])("a fleet of 0.1.0, upgraded with $way", ({ routeFor, restores }) => {
  let lab: Rollcall;
  let release: Release;
  let fleet: ReleasedFleet;
  let before: { hosts: Json[]; nodes: Json; config: Json; removed: Json };

  const cli = (...args: string[]) => mustRun(lab.cliCommand(...args));
  const keyOf = (name: string, host: LabHost) => twinOf(lab, name, host, KEY_FILE);
  const secretOf = (name: string, host: LabHost) => twinOf(lab, name, host, SECRET_FILE);
  const pinBefore = (name: string) => pinOf(before.hosts.find(({ metadata }) => metadata.name === name));

  /** With the flags that the Deployment has now. */
  async function startController(): Promise<void> {
    const { spec } = await lab.admin.get("/apis/apps/v1/namespaces/rollcall/deployments/controller");
    await lab.startController({ flags: spec.template.spec.containers[0].args.filter((arg) => arg === "--host-pools") });
  }

  beforeAll(async () => {
    lab = new Rollcall(await startCluster());
    release = await Release.on(lab);
    const [route, inventory] = [routeFor(lab.cluster), join(lab.cluster.dir, "hosts.csv")];
    await writeFile(inventory, INVENTORY);
    await route.install((...args) => release.cli(...args), inventory);
    await lab.policiesEnforced();
    fleet = await makeFleet(lab, release);
    before = {
      hosts: await lab.admin.list(HOSTS),
      nodes: await lab.admin.get(NODES),
      config: await lab.admin.get(CONFIG),
      removed: await lab.admin.get(REMOVED_HOSTS),
    };
    await route.upgrade(cli, inventory);
    await startController();
  }, 240_000);
  afterAll(() => lab?.stop());

  const recorded = async () =>
    (await lab.admin.list(RETIREMENTS)).map(({ spec: { host, keyFingerprint, secretHash, hardware, nodeName } }) =>
      [host, keyFingerprint ?? secretHash ?? hardware?.serial ?? nodeName].join(" "),
    );

  test("what was retired on a Host, on a Machine or in removed-hosts becomes a Retirement", async () => {
    const { replaced, waiting, clearing, spent, forgotten, removed, twice } = fleet;
    const onHosts = [
      `replaced ${await replaced.old.fingerprint()}`,
      "replaced SN-REPLACED",
      `waiting ${await waiting.fingerprint()}`,
      `clearing ${await clearing.fingerprint()}`,
      `spent ${await secretHashOf(spent)}`,
    ];
    const onMachine = [
      `forgotten ${await forgotten.old.fingerprint()}`,
      `forgotten ${await secretHashOf(forgotten.old)}`,
    ];
    const inConfigMap = [
      "removed removed",
      `removed ${await removed.fingerprint()}`,
      "twice twice",
      `twice ${await twice[0].fingerprint()}`,
      `twice ${await twice[1].fingerprint()}`,
      "keyless keyless",
    ];
    const expected = expect.arrayContaining([...onHosts, ...onMachine, ...inConfigMap]);
    await eventually(async () => expect(await recorded()).toEqual(expected));
  });

  test("pins hold: joined hosts check in with the files that they have, and another key is refused", async () => {
    const { joined, replaced, pool } = fleet;
    const hosts = { joined, replaced: replaced.current, web: pool.active, spare: pool.standby };
    expect(await answerTo(twinOf(lab, "joined.r1.example.test", joined))).toBe("NameTaken");
    expect(await answersTo(...Object.values(hosts))).toEqual(Array(4).fill("admitted"));
    for (const name in hosts) {
      // The check-in was taken on the stored digest, and has replaced it with one that nobody can try serials against.
      const hardwareDigests = [expect.not.stringContaining(pinBefore(name).hardwareDigests[0])];
      expect(pinOf(await lab.phase(name, "Joined"))).toEqual({ ...pinBefore(name), hardwareDigests });
    }
    await (await joined.kubelet.requestServingCertificate()).issued();
    // Rendered files bring today's default, which adds the TPM.
    const admitBy = expect.toBeOneOf([before.config.spec.admitBy, ["Secret", "Key", "TPM", "Serial"]]);
    expect((await lab.admin.get(CONFIG)).spec).toMatchObject({ ...before.config.spec, admitBy });
  });

  test("an agent that is not yet upgraded is refused, and its node runs on", async () => {
    const pin = pinOf(await lab.hostObject("joined"));
    expect(await release.register(fleet.joined)).toMatchObject({ reason: "AgentOutdated" });
    await (await fleet.joined.kubelet.requestServingCertificate()).issued();
    expect(await answerTo(fleet.joined)).toBe("admitted");
    expect(pinOf(await lab.phase("joined", "Joined"))).toEqual(pin);
  });

  test("a blocked host stays blocked", async () => {
    expect(await answerTo(keyOf("blocked", fleet.blocked))).toBe("Blocked");
    expect(pinOf(await lab.phase("blocked", "Blocked"))).toEqual(pinBefore("blocked"));
  });

  test("a removed key stays refused when its name is listed anew, and a wiped host may have the name", async () => {
    const { removed, twice } = fleet;
    expect(await answerTo(removed)).not.toBe("admitted");
    expect(await lab.hostObject("removed")).toBeUndefined();
    await lab.list("removed", { match: { serial: removed.serial } });
    await lab.list("twice", { match: { serial: twice[0].serial } });
    await Promise.all(["removed", "twice"].map((name) => lab.phase(name, "Listed")));
    const keys = [keyOf("removed", removed), ...twice.map((host) => keyOf("twice", host))];
    expect(await answersTo(...keys)).toEqual(["Blocked", "Blocked", "Blocked"]);
    expect(await answerTo(twinOf(lab, "twice", twice[0]))).toBe("admitted");
  });

  test("the upgrade cuts off the hosts that were removed, and a node among them that had no key", async () => {
    await eventually(async () => expect(await lab.node("keyless")).toBeUndefined());
    await expect(fleet.keyless.kubelet.register()).rejects.toThrow(/this node is cut off/);
    expect(await answerTo(fleet.keyless)).not.toBe("admitted");
    expect([await lab.hostObject("keyless"), await lab.machine("keyless")]).toEqual([undefined, undefined]);
  });

  test("the key of a replaced host stays refused", async () => {
    expect(await answerTo(keyOf("replaced", fleet.replaced.old))).toBe("Blocked");
  });

  test.each(["waiting", "clearing"] as const)("a replacement that was left %s finishes", async (name) => {
    const old = fleet[name];
    await eventually(async () => expect(await lab.node(name)).toBeUndefined());
    expect(await answersTo(keyOf(name, old), twinOf(lab, name, old))).toEqual(["Blocked", "Blocked"]);
    await (await lab.host({ hostname: name, serial: `${old.serial}-2` })).join();
    await lab.phase(name, "Joined");
    await eventually(async () => expect(marksOf(await lab.node(name))).toContain("example.com/disk=ssd"));
  });

  test("a key that was approved with --keep-node gets the Node, and the lost one is refused", async () => {
    const { old, current } = fleet.rekeyed;
    expect(await answersTo(old, current)).toEqual(["Blocked", "admitted"]);
    expect((await lab.phase("rekeyed", "Joined")).status.keyFingerprint).toBe(await current.fingerprint());
  });

  test("a spent secret admits nobody, and an unspent one admits one key", async () => {
    expect(await answersTo(secretOf("spent", fleet.spent), fleet.unspent)).toEqual(["NotListed", "admitted"]);
    expect(await answerTo(secretOf("unspent", fleet.unspent))).toBe("NameTaken");
  });

  test("a node whose Host was deleted gets it back at its next check-in", async () => {
    expect(await answerTo(fleet.orphan)).toBe("admitted");
    expect((await lab.phase("orphan", "Joined")).status.keyFingerprint).toBe(await fleet.orphan.fingerprint());
  });

  test("what only a Machine remembered holds when its Host is listed again", async () => {
    const { old, current } = fleet.forgotten;
    const match = { secretHash: await secretHashOf(old) };
    await Promise.all(["forgotten", "renamed"].map((name) => lab.list(name, { match })));
    await lab.phase("renamed", "Listed");
    expect(await answerTo(secretOf("renamed", old))).toBe("NotListed");
    expect((await lab.phase("forgotten", "Joined")).status.keyFingerprint).toBe(await current.fingerprint());
    expect(await answersTo(keyOf("forgotten", old), current)).toEqual(["Blocked", "admitted"]);
  });

  test("the pool keeps its members", async () => {
    // A new generation shows that the status is the new controller's.
    await lab.admin.patch(`${POOLS}/edge`, { spec: { failover: { after: "11m" } } });
    await untilReason(lab, "edge", "Ready", "Ready");
    await untilMembers(lab, "edge", "spare WEB");
  });

  test("no Node was deleted, or lost a label or a taint even for a moment", async () => {
    const watch = `${NODES}?watch=true&timeoutSeconds=1&resourceVersion=${before.nodes.metadata.resourceVersion}`;
    const events = (await kubectl(lab.cluster, "get", "--raw", watch))
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(events.filter(({ type }) => type === "ERROR")).toEqual([]);
    const losses = before.nodes.items.flatMap((node) => {
      const { name, uid } = node.metadata;
      const own = events.filter(({ object }) => object.metadata.uid === uid);
      if (own.some(({ type }) => type === "DELETED")) return [`${name} was deleted`];
      const lost = marksOf(node).filter((mark) => own.some(({ object }) => !marksOf(object).includes(mark)));
      return lost.map((mark) => `${name} lost ${mark}`);
    });
    // The removed node is cut off on purpose.
    expect(losses.filter((loss) => !loss.startsWith("keyless "))).toEqual(["clearing was deleted"]);
    expect(before.nodes.items.flatMap(marksOf)).toEqual(
      expect.arrayContaining(["node-role.kubernetes.io/infra=", "tier=gold", "rollcall.internal/standby=:NoSchedule"]),
    );
  });

  test("removed-hosts is never written again, and nothing is lost with it", async () => {
    await cli("remove", "unspent", "--yes");
    expect(await recorded()).toContain(`unspent ${await fleet.unspent.fingerprint()}`);
    expect(await lab.admin.get(REMOVED_HOSTS)).toEqual(before.removed);

    await lab.controller.process.stop();
    await lab.admin.delete(REMOVED_HOSTS);
    await startController();
    expect(await answerTo(keyOf("removed", fleet.removed))).toBe("Blocked");
    expect(await lab.admin.get(REMOVED_HOSTS)).toBeUndefined();
  });

  /** Leaves the installation and its policy, and nothing that any host or command has stored. */
  async function emptyCluster(): Promise<void> {
    await lab.controller.process.stop();
    const kinds = (await lab.admin.get(API)).resources.filter(
      ({ name, namespaced }) => !namespaced && !name.includes("/") && name !== "rollcallconfigs",
    );
    const collections = [...kinds.map(({ name }) => `${API}/${name}`), REQUESTS, MACHINES, NODES, ACCOUNTS];
    await Promise.all(collections.map((path) => lab.admin.delete(path)));
    await lab.admin.request("DELETE", REMOVED_HOSTS);
  }

  test.each(restores)("its %s export restores into an empty cluster", async (format) => {
    await emptyCluster();
    await cli("inventory", "apply", fleet.exports[format]);
    await startController();

    const listing = ({ metadata: { name, labels }, spec: { match, role, nodeLabels, taints, blocked } }: Json) => [
      name,
      { labels, match, role, nodeLabels, taints, blocked },
    ];
    expect((await lab.admin.list(HOSTS)).map(listing)).toEqual(before.hosts.map(listing));
    for (const name of ["joined", "blocked", "replaced", "web"]) {
      expect(pinOf(await lab.hostObject(name))).toEqual(pinBefore(name));
    }
    const expected: [Parameters<typeof answerTo>[0], string][] = [
      [fleet.joined, "admitted"],
      [twinOf(lab, "web", fleet.pool.active), "NameTaken"],
      [keyOf("blocked", fleet.blocked), "Blocked"],
      [keyOf("replaced", fleet.replaced.old), "Blocked"],
      [keyOf("clearing", fleet.clearing), "Blocked"],
      [lab.host({ hostname: "waiting", serial: "SN-WAITING-2" }), "admitted"],
      [secretOf("spent", fleet.spent), "NotListed"],
      [secretOf("unspent", fleet.unspent), "admitted"],
    ];
    expect(await answersTo(...expected.map(([host]) => host))).toEqual(expected.map(([, answer]) => answer));
  });
});
