/** What an admitted host can and cannot claim, tried with its own token and its kubelet's certificate. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { linker, OWNED, taintsOf } from "../lab/cluster/annotated.ts";
import { CLUSTER_DOMAIN } from "../lab/cluster/openshift.ts";
import { CONFIG, HOSTS, MACHINES, NODES } from "../lab/cluster/paths.ts";
import { condition, startRollcall } from "../lab/cluster/rollcall.ts";
import { clientOfHost } from "../lab/hosts/applicant.ts";
import { fileCsr, nodeSubject } from "../lab/stand-ins/kubelet-csrs.ts";
import { eventually } from "../lab/support/eventually.ts";
import { lacks } from "../lab/support/requirements.ts";

const NO_ROOT = lacks("root");
const NAMES = `
10.1.200.1 balancer.example.test api.${CLUSTER_DOMAIN}
10.1.200.2 api-int.${CLUSTER_DOMAIN}
10.1.200.3 console-openshift-console.apps.${CLUSTER_DOMAIN}
10.1.200.11 api.${CLUSTER_DOMAIN}
10.1.200.12 api.${CLUSTER_DOMAIN}
10.1.200.13 router1.example.test console-openshift-console.apps.${CLUSTER_DOMAIN}
10.1.200.14 console-openshift-console.apps.${CLUSTER_DOMAIN}
`;

let lab;
beforeAll(async () => {
  lab = await startRollcall({ controller: false });
  await restartController(NAMES);
});
afterAll(() => lab?.stop());

/** As root, the controller gets a hosts file of its own. */
async function restartController(hosts) {
  await lab.controller?.process.stop();
  const file = join(lab.cluster.dir, "hosts");
  await writeFile(file, hosts);
  const under = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', file];
  await lab.startController({ under: NO_ROOT ? [] : under });
}

async function kubeletOf(host) {
  const pem = await host.read("var/lib/kubelet/pki/kubelet-client-current.pem");
  const client = lab.cluster.clientFor({ cert: pem, key: pem });
  lab.onStop(() => client.close());
  return client;
}

/** A joined host, with a function that claims as its agent would and waits for the given answer. */
async function claimant(name, options = {}, spec = {}) {
  const host = await lab.joinedHost({ hostname: name, ...options }, spec);
  let client = await clientOfHost(lab, host, name);
  const checkIn = async () => (client = await clientOfHost(lab, host, name));
  const write = (annotations) =>
    client.patch(`${MACHINES}/${name}`, { metadata: { annotations: linker(annotations) } });
  async function claim(annotations, reason?) {
    await write(annotations);
    await (reason ? isRefused(name, reason, Object.values(annotations)[0]) : has(name, Object.values(annotations)[0]));
  }
  return { host, claim, write, checkIn };
}

const values = async (name) => (await lab.addresses(name)).map((entry) => entry.split(" ")[1]);
const has = (name, value) => eventually(async () => expect(await values(name)).toContain(value));

function isRefused(name, reason, value) {
  return eventually(async () => {
    const message = expect.stringContaining(value.replace(`${name}.`, ""));
    expect(condition(await lab.machine(name), "AddressesValid")).toMatchObject({ reason, message });
    expect(await values(name)).not.toContain(value);
  });
}

async function applyAgain(name, host) {
  await lab.admin.delete(`${HOSTS}/${name}`);
  await lab.list(name, { match: { serial: host.serial } });
  await eventually(async () => expect((await lab.hostObject(name)).status?.keyFingerprint).toBeDefined());
}

describe.concurrent("spec.addresses", () => {
  test("are a host's only addresses, and nobody else's even before it joins", async () => {
    await lab.list("later", { addresses: ["10.1.100.9", "2001:DB8:0::9"] });
    const [own, other] = await Promise.all([
      claimant("a1", { addresses: ["10.1.100.1"] }, { addresses: ["10.1.100.1", "10.1.100.2"] }),
      claimant("a2"),
    ]);
    await own.claim({ "internal-ip": "10.1.100.3" }, "AddressNotListed");
    await own.claim({ "internal-ip": "10.1.100.2" });
    for (const address of ["10.1.100.1", "10.1.100.9", "2001:db8::9"]) {
      await other.claim({ "internal-ip": address }, "AddressInUse");
    }
    await lab.admin.delete(`${HOSTS}/later`);
    await has("a2", "2001:db8::9");
  });

  test("are taken from a squatter, even one that has withdrawn its claim", async () => {
    const squatter = await claimant("a3", { addresses: ["10.1.100.20"] });
    await squatter.write({ "internal-ip": null, hostname: null, "internal-dns": null });
    const rightful = await lab.listedHost(
      { hostname: "a4", addresses: ["10.1.100.20"] },
      { addresses: ["10.1.100.20"] },
    );
    await eventually(async () => expect(await values("a3")).not.toContain("10.1.100.20"));
    await rightful.join();
  });

  test("admit the second address that a cloud controller gives a Node, as explain advises", async () => {
    const { host } = await claimant("a5", { addresses: ["10.1.100.30"] });
    await host.kubelet.setAddresses(["10.1.100.30", "10.1.100.31"]);
    const csr = await host.kubelet.requestServingCertificate();
    const { stdout, exitCode } = await lab.cli("explain", "a5");
    expect([exitCode === 0, stdout]).toEqual([false, expect.stringContaining('kubelet asks for "10.1.100.31"')]);
    await lab.admin.patch(`${HOSTS}/a5`, JSON.parse(/oc patch host a5 .* -p '(.*)'/.exec(stdout)![1]));
    await csr.issued();
  });
});

