/** Runs docs/walk-through.md as it is printed. The lab plays the installer, and the person who boots the hosts. */
import { mkdtemp, readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { blocks, commands } from "../docs/markdown.ts";
import { startCluster } from "../lab/cluster/cluster.ts";
import { bundle, Rollcall } from "../lab/cluster/rollcall.ts";
import { writeFiles } from "../lab/hosts/host-files.ts";
import { condaTool, OLDEST_NODE } from "../lab/support/binaries.ts";
import { mustRun, runProcess } from "../lab/support/processes.ts";
import { findConda, lacks } from "../lab/support/requirements.ts";

const PAGE = "docs/walk-through.md";
const INSTALL_CONFIG = "platform: {none: {}}\nnetworking: {machineNetwork: [{cidr: 10.1.0.0/16}]}\n";

const NODE = findConda() ? await condaTool(OLDEST_NODE, "node") : process.execPath;

test.skipIf(lacks("conda"))("the walk-through runs on the oldest Node that the package allows", async () => {
  const [, release] = /^v(\d+\.\d+)\./.exec(await mustRun([NODE, "--version"]))!;
  expect(manifest.engines.node).toBe(`>=${release}`);
});

test("the walk-through goes from an empty directory to a replaced host", { timeout: 120_000 }, async () => {
  const lab = new Rollcall(await startCluster());
  onTestFinished(() => lab.stop());
  const dir = await mkdtemp(join(lab.cluster.dir, "walk-"));
  const [inventory] = blocks(PAGE, "csv");
  await writeFiles(dir, { "hosts.csv": inventory, "cluster/install-config.yaml": INSTALL_CONFIG });
  const rollcall = `#!/bin/sh\n[ "$1" = replace ] && set -- "$@" --yes\nexec ${NODE} ${bundle("rollcall")} "$@"`;
  await writeFiles(dir, { "bin/rollcall": rollcall }, 0o755);

  const env = { PATH: `${dir}/bin:${process.env.PATH}`, HOME: dir, KUBECONFIG: "" };
  const hosts = {};
  let spare;
  const before = {
    "rollcall wait --timeout 1h": async () => {
      await lab.cluster.createFromDirectory(join(dir, "cluster/openshift"));
      await lab.policiesEnforced();
      await lab.startController();
      for (const [hostname, serial] of inventory.match(/^\w\d+,\w+/gm).map((row) => row.split(","))) {
        hosts[hostname] = await lab.host({ hostname, serial });
      }
      await Promise.all(Object.values(hosts).map((host) => host.join()));
    },
    "rollcall explain w02": async () => {
      await hosts.w02.stop();
      await lab.markUnreachable("w02");
      const host = await lab.host({ hostname: "w02", serial: "CZ2041WXYZ", addresses: hosts.w02.addresses });
      spare = { host, agent: host.agent("run") };
      await spare.agent.waitForOutput(/^Refused/m);
    },
    "rollcall wait w02": async () => {
      await spare.agent.waitForOutput(/^Registered/m);
      await spare.host.kubelet.start();
    },
  };
  /** The lab has no MachineConfig operator, which `doctor` reports. */
  const exitCodes = { "rollcall explain w02": [0, 3], "rollcall doctor": [0, 1] };

  const printed = {};
  for (const line of commands(PAGE).filter((one) => !one.startsWith("openshift-install"))) {
    if (line.startsWith("export KUBECONFIG=")) {
      env.KUBECONFIG = line.split("=")[1];
      await writeFiles(dir, { [env.KUBECONFIG]: await readFile(lab.cluster.adminKubeconfig, "utf8") });
      continue;
    }
    await before[line]?.();
    const { exitCode, stdout, stderr } = await runProcess(["bash", "-c", line], { cwd: dir, env });
    expect(exitCodes[line] ?? [0], `${line}\n${stdout}${stderr}`).toContain(exitCode);
    printed[line] = stdout;
  }

  expect(printed["rollcall hosts"].match(/Joined/g)).toHaveLength(5);
  expect(printed["rollcall explain w02"]).toMatch(/NameTaken[^]*rollcall replace w02/);
  expect(printed["rollcall history w02"]).toMatch(/Admitted[^]*Replace[^]*Admitted/);
  const fingerprint = await spare.host.fingerprint();
  expect(await lab.hostObject("w02")).toMatchObject({ status: { phase: "Joined", keyFingerprint: fingerprint } });
  expect(await readFile(join(dir, "hosts.csv"), "utf8")).toMatch(/^w02,CZ2041WXYZ,/m);
  expect(await readFile(join(dir, "backup.yaml"), "utf8")).toContain(fingerprint);
});
