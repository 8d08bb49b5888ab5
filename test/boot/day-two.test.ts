// A node that joined before Rollcall, changed the way the MachineConfig daemon changes it under our policy.
import { readFileSync } from "node:fs";
import { load } from "js-yaml";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type BootedHost, HOST_NODE_PATH } from "../lab/boot/booted-host.ts";
import { BOOT_NEEDS } from "../lab/boot/os-image.ts";
import type { Json } from "../lab/cluster/client.ts";
import { type Cluster, startCluster } from "../lab/cluster/cluster.ts";
import { type Network, startNetwork } from "../lab/hosts/network.ts";
import { eventually } from "../lab/support/eventually.ts";
import { lacks } from "../lab/support/requirements.ts";
import { enabledUnits, shippedFiles } from "./shipped-files.ts";
import { becomesActive, boot, ignitionOf, installSite, letIn, startsOf, statusBecomes } from "./site.ts";

const POLICY = (load(readFileSync("machineconfig/node-disruption-policy.yaml", "utf8")) as Json).spec
  .nodeDisruptionPolicy;
const BUNDLE = "/usr/local/lib/rollcall/agent.js";
const MARKER = "/run/rollcall/certificate-written";

describe.skipIf(lacks(...BOOT_NEEDS))("a running node, with --node-path", () => {
  let cluster: Cluster;
  let network: Network;
  let node: BootedHost;
  let config: Json;

  beforeAll(async () => {
    cluster = await startCluster({ openshift: false });
    network = await startNetwork(cluster);
    await installSite(cluster, "--node-path", HOST_NODE_PATH);
    config = await ignitionOf(cluster, "worker");
    node = await boot(network, { hostname: "w01", address: "192.0.2.21", serial: "CZ2041AAAA", configs: [] });
    await letIn(cluster, "w01");
  });
  afterAll(async () => {
    await network?.stop();
    await cluster?.stop();
  });

  /** Runs the actions of each changed path, repeats included. One that fails would degrade the node. */
  async function followPolicy(changed: string[]): Promise<void> {
    for (const path of changed) {
      const entry = [...POLICY.files, ...POLICY.units].find(
        (each) => path === (each.path ?? `/etc/systemd/system/${each.name}`),
      );
      for (const { type, restart } of entry.actions) {
        expect(["None", "DaemonReload", "Restart"]).toContain(type);
        if (type === "DaemonReload") await node.mustRun("systemctl", "daemon-reload");
        if (type === "Restart") await node.mustRun("systemctl", "restart", restart.serviceName);
      }
    }
  }

  async function expectUndisturbed(kubeletStarts = 1): Promise<void> {
    expect(await startsOf(node, "kubelet.service")).toBe(kubeletStarts);
    expect(await startsOf(node, "ovs-configuration.service")).toBe(1);
    expect(await node.mustRun("systemctl", "is-system-running")).toBe("running\n");
  }

  test("adding the MachineConfig starts the agent and disturbs nothing", async () => {
    const files = shippedFiles(config);
    for (const { path, text, mode } of files) await node.replaceFile(path, text, mode);
    await node.mustRun("systemctl", "enable", ...enabledUnits(config));
    expect(await node.exec("rollcall-agent", "status")).toMatchObject({
      exitCode: 3,
      stdout: expect.stringContaining("NotStarted"),
    });

    await followPolicy(files.map(({ path }) => path));
    await statusBecomes(node, "Waiting (AwaitingController)");
    await expectUndisturbed();
  });

  test("a new bundle restarts the agent, and one that crashes shows in the status", async () => {
    await node.replaceFile(BUNDLE, "process.exit(7)");
    await followPolicy([BUNDLE]);
    await eventually(async () => expect(await statusBecomes(node, "Waiting (AgentStopped)")).toContain("exited 7"));

    await node.replaceFile(BUNDLE, shippedFiles(config).find(({ path }) => path === BUNDLE)!.text);
    await followPolicy([BUNDLE]);
    await statusBecomes(node, "Waiting (AwaitingController)");
    await expectUndisturbed();
  });

  test("a new certificate restarts a running kubelet, and does not start one that an operator has stopped", async () => {
    const certificateWritten = async () => {
      await node.mustRun("touch", MARKER);
      await eventually(() => node.mustRun("test", "!", "-e", MARKER));
    };
    const network = "/var/lib/ovn-ic/etc/ovnkube-node-certs /etc/cni/multus/certs";
    await node.mustRun("sh", "-c", `for d in ${network}; do mkdir -p $d && touch $d/client-current.pem; done`);
    await certificateWritten();
    expect(await node.mustRun("sh", "-c", `find ${network} -type f`)).toBe("");
    await eventually(() => expectUndisturbed(2));
    await becomesActive(node, "kubelet.service");

    await node.mustRun("systemctl", "stop", "kubelet");
    await certificateWritten();
    await node.mustRun("systemctl", "start", "rollcall-kubelet-restart.service");
    expect(await node.unit("kubelet.service")).toMatchObject({ ActiveState: "inactive" });
    await node.mustRun("systemctl", "start", "kubelet");
    await expectUndisturbed(3);
  });

  test("removing the MachineConfig ends the agent, fails no action and disturbs nothing", async () => {
    // The daemon's order: files first, then each unit's preset and its file.
    await node.mustRun("rm", ...config.storage.files.map(({ path }: Json) => path));
    for (const { name } of config.systemd.units) {
      await node.mustRun("systemctl", "preset", name);
      await node.mustRun("rm", `/etc/systemd/system/${name}`);
    }
    await followPolicy(shippedFiles(config).map(({ path }) => path));
    await eventually(async () => expect(await node.unit("rollcall-agent")).toMatchObject({ ActiveState: "inactive" }));
    await expectUndisturbed(3);
  });
});
