// Two new workers that are harder than the usual one. Each test builds on those before it.
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { BootedHost } from "../lab/boot/booted-host.ts";
import { NETWORK_MANAGER, serveDhcp } from "../lab/boot/dhcp.ts";
import { inlineFile } from "../lab/boot/ignition.ts";
import { BOOT_NEEDS } from "../lab/boot/os-image.ts";
import { type Registry, startRegistry } from "../lab/boot/registry.ts";
import type { Json } from "../lab/cluster/client.ts";
import { API_ON_NETWORK, startCluster } from "../lab/cluster/cluster.ts";
import { Rollcall } from "../lab/cluster/rollcall.ts";
import { type Network, startNetwork } from "../lab/hosts/network.ts";
import { LabTpm, TPM_PROGRAMS } from "../lab/hosts/tpm.ts";
import { eventually } from "../lab/support/eventually.ts";
import type { LabProcess } from "../lab/support/processes.ts";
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
  const at = (pattern: RegExp) =>
    parseFloat(
      journal
        .split("\n")
        .find((line) => pattern.test(line))!
        .slice(1),
    );
  return (at(/rollcall-agent\S+ (Waiting|Refused|Registered)/) - at(new RegExp(`Finished ${FIRST_BOOT}`))).toFixed(1);
}

describe.skipIf(lacks(...BOOT_NEEDS, ...TPM_PROGRAMS))("a new worker", { timeout: 120_000 }, () => {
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

  describe("that boots as localhost, with its serial in a device tree", () => {
    const address = "192.0.2.41";
    let host: BootedHost;
    let dhcp: LabProcess;
    const kernelName = async () => (await host.mustRun("hostname")).trim();
    const askForName = async (name: string) => {
      await host.replaceFile("/run/rollcall/hostname", name);
      await eventually(() => host.mustRun("test", "!", "-e", "/run/rollcall/hostname"));
      await eventually(async () =>
        expect(await host.unit("rollcall-hostname")).toMatchObject({ ActiveState: "inactive" }),
      );
    };

    test("pulls the image while its first boot updates the operating system", async ({ annotate }) => {
      registry.beforeLayer = () => sleep(SLOW_REGISTRY_MS);
      dhcp = await serveDhcp(network, address);
      const own = withFiles({
        [`/etc/systemd/system/${FIRST_BOOT}.d/slow.conf`]: service(
          "ExecStartPre=/bin/sh -c 'until [ -e /run/updated ]; do sleep 0.1; done'",
        ),
        "/etc/systemd/system/kubelet.service.d/30-name.conf": service("Environment=KUBELET_NODE_NAME=%H"),
      });
      const deviceTree = { "serial-number": "00a4be71\0" };
      host = await boot(network, { address, dhcp: true, deviceTree, configs: [...configs, NETWORK_MANAGER, own] });
      await eventually(
        async () => expect(await host.journal("rollcall-pull")).toContain("Deactivated successfully"),
        BOOT,
      );
      await host.mustRun("touch", "/run/updated");
      await statusBecomes(host, "Refused (InvalidName)");
      expect(await host.journal("rollcall-agent")).not.toContain("PullingImage");
      await annotate(`with the image pulled early, the agent ran ${await waitForImage(host)} s after the update`);
    });

    test("is given nothing but a hostname as its name", async () => {
      for (const name of ["--pretty=x", "two\nlines", "$(reboot)", `${"a".repeat(40)}.${"b".repeat(40)}`])
        await askForName(name);
      expect((await host.journal("rollcall-hostname")).match(/did not hold a hostname/g)).toHaveLength(4);
      expect(await kernelName()).toBe("localhost");
    });

    test("takes the name of the Host that lists it, and joins with one start of kubelet", async () => {
      await lab.list("n01", { match: { serial: "00A4BE71" } });
      await statusBecomes(host, "Registered");
      expect((await lab.phase("n01", "Joined", BOOT.timeoutMs)).status).toMatchObject({
        admittedBy: "Serial",
        nodeName: "n01",
      });
      expect(await startsOf(host, "kubelet.service")).toBe(1);
      expect(await host.unit("node-valid-hostname")).toMatchObject({ Result: "success" });
      expect(await host.journal()).not.toMatch(/ordering cycle/i);
    });

    test("keeps that name through a lease that has another, and through a reboot", async () => {
      const leaseHasName = () =>
        eventually(async () =>
          expect(await host.mustRun("nmcli", "-f", "DHCP4", "device", "show", "eth0")).toContain("dhcp-41"),
        );
      await dhcp.stop();
      dhcp = await serveDhcp(network, address, "dhcp-41");
      await host.mustRun("nmcli", "connection", "up", "eth0");
      await leaseHasName();
      expect(await kernelName()).toBe("n01");

      await host.powerOff();
      await host.powerOn();
      await leaseHasName();
      expect(await statusBecomes(host, "Registered")).toContain(`n01 at ${address}`);
      expect(await kernelName()).toBe("n01");

      // Without the static name, the same lease does rename the host.
      await host.mustRun("systemctl", "stop", "rollcall-agent", "kubelet");
      await host.mustRun("hostnamectl", "set-hostname", "--static", "--transient", "");
      await host.mustRun("systemctl", "restart", "NetworkManager");
      await eventually(async () => expect(await kernelName()).toBe("dhcp-41"));
    });

    test("is not named again once it has a certificate", async () => {
      await host.mustRun("sh", "-c", "systemctl stop NetworkManager && hostname localhost && systemctl daemon-reload");
      await host.mustRun("systemctl", "start", "rollcall-agent");
      expect(await statusBecomes(host, "Refused (NameMismatch)")).toContain("expected n01, host says localhost");
      await askForName("n02");
      expect(await host.journal("rollcall-hostname")).toContain("kubelet already has a certificate");
      expect(await kernelName()).toBe("localhost");
    });

    test("has a launcher that outlives a full /run, and leaves no old status standing", async () => {
      await host.mustRun("systemctl", "stop", "rollcall-agent");
      await host.mustRun("sh", "-c", "mount -t tmpfs -o size=4k tmpfs /run/rollcall && echo old >/run/rollcall/status");
      expect(await host.exec("rollcall-agent", "stopped")).toMatchObject({ exitCode: 0 });
      expect(await host.mustRun("ls", "/run/rollcall")).toBe("");
      await host.powerOff();
    });
  });

  describe("on a cluster with VIPs, where the API's name resolves only once kubelet runs", () => {
    let host: BootedHost;
    let tpm: LabTpm;
    let tpmId: string;

    beforeAll(async () => {
      tpm = await LabTpm.start(lab.cluster.dir);
      lab.onStop(() => tpm.stop());
      tpmId = await tpm.id();
    });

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
        tpmDevice: tpm.device,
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

    test("reaches its TPM from inside the container, though the device is another user's", async () => {
      expect((await lab.hostObject("w01")).status.tpm).toBe(tpmId);
      expect(await statusBecomes(host, "Registered")).toContain(`tpm ${tpmId}`);
      expect((await factsOf(host)).tpm).toBe(tpmId);
      // The lab lays its own mount over podman's node, so this would otherwise go unnoticed.
      const command = await host.mustRun("podman", "inspect", "--format={{.Config.CreateCommand}}", "rollcall-agent");
      expect(command).toContain("--device /dev/tpmrm0");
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
