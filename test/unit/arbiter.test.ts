import { expect, test } from "vitest";
import { externalBalancer } from "../../src/access/external-balancer.ts";
import { mayBeMaster } from "../../src/host/role.ts";
import { ModelFleet } from "./model-fleet.ts";

test.each([{}, { role: "ControlPlane" }])(
  "an arbiter with the spec %j is in the control plane, and serves no API",
  (spec) => {
    const model = new ModelFleet();
    const roles = { m1: "master", a1: "arbiter" };
    for (const [index, [name, role]] of Object.entries(roles).entries()) {
      const address = `10.1.0.${index + 1}`;
      model.addNode(name, [address], { labels: { [`node-role.kubernetes.io/${role}`]: "" } });
      model.setHost(name, spec, { admittedBy: "Adoption", nodeName: name });
      model.setMachine(name, { claim: { "internal-ip": address, hostname: name } });
      model.settle();
      model.reconcileNode(name);
    }
    expect(model.machine("a1").status.nodeRef.name).toBe("a1");
    expect(Object.keys(model.node("a1").metadata.labels)).toEqual(["node-role.kubernetes.io/arbiter"]);
    expect(mayBeMaster(model.fleet.host("a1"), model.node("a1"))).toBe(true);

    const cluster = {
      hosts: [...model.caches.hosts.values()],
      nodes: [...model.caches.nodes.values()],
      machines: new Map(Object.keys(roles).map((name) => [name, model.machine(name)])),
      pools: [],
    };
    const served = JSON.stringify(externalBalancer(cluster, {}).listeners);
    expect([served.includes("10.1.0.1"), served.includes("10.1.0.2")]).toEqual([true, false]);
  },
);
