import { describe, expect, test } from "vitest";
import { annotate, createNode } from "../../lab/cluster/annotated.ts";
import type { Json } from "../../lab/cluster/client.ts";
import { LINKER, NODES } from "../../lab/cluster/paths.ts";
import { D, refTo, stepsIn } from "./steps.ts";

export function phaseSuite(lab: () => Json): void {
  const { create, setStatus, has, reaches } = stepsIn(lab);

  describe.concurrent("phase and provider state", () => {
    test("manage-phase follows the Node: Provisioned, Running, Failed at once, and Running again", async () => {
      await create("phased", { "internal-ip": "10.0.4.1", "manage-phase": "" });
      await reaches("phased", { phase: "Provisioned" });
      const nodeRef = refTo(await createNode(lab(), "phased", ["10.0.4.1"]));
      await reaches("phased", { phase: "Running", nodeRef });
      await lab().admin.delete(`${NODES}/phased`);
      await reaches("phased", { phase: "Failed", nodeRef });
      await reaches("phased", { phase: "Running", nodeRef: refTo(await createNode(lab(), "phased", ["10.0.4.1"])) });
    });

    test.each([
      ["false", "10.0.4.2"],
      [undefined, "10.0.4.3"],
    ])("manage-phase: %j sets no phase", async (request, ip) => {
      const name = `unphased-${request}`;
      await create(name, { "internal-ip": ip, "manage-phase": request });
      await reaches(name, { nodeRef: refTo(await createNode(lab(), name, [ip])) });
      expect((await lab().machine(name)).status.phase).toBeUndefined();
    });

    test("provider-state becomes the providerStatus, and follows the annotation", async () => {
      await create("stated", { "provider-state": "running" });
      await reaches("stated", { providerStatus: { instanceState: "running", providedBy: LINKER } });
      await annotate(lab(), "stated", { "provider-state": "stopped" });
      await reaches("stated", { providerStatus: { instanceState: "stopped", providedBy: LINKER } });
    });

    test.each([
      ["signed", { instanceState: "off", providedBy: "example.com" }],
      ["unsigned", { instanceId: "i-1" }],
    ])("another provider's %s status is left alone", async (name, providerStatus) => {
      await create(name);
      await setStatus(name, { providerStatus });
      await annotate(lab(), name, { "provider-state": "running", "internal-dns": name });
      await has(name, [D(name)]);
      expect((await lab().machine(name)).status.providerStatus).toEqual(providerStatus);
    });
  });
}