describe.concurrent("a kubelet cannot escape its labels and taints", () => {
  const SPEC = { nodeLabels: { zone: "dmz" }, taints: [{ key: "untrusted", effect: "NoSchedule" }] };
  const LIMIT = 256 * 1024;
  const bytesOf = (map = {}) => Object.entries(map).flat().join("").length;
  const isMarked = (name) =>
    eventually(async () => {
      const node = await lab.node(name);
      expect([node.metadata.labels.zone, taintsOf(node)]).toEqual(["dmz", ["untrusted=:NoSchedule"]]);
      return node;
    });
  async function unmark(name) {
    await lab.admin.patch(`${HOSTS}/${name}`, { spec: { nodeLabels: null, taints: null } });
    await eventually(async () => {
      const node = await lab.node(name);
      expect([node.metadata.labels.zone, taintsOf(node)]).toEqual([undefined, []]);
    });
  }
  /** Registers a Node as a kubelet would, with more in it. */
  async function register(name, { metadata = {}, status = {} }) {
    const host = await lab.listedHost({ hostname: name }, SPEC);
    await host.register();
    const addresses = [{ type: "InternalIP", address: host.addresses[0] }];
    const node = { metadata: { name, labels: { a: "b" }, ...metadata }, status: { addresses, ...status } };
    await (await kubeletOf(host)).create(NODES, node);
  }

  const small = Array.from({ length: 4000 }, (_, index) => [`pad-${index + 1000}`, "x".repeat(57)]);
  test.for([
    ["one", {}, "pad"],
    ["many", Object.fromEntries(small), "pad"],
    ["unread", {}, "kubectl.kubernetes.io/last-applied-configuration"],
  ])("by registering with full annotations: %s", async ([name, padding, last]: any) => {
    const annotations = { "k8s.ovn.org/node-subnets": "x".repeat(100), ...padding, [last]: "" };
    const rest = LIMIT - bytesOf(annotations);
    await register(name, { metadata: { annotations: { ...annotations, [last]: "x".repeat(rest) } } });
    expect((await isMarked(name)).metadata.annotations).toHaveProperty(["k8s.ovn.org/node-subnets"]);
    await eventually(async () =>
      expect(await lab.events(name)).toContainEqual(expect.objectContaining({ reason: "NodePadded" })),
    );
    await unmark(name);
  });

  test("by filling them again and again, in a loop of writes", async () => {
    const kubelet = await kubeletOf(await lab.joinedHost({ hostname: "loop" }));
    let isDone = false;
    async function pad() {
      for (let round = 0; !isDone; round++) {
        const { pad: _, ...others } = (await kubelet.get(`${NODES}/loop`)).metadata.annotations;
        const annotations = { pad: `${round % 10}`.repeat(LIMIT - bytesOf(others) - "pad".length) };
        await kubelet.request("PATCH", `${NODES}/loop`, { metadata: { annotations } });
      }
    }
    const padding = pad();
    try {
      await eventually(async () => expect(bytesOf((await lab.node("loop")).metadata.annotations)).toBe(LIMIT));
      await lab.admin.patch(`${HOSTS}/loop`, { spec: SPEC });
      expect((await isMarked("loop")).metadata.annotations[OWNED]).toContain("untrusted");
      await unmark("loop");
    } finally {
      isDone = true;
      await padding;
    }
  });

  test("by filling the rest of its Node up to what etcd stores", async () => {
    const kubelet = await kubeletOf(await lab.joinedHost({ hostname: "large" }));
    const text = "x".repeat(1_200_000);
    for (const [path, patch] of [
      ["large", { spec: { providerID: text } }],
      ["large/status", { status: { images: [{ names: ["é".repeat(600_000)] }] } }],
      ["large/status", { status: { nodeInfo: { osImage: "\u0001".repeat(400_000) + text.slice(500_000) } } }],
    ] as const) {
      const { body } = await kubelet.request("PATCH", `${NODES}/${path}`, patch);
      expect(body.message).toContain("a node may not grow past");
    }
    await kubelet.patch(`${NODES}/large/status`, { status: { images: [{ names: [text.slice(300_000)] }] } });
    await lab.admin.patch(`${HOSTS}/large`, { spec: SPEC });
    await isMarked("large");
  });

  test("by reporting no address, so that it is never linked", async () => {
    await register("hidden", { status: { addresses: [] } });
    await isMarked("hidden");
    expect((await lab.machine("hidden")).status.nodeRef).toBeUndefined();
  });
});

