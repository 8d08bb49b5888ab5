/** Finding, listing and renaming hosts, as an operator who has a rack in front of them would. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { FaultProxy, isWrite } from "../lab/chaos/fault-proxy.ts";
import { taintsOf } from "../lab/cluster/annotated.ts";
import { createObjects } from "../lab/cluster/manifests.ts";
import { HOSTS, MACHINES, NODES } from "../lab/cluster/paths.ts";
import { rollcallCommand, startRollcall } from "../lab/cluster/rollcall.ts";
import { apply, bootstrapClient, clientOfHost } from "../lab/hosts/applicant.ts";
import { pool, standIn } from "../lab/stand-ins/kinds.ts";
import { eventually } from "../lab/support/eventually.ts";
import { runProcess, startProcess } from "../lab/support/processes.ts";

const HOSTILE = { vendor: "=cmd|' /C calc'!A0", model: "R650\u001b[2J\n;=1+1", memoryBytes: 2 ** 38 };

let lab, w1;
beforeAll(async () => {
  lab = await startRollcall();
  w1 = await lab.joinedHost(
    { hostname: "w1", addresses: ["10.1.9.1"], serial: "CZ100A" },
    { role: "Custom:worker-rt" },
  );
  const annotations = { "rollcall.internal/inventory": JSON.stringify(HOSTILE) };
  await (await clientOfHost(lab, w1, "w1")).patch(`${MACHINES}/w1`, { metadata: { annotations } });
});
afterAll(() => lab?.stop());

const cliAs = (kubeconfig, ...args) => runProcess(rollcallCommand(`--kubeconfig=${kubeconfig}`, ...args));

describe.concurrent("by the rack", () => {
  test("a custom role gives its label, and is neither a typo nor a master", async () => {
    await eventually(async () =>
      expect((await lab.node("w1")).metadata.labels).toHaveProperty(["node-role.kubernetes.io/worker-rt"]),
    );
    for (const role of [
      "Wroker",
      "worker-rt",
      "Custom:",
      "Custom:a/b",
      "Custom:master",
      "Custom:control-plane",
      "Custom:arbiter",
    ]) {
      await expect(lab.list("typo", { role }), role).rejects.toThrow(/422.*spec\.role/);
    }
    const pools = standIn("machineconfiguration.openshift.io/v1", "MachineConfigPool", "Cluster");
    await createObjects(lab.admin, [pools, pool("worker", 1, ["worker"])]);
    expect((await lab.cli("explain", "w1")).stdout).toMatch(/no MachineConfigPool selects \S+worker-rt/);
  });

  test("explain finds a host by serial, address, MAC or fingerprint, and shows what it is made of", async () => {
    const bootstrap = await bootstrapClient(lab);
    await lab.list("w2", { match: { serial: "CZ200B" } });
    await apply(bootstrap, { nodeName: "w2", serial: "CZ200B", macs: ["02:00:00:00:00:2b"] });
    await apply(bootstrap, { nodeName: "cz100a", serial: "STRAY7" });
    const wanted = { cz100a: "w1", "10.1.9.1": "w1", [await w1.fingerprint()]: "w1", "0200.0000.002B": "w2" };
    for (const [text, name] of Object.entries(wanted)) {
      expect(JSON.parse((await lab.cli("explain", text, "-o", "json")).stdout).name, text).toBe(name);
    }
    expect((await lab.cli("explain", "STRAY7")).stdout).toContain("STRAY7 is the serial of cz100a");
    expect((await lab.cli("explain", "w1")).stdout).toContain("model R650?[2J?;=1+1, 256 GiB of memory");
    expect(await lab.cli("explain", "10.9.9.9")).toMatchObject({ exitCode: 2, stdout: "" });
  });

  test("a near miss is told to the operator, and not to the host", async () => {
    const bootstrap = await bootstrapClient(lab);
    const listed = { n1: "7QX41K3", s1: "SWAP0001", s2: "SWAP0002", far: "FARAWAY1" };
    const shown = { n1: "7QX4IK3", s1: "SWAP0002", s2: "SWAP0001", far: "OTHERONE" };
    for (const [name, serial] of Object.entries(listed)) await lab.list(name, { match: { serial } });
    for (const [nodeName, serial] of Object.entries(shown)) {
      const message = `no Host lists this machine as ${nodeName}`;
      expect(await apply(bootstrap, { nodeName, serial })).toMatchObject({ reason: "NotListed", message });
    }
    expect((await lab.cli("explain", "n1")).stdout).toContain("7QX4IK3 is one character away from the listed 7QX41K3");
    expect((await lab.cli("explain", "s1")).stdout).toContain("s1 and s2 seem swapped");
    expect((await lab.cli("explain", "far")).stdout).toContain("does not have the listed serial");
  });

  test("hosts shows readiness and hardware, and its asset list holds no formula", async () => {
    expect((await lab.cli("hosts", "-o", "wide")).stdout).toMatch(/^w1 .* Ready .* CZ100A +=cmd.* R650\?/m);
    const { stdout } = await lab.cli("hosts", "-o", "csv");
    expect(parse(stdout, { columns: true })).toContainEqual(
      expect.objectContaining({ name: "w1", serial: "CZ100A", vendor: "'=cmd ' /C calc'!A0", memoryGiB: "256" }),
    );
    expect(stdout).not.toMatch(/(^|[,;|\t])"?[=+@]/m);

    const watch = startProcess(lab.cliCommand("hosts", "--watch"));
    await watch.waitForOutput(/^w1 .* Ready/m);
    await w1.kubelet.setReady(false);
    await watch.waitForOutput(/^w1 .* NotReady/m);
    await watch.stop();
    expect((await lab.cli("hosts")).stdout).toMatch(/^w1 .* NotReady/m);
  });

  test("hosts gives a user who may read only Hosts what there is", async () => {
    const [apiVersion, metadata] = ["rbac.authorization.k8s.io/v1", { name: "host-reader" }];
    const rules = [{ apiGroups: ["rollcall.internal"], resources: ["hosts"], verbs: ["list"] }];
    const binding = { roleRef: { kind: "ClusterRole", ...metadata }, subjects: [{ kind: "User", name: "auditor" }] };
    await createObjects(lab.admin, [
      { apiVersion, kind: "ClusterRole", metadata, rules },
      { apiVersion, kind: "ClusterRoleBinding", metadata, ...binding },
    ]);
    const kubeconfig = lab.cluster.kubeconfigFor(lab.cluster.issueClientCertificate({ commonName: "auditor" }));
    expect(await cliAs(kubeconfig, "hosts", "-o", "wide")).toMatchObject({
      exitCode: 0,
      stdout: expect.stringMatching(/^w1 +Joined .* CZ100A +- +- /m),
      stderr: expect.stringMatching(/JoinRequests.*\n.*Nodes.*\n.*Machines/),
    });
  });

  test("haproxy-config reads an inventory, with no cluster", async () => {
    const file = join(lab.cluster.dir, "hosts.yaml");
    async function servers(rows) {
      const hosts = rows.map(([name, role, address]) => ({
        apiVersion: "rollcall.internal/v1alpha1",
        kind: "Host",
        metadata: { name },
        spec: { match: { serial: `SN-${name}` }, role, addresses: address && [address] },
      }));
      await writeFile(file, JSON.stringify({ apiVersion: "v1", kind: "List", items: hosts }));
      const { stdout, stderr } = await cliAs("/nonexistent", "haproxy-config", "--inventory", file);
      return [stdout.match(/(?<=server )\S+ \S+:(6443|443)\b/g), stderr];
    }
    const master = ["m1", "ControlPlane", "192.0.2.11"];
    const others = [
      ["w1", undefined, "192.0.2.21"],
      ["b1", "Bastion", "192.0.2.31"],
      ["w2", "Worker"],
    ];
    expect(await servers([master, ...others])).toEqual([
      ["m1 192.0.2.11:6443", "w1 192.0.2.21:443"],
      expect.stringMatching(/left out.*w2/),
    ]);
    expect(await servers([master])).toEqual([["m1 192.0.2.11:6443", "m1 192.0.2.11:443"], ""]);
    expect(await servers([["m1", "ControlPlane"]])).toEqual([null, expect.stringContaining('column "addresses"')]);
  });

  test("rename refuses a master, a name that is taken or reserved, and a Ready node", async () => {
    await lab.joinedHost({ hostname: "m1" }, { role: "ControlPlane" });
    await lab.joinedHost({ hostname: "busy" });
    for (const [args, cause] of [
      [["m1", "m2", "--force"], "control-plane"],
      [["busy", "m1", "--force"], "m1 is taken"],
      [["busy", "api", "--force"], "cannot be named api"],
      [["busy", "idle"], "is Ready"],
    ] as const) {
      expect((await lab.cli("rename", ...args, "--yes")).stderr).toContain(cause);
    }
    expect(await Promise.all(["m2", "api", "idle"].map(lab.hostObject))).toEqual([undefined, undefined, undefined]);
  });

  test("a rename that is cut short after each write keeps identity, labels and history, and cuts the old name off", async () => {
    const spec = { role: "Infra", nodeLabels: { disk: "nvme" }, taints: [{ key: "gpu", effect: "NoSchedule" }] };
    const host = await lab.joinedHost({ hostname: "old" }, spec);
    await lab.admin.patch(`${HOSTS}/old`, { metadata: { labels: { rack: "r7" } } });
    await lab.admin.patch(`${MACHINES}/old`, { spec: { metadata: { labels: { row: "b" } } } });
    const { keyFingerprint, admittedAt, hardwareDigests } = (await lab.hostObject("old")).status;
    const pem = await host.read("var/lib/kubelet/pki/kubelet-client-current.pem");
    const oldKubelet = lab.cluster.clientFor({ cert: pem, key: pem });
    const proxy = await FaultProxy.start(lab.cluster);
    lab.onStop(() => [oldKubelet.close(), proxy.stop()]);
    const kubeconfig = join(lab.cluster.dir, "through-proxy");
    const admin = lab.cluster.issueClientCertificate({ commonName: "system:admin", groups: ["system:masters"] });
    await writeFile(kubeconfig, proxy.kubeconfigText(admin));

    // Each run repeats the writes that have been made, makes one more, and is refused the next.
    const made = new Set();
    let runs = 0;
    for (let exitCode; exitCode !== 0; runs++) {
      expect(runs).toBeLessThan(15);
      const [allowed, counts] = [made.size + 1, new Map()];
      const isPastLimit = ({ method, url }) => {
        const write = `${method} ${url}`;
        counts.set(write, (counts.get(write) ?? 0) + 1);
        const id = `${write} ${counts.get(write)}`;
        if (made.size < allowed) made.add(id);
        return !made.has(id);
      };
      proxy.clearInjections();
      proxy.inject({ status: 400 }, (each) => isWrite(each) && !each.url.includes("review") && isPastLimit(each), 99);
      ({ exitCode } = await cliAs(kubeconfig, "rename", "old", "new", "--force", "--yes"));
    }
    expect(runs).toBeGreaterThan(8);
    expect((await lab.cli("rename", "old", "new")).stdout).toContain("already renamed");

    expect((await host.register()).reason).toBe("NameMismatch");
    await host.change({ hostname: "new" });
    await host.join();
    expect(await lab.phase("new", "Joined")).toMatchObject({
      metadata: { labels: { rack: "r7" } },
      status: { keyFingerprint, admittedAt, hardwareDigests, nodeName: "new", addresses: host.addresses },
    });
    const node = await lab.node("new");
    expect(node.metadata.labels).toMatchObject({ disk: "nvme", row: "b", "node-role.kubernetes.io/infra": "" });
    expect(taintsOf(node)).toEqual(["gpu=:NoSchedule"]);
    expect(await Promise.all([lab.hostObject("old"), lab.machine("old"), lab.node("old")])).toEqual(
      Array(3).fill(undefined),
    );
    await expect(oldKubelet.create(NODES, { metadata: { name: "old" } })).rejects.toThrow("rollcall-revoked");
    const { entries } = JSON.parse((await lab.cli("history", "new", "-o", "json")).stdout);
    const deeds = entries.map(({ host: name, action }) => `${name} ${action}`);
    expect(deeds.filter((deed) => /Admitted|Renamed/.test(deed))).toEqual([
      "old Admitted",
      "new Renamed",
      "old Renamed",
    ]);
  });
});
