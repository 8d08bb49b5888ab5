import { beforeAll, describe, expect, test } from "vitest";
import { HOSTS, NODES } from "../../lab/cluster/paths.ts";
import { eventually } from "../../lab/support/eventually.ts";
import { startProcess } from "../../lab/support/processes.ts";
import type { Scene } from "./scene.ts";

export function viewerSuite(scene: Scene): void {
  const asBoth = (...args) => Promise.all([scene.viewer.cli(...args), scene.lab.cli(...args)]);

  describe("rollcall-viewer", () => {
    beforeAll(() => {
      const conditions = [{ type: "Ready", status: "True" }];
      return scene.lab.admin.patch(`${NODES}/well/status`, { status: { conditions } });
    });

    test.concurrent.each([
      ["hosts", 0],
      ["hosts --selector=rack=r1,slot!=2", 0],
      ["hosts --selector=(", 1],
      ["wait well contested", 0],
      ["history cut", 0],
      ["ssh-config", 0],
      ["haproxy-config --bootstrap=10.1.9.9", 0],
    ])("%s gives what it gives an administrator", async (line, exitCode) => {
      await eventually(async () => {
        const [viewer, administrator] = await asBoth(...line.split(" "));
        expect(viewer.exitCode, viewer.stdout + viewer.stderr).toBe(exitCode);
        expect(viewer).toEqual(administrator);
      });
    });

    test.concurrent("explain walks a joined host's steps as for an administrator", async () => {
      await eventually(async () => {
        const [viewer, administrator] = await asBoth("explain", "well");
        expect(viewer.stdout).toContain("Nothing blocks well");
        expect(viewer.stdout).toBe(administrator.stdout.replace("serial ASKING-WELL", "serial hidden"));
      });
    });

    test.concurrent("explain tells it why a host is refused, without the serials", async () => {
      const [viewer, administrator] = await asBoth("explain", "mistyped");
      expect(administrator.stdout).toMatch(/ASKING-MISTYPED[^]*TYPO123/);
      expect(viewer).toMatchObject({ exitCode: 3, stdout: expect.stringMatching(/serial hidden[^]*NotListed/) });
      expect(viewer.stdout).not.toMatch(/ASKING|TYPO/i);
    });

    test.concurrent("doctor finds what it finds for an administrator, and says what it could not check", async () => {
      const outcomes = await Promise.all(
        [scene.viewer, scene.operator, scene.lab].map((who) => who.cli("doctor", "-ojson")),
      );
      const [viewer, operator, administrator] = outcomes.map(
        ({ stdout, stderr }) => JSON.parse(stdout || stderr).checks,
      );
      expect(operator).toEqual(viewer);
      const skipped = viewer.filter(({ state }) => state === "skipped").map(({ name }) => name);
      expect(skipped.sort()).toEqual(["agent pools", "approvers", "image", "linker", "machines", "policies"]);
      const ofFleet = (checks) => checks.filter(({ name }) => ![...skipped, "controller"].includes(name));
      expect(ofFleet(viewer)).toEqual(ofFleet(administrator));
    });

    test.concurrent.each([
      ["approve", "stranger", "--yes"],
      ["replace", "well", "--yes"],
      ["block", "well", "--yes"],
      ["remove", "well", "--yes"],
      ["rename", "well", "better", "--yes"],
      ["power", "well", "status"],
      ["ignition", "well", "--from=worker.ign", "--apply", "--yes"],
      ["inventory", "apply", "more.csv", "--yes"],
      ["install", "--yes"],
      ["uninstall", "--yes"],
      ["inventory", "export"],
      ["recover", "--dry-run"],
    ])("%s %s is refused", async (...args) => {
      const refused = /forbidden.*ask a cluster administrator/;
      expect(await scene.viewer.cli(...args)).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(refused) });
    });

    test("a watch sees a host come into its selection, and change", async () => {
      const { lab, viewer } = scene;
      const watch = startProcess(viewer.cliCommand("hosts", "--watch", "--selector=rack=r9"));
      await watch.waitForOutput(/^NAME/);
      await lab.admin.patch(`${HOSTS}/silent`, { metadata: { labels: { rack: "r9" } } });
      await watch.waitForOutput(/^silent +Listed +- /m);
      await lab.admin.patch(`${HOSTS}/silent`, { spec: { role: "Infra" } });
      await watch.waitForOutput(/^silent +Listed +Infra/m);
      expect(await watch.stop()).toMatchObject({ stderr: "" });
    });
  });
}
