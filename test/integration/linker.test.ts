/** machine-node-linker's outputs, which Rollcall keeps, and its faults, which it must not have. */
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import {
  addressList,
  ALL_MACHINES,
  annotate,
  createNode,
  linker,
  MACHINE_ANNOTATION,
  settled,
  taintsOf,
} from "../lab/annotated.ts";
import { eventually } from "../lab/eventually.ts";
import { LINKER, MACHINES, NODES } from "../lab/paths.ts";
import { condition, startRollcall } from "../lab/rollcall.ts";
import { StandInNodelink } from "../lab/stand-in-nodelink.ts";

vi.setConfig({ maxConcurrency: 16 });

const [IP, H, D, EXTERNAL] = ["InternalIP", "Hostname", "InternalDNS", "ExternalIP"].map(
  (type) => (value) => `${type} ${value}`,
) as [Entry, Entry, Entry, Entry];
type Entry = (value: string) => string;

const EXTERNAL_IP = "rollcall.internal/external-ip";
const byName = (name, ip) => [H(name), D(name), D(`${name}.ec2.internal`), IP(ip)];
const taint = (key, value, effect = "NoSchedule") => ({ key, value, effect });

const PROMOTED: [string, Record<string, string>, string[]][] = [
  [
    "all-three",
    { "internal-ip": "10.0.1.1", hostname: "h", "internal-dns": "h.example.com" },
    [IP("10.0.1.1"), H("h"), D("h"), D("h.example.com")],
  ],
  ["ip-alone", { "internal-ip": "10.0.1.2" }, [IP("10.0.1.2")]],
  ["hostname-alone", { hostname: "h3" }, [H("h3"), D("h3")]],
  ["dns-alone", { "internal-dns": "d4" }, [D("d4")]],
  ["ip-10-0-0-5", {}, byName("ip-10-0-0-5", "10.0.0.5")],
  ["ip-10-0-0-6.ec2.internal", {}, [H("ip-10-0-0-6.ec2.internal"), D("ip-10-0-0-6.ec2.internal"), IP("10.0.0.6")]],
  ["ip-10-0-0-8", { "internal-ip": "10.0.1.8" }, [IP("10.0.1.8")]],
  ["padded", { "internal-ip": " 10.0.0.7 " }, [IP("10.0.0.7")]],
  ["long-ipv6", { "internal-ip": "FD00:0::5" }, [IP("fd00::5")]],
  ["dual-stack", { "internal-ip": "10.0.1.5,fd00::15" }, [IP("10.0.1.5"), IP("fd00::15")]],
  ["same-name-twice", { hostname: "h6", "internal-dns": "H6." }, [H("h6"), D("h6")]],
  ["external", { "internal-ip": "10.0.1.7", [EXTERNAL_IP]: "203.0.113.7" }, [IP("10.0.1.7"), EXTERNAL("203.0.113.7")]],
  ["ip-10-0-0-9", { [EXTERNAL_IP]: "203.0.113.9" }, [...byName("ip-10-0-0-9", "10.0.0.9"), EXTERNAL("203.0.113.9")]],
];

const REFUSED: [string, Record<string, string>, string][] = [
  ["no-address", { "internal-ip": "999.1.1.x" }, "InvalidClaim"],
  ["empty", { "internal-ip": "" }, "InvalidClaim"],
  ["no-name", { hostname: "not a name" }, "InvalidClaim"],
  ["loopback", { "internal-ip": "127.0.0.1" }, "AddressReserved"],
  ["outside", { "internal-ip": "10.0.2.1", [EXTERNAL_IP]: "198.51.100.1" }, "ExternalIPDenied"],
];

