import { readFile } from "node:fs/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Cluster, startCluster } from "../lab/cluster/cluster.ts";
import { type Network, startNetwork } from "../lab/hosts/network.ts";
import { approveCsr, CSRS } from "../lab/stand-ins/kubelet-csrs.ts";
import { eventually } from "../lab/support/eventually.ts";
import { lacks } from "../lab/support/requirements.ts";

describe.skipIf(lacks("root", "containerd"))("lab machines", () => {
  let cluster: Cluster;
  let network: Network;
  beforeAll(async () => {
    cluster = await startCluster({ openshift: false });
    network = await startNetwork(cluster);
  });
  afterAll(async () => {
    await network?.stop();
    await cluster?.stop();
  });

  test("a machine has its own name and links, and reaches the API over IPv6 alone", async () => {
    const machine = await network.createMachine({ hostname: "W01.Example.Test", addresses: ["2001:db8::10"] });
    expect((await machine.exec(["sh", "-c", "uname -n; ls /sys/class/net"])).stdout).toMatch(
      /^W01.Example.Test\neth0\n/,
    );
    await machine.writeFiles({ "ca.crt": cluster.caPem });
    const script = `fetch("${network.apiUrl}/readyz").then((reply) => console.log(reply.statusText))`;
    const env = { NODE_EXTRA_CA_CERTS: `${machine.root}/ca.crt` };
    expect(await machine.exec([process.execPath, "-e", script], { env })).toMatchObject({ stdout: "OK\n" });
  });

  test("a real kubelet becomes Ready, and leaves the real machine's settings alone", async () => {
    const before = await readFile("/proc/sys/kernel/panic", "utf8");
    const addresses = ["192.0.2.7", "2001:db8::7"];
    const uuid = "4c4c4544-0042-3510-8054-b4c04f333732";
    const machine = await network.createMachine({ hostname: "w07", addresses, uuid });
    const kubelet = await machine.startKubelet({ nodeIPs: addresses });
    await eventually(async () => approveCsr(cluster.admin, (await cluster.admin.list(CSRS))[0].metadata.name));

    await kubelet.until(async () => {
      const { status } = await cluster.admin.get("/api/v1/nodes/w07");
      expect(status.conditions).toContainEqual(expect.objectContaining({ type: "Ready", status: "True" }));
      expect(status.addresses.map(({ address }: { address: string }) => address)).toEqual([...addresses, "w07"]);
      expect(status.nodeInfo.systemUUID).toBe(uuid);
    });
    expect(await readFile("/proc/sys/kernel/panic", "utf8")).toBe(before);
  });
});
