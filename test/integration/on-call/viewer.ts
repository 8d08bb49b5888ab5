import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { HOSTS, NODES, REQUESTS, RETIREMENTS } from "../../lab/cluster/paths.ts";
import { eventually } from "../../lab/support/eventually.ts";
import { startProcess } from "../../lab/support/processes.ts";
import type { Scene } from "./scene.ts";

async function rulesOf(client) {
  const review = { spec: { namespace: "rollcall" } };
  const { status } = await client.create("/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", review);
  // Everybody may ask who they are and what they may do.
  return status.resourceRules.filter(({ resources }) => !resources.every((each) => each.startsWith("selfsubject")));
}

/** Every object that the client has a right to, as text, with the summaries unpacked. */
async function everythingReadable(client) {
  const { groups } = await client.get("/apis");
  const pathOf = (group) => {
    const version = groups.find(({ name }) => name === group)?.preferredVersion.groupVersion;
    return group === "" ? "/api/v1" : `/apis/${version}`;
  };
  const paths = (await rulesOf(client)).flatMap(({ apiGroups, resources, resourceNames }) =>
    resources.flatMap((resource) =>
      (resourceNames?.map((name) => `?fieldSelector=metadata.name%3D${name}`) ?? [""]).map(
        (query) => `${pathOf(apiGroups[0])}/${resource}${query}`,
      ),
    ),
  );
  const items = (await Promise.all(paths.map((path) => client.get(path)))).flatMap((list) => list?.items ?? []);
  const texts = items.map((item) =>
    item.kind === "FleetSummary" && item.spec.items
      ? gunzipSync(Buffer.from(item.spec.items, "base64")).toString()
      : JSON.stringify(item),
  );
  return texts.join("\n").toLowerCase();
}

export function viewerSuite(scene: Scene): void {
  const asBoth = (...args) => Promise.all([scene.viewer.cli(...args), scene.lab.cli(...args)]);

  describe("rollcall-viewer", () => {
    test("may only read, and nothing that it may read has a serial, a UUID, a MAC or a secret", async () => {
      const { lab, viewer } = scene;
      const verbs = (await rulesOf(viewer.client)).flatMap((rule) => rule.verbs);
      expect(new Set(verbs)).toEqual(new Set(["get", "list", "watch"]));

      await lab.admin.patch(`${NODES}/well`, { metadata: { labels: { "feature/serial": "LABELLED123" } } });
      expect(await lab.cli("replace", "ending", "--serial=NEXT123", "--yes")).toMatchObject({ exitCode: 0 });
      const kinds = await Promise.all([HOSTS, RETIREMENTS, NODES, REQUESTS].map((path) => lab.admin.list(path)));
      const fields = JSON.stringify(kinds).matchAll(
        /"(?:serial|publicSerial|uuid|systemUUID|mac|secretHash)":"(.+?)"/g,
      );
      const hidden = [...[...fields].map(([, value]) => value), ...kinds[3].map(({ metadata }) => metadata.name)];
      expect(hidden).toEqual(expect.arrayContaining(["TYPO123", "NEXT123", "LAB1001", `sha256:${"5e".repeat(32)}`]));

      await eventually(async () => expect(await everythingReadable(viewer.client)).toContain('"phase":"replacing"'));
      const seen = await everythingReadable(viewer.client);
      expect(seen).toContain('"nodename":"stranger"');
      expect([...hidden, "LABELLED123", "ASKING-"].filter((each) => seen.includes(each.toLowerCase()))).toEqual([]);
    });

    test.concurrent.each([
      ["hosts", 0],
      ["hosts --selector=rack=r1,slot!=2", 0],
      ["hosts --selector=(", 1],
      ["wait well contested", 0],
      ["explain quiet", 3],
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
      ["power", "well", "status"],
      ["inventory", "export"],
      ["recover"],
    ])("%s is refused", async (...args) => {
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
