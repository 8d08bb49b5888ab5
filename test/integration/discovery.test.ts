/** The agent in real network and UTS namespaces. */
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { condition, startRollcall } from "../lab/cluster/rollcall.ts";
import { nodeIpFiles } from "../lab/hosts/host-files.ts";
import { startNetwork } from "../lab/hosts/network.ts";
import { agentCommand, outcomeOf } from "../lab/hosts/rollcall-host.ts";
import { eventually } from "../lab/support/eventually.ts";
import { lacks } from "../lab/support/requirements.ts";

const kubeletUnit = (variable, environment = "") => ({
  "etc/systemd/system/kubelet.service": `[Service]\n${environment}\nExecStart=/usr/bin/kubelet \\\n  --node-ip=\${${variable}} \\\n  --v=2\n`,
});
const SINGLE_STACK = kubeletUnit("KUBELET_NODE_IP", 'Environment="KUBELET_NODE_IP=0.0.0.0"');

const API_HOST = "192.0.2.1 api-int.lab.example.test\n";

/** Answers every PTR query with the name, and an A query for the name with the address. With no name it drops all. */
const NAMESERVER = `
  const socket = require("node:dgram").createSocket("udp4").bind(53, "127.0.0.1", () => console.log("listening"));
  const [, name, address] = process.argv;
  socket.on("message", (query, { port }) => {
    if (!name) return;
    const encoded = Buffer.concat([...name.split("."), ""].map((label) => Buffer.from([label.length, ...Buffer.from(label)])));
    const question = query.subarray(12, query.indexOf(0, 12) + 5);
    const type = question.at(-3);
    const isListed = type === 1 && address && question.indexOf(encoded) === 0;
    const data = type === 12 ? encoded : isListed ? Buffer.from(address.split(".")) : undefined;
    const header = Buffer.from([query[0], query[1], 0x81, 0x80, 0, 1, 0, data ? 1 : 0, 0, 0, 0, 0]);
    const answer = data ? [0xc0, 12, 0, type, 0, 1, 0, 0, 0, 60, 0, data.length, ...data] : [];
    socket.send(Buffer.concat([header, question, Buffer.from(answer)]), port);
  });`;

