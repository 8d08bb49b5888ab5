// One site's life, in order: each test builds on the hosts that those before it have booted.
import { readFile, writeFile } from "node:fs/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type BootedHost, HOST_NODE_PATH } from "../lab/boot/booted-host.ts";
import { inlineFile, merging } from "../lab/boot/ignition.ts";
import { BOOT_NEEDS } from "../lab/boot/os-image.ts";
import { type Registry, startRegistry } from "../lab/boot/registry.ts";
import type { Json } from "../lab/cluster/client.ts";
import { type Cluster, startCluster } from "../lab/cluster/cluster.ts";
import { HOSTS, MACHINES } from "../lab/cluster/paths.ts";
import { resolverFiles } from "../lab/hosts/host-files.ts";
import { type Network, startNetwork } from "../lab/hosts/network.ts";
import { CSRS } from "../lab/stand-ins/kubelet-csrs.ts";
import { eventually } from "../lab/support/eventually.ts";
import { lacks } from "../lab/support/requirements.ts";
import { ASSIGNED_UID, startControllerPod } from "./controller-pod.ts";
import { driftFrom } from "./shipped-files.ts";
import {
  becomesActive,
  boot,
  BOOT,
  csrsFromBootstrapper,
  ignitionOf,
  installSite,
  letIn,
  rollcall,
  startsOf,
  statusBecomes,
} from "./site.ts";

const KUBELET_CERTIFICATE = "/var/lib/kubelet/pki/kubelet-client-current.pem";

