import { beforeAll, describe, expect, test } from "vitest";
import {
  addressList,
  annotate,
  createNode,
  MACHINE_ANNOTATION,
  settled,
  taintsOf,
} from "../../lab/cluster/annotated.ts";
import type { Json } from "../../lab/cluster/client.ts";
import { LINKER } from "../../lab/cluster/paths.ts";
import { StandInNodelink } from "../../lab/stand-ins/nodelink.ts";
import { byName, D, EXTERNAL, H, IP, stepsIn, taint } from "./steps.ts";

export function takeoverSuite(lab: () => Json): void {
  const { create, setStatus, setSpec, has, reaches, nodeComesTo } = stepsIn(lab);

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
      for (const [name, ip] of Object.entries(nodes)) await createNode(lab(), name, [ip]);
      await new StandInNodelink(lab().admin).pass();
      left = await settled(lab());
    });

    test("--observe-only shows what would differ, and writes nothing although it has the right to", async () => {
      const { process } = await lab().startController({ flags: ["--observe-only"] });
      await process.waitForOutput(/observing, and changing nothing/);
      expect(await settled(lab())).toEqual(left);
      const logged = (await process.stop()).stderr
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
      expect(logged.filter(({ observeOnly }) => observeOnly).map(({ message }) => message)).toEqual(DIFFERENCES);
      expect(await lab().admin.list("/apis/coordination.k8s.io/v1/namespaces/rollcall/leases")).toEqual([]);
      expect(await lab().events("")).toEqual([]);
    });

    test("the controller, with the linker's flags, changes that and nothing else", async () => {
      const controller = await lab().startController({ flags: ["--leader-elect"] });
      await reaches("old-3", { addresses: addressList(IP("fd00::93")), nodeRef: { name: "old-3" } });
      await reaches("old-4", { nodeRef: { name: "old-4" } });
      await has("old-5", []);
      const essence = (objects) =>
        objects
          .filter(({ metadata }) => metadata.name in correct)
          .map(({ metadata, spec, status }) => [metadata.labels, spec, { ...status, conditions: undefined }]);
      expect(essence(left).filter(([, , status]) => status.nodeRef)).toHaveLength(2);
      expect(essence(await settled(lab()))).toEqual(essence(left));

      expect(await controller.isReady()).toBe(true);
      expect(await controller.metric('rollcall_refusals_total{reason="AddressInUse"}')).toBe(1);
      expect(await lab().admin.list("/apis/coordination.k8s.io/v1/namespaces/rollcall/leases")).toHaveLength(1);
    });

    test("what the linker copied goes when it leaves its source", async () => {
      await annotate(lab(), "old-1", { hostname: null });
      await setSpec("old-1", { metadata: null, taints: null });
      await has("old-1", [IP("10.0.9.1"), EXTERNAL("198.51.100.9")]);
      await nodeComesTo("old-1", (node) => expect([node.metadata.labels, taintsOf(node)]).toEqual([undefined, []]));
    });
  });
}