describe.each([
  { version: "1.24", openshift: false, namespace: "machine-node-linker" },
  { version: "1.34", openshift: true, namespace: "rollcall" },
] as const)("on Kubernetes $version, from namespace $namespace", (options) => {
  let lab;
  beforeAll(async () => {
    const render = ["--controller-only", "--external-ip-network=203.0.113.0/24"];
    lab = await startRollcall({ ...options, render, controller: false });
  });
  afterAll(() => lab?.stop());

  const create = (name, annotations = {}, spec = {}) => lab.createMachine(name, linker(annotations), spec);
  const setStatus = (name, status) => lab.admin.patch(`${MACHINES}/${name}/status`, { status });
  const setSpec = (name, spec) => lab.admin.patch(`${MACHINES}/${name}`, { spec });
  const has = (name, addresses) => eventually(async () => expect(await lab.addresses(name)).toEqual(addresses));
  const reaches = (name, status) =>
    eventually(async () => expect((await lab.machine(name)).status).toMatchObject(status));
  const refTo = ({ metadata: { name, uid } }) => ({ kind: "Node", name, uid });
  const refusal = (name, type, reason) =>
    eventually(async () => {
      const found = condition(await lab.machine(name), type);
      expect(found).toMatchObject({ status: "False", reason });
      return found.message;
    });
  const nodeComesTo = (name, check) => eventually(async () => check(await lab.node(name)));
  /** Machines are reconciled in the order of their changes, so once this one is answered, earlier ones were seen. */
  async function caughtUp(name) {
    await create(`after-${name}`, { "internal-dns": `after-${name}` });
    await has(`after-${name}`, [D(`after-${name}`)]);
  }

  describe("taking over", () => {
    const correct = {
      "old-1": [IP("10.0.9.1"), H("old-1"), D("old-1"), EXTERNAL("198.51.100.9")],
      "ip-10-0-9-2": byName("ip-10-0-9-2", "10.0.9.2"),
    };
    const DIFFERENCES = [
      'Machine openshift-machine-api/old-3: addresses would change from "InternalIP FD00:0::93" to "InternalIP fd00::93"',
      expect.stringMatching(/^Machine openshift-machine-api\/old-3: nodeRef would change from none to "old-3 /),
      expect.stringMatching(/^Machine openshift-machine-api\/old-4: nodeRef would change from none to "old-4 /),
      'Machine openshift-machine-api/old-5: addresses would change from "InternalIP 10.0.9.4" to none',
      "Machine openshift-machine-api/old-5: would be refused (AddressInUse): 10.0.9.4 belongs to Machine old-4",
      `Node old-3: annotation ${MACHINE_ANNOTATION} would change from none to "openshift-machine-api/old-3"`,
      `Node old-4: annotation ${MACHINE_ANNOTATION} would change from none to "openshift-machine-api/old-4"`,
    ];
    let left;

    // The cluster as machine-node-linker leaves it: two correct Machines, one that never linked, and two with one IP.
    beforeAll(async () => {
      const annotations = {
        "internal-ip": "10.0.9.1",
        hostname: "old-1",
        "manage-phase": "true",
        "provider-state": "running",
      };
      await create("old-1", annotations, { metadata: { labels: { zone: "a" } }, taints: [taint("gpu", "yes")] });
      await create("ip-10-0-9-2");
      for (const [name, entries] of Object.entries(correct))
        await setStatus(name, { addresses: addressList(...entries) });
      await setStatus("old-1", { phase: "Running", providerStatus: { instanceState: "running", providedBy: LINKER } });
      for (const [name, ip] of Object.entries({ "old-3": "FD00:0::93", "old-4": "10.0.9.4", "old-5": "10.0.9.4" })) {
        await create(name, { "internal-ip": ip });
        await setStatus(name, { addresses: addressList(IP(ip)) });
      }
      const nodes = { "old-1": "10.0.9.1", "ip-10-0-9-2": "10.0.9.2", "old-3": "fd00::93", "old-4": "10.0.9.4" };
      for (const [name, ip] of Object.entries(nodes)) await createNode(lab, name, [ip]);
      await new StandInNodelink(lab.admin).pass();
      left = await settled(lab);
    });

    test("--observe-only shows what would differ, and writes nothing although it has the right to", async () => {
      const { process } = await lab.startController({ flags: ["--observe-only"] });
      await process.waitForOutput(/observing, and changing nothing/);
      expect(await settled(lab)).toEqual(left);
      const logged = (await process.stop()).stderr
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
      expect(logged.filter(({ observeOnly }) => observeOnly).map(({ message }) => message)).toEqual(DIFFERENCES);
      expect(await lab.admin.list(`/apis/coordination.k8s.io/v1/namespaces/${lab.namespace}/leases`)).toEqual([]);
      expect(await lab.events("")).toEqual([]);
    });

    test("the controller, with the linker's flags, changes that and nothing else", async () => {
      const controller = await lab.startController({ flags: ["--leader-elect"] });
      await reaches("old-3", { addresses: addressList(IP("fd00::93")), nodeRef: { name: "old-3" } });
      await reaches("old-4", { nodeRef: { name: "old-4" } });
      await has("old-5", []);
      const essence = (objects) =>
        objects
          .filter(({ metadata }) => metadata.name in correct)
          .map(({ metadata, spec, status }) => [metadata.labels, spec, { ...status, conditions: undefined }]);
      expect(essence(left).filter(([, , status]) => status.nodeRef)).toHaveLength(2);
      expect(essence(await settled(lab))).toEqual(essence(left));

      expect(await controller.isReady()).toBe(true);
      expect(await controller.metric('rollcall_refusals_total{reason="AddressInUse"}')).toBe(1);
      expect(await lab.admin.list(`/apis/coordination.k8s.io/v1/namespaces/${lab.namespace}/leases`)).toHaveLength(1);
    });

    test("what the linker copied goes when it leaves its source", async () => {
      await annotate(lab, "old-1", { hostname: null });
      await setSpec("old-1", { metadata: null, taints: null });
      await has("old-1", [IP("10.0.9.1"), EXTERNAL("198.51.100.9")]);
      await nodeComesTo("old-1", (node) => expect([node.metadata.labels, taintsOf(node)]).toEqual([undefined, []]));
    });
  });

  describe.concurrent("addresses", () => {
    test.each(PROMOTED)("%s with %j", async (name, annotations, addresses) => {
      await create(name, annotations);
      await has(name, addresses);
    });

    test.each(REFUSED)("%s with %j is refused as %s", async (name, annotations, reason) => {
      await create(name, annotations);
      await refusal(name, "AddressesValid", reason);
      expect(await lab.addresses(name)).toEqual([]);
      await eventually(async () =>
        expect((await lab.events(name)).filter((event) => event.involvedObject.name === name)).toMatchObject([
          { reason },
        ]),
      );
    });

    test.each([
      ["ip-10-0-0", {}],
      ["ip-10-0-0-999", {}],
      ["worker-ip-10-0-0-15", {}],
      ["ip-10-0-0-16", { providerID: "metal://16" }],
    ])("%s with spec %j gets nothing", async (name, spec) => {
      await create(name, {}, spec);
      await caughtUp(name);
      expect((await lab.machine(name)).status).toBeUndefined();
    });

    test("a type that no annotation gives is kept, and a removed annotation takes only its own addresses", async () => {
      await create("mixed");
      await setStatus("mixed", { addresses: addressList(EXTERNAL("198.51.100.2")) });
      await annotate(lab, "mixed", { "internal-ip": "10.0.3.1", hostname: "mixed", "internal-dns": "mixed.test" });
      await has("mixed", [IP("10.0.3.1"), H("mixed"), D("mixed"), D("mixed.test"), EXTERNAL("198.51.100.2")]);
      await annotate(lab, "mixed", { hostname: null });
      await has("mixed", [IP("10.0.3.1"), D("mixed.test"), EXTERNAL("198.51.100.2")]);
      await annotate(lab, "mixed", { "internal-ip": null, "internal-dns": null });
      await has("mixed", [EXTERNAL("198.51.100.2")]);
    });

    test("a refused change leaves the last good addresses", async () => {
      await create("slip", { "internal-ip": "10.0.3.2" });
      await has("slip", [IP("10.0.3.2")]);
      await annotate(lab, "slip", { "internal-ip": "10.0.3" });
      expect(await refusal("slip", "AddressesValid", "InvalidClaim")).toContain('internal-ip is "10.0.3"');
      expect(await lab.addresses("slip")).toEqual([IP("10.0.3.2")]);
    });

    test("the addresses from a name outlast another writer's address and a later providerID", async () => {
      const name = "ip-10-0-3-3";
      const all = [...byName(name, "10.0.3.3"), EXTERNAL("198.51.100.3")];
      await create(name);
      await has(name, all.slice(0, -1));
      await setStatus(name, { addresses: addressList(...all) });
      await caughtUp(name);
      await setSpec(name, { providerID: "metal://33" });
      await eventually(async () => expect(condition(await lab.machine(name), "AddressesPromoted")).toBeUndefined());
      expect(await lab.addresses(name)).toEqual(all);
    });

    test("of two Machines with one IP, the incumbent keeps it and its Node until it lets go", async () => {
      await create("first", { "internal-ip": "10.0.3.4" });
      await has("first", [IP("10.0.3.4")]);
      await create("second", { "internal-ip": "10.0.3.4" });
      expect(await refusal("second", "AddressesValid", "AddressInUse")).toBe("10.0.3.4 belongs to Machine first");
      await reaches("first", { nodeRef: refTo(await createNode(lab, "first", ["10.0.3.4"])) });
      expect(await lab.addresses("second")).toEqual([]);
      await annotate(lab, "first", { "internal-ip": "10.0.3.5" });
      await has("second", [IP("10.0.3.4")]);
      expect(condition(await lab.machine("second"), "AddressesValid")).toBeUndefined();
    });

    test("two Machines can exchange their addresses and names", async () => {
      const claim = (n) => ({ "internal-ip": `10.0.3.${n}`, hostname: `swap-${n}`, [EXTERNAL_IP]: `203.0.113.${n}` });
      const holding = (n) => [IP(`10.0.3.${n}`), H(`swap-${n}`), D(`swap-${n}`), EXTERNAL(`203.0.113.${n}`)];
      await Promise.all([create("left", claim(61)), create("right", claim(62))]);
      await Promise.all([has("left", holding(61)), has("right", holding(62))]);
      await Promise.all([annotate(lab, "left", claim(62)), annotate(lab, "right", claim(61))]);
      await Promise.all([has("left", holding(62)), has("right", holding(61))]);
    });
  });

  describe.concurrent("phase and provider state", () => {
    test("manage-phase follows the Node: Provisioned, Running, Failed at once, and Running again", async () => {
      await create("phased", { "internal-ip": "10.0.4.1", "manage-phase": "" });
      await reaches("phased", { phase: "Provisioned" });
      const nodeRef = refTo(await createNode(lab, "phased", ["10.0.4.1"]));
      await reaches("phased", { phase: "Running", nodeRef });
      await lab.admin.delete(`${NODES}/phased`);
      await reaches("phased", { phase: "Failed", nodeRef });
      await reaches("phased", { phase: "Running", nodeRef: refTo(await createNode(lab, "phased", ["10.0.4.1"])) });
    });

    test.each([
      ["false", "10.0.4.2"],
      [undefined, "10.0.4.3"],
    ])("manage-phase: %j sets no phase", async (request, ip) => {
      const name = `unphased-${request}`;
      await create(name, { "internal-ip": ip, "manage-phase": request });
      await reaches(name, { nodeRef: refTo(await createNode(lab, name, [ip])) });
      expect((await lab.machine(name)).status.phase).toBeUndefined();
    });

    test("provider-state becomes the providerStatus, and follows the annotation", async () => {
      await create("stated", { "provider-state": "running" });
      await reaches("stated", { providerStatus: { instanceState: "running", providedBy: LINKER } });
      await annotate(lab, "stated", { "provider-state": "stopped" });
      await reaches("stated", { providerStatus: { instanceState: "stopped", providedBy: LINKER } });
    });

    test.each([
      ["signed", { instanceState: "off", providedBy: "example.com" }],
      ["unsigned", { instanceId: "i-1" }],
    ])("another provider's %s status is left alone", async (name, providerStatus) => {
      await create(name);
      await setStatus(name, { providerStatus });
      await annotate(lab, name, { "provider-state": "running", "internal-dns": name });
      await has(name, [D(name)]);
      expect((await lab.machine(name)).status.providerStatus).toEqual(providerStatus);
    });
  });

  describe.concurrent("linking", () => {
    test("the providerID decides before the IP", async () => {
      await createNode(lab, "by-ip", ["10.0.5.1"]);
      await create("provided", { "internal-ip": "10.0.5.1" }, { providerID: "metal://51" });
      await reaches("provided", { nodeRef: { name: "by-ip" } });
      const node = await createNode(lab, "by-provider", ["10.0.5.2"], { spec: { providerID: "metal://51" } });
      await reaches("provided", { nodeRef: refTo(node), lastUpdated: expect.any(String) });
    });

    test("a Node's first InternalIP matches any of the Machine's, and its name and other IPs match nothing", async () => {
      await createNode(lab, "named", ["10.0.5.9", "10.0.5.3"]);
      await create("named", { "internal-ip": "10.0.5.3,fd00::53", hostname: "named" });
      await has("named", [IP("10.0.5.3"), IP("fd00::53"), H("named"), D("named")]);
      await caughtUp("named");
      expect((await lab.machine("named")).status.nodeRef).toBeUndefined();
      await reaches("named", { nodeRef: refTo(await createNode(lab, "second-family", ["fd00::53"])) });
    });

    test("a Machine that two Nodes match is linked to neither, until one goes", async () => {
      await create("torn");
      await Promise.all(["twin-1", "twin-2"].map((name) => createNode(lab, name, ["10.0.5.4"])));
      await caughtUp("torn");
      await annotate(lab, "torn", { "internal-ip": "10.0.5.4" });
      expect(await refusal("torn", "NodeLinked", "AmbiguousNode")).toContain("twin-1, twin-2");
      expect((await lab.machine("torn")).status.nodeRef).toBeUndefined();
      await lab.admin.delete(`${NODES}/twin-1`);
      await reaches("torn", { nodeRef: { name: "twin-2" } });
    });

    test("a Machine in any namespace is served", async () => {
      const path = ALL_MACHINES.replace("/machines", "/namespaces/default/machines");
      const metadata = { name: "elsewhere", annotations: linker({ "internal-ip": "10.0.5.5" }) };
      await lab.admin.create(path, { apiVersion: "machine.openshift.io/v1beta1", kind: "Machine", metadata });
      const node = await createNode(lab, "elsewhere", ["10.0.5.5"]);
      await nodeComesTo("elsewhere", (now) =>
        expect(now.metadata.annotations).toEqual({ [MACHINE_ANNOTATION]: "default/elsewhere" }),
      );
      expect((await lab.admin.get(`${path}/elsewhere`)).status.nodeRef).toEqual(refTo(node));
    });

    test("the spec's labels, annotations and taints reach the Node, and leave it with the spec", async () => {
      const theirs = { labels: { zone: "old", team: "db" }, annotations: { note: "theirs" } };
      await createNode(lab, "dressed", ["10.0.5.6"], { metadata: theirs, spec: { taints: [taint("held", "theirs")] } });
      const metadata = { labels: { zone: "a", disk: "ssd" }, annotations: { "Example.com/owner": "A. Team" } };
      await create(
        "dressed",
        { "internal-ip": "10.0.5.6" },
        { metadata, taints: [taint("held", "ours"), taint("gpu", "yes")] },
      );
      await lab.admin.patch(`${MACHINES}/dressed`, { metadata: { labels: { own: "metadata" } } });
      const link = { [MACHINE_ANNOTATION]: "openshift-machine-api/dressed" };
      await nodeComesTo("dressed", (node) => {
        expect(node.metadata.labels).toEqual({ zone: "a", disk: "ssd", team: "db" });
        expect(node.metadata.annotations).toMatchObject({ ...theirs.annotations, ...metadata.annotations, ...link });
        expect(taintsOf(node)).toEqual(["held=theirs:NoSchedule", "gpu=yes:NoSchedule"]);
      });
      await setSpec("dressed", { metadata: null, taints: null });
      await nodeComesTo("dressed", (node) => {
        expect(node.metadata.labels).toEqual({ team: "db" });
        expect(node.metadata.annotations).toEqual({ ...theirs.annotations, ...link });
        expect(taintsOf(node)).toEqual(["held=theirs:NoSchedule"]);
      });
    });

    test("what no Node can have is reported, and the rest of the spec is applied", async () => {
      await createNode(lab, "sloppy", ["10.0.5.7"]);
      const metadata = {
        labels: { "no spaces": "x", good: "yes", long: "x".repeat(64) },
        annotations: { "a/b/c": "" },
      };
      await create(
        "sloppy",
        { "internal-ip": "10.0.5.7" },
        { metadata, taints: [taint("t", "", "Never"), taint("u", "")] },
      );
      await nodeComesTo("sloppy", (node) =>
        expect([node.metadata.labels, taintsOf(node)]).toEqual([{ good: "yes" }, ["u=:NoSchedule"]]),
      );
      const message = expect.stringMatching(/"long".*"no spaces".*"a\/b\/c".*"t:Never"/);
      await eventually(async () =>
        expect(await lab.events("sloppy")).toMatchObject([{ reason: "InvalidLabel", message }]),
      );
    });
  });

  test("Rollcall and a stand-in for the stock nodelink settle, even where their sources disagree", async () => {
    await lab.configure({ nodeLabels: { worker: { zone: "central", tier: "worker" } } });
    const nodelink = new StandInNodelink(lab.admin);
    const stop = new AbortController();
    const running = nodelink.run(stop.signal);
    try {
      await createNode(lab, "shared", ["10.0.6.1"], { spec: { taints: [taint("held", "theirs")] } });
      const metadata = { labels: { zone: "a", gone: "soon" }, annotations: { note: "x" } };
      await create(
        "shared",
        { "internal-ip": "10.0.6.1" },
        { metadata, taints: [taint("held", "ours"), taint("gpu", "")] },
      );
      await nodeComesTo("shared", (node) =>
        expect(node.metadata.labels).toEqual({ ...metadata.labels, tier: "worker" }),
      );
      await settled(lab);
      await setSpec("shared", { metadata: { labels: { gone: null, zone: "b" } } });
      await nodeComesTo("shared", (node) => expect(node.metadata.labels.zone).toBe("b"));
      await settled(lab);
    } finally {
      stop.abort();
      await running;
    }
    const { writes } = nodelink;
    await nodelink.pass();
    expect(writes).toBeGreaterThan(0);
    expect(nodelink.writes).toBe(writes);
    const node = await lab.node("shared");
    expect(taintsOf(node)).toEqual(["held=theirs:NoSchedule", "gpu=:NoSchedule"]);
    expect((await lab.machine("shared")).status.nodeRef).toEqual(refTo(node));
  });

  test.runIf(options.version === "1.24")(
    "without CEL a bad key gets in, is reported, and holds up no other",
    async () => {
      await lab.configure({ nodeLabels: { worker: { "bad key": "x", zone: null, tier: "central" } } });
      await createNode(lab, "no-cel", ["10.0.7.1"]);
      await lab.list("no-cel", { role: "Infra", nodeLabels: { "-bad": "x", rack: "r7" } });
      await create("no-cel", { "internal-ip": "10.0.7.1" });
      await nodeComesTo("no-cel", (node) =>
        expect(node.metadata.labels).toEqual({ tier: "central", rack: "r7", "node-role.kubernetes.io/infra": "" }),
      );
      const message = expect.stringMatching(/"bad key": "x" from RollcallConfig's .*"-bad": "x" from the Host/);
      await eventually(async () =>
        expect(await lab.events("no-cel")).toContainEqual(expect.objectContaining({ reason: "InvalidLabel", message })),
      );
    },
  );

  test("no write of the controller's was refused", () => {
    expect(lab.controller.process.stderr).not.toContain('"level":"error"');
  });
});