describe.skipIf(lacks(...BOOT_NEEDS))("a cluster installed with Rollcall, behind a proxy", { timeout: 120_000 }, () => {
  let cluster: Cluster;
  let network: Network;
  let registry: Registry;
  let ignition: { master: Json; worker: Json };
  let master: BootedHost;
  let worker: BootedHost;
  let latecomer: BootedHost;

  beforeAll(async () => {
    cluster = await startCluster();
    network = await startNetwork(cluster);
    registry = await startRegistry(network);
    await installSite(cluster, "--image", registry.image);
    ignition = { master: await ignitionOf(cluster, "master"), worker: await ignitionOf(cluster, "worker") };
  });
  afterAll(async () => {
    await network?.stop();
    await cluster?.stop();
  });

  const hasJoined = (name: string) =>
    eventually(async () => {
      expect(await cluster.admin.get(`${HOSTS}/${name}`)).toMatchObject({ status: { phase: "Joined" } });
      expect(await cluster.admin.get(`${MACHINES}/${name}`)).toMatchObject({ status: { nodeRef: { name } } });
    }, BOOT);

  test("a master starts kubelet before there is a controller", async () => {
    const configs = [registry.config, ignition.master];
    master = await boot(network, { hostname: "m01", address: "192.0.2.11", serial: "CZ2041MMMM", configs });
    await letIn(cluster, "m01");
    // OpenShift's kubelet gives a master this label, and the lab's may not.
    await cluster.admin.patch("/api/v1/nodes/m01", { metadata: { labels: { "node-role.kubernetes.io/master": "" } } });
    await statusBecomes(master, "Waiting (AwaitingController)");
  });

  test("the Deployment's command runs under any user ID on a read-only root, and adopts the master", async () => {
    const { readinessProbe, livenessProbe, ports } = await startControllerPod(cluster, master);
    for (const { path, port } of [readinessProbe.httpGet, livenessProbe.httpGet]) {
      const url = `http://127.0.0.1:${ports.find(({ name }: Json) => name === port).containerPort}${path}`;
      const probe = `fetch("${url}").then(({ status }) => console.log(String(status)))`;
      await eventually(async () => expect(await master.mustRun(HOST_NODE_PATH, "-e", probe)).toBe("200\n"), BOOT);
    }
    const inPod = 'console.log(String(process.getuid())); require("fs").writeFileSync("/x", "")';
    expect(await master.exec("podman", "exec", "controller", "node", "-e", inPod)).toMatchObject({
      stdout: `${ASSIGNED_UID}\n`,
      stderr: expect.stringContaining("EROFS"),
    });

    await statusBecomes(master, "Registered");
    await hasJoined("m01");
    expect(await startsOf(master, "kubelet.service")).toBe(1);
  });

  test("a new worker joins, and its kubelet starts once and files no client CSR", async () => {
    const before = await csrsFromBootstrapper(cluster);
    const configs = [registry.config, ignition.worker];
    worker = await boot(network, { hostname: "w01", address: "192.0.2.21", serial: "CZ2041AAAA", configs });
    await statusBecomes(worker, "Registered");
    await hasJoined("w01");

    expect(await csrsFromBootstrapper(cluster)).toEqual(before);
    expect(await startsOf(worker, "kubelet.service")).toBe(1);
    await eventually(() => worker.mustRun("test", "-e", "/var/lib/kubelet/pki/kubelet-server-current.pem"));
    expect(JSON.parse(await worker.mustRun("rollcall-agent", "facts"))).toMatchObject({ addresses: ["192.0.2.21"] });
  });

  test("a host with no serial joins by the secret in its own pointer config", async () => {
    const [from, to] = [`${cluster.dir}/worker.ign`, `${cluster.dir}/w03.ign`];
    await writeFile(from, JSON.stringify(merging([registry.config, ignition.worker])));
    await rollcall(cluster, "ignition", "w03", "--from", from, "--to", to, "--apply");
    const configs = [JSON.parse(await readFile(to, "utf8"))];
    const host = await boot(network, { hostname: "w03", address: "192.0.2.23", configs });
    await hasJoined("w03");
    expect((await cluster.admin.get(`${HOSTS}/w03`)).status.admittedBy).toBe("Secret");
    await host.powerOff();
  });

  test("the agent's container has no capability, and can write only its three folders", async () => {
    const pid = (await worker.mustRun("podman", "inspect", "--format={{.State.Pid}}", "rollcall-agent")).trim();
    expect(await worker.mustRun("cat", `/proc/${pid}/status`)).toMatch(/^CapEff:\s0+$/m);
    const mounts = JSON.parse(await worker.mustRun("podman", "inspect", "--format={{json .Mounts}}", "rollcall-agent"));
    const writable = mounts.filter((mount: Json) => mount.RW).map((mount: Json) => mount.Source);
    expect(new Set(writable)).toEqual(new Set(["/var/lib/rollcall", "/var/lib/kubelet/pki", "/run/rollcall"]));
  });

  let fingerprint: string;

  test("while the image cannot be pulled, the console shows why and the host's key, and the gate times out", async () => {
    registry.state = "refusing";
    const dropIn = "/etc/systemd/system/rollcall-gate.service.d/short.conf";
    const files = [inlineFile(dropIn, "[Service]\nEnvironment=ROLLCALL_GATE_SECONDS=1\n")];
    const configs = [registry.config, ignition.worker, { ignition: { version: "3.2.0" }, storage: { files } }];
    latecomer = await boot(network, { hostname: "w02", address: "192.0.2.22", serial: "CZ2041BBBB", configs });

    const status = await statusBecomes(latecomer, "Waiting (ImagePullFailed)");
    expect(status).toMatch(/^.*\n {2}cannot pull [ -[\]-~]*access for puller:xxxxx.*\n {2}key SHA256:[\w+/]{43}\n$/);
    fingerprint = /SHA256:\S+/.exec(status)![0];
    await eventually(() => expect(latecomer.console).toMatch(/Rollcall: Waiting \(ImagePullFailed\).*w02 login:/s));
    expect(latecomer.console).toContain(`key ${fingerprint}`);

    await becomesActive(latecomer, "kubelet.service");
    expect(await latecomer.journal("rollcall-gate")).toContain("Not registered after 1 s");
  });

  test("a host that is approved after the gate has timed out joins through a restart of kubelet", async () => {
    registry.state = "up";
    expect(await statusBecomes(latecomer, "Refused (NotListed)")).toContain(`key ${fingerprint}`);
    expect(await cluster.admin.get("/api/v1/nodes/w02")).toBeUndefined();

    await rollcall(cluster, "approve", "w02", "--fingerprint", fingerprint);
    await hasJoined("w02");
    expect((await cluster.admin.get(`${HOSTS}/w02`)).status.keyFingerprint).toBe(fingerprint);
    expect(await startsOf(latecomer, "kubelet.service")).toBe(2);
    // On a real host, running this again would rebuild the network.
    expect(await startsOf(latecomer, "ovs-configuration.service")).toBe(1);
    expect((await csrsFromBootstrapper(cluster)).filter((csr) => !csr.status.certificate)).toHaveLength(1);
    await eventually(() => expect(latecomer.console).toContain("Rollcall: Registered"));
  });

  test("only pulls went through the proxy, and its password is in no log", async () => {
    expect([...registry.proxied]).toEqual(["registry.example.test:443"]);
    for (const host of [master, worker, latecomer]) {
      expect((await host.journal()) + host.console).not.toContain(registry.password);
    }
    await latecomer.powerOff();
  });

  test("systemd finds no fault in the units, no ordering cycle and no failed unit", async () => {
    for (const [host, { systemd }] of [
      [master, ignition.master],
      [worker, ignition.worker],
    ] as const) {
      const units = systemd.units.map(({ name }: Json) => name);
      const verdict = await host.exec("systemd-analyze", "verify", "--man=no", "multi-user.target", ...units);
      expect(verdict).toMatchObject({ exitCode: 0, stdout: "", stderr: "" });
      expect(await host.journal()).not.toMatch(/ordering cycle/i);
      expect(await host.mustRun("systemctl", "is-system-running")).toBe("running\n");
    }
  });

  describe("after the whole site loses power", () => {
    let before: Json;

    async function snapshot() {
      const stable = ({ metadata, spec, status }: Json) => ({
        uid: metadata.uid,
        annotations: metadata.annotations,
        spec,
        status,
      });
      const identity = (host: BootedHost) =>
        host.mustRun("sha256sum", KUBELET_CERTIFICATE, "/var/lib/rollcall/host-key.pem");
      return {
        machines: [await cluster.admin.get(`${MACHINES}/m01`), await cluster.admin.get(`${MACHINES}/w01`)].map(stable),
        nodes: (await cluster.admin.list("/api/v1/nodes")).map(({ metadata }) => metadata.uid),
        csrs: (await cluster.admin.list(CSRS)).map(({ metadata }) => metadata.name),
        files: [await identity(master), await identity(worker)],
      };
    }

    /** Boots, and returns the time from systemd's start to kubelet's. The host stays on. */
    async function kubeletStartMs(host: BootedHost): Promise<number> {
      await host.powerOn({ favoured: true });
      // Watching the console starts no process, which would compete with the boot.
      await eventually(() => expect(host.console).toMatch(/Started .*kubelet.service/), BOOT);
      const systemd = await host.mustRun("systemctl", "show", "--value", "--property=UserspaceTimestampMonotonic");
      return (Number((await host.unit("kubelet.service")).ExecMainStartTimestampMonotonic) - Number(systemd)) / 1000;
    }

    test("kubelet starts under 100 ms later than without Rollcall, with the API, DNS and registry down", async () => {
      before = await snapshot();
      // A lease that is handed back spares the next test its 15 s.
      await master.mustRun("systemctl", "stop", "controller-pod");
      network.setApi("silent");
      registry.state = "silent";
      const plain = await boot(network, { hostname: "p01", address: "192.0.2.31", configs: [] });
      await becomesActive(plain, "kubelet.service");
      // The worker still has its image. The master's has been collected.
      await master.mustRun("systemctl", "stop", "rollcall-agent");
      await master.mustRun("podman", "rmi", "--all", "--force");
      const hosts = [plain, master, worker];
      for (const host of hosts) {
        await host.mustRun(
          "sh",
          "-c",
          "echo 127.0.0.1 localhost >/etc/hosts; echo nameserver 192.0.2.53 >/etc/resolv.conf",
        );
        await host.powerOff();
      }

      // Other tests share the cores, so each host's fastest boot counts. A host that waits is slow in every one.
      const fastestMs = hosts.map(() => Infinity);
      const delayMs = () => Math.max(fastestMs[1]!, fastestMs[2]!) - fastestMs[0]!;
      for (let round = 0; round < 3 || (round < 12 && delayMs() >= 100); round++) {
        for (const [index, host] of hosts.entries()) {
          fastestMs[index] = Math.min(fastestMs[index]!, await kubeletStartMs(host));
          await host.powerOff();
        }
      }
      expect(delayMs()).toBeLessThan(100);
    });

    test("the agents carry on when the rest returns, and nothing has changed", async () => {
      for (const host of [master, worker]) await host.powerOn();
      await statusBecomes(master, "Waiting (PullingImage)");
      await eventually(async () => expect(await worker.mustRun("podman", "ps")).toContain("rollcall-agent"), BOOT);

      network.setApi("up");
      registry.state = "up";
      for (const host of [master, worker]) {
        // Both files are replaced, so the worker's agent recovers only if it is given the new ones.
        for (const [path, text] of Object.entries(resolverFiles())) await host.replaceFile(`/${path}`, text);
      }
      await statusBecomes(master, "Waiting (AwaitingController)");
      await startControllerPod(cluster, master);
      for (const host of [master, worker]) await statusBecomes(host, "Registered");

      expect(await snapshot()).toEqual(before);
      for (const host of [master, worker]) expect(await startsOf(host, "kubelet.service")).toBe(1);
    });

    test("no shipped file has ever been modified", async () => {
      expect(await driftFrom(ignition.master, master)).toEqual([]);
      expect(await driftFrom(ignition.worker, worker)).toEqual([]);
    });
  });
});
