import { describe, expect, test } from "vitest";
import { LabBmc } from "../../lab/bmc/bmc.ts";
import { createBmcSecret } from "../../lab/bmc/secrets.ts";
import { HOSTS, MACHINES } from "../../lab/cluster/paths.ts";
import { bind } from "../../lab/cluster/roles.ts";
import { eventually } from "../../lab/support/eventually.ts";
import type { Scene } from "./scene.ts";

const PODS = "/api/v1/namespaces/default/pods";

export function operatorSuite(scene: Scene): void {
  /** A right that is missing does not always fail a command, so this also looks for a word of one. */
  async function succeed(...args) {
    const { exitCode, stdout, stderr } = await scene.operator.cli(...args);
    expect(exitCode, stdout + stderr).toBe(0);
    expect(stdout + stderr).not.toMatch(/forbidden|may not|hidden|not cut off yet/);
    return stdout;
  }

  describe.concurrent("rollcall-operator", () => {
    test("sees serials, approves, blocks and undoes, and the history names it", async () => {
      expect((await scene.operator.cli("explain", "stranger")).stdout).toContain("serial ASKING-STRANGER");
      await Promise.all([succeed("approve", "stranger", "--yes"), succeed("block", "cut", "--undo", "--yes")]);
      expect((await scene.lab.hostObject("stranger")).spec.approval.by).toBe("rollcall-operator");
      expect(await succeed("block", "contested", "--yes")).toContain("contested is cut off");
      expect(await succeed("history", "contested")).toMatch(/Blocked +rollcall-operator/);
    });

    test("drains and removes a host, with its pods and its Machine's finalizer", async () => {
      const { lab } = scene;
      await lab.markUnreachable("well");
      const ownerReferences = [{ apiVersion: "v1", kind: "Namespace", name: "default", controller: true }];
      ownerReferences[0].uid = (await lab.admin.get("/api/v1/namespaces/default")).metadata.uid;
      const spec = { nodeName: "well", containers: [{ name: "c", image: "none" }] };
      await lab.admin.create(PODS, { metadata: { name: "web", ownerReferences }, spec });
      await lab.admin.patch(`${PODS}/web/status`, { status: { phase: "Running" } });
      await lab.admin.patch(`${MACHINES}/well`, { metadata: { finalizers: ["machine.machine.openshift.io"] } });
      expect(await succeed("remove", "well", "--drain", "--yes")).toContain("Removed well");
      const left = [lab.hostObject("well"), lab.machine("well"), lab.node("well"), lab.admin.get(`${PODS}/web`)];
      expect(await Promise.all(left)).toEqual([undefined, undefined, undefined, undefined]);
    });

    test("renames a host, replaces it, and takes its old board back", async () => {
      const { lab } = scene;
      const { serial } = await lab.joinedHost({ hostname: "older" });
      await succeed("rename", "older", "old", "--force", "--yes");
      expect((await lab.hostObject("old")).status.identity.serial).toBe(serial);
      await succeed("replace", "old", "--serial=OTHER123", "--force", "--yes");
      await succeed("replace", "old", `--serial=${serial}`, "--force", "--yes");
      expect((await lab.hostObject("old")).spec.replacement.serial).toBe(serial);
    });

    test("applies and exports an inventory, and makes a join secret", async () => {
      await succeed("inventory", "apply", "more.csv", "--yes");
      await succeed("ignition", "new1", "--from=worker.ign", "--apply", "--yes");
      expect(await succeed("inventory", "export")).toMatch(/NEW123[^]*sha256:|sha256:[^]*NEW123/);
    });

    test("switches power only once it also has the Role rollcall-power", async ({ onTestFinished }) => {
      const { lab, operator } = scene;
      const [bmc] = await Promise.all([LabBmc.start({ serial: "TYPO123" }), createBmcSecret(lab)]);
      onTestFinished(() => bmc.stop());
      await lab.admin.patch(`${HOSTS}/mistyped`, { spec: { bmc: bmc.spec } });
      expect(await operator.cli("power", "mistyped", "off", "--yes")).toMatchObject({ exitCode: 1 });
      expect(bmc.resets).toEqual([]);
      await bind(lab, "rollcall-operator", "rollcall-power", "rollcall-bmc");
      await eventually(() => operator.client.get("/api/v1/namespaces/rollcall-bmc/secrets/default"));
      await succeed("power", "mistyped", "off", "--force", "--yes");
      expect(bmc.resets).toEqual(["ForceOff"]);
    });

    test("cannot install, uninstall or recover", async () => {
      const commands = [["install", "--yes"], ["uninstall", "--yes"], ["recover"]];
      const refused = { exitCode: 1, stderr: expect.stringMatching(/forbidden/) };
      expect(await Promise.all(commands.map((args) => scene.operator.cli(...args)))).toMatchObject(
        commands.map(() => refused),
      );
    });

    test("has none of the rights that would make it an administrator", async () => {
      const rights = [
        ["create", "", "pods"],
        ["create", "", "pods/exec"],
        ["get", "", "nodes/proxy"],
        ["list", "", "secrets"],
        ["get", "", "secrets", "kube-system"],
        ["create", "", "serviceaccounts/token", "rollcall-hosts"],
        ["patch", "certificates.k8s.io", "certificatesigningrequests/approval"],
        ["create", "rbac.authorization.k8s.io", "rolebindings"],
        ["patch", "admissionregistration.k8s.io", "validatingadmissionpolicies"],
        ...["rollcallconfigs", "hostpools", "fleetsummaries"].map((kind) => ["patch", "rollcall.internal", kind]),
        ["create", "rollcall.internal", "hostpools"],
        ["delete", "rollcall.internal", "historyentries"],
        ["patch", "rollcall.internal", "hosts"],
      ];
      const allowed = [];
      for (const [verb, group, path, namespace] of rights) {
        const [resource, subresource] = path.split("/");
        const spec = { resourceAttributes: { verb, group, resource, subresource, namespace } };
        const { status } = await scene.operator.client.create(
          "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
          { spec },
        );
        if (status.allowed) allowed.push(`${verb} ${path}`);
      }
      expect(allowed).toEqual(["patch hosts"]);
    });
  });
}
