import { describe, expect, test } from "vitest";
import {
  ALL_MACHINES,
  annotate,
  createNode,
  linker,
  MACHINE_ANNOTATION,
  settled,
  taintsOf,
} from "../../lab/cluster/annotated.ts";
import type { Json } from "../../lab/cluster/client.ts";
import { MACHINES, NODES } from "../../lab/cluster/paths.ts";
import { StandInNodelink } from "../../lab/stand-ins/nodelink.ts";
import { eventually } from "../../lab/support/eventually.ts";
import { D, H, IP, refTo, stepsIn, taint } from "./steps.ts";

export function linkingSuite(lab: () => Json): void {
  const { create, setSpec, has, reaches, refusal, nodeComesTo, caughtUp } = stepsIn(lab);

  describe.concurrent("linking", () => {
    test("the providerID decides before the IP", async () => {
      await createNode(lab(), "by-ip", ["10.0.5.1"]);
      await create("provided", { "internal-ip": "10.0.5.1" }, { providerID: "metal://51" });
      await reaches("provided", { nodeRef: { name: "by-ip" } });
      const node = await createNode(lab(), "by-provider", ["10.0.5.2"], { spec: { providerID: "metal://51" } });
      await reaches("provided", { nodeRef: refTo(node), lastUpdated: expect.any(String) });
    });

    test("a Node's first InternalIP matches any of the Machine's, and its name and other IPs match nothing", async () => {
      await createNode(lab(), "named", ["10.0.5.9", "10.0.5.3"]);
      await create("named", { "internal-ip": "10.0.5.3,fd00::53", hostname: "named" });
      await has("named", [IP("10.0.5.3"), IP("fd00::53"), H("named"), D("named")]);
      await caughtUp("named");
      expect((await lab().machine("named")).status.nodeRef).toBeUndefined();
      await reaches("named", { nodeRef: refTo(await createNode(lab(), "second-family", ["fd00::53"])) });
    });

    test("a Machine that two Nodes match is linked to neither, until one goes", async () => {
      await create("torn");
      await Promise.all(["twin-1", "twin-2"].map((name) => createNode(lab(), name, ["10.0.5.4"])));
      await caughtUp("torn");
      await annotate(lab(), "torn", { "internal-ip": "10.0.5.4" });
      expect(await refusal("torn", "NodeLinked", "AmbiguousNode")).toContain("twin-1, twin-2");
      expect((await lab().machine("torn")).status.nodeRef).toBeUndefined();
      await lab().admin.delete(`${NODES}/twin-1`);
      await reaches("torn", { nodeRef: { name: "twin-2" } });
    });

    test("a Machine in any namespace is served", async () => {
      const path = ALL_MACHINES.replace("/machines", "/namespaces/default/machines");
      const metadata = { name: "elsewhere", annotations: linker({ "internal-ip": "10.0.5.5" }) };
      await lab().admin.create(path, { apiVersion: "machine.openshift.io/v1beta1", kind: "Machine", metadata });
      const node = await createNode(lab(), "elsewhere", ["10.0.5.5"]);
      await nodeComesTo("elsewhere", (now) =>
        expect(now.metadata.annotations).toEqual({ [MACHINE_ANNOTATION]: "default/elsewhere" }),
      );
      expect((await lab().admin.get(`${path}/elsewhere`)).status.nodeRef).toEqual(refTo(node));
    });

    test("the spec's labels, annotations and taints reach the Node, and leave it with the spec", async () => {
      const theirs = { labels: { zone: "old", team: "db" }, annotations: { note: "theirs" } };
      await createNode(lab(), "dressed", ["10.0.5.6"], {
        metadata: theirs,
        spec: { taints: [taint("held", "theirs")] },
      });
      const metadata = { labels: { zone: "a", disk: "ssd" }, annotations: { "Example.com/owner": "A. Team" } };
      await create(
        "dressed",
        { "internal-ip": "10.0.5.6" },
        { metadata, taints: [taint("held", "ours"), taint("gpu", "yes")] },
      );
      await lab().admin.patch(`${MACHINES}/dressed`, { metadata: { labels: { own: "metadata" } } });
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
      await createNode(lab(), "sloppy", ["10.0.5.7"]);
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
        expect(await lab().events("sloppy")).toMatchObject([{ reason: "InvalidLabel", message }]),
      );
    });
  });

  test("Rollcall and a stand-in for the stock nodelink settle, even where their sources disagree", async () => {
    await lab().configure({ nodeLabels: { worker: { zone: "central", tier: "worker" } } });
    const nodelink = new StandInNodelink(lab().admin);
    const stop = new AbortController();
    const running = nodelink.run(stop.signal);
    try {
      await createNode(lab(), "shared", ["10.0.6.1"], { spec: { taints: [taint("held", "theirs")] } });
      const metadata = { labels: { zone: "a", gone: "soon" }, annotations: { note: "x" } };
      await create(
        "shared",
        { "internal-ip": "10.0.6.1" },
        { metadata, taints: [taint("held", "ours"), taint("gpu", "")] },
      );
      await nodeComesTo("shared", (node) =>
        expect(node.metadata.labels).toEqual({ ...metadata.labels, tier: "worker" }),
      );
      await settled(lab());
      await setSpec("shared", { metadata: { labels: { gone: null, zone: "b" } } });
      await nodeComesTo("shared", (node) => expect(node.metadata.labels.zone).toBe("b"));
      await settled(lab());
    } finally {
      stop.abort();
      await running;
    }
    const { writes } = nodelink;
    await nodelink.pass();
    expect(writes).toBeGreaterThan(0);
    expect(nodelink.writes).toBe(writes);
    const node = await lab().node("shared");
    expect(taintsOf(node)).toEqual(["held=theirs:NoSchedule", "gpu=:NoSchedule"]);
    expect((await lab().machine("shared")).status.nodeRef).toEqual(refTo(node));
  });
}
