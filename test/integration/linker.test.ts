/** machine-node-linker's outputs, which Rollcall keeps, and its faults, which it must not have. */
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { createNode } from "../lab/cluster/annotated.ts";
import { startRollcall } from "../lab/cluster/rollcall.ts";
import { eventually } from "../lab/support/eventually.ts";
import { addressesSuite } from "./linker/addresses.ts";
import { linkingSuite } from "./linker/linking.ts";
import { phaseSuite } from "./linker/phase.ts";
import { stepsIn } from "./linker/steps.ts";
import { takeoverSuite } from "./linker/takeover.ts";

vi.setConfig({ maxConcurrency: 16 });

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

  // The takeover comes first: it starts the controller that the others need.
  takeoverSuite(() => lab);
  addressesSuite(() => lab);
  phaseSuite(() => lab);
  linkingSuite(() => lab);

  if (options.version === "1.24") {
    test("without CEL a bad key gets in, is reported, and holds up no other", async () => {
      const { create, nodeComesTo } = stepsIn(() => lab);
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
    });
  }

  test("no write of the controller's was refused", () => {
    expect(lab.controller.process.stderr).not.toContain('"level":"error"');
  });
});