describe.skipIf(lacks("root"))("on a real network", { concurrent: true, timeout: 90_000 }, () => {
  let lab, network;
  beforeAll(async () => {
    lab = await startRollcall({ render: ["--machine-network=192.0.2.0/24,2001:db8::/64"] });
    network = await startNetwork(lab.cluster);
  });
  afterAll(async () => {
    await network?.stop();
    await lab?.stop();
  });

  async function listed(hostname, options, files = SINGLE_STACK) {
    const serial = `SN-${hostname}`;
    const machine = await network.createMachine({ hostname, serial, ...options });
    await machine.writeFiles(files);
    await lab.list(hostname.toLowerCase().split(".")[0], { match: { serial } });
    // With no PATH, the agent finds neither a shell nor ip.
    const agent = (...args) => machine.spawn(["env", "PATH=/nonexistent", ...agentCommand(machine.root, ...args)]);
    const facts = async () => JSON.parse((await agent("facts").exited).stdout);
    return Object.assign(machine, { agent, facts, register: async () => (await agent("once").exited).exitCode });
  }
  const ips = async (name) => (await lab.addresses(name)).flatMap((entry) => /^InternalIP (.*)/.exec(entry)?.[1] ?? []);
  const nameserver = (machine, ...name) =>
    machine.spawn([process.execPath, "-e", NAMESERVER, ...name]).waitForOutput(/listening/);

  test("facts gives the kernel's name in lower case, with hardware, MTU and SSH keys", async () => {
    const machine = await listed("A01.Example.Test", {
      addresses: ["192.0.2.101"],
      uuid: "4C4C4544-0042-3510-8054-B4C04F4E4D32",
    });
    await machine.ip("link", "set", "eth0", "mtu", "1400");
    await machine.writeFiles({
      "etc/ssh/ssh_host_ed25519_key.pub": "ssh-ed25519 AAAAC3Nz root@a01\n",
      "etc/ssh/ssh_host_ed25519_key": "PRIVATE",
    });
    expect(await machine.facts()).toMatchObject({
      nodeName: "a01.example.test",
      hostname: "a01.example.test",
      fqdn: "a01.example.test",
      addresses: ["192.0.2.101"],
      hardware: { serial: "SN-A01.EXAMPLE.TEST", uuid: "4c4c4544-0042-3510-8054-b4c04f4e4d32", macs: [] },
      mtu: 1400,
      sshHostKeys: ["ssh-ed25519 AAAAC3Nz"],
    });
  });

  test("the FQDN comes from a PTR record that names the host, and from no other", async () => {
    const [named, generic] = [
      await listed("a02", { addresses: ["192.0.2.102"] }),
      await listed("a03", { addresses: ["192.0.2.103"] }),
    ];
    await nameserver(named, "A02.Example.Test");
    await nameserver(generic, "dhcp-103.example.test");
    expect([(await named.facts()).fqdn, (await generic.facts()).fqdn]).toEqual(["a02.example.test", null]);
  });

  test("a resolver that drops every query neither stops the join nor takes a known FQDN away", async () => {
    const machine = await listed("a04", { addresses: ["192.0.2.104"] });
    await machine.writeFiles({ "etc/hosts": `${API_HOST}192.0.2.104 a04.example.test a04\n` });
    expect(await machine.register()).toBe(0);
    await machine.writeFiles({ "etc/hosts": API_HOST });
    await nameserver(machine);
    expect((await machine.facts()).fqdn).toBeNull();
    expect(await machine.register()).toBe(0);
    expect((await lab.machine("a04")).metadata.annotations["machine-node-linker.github.com/internal-dns"]).toBe(
      "a04.example.test",
    );
  });

  test("the node-IP hint wins over the default route, even when it breaks the policy", async () => {
    const machine = await listed("a05", { link: "bond0", addresses: ["192.0.2.105"], defaultRoute: false });
    await machine.addLink({ link: "eno1", addresses: ["198.51.100.10"] });
    expect((await machine.facts()).addresses).toEqual(["198.51.100.10"]);
    await machine.writeFiles(nodeIpFiles(["192.0.2.105"]));
    expect(await machine.register()).toBe(0);
    expect(await ips("a05")).toEqual(["192.0.2.105"]);

    await machine.writeFiles(nodeIpFiles(["198.51.100.10"]));
    const refused = await outcomeOf(machine.agent("once"));
    expect(refused.stderr).toMatch(/Refused \(AddressOutsideNetworks\): 198.51.100.10 is outside/);
    expect(await ips("a05")).toEqual(["192.0.2.105"]);
  });

  test.skipIf(lacks("containerd")).for([
    {
      kind: "a name that /etc/hosts puts on a second link",
      name: "k01",
      prepare: async (machine) => {
        await machine.addLink({ link: "eth1", addresses: ["192.0.2.161"], defaultRoute: false });
        await machine.writeFiles({ "etc/hosts": `${API_HOST}192.0.2.250 k01\n127.0.1.1 k01\n192.0.2.161 k01\n` });
      },
      expected: "192.0.2.161",
    },
    {
      kind: "a name that DNS has under a search domain",
      name: "k02",
      prepare: async (machine) => {
        await machine.addLink({ link: "eth1", addresses: ["192.0.2.162"], defaultRoute: false });
        await machine.writeFiles({ "etc/resolv.conf": "search other.test example.test\nnameserver 127.0.0.1\n" });
        await nameserver(machine, "k02.example.test", "192.0.2.162");
      },
      expected: "192.0.2.162",
    },
    {
      kind: "an address on lo",
      name: "k03",
      prepare: (machine) =>
        machine.inside.ipBatch([
          "address add 192.0.2.163/32 dev lo",
          "address flush dev eth0",
          "route replace default via 192.0.2.1 dev eth0 onlink",
        ]),
      expected: "192.0.2.163",
    },
    {
      kind: "a labelled address",
      name: "k04",
      prepare: (machine) =>
        machine.inside.ipBatch([
          "address flush dev eth0",
          "address add 192.0.2.164/24 dev eth0 label eth0:1",
          "route replace default via 192.0.2.1",
        ]),
      expected: "192.0.2.164",
    },
    {
      kind: "two IPv6 addresses, the newer one deprecated",
      name: "k05",
      wildcard: "::",
      prepare: (machine) =>
        machine.inside.ipBatch([
          "address add 2001:db8::155/64 dev eth0 nodad",
          "address add 2001:db8::165/64 dev eth0 nodad preferred_lft 0",
          "route add default via 2001:db8::1",
        ]),
      expected: "2001:db8::165",
      remark: ", although that address is temporary: set kubelet's node IP",
    },
  ])("a real kubelet that is given no address chooses as the agent does: $kind", async (row) => {
    const { name, prepare, expected, wildcard = "0.0.0.0", remark = "" } = row;
    const unit = kubeletUnit("KUBELET_NODE_IP", `Environment=KUBELET_NODE_IP=${wildcard}`);
    const machine = await listed(name, { addresses: [`192.0.2.15${name.at(-1)}`] }, unit);
    await prepare(machine);
    expect((await machine.agent("once").exited).stderr).toContain(`Registered: ${name} at ${expected}${remark} `);
    await machine.startKubelet({ nodeIPs: [wildcard] });
    await lab.phase(name, "Joined", 60_000);
    await machine.stopKubelet();
    expect((await lab.node(name)).status.addresses).toEqual([
      { type: "InternalIP", address: expected },
      { type: "Hostname", address: name },
    ]);
  });

  test("an egress IP is not the host's address, even when no other is left", async () => {
    const machine = await listed("a06", { addresses: ["192.0.2.106"] });
    await machine.inside.ipBatch([
      "address add 192.0.2.6/32 dev eth0 label eth0:eip",
      "address add 192.0.2.16/32 dev eth0 label eth0ovn",
      "address del 192.0.2.106/24 dev eth0",
      "route replace default via 192.0.2.1 dev eth0 onlink",
    ]);
    expect((await machine.facts()).addresses).toEqual([]);
  });

  test("a live node with an egress IP, OVN's addresses and 250 veths reports what it did at first boot", async () => {
    const machine = await listed(
      "a07",
      { addresses: ["192.0.2.107", "2001:db8::107"] },
      kubeletUnit("KUBELET_NODE_IPS"),
    );
    expect(await machine.register()).toBe(0);
    const [facts, stored] = [await machine.facts(), await lab.machine("a07")];
    await machine.inside.ipBatch([
      "address add 192.0.2.7/24 dev eth0",
      "address add 192.0.2.8/32 dev eth0 label eth0:eip",
      "address add 169.254.0.2/17 dev eth0",
      "address add fd69::2/112 dev eth0 nodad",
      "link add ovn-k8s-mp0 up type bridge",
      "address add 10.128.2.2/23 dev ovn-k8s-mp0",
      ...Array.from({ length: 125 }, (_, n) => [
        `link add va${n} up type veth peer name vb${n}`,
        `link set vb${n} up`,
      ]).flat(),
    ]);
    expect(await machine.facts()).toEqual({ ...facts, inventory: expect.anything() });
    expect(await machine.register()).toBe(0);
    expect(await lab.machine("a07")).toEqual(stored);
  });

  test.each([
    ["a08", "2001:db8::108", "192.0.2.108", ""],
    ["a10", "192.0.2.110", "2001:db8::110", "Environment=KUBELET_NODE_IPS=::"],
  ])("%s has %s and waits for %s, since kubelet prefers that family", async (name, first, second, environment) => {
    const machine = await listed(name, { addresses: [first] }, kubeletUnit("KUBELET_NODE_IPS", environment));
    const agent = machine.agent("once");
    await agent.waitForOutput(/Waiting \(AwaitingAddress\)/);
    expect(await ips(name)).toEqual([]);
    await machine.addLink({ link: "eth1", addresses: [second] });
    expect((await agent.exited).exitCode).toBe(0);
    expect(await ips(name)).toEqual([second]);
  });

  test("the wait for a family that never comes is bounded", async () => {
    const machine = await listed("a11", { addresses: ["2001:db8::111"] }, kubeletUnit("KUBELET_NODE_IPS"));
    expect(await machine.register()).toBe(0);
    expect(await ips("a11")).toEqual(["2001:db8::111"]);
  });

  test("on an IPv4 cluster a SLAAC address is not reported, though nodeip-configuration picked it", async () => {
    const addresses = ["192.0.2.112", "2001:db8:ffff::112"];
    const machine = await listed("a12", { addresses });
    expect((await machine.facts()).addresses).toEqual(["192.0.2.112"]);
    await machine.writeFiles(nodeIpFiles(addresses));
    expect(await machine.register()).toBe(0);
    expect(await ips("a12")).toEqual(["192.0.2.112"]);
  });

  test("an address that moves to br-ex, under another MAC, changes nothing", async () => {
    const machine = await listed("a13", { link: "bond0.100", addresses: ["192.0.2.113"], mac: "02:00:00:00:01:13" });
    expect(await machine.register()).toBe(0);
    const before = await lab.settledMachine("a13");
    await machine.ip("link", "delete", "bond0.100");
    await machine.addLink({ link: "br-ex", addresses: ["192.0.2.113"], mac: "02:00:00:00:02:13" });
    await network.gateway.ip("neighbour", "flush", "to", "192.0.2.113");
    expect(await machine.register()).toBe(0);
    expect(await lab.machine("a13")).toEqual(before);
  });

  test.each([
    ["f01", "carries on"],
    ["f02", "is killed"],
  ])(
    "%s: when a full /run has room again, kubelet's restart and the status follow, if the agent %s",
    async (name, fate) => {
      const machine = await listed(name, { addresses: [`192.0.2.${name.replace("f", "2")}`] });
      const folder = `${machine.root}/run/rollcall`;
      const inFolder = (script) => machine.inside.mustRun(["sh", "-c", `mkdir -p $0 && cd $0 && ${script}`, folder]);
      await inFolder("mount -t tmpfs -o nr_inodes=1 tmpfs $0");
      const agent = machine.agent("run");
      await agent.waitForOutput(/cannot write \S+certificate-written/);
      if (fate === "is killed") await agent.stop("SIGKILL");
      await inFolder("mount -o remount,nr_inodes=100 $0");
      const resident = agent.running ? agent : machine.agent("run");
      await resident.waitForOutput(/^Registered/m);
      expect(await inFolder("ls")).toBe("certificate-written\nstatus\n");

      await resident.stop();
      await inFolder("rm certificate-written");
      expect(await machine.register()).toBe(0);
      expect(await inFolder("ls")).toBe("status\n");
    },
  );

  test("a status that found no room in /run is written once there is some, so the gate opens", async () => {
    const machine = await listed("f03", { addresses: ["192.0.2.203"] });
    expect(await machine.register()).toBe(0);
    const folder = `${machine.root}/run/rollcall`;
    await machine.inside.mustRun(["sh", "-c", "mount -t tmpfs -o size=4k tmpfs $0 && echo >$0/filler", folder]);
    await machine.agent("run").waitForOutput(/^Registered[^]*cannot write/m);
    await machine.inside.mustRun(["rm", `${folder}/filler`]);
    await eventually(async () =>
      expect((await machine.exec(["cat", `${folder}/status`])).stdout).toMatch(/^Rollcall: Registered/),
    );
  });

  const move = (machine, from, to) =>
    machine.inside.ipBatch([
      `address del ${from}/24 dev eth0`,
      `address add ${to}/24 dev eth0`,
      "route replace default via 192.0.2.1 dev eth0",
    ]);

  test("DHCP gives w01 a new address and its old one to w02, and both end up right", async () => {
    const w01 = await listed("w01", { addresses: ["192.0.2.99"] });
    const resident = w01.agent("run");
    await resident.waitForOutput(/^Registered/m);
    // Held still, so that w02 asks while w01's Machine has the address.
    resident.signal("SIGSTOP");
    await move(w01, "192.0.2.99", "192.0.2.100");
    const w02 = await listed("w02", { addresses: ["192.0.2.99"] });
    await network.gateway.ip("neighbour", "flush", "to", "192.0.2.99");
    const second = w02.agent("once", "--timeout=80");
    await second.waitForOutput(/AddressInUse.*192.0.2.99 belongs to Machine w01/);
    resident.signal("SIGCONT");
    expect((await second.exited).exitCode).toBe(0);
    expect([await ips("w01"), await ips("w02")]).toEqual([["192.0.2.100"], ["192.0.2.99"]]);
  });

  test("a lost lease empties nothing and files nothing", async () => {
    const machine = await listed("a14", { addresses: ["192.0.2.114", "2001:db8::114"] });
    // It can still reach the API over IPv6, so it would be heard if it spoke.
    const resident = machine.agent("run");
    await eventually(async () =>
      expect((await lab.machine("a14"))?.metadata.annotations).toHaveProperty(["rollcall.internal/inventory"]),
    );
    const before = await lab.settledMachine("a14");
    await machine.ip("address", "del", "192.0.2.114/24", "dev", "eth0");
    // Two looks for drift.
    await new Promise((resolve) => setTimeout(resolve, 21_000));
    expect(await lab.machine("a14")).toEqual(before);
    expect(resident.stderr.trim().split("\n")).toHaveLength(1);
    expect(condition(before, "AddressesValid")).toBeUndefined();
  });
});
