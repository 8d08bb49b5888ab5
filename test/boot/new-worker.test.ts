// Two new workers that are harder than the usual one. Each test builds on those before it.
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { BootedHost } from "../lab/boot/booted-host.ts";
import { inlineFile } from "../lab/boot/ignition.ts";
import { BOOT_NEEDS } from "../lab/boot/os-image.ts";
import { type Registry, startRegistry } from "../lab/boot/registry.ts";
import type { Json } from "../lab/cluster/client.ts";
import { API_ON_NETWORK, startCluster } from "../lab/cluster/cluster.ts";
import { Rollcall } from "../lab/cluster/rollcall.ts";
import { type Network, startNetwork } from "../lab/hosts/network.ts";
import { eventually } from "../lab/support/eventually.ts";
import { lacks } from "../lab/support/requirements.ts";
import { becomesActive, boot, BOOT, ignitionOf, installSite, startsOf, statusBecomes } from "./site.ts";

const FIRST_BOOT = "machine-config-daemon-firstboot.service";
const SLOW_REGISTRY_MS = 5000;

const service = (...lines: string[]) => `[Service]\n${lines.join("\n")}\n`;
const withFiles = (files: Record<string, string>, units: Json[] = []) => ({
  ignition: { version: "3.2.0" },
  storage: { files: Object.entries(files).map(([path, text]) => inlineFile(path, text)) },
  systemd: { units },
});
const factsOf = async (host: BootedHost) => JSON.parse(await host.mustRun("rollcall-agent", "facts"));

/** Seconds from the end of the first boot's update to the agent's first word from inside its container. */
async function waitForImage(host: BootedHost): Promise<string> {
  const journal = await host.mustRun("journalctl", "--boot", "--output=short-monotonic");
  const at = (pattern: RegExp) => Number(/[\d.]+/.exec(journal.split("\n").find((line) => pattern.test(line))!));
  return (at(/rollcall-agent\S+ (Waiting|Registered)/) - at(new RegExp(`Finished ${FIRST_BOOT}`))).toFixed(1);
}

describe.skipIf(lacks(...BOOT_NEEDS))("a new worker", { timeout: 120_000 }, () => {
  let lab: Rollcall;
  let network: Network;
  let registry: Registry;
  let configs: Json[];

  beforeAll(async () => {
    lab = new Rollcall(await startCluster());
    network = await startNetwork(lab.cluster);
    registry = await startRegistry(network);
    await installSite(lab.cluster, "--image", registry.image);
    await lab.startController();
    configs = [registry.config, await ignitionOf(lab.cluster, "worker")];
  });
  afterAll(async () => {
    await network?.stop();
    await lab?.stop();
  });

  describe("on a cluster with VIPs, where the API's name resolves only once kubelet runs", () => {
    let host: BootedHost;

    test("is held by neither the gate nor the pull, and joins through a restart of kubelet", async ({ annotate }) => {
      let pulls = 0;
      const kubeletRuns = Promise.withResolvers<void>();
      registry.beforeLayer = () => {
        pulls++;
        return Promise.all([sleep(SLOW_REGISTRY_MS), kubeletRuns.promise]);
      };
      const answer = `--no-resolv --no-hosts --local=/#/ --host-record=${API_ON_NETWORK.name},${API_ON_NETWORK.ipv4}`;
      const contents = `[Unit]\nAfter=kubelet.service\n${service(`ExecStart=/usr/sbin/dnsmasq --no-daemon ${answer}`)}[Install]\nWantedBy=kubelet.service\n`;
      const own = withFiles({ "/etc/kubernetes/manifests/coredns.yaml": "", "/etc/hosts": "127.0.0.1 localhost\n" }, [
        { name: "coredns.service", enabled: true, contents },
      ]);
      host = await boot(network, {
        hostname: "w01",
        address: "192.0.2.21",
        serial: "CZ2041AAAA",
        configs: [...configs, own],
      });
      await becomesActive(host, "kubelet.service");
      await statusBecomes(host, "Waiting (PullingImage)");
      kubeletRuns.resolve();

      await lab.phase("w01", "Joined", BOOT.timeoutMs);
      expect(await host.unit("rollcall-gate.service")).toMatchObject({ ConditionResult: "no" });
      expect(await startsOf(host, "kubelet.service")).toBe(2);
      expect(pulls).toBe(1);
      await annotate(`with no time to pull early, the agent ran ${await waitForImage(host)} s after the update`);
    });

    /** Restarts kubelet with these files, and gives the last value of each flag on its real command line. */
    async function restartKubelet(files: Record<string, string>) {
      for (const [path, text] of Object.entries(files)) await host.replaceFile(path, text);
      await host.mustRun("sh", "-c", "systemctl daemon-reload && systemctl restart kubelet");
      const words = (await host.mustRun("cat", `/proc/${(await host.unit("kubelet")).MainPID}/cmdline`)).split("\0");
      const flag = (name: string) => words.findLast((word) => word.startsWith(`${name}=`))!.slice(name.length + 1);
      return { nodeName: flag("--hostname-override"), addresses: [flag("--node-ip")] };
    }

    test("follows a drop-in in /run when kubelet restarts, with no restart of its own", async () => {
      await host.mustRun("ip", "address", "add", "192.0.2.22/24", "dev", "eth0");
      const kubelet = await restartKubelet({
        "/run/systemd/system/kubelet.service.d/50-ip.conf": service(
          'Environment="KUBELET_NODE_IP=192.0.2.22" KUBELET_NODE_NAME=%H',
        ),
        "/etc/systemd/system/kubelet.service.d/60-no-section.conf": "Environment=KUBELET_NODE_IP=192.0.2.21\n",
      });
      expect(kubelet).toEqual({ nodeName: "w01", addresses: ["192.0.2.22"] });
      await eventually(async () => expect(await lab.addresses("w01")).toContain("InternalIP 192.0.2.22"), BOOT);
      expect((await host.journal("rollcall-agent")).match(/^Started /gm)).toHaveLength(1);
    });

    test("reports, from inside its container, the flags that kubelet gets from /etc/default", async () => {
      const kubelet = await restartKubelet({
        "/usr/lib/systemd/system/kubelet.service.d/70-default.conf": service("EnvironmentFile=-/etc/default/kube*"),
        "/etc/default/kubelet": `KUBELET_EXTRA_ARGS='--node-ip=192.0.2.21 "--hostname-override=edge-1"'\n`,
      });
      expect(kubelet).toEqual({ nodeName: "edge-1", addresses: ["192.0.2.21"] });
      expect(await factsOf(host)).toMatchObject(kubelet);
    });

    test("is shown nothing of the proxy that kubelet's unit names", async () => {
      const copies = (await host.mustRun("cat", "/run/rollcall-host/kubelet-unit")).split("\n").slice(2);
      const texts = copies.map((copy) => atob(copy)).join();
      expect(texts).toContain("KUBELET_EXTRA_ARGS");
      expect(texts).not.toContain(registry.password);
    });
  });
});