test("a host keeps its first domain and its count of addresses through a restart and a new Host, until approved", async () => {
  const { host, claim, checkIn } = await claimant("d1");
  await claim({ "internal-dns": "d1.first.test" });
  for (const last of [1, 2, 3, 4]) await claim({ "internal-ip": `10.1.101.${last}` });
  await claim({ "internal-ip": "10.1.101.1" });
  await claim({ "internal-ip": "10.1.101.2", "internal-dns": null });
  await applyAgain("d1", host);
  await restartController(NAMES);
  await checkIn();

  await claim({ "internal-dns": "d1.second.test" }, "DomainChanged");
  const subject = { ...nodeSubject("d1"), dnsNames: ["d1", "d1.second.test"], ipAddresses: ["10.1.101.2"] };
  const csr = await fileCsr(await kubeletOf(host), "serving", subject);
  await expect(csr.issued({ timeoutMs: 300 })).rejects.toThrow(/not issued/);
  expect((await lab.cli("approve", "d1")).stdout).toContain("the domain second.test");
  await csr.issued();
  await claim({ "internal-dns": "d1.first.test" }, "DomainChanged");

  await claim({ "internal-ip": "10.1.101.5", "internal-dns": null }, "TooManyAddresses");
  expect((await lab.cli("approve", "d1")).stdout).toContain("the move to 10.1.101.5");
  await has("d1", "10.1.101.5");
  for (const last of [6, 7, 8, 9]) await claim({ "internal-ip": `10.1.101.${last}` });
  await claim({ "internal-ip": "10.1.101.10" }, "TooManyAddresses");
});

describe.skipIf(NO_ROOT)("the addresses of the cluster's own names", () => {
  test("go to the nodes that serve those names", async () => {
    const adopted = await lab.host({ hostname: "old", addresses: ["10.1.200.12"] });
    const pair = lab.cluster.issueClientCertificate(nodeSubject("old"));
    await adopted.write({ "var/lib/kubelet/pki/kubelet-client-current.pem": pair.cert + pair.key });
    await adopted.kubelet.register();
    await lab.list("old", {});
    await Promise.all([
      lab.joinedHost({ hostname: "master", addresses: ["10.1.200.11"] }, { role: "ControlPlane" }),
      lab.joinedHost({ hostname: "router1", addresses: ["10.1.200.13"] }),
      lab.joinedHost({ hostname: "router2", addresses: ["10.1.200.14"] }, { addresses: ["10.1.200.14"] }),
      adopted.register().then(() => has("old", "10.1.200.12")),
    ]);
  });

  test("go to no other host: not when a lookup fails, and not before the first", async () => {
    const { claim, write } = await claimant("v1");
    for (const last of [1, 2, 3]) await claim({ "internal-ip": `10.1.200.${last}` }, "ClusterAddress");

    await restartController("");
    await claim({ "internal-ip": "10.1.200.1" }, "ClusterAddress");
    const { spec } = await lab.admin.get(CONFIG);
    await lab.admin.delete(CONFIG);
    await lab.admin.create(CONFIG.replace(/\/cluster$/, ""), {
      apiVersion: "rollcall.internal/v1alpha1",
      kind: "RollcallConfig",
      metadata: { name: "cluster" },
      spec,
    });
    await claim({ "internal-ip": "10.1.200.2" }, "ClusterAddress");

    await lab.controller.process.stop();
    await lab.admin.patch(`${CONFIG}/status`, { status: null });
    await write({ "internal-ip": "10.1.200.3" });
    await restartController(NAMES);
    await isRefused("v1", "ClusterAddress", "10.1.200.3");
  });
});
