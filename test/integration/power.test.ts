import { afterAll, beforeAll, expect, test } from "vitest";
import { LabBmc, PASSWORD, USERNAME } from "../lab/bmc/bmc.ts";
import { createBmcSecret } from "../lab/bmc/secrets.ts";
import { HOSTS } from "../lab/cluster/paths.ts";
import { startRollcall } from "../lab/cluster/rollcall.ts";
import { mustRun, runProcess } from "../lab/support/processes.ts";

let lab;
beforeAll(async () => {
  lab = await startRollcall();
  await createBmcSecret(lab);
});
afterAll(() => lab?.stop());

async function cli(...args) {
  const outcome = await lab.cli(...args);
  expect(outcome.stdout + outcome.stderr).not.toContain(PASSWORD);
  return outcome;
}

async function startBmc(options) {
  const bmc = await LabBmc.start(options);
  lab.onStop(() => bmc.stop());
  return bmc;
}

/** A Host that has never been heard from, with its BMC. */
async function listed(name, { bmc: more, labels, ...options }: any = {}) {
  const bmc = await startBmc({ serial: `SN-${name}`, ...options });
  await lab.list(name, { match: { serial: `SN-${name}` }, bmc: { ...bmc.spec, ...more } }, { labels });
  return bmc;
}

async function joined(hostname, spec = {}) {
  const host = await lab.joinedHost({ hostname }, spec);
  const { serial, uuid } = (await lab.hostObject(hostname)).status.identity;
  const bmc = await startBmc({ vendor: "dell", serial, uuid });
  await lab.admin.patch(`${HOSTS}/${hostname}`, { spec: { bmc: bmc.spec } });
  return { host, bmc };
}

/** Of a user who may read everything but Secrets. */
async function viewerKubeconfig() {
  const rbac = "rbac.authorization.k8s.io";
  const metadata = { name: "viewer" };
  const read = (apiGroups, resources) => ({ apiGroups, resources, verbs: ["get", "list"] });
  const groups = [
    "rollcall.internal",
    "machine.openshift.io",
    "config.openshift.io",
    "certificates.k8s.io",
    "coordination.k8s.io",
  ];
  const rules = [read(groups, ["*"]), read([""], ["nodes", "configmaps", "events", "serviceaccounts"])];
  await lab.admin.create(`/apis/${rbac}/v1/clusterroles`, { metadata, rules });
  const binding = {
    roleRef: { apiGroup: rbac, kind: "ClusterRole", ...metadata },
    subjects: [{ kind: "User", ...metadata }],
  };
  await lab.admin.create(`/apis/${rbac}/v1/clusterrolebindings`, { metadata, ...binding });
  return lab.cluster.kubeconfigFor(lab.cluster.issueClientCertificate({ commonName: "viewer" }));
}

const pinOf = async (name) => (await lab.hostObject(name)).spec.bmc.certificateFingerprint;
const oneLine = (pattern) => ({ exitCode: 1, stderr: expect.stringMatching(`^error: [^\\n]*${pattern}[^\\n]*\\n$`) });
const UNASKED = { exitCode: 2, stderr: expect.stringMatching("pass --yes") };

test.concurrent(
  "off and cycle name a Ready master and ask, on does not, and each switch is in the history",
  async () => {
    const { bmc } = await joined("m1", { role: "ControlPlane" });
    expect(await cli("power", "m1", "off")).toMatchObject({
      ...UNASKED,
      stdout: expect.stringMatching("shut m1 down, although its Node is Ready and it is in the control plane"),
    });
    expect(await cli("power", "m1", "cycle", "--force", "--dry-run")).toMatchObject({
      stdout: expect.stringMatching(/cut the power/),
    });
    expect(bmc.connections).toBe(0);

    expect(await cli("power", "m1", "cycle", "--yes")).toMatchObject({
      exitCode: 0,
      stdout: expect.stringMatching(/m1 is Off.\nm1 is On.\n$/),
    });
    expect((await cli("power", "m1", "on")).stdout).toBe("m1 was already On.\n");
    expect((await cli("power", "m1", "off", "--force", "--yes")).exitCode).toBe(0);
    expect((await cli("power", "m1", "status")).stdout).toBe("m1 is Off.\n");
    expect(bmc.resets).toEqual(["GracefulShutdown", "On", "ForceOff"]);
    expect((await cli("history", "m1")).stdout.match(/GracefulShutdown|\bOn\b|ForceOff/g)).toEqual(bmc.resets);
    expect(JSON.stringify([await lab.machine("m1"), await lab.node("m1")])).not.toMatch(/redfish|bmc"/i);
  },
);

test.concurrent("a shutdown that does not happen exits with 3, and is neither forced nor followed by On", async () => {
  const bmc = await listed("stubborn");
  bmc.system.ignored = ["GracefulShutdown"];
  expect(await cli("power", "stubborn", "cycle", "--yes", "--timeout=0.2")).toMatchObject({
    ...oneLine("not Off after 0.2 s: the BMC reports On"),
    exitCode: 3,
  });
  expect(bmc.resets).toEqual(["GracefulShutdown"]);

  bmc.system.resetTypes = ["ForceOff"];
  expect(await cli("power", "stubborn", "cycle", "--force", "--yes")).toMatchObject(
    oneLine("stubborn is Off. Then: .*refuses On"),
  );
});

test.concurrent("a certificate is pinned only when agreed to, and a changed one only by its fingerprint", async () => {
  const bmc = await listed("new", { bmc: { certificateFingerprint: undefined } });
  expect(await cli("power", "new", "status")).toMatchObject({
    ...UNASKED,
    stdout: expect.stringMatching(bmc.fingerprint),
  });
  expect([bmc.httpBytes, await pinOf("new")]).toEqual([0, undefined]);
  expect((await cli("power", "new", "status", "--yes")).stdout).toMatch("new is On.\nPinned");
  const [old, bytes] = [bmc.fingerprint, bmc.httpBytes];
  expect(await pinOf("new")).toBe(old);

  bmc.renewCertificate();
  expect(await cli("power", "new", "off", "--yes")).toMatchObject(
    oneLine(`not the pinned ${old}; .*rollcall power new status --fingerprint ${bmc.fingerprint}`),
  );
  expect(await cli("power", "new", "status", "--fingerprint", "00".repeat(32))).toMatchObject({ exitCode: 1 });
  expect([bmc.httpBytes, await pinOf("new")]).toEqual([bytes, old]);
  expect((await cli("power", "new", "status", "--fingerprint", bmc.fingerprint)).exitCode).toBe(0);
  expect(await pinOf("new")).toBe(bmc.fingerprint);
});

test.concurrent("a selector gives one plan and a result for each host, and each failure has its remedy", async () => {
  await createBmcSecret(lab, "stale", "wrong");
  const labels = { rack: "r1" };
  const [good, crossed, locked, gone, site] = await Promise.all([
    listed("good", { labels, power: "Off" }),
    listed("crossed", { labels, power: "Off", serial: "SN-OTHER", bmc: { certificateFingerprint: undefined } }),
    listed("locked", { labels, bmc: { credentialsName: "stale" } }),
    listed("gone", { labels }),
    listed("site", { labels }),
    listed("secretless", { labels, bmc: { credentialsName: "absent" } }),
    lab.list("bare", {}, { labels }),
  ]);
  await lab.list(
    "sibling",
    { match: { serial: "SN-2" }, bmc: { ...locked.spec, credentialsName: "stale" } },
    { labels },
  );
  gone.stop();
  site.intercept = (_, response) => response.end("<html>");
  const { exitCode, stdout, stderr } = await cli("power", "-l", "rack=r1", "on", "--yes");
  expect([exitCode, stdout]).toEqual([1, expect.stringMatching(/\] good is On.\n/)]);
  expect(
    stderr
      .trim()
      .replace(/^\[.*?\] /gm, "")
      .split("\n")
      .toSorted(),
  ).toEqual(
    [
      /^bare failed: the Host has no spec.bmc; give it/,
      /^crossed failed: the BMC has the serial SN-OTHER, not SN-CROSSED; correct .* oc edit host crossed$/,
      /^error: cannot power on 7 of 8 hosts/,
      /^gone failed: cannot reach the BMC .*; check the address/,
      /^locked failed: the BMC refuses .*; correct them .* edit secret stale$/,
      /^secretless failed: the Secret absent .*; oc -n rollcall-bmc create secret generic absent/,
      /^sibling failed: the BMC refuses/,
      /^site failed: no Redfish service .*; check the address and the port/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
  expect([good.resets, crossed.resets, locked.wrongLogins, await pinOf("crossed")]).toEqual([["On"], [], 1, undefined]);
  expect(await cli("power", "good", "gone", "status")).toMatchObject({
    exitCode: 1,
    stdout: expect.stringMatching("good is On"),
  });
});

test.concurrent("a host whose hardware is unknown shows its state, and is not switched", async () => {
  const bmc = await startBmc({ serial: "SN-ANY" });
  await lab.list("nameless", { bmc: bmc.spec });
  expect((await cli("power", "nameless", "status")).stdout).toMatch(/is On.\nIt cannot be switched/);
  expect(await cli("power", "nameless", "off", "--force", "--yes")).toMatchObject(oneLine("no serial or UUID"));
  for (const args of [["nameless"], ["nameless", "on", "--force"], ["off", "--yes"]]) {
    expect((await cli("power", ...args)).exitCode).toBe(2);
  }
  expect(bmc.resets).toEqual([]);
});

test.concurrent(
  "replace --power-off records nothing until the old hardware is off, even once the inventory names the new",
  async () => {
    const { host, bmc } = await joined("w1");
    const replacement = async () => (await lab.hostObject("w1")).spec.replacement;
    expect(await cli("replace", "w1", "--power-off", "--yes")).toMatchObject(oneLine("is Ready"));
    await host.kubelet.setReady(false);
    await lab.admin.patch(`${HOSTS}/w1`, { spec: { match: { serial: "SN-NEW" } } });
    bmc.system.resetTypes = ["On"];
    expect(await cli("replace", "w1", "--power-off", "--yes")).toMatchObject(oneLine("refuses ForceOff"));
    expect(await replacement()).toBeUndefined();

    bmc.system.resetTypes = ["ForceOff"];
    await lab.admin.patch(`${HOSTS}/w1`, { spec: { bmc: { certificateFingerprint: null } } });
    const whileOff = [];
    bmc.intercept = async () => {
      if (bmc.system.power !== "Off") return;
      // A change to the Host meanwhile makes the replacement's write start again.
      await lab.admin.patch(`${HOSTS}/w1`, {
        metadata: { labels: { readings: `${whileOff.push(await replacement())}` } },
      });
    };
    expect(await cli("replace", "w1", "--power-off", "--yes")).toMatchObject({
      exitCode: 0,
      stdout: expect.stringMatching("w1 is Off"),
    });
    expect([whileOff, await replacement(), await pinOf("w1")]).toMatchObject([
      [undefined, undefined],
      { serial: "SN-NEW" },
      bmc.fingerprint,
    ]);

    Object.assign(bmc.system, { power: "On", fields: { SKU: "SN-NEW" } });
    expect(await cli("replace", "w1", "--power-off", "--yes")).toMatchObject(oneLine("may be the new hardware's"));
    expect(bmc.resets).toEqual(["ForceOff", "ForceOff"]);
  },
);

test.concurrent("explain says whether a silent host is on, to whoever may read its BMC", async () => {
  const bmc = await listed("silent", { power: "Off" });
  expect((await cli("explain", "silent")).stdout).toMatch("its BMC reports that it is Off: rollcall power silent on");
  bmc.system.power = "On";
  expect((await cli("explain", "silent", "-o", "json")).stdout).toMatch("its BMC reports that it is On");
  const connections = bmc.connections;
  const viewed = await runProcess([...lab.cliCommand("explain", "silent"), `--kubeconfig=${await viewerKubeconfig()}`]);
  expect([viewed.exitCode, /BMC|power/.test(viewed.stdout), bmc.connections]).toEqual([3, false, connections]);
  bmc.stop();
  expect(await cli("explain", "silent")).toMatchObject({
    exitCode: 3,
    stdout: expect.stringMatching("power is unknown: cannot reach"),
  });

  const unpinned = await listed("unpinned", { bmc: { certificateFingerprint: undefined } });
  expect([(await cli("explain", "unpinned")).exitCode, unpinned.connections]).toEqual([3, 0]);
});

test.concurrent(
  "a discovered inventory is applied as it is, switches its hosts, and is exported with no password",
  async () => {
    const bmc = await startBmc({ vendor: "hpe", serial: "SN-FOUND", hostName: "found" });
    const discover = lab.cliCommand(
      "inventory",
      "discover",
      bmc.address,
      `--username=${USERNAME}`,
      "--password-stdin",
      "--yes",
    );
    const input = await mustRun(discover, { input: PASSWORD });
    expect(await runProcess(lab.cliCommand("inventory", "apply", "-", "--yes"), { input })).toMatchObject({
      exitCode: 0,
    });
    expect([(await cli("power", "found", "off", "--yes")).exitCode, bmc.system.power]).toEqual([0, "Off"]);
    for (const format of ["csv", "yaml"])
      expect((await cli("inventory", "export", "-o", format)).stdout).toContain(bmc.fingerprint);

    for (const address of [`redfish://root:secret@127.0.0.1`, "ipmi://127.0.0.1", "redfish+http://127.0.0.1"]) {
      await expect(lab.admin.patch(`${HOSTS}/found`, { spec: { bmc: { address } } })).rejects.toThrow(/422/);
    }
  },
);
