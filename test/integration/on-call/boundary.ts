import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { HOSTS, NODES, REQUESTS, RETIREMENTS } from "../../lab/cluster/paths.ts";
import { eventually } from "../../lab/support/eventually.ts";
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

/** It comes after the operator's commands, so that it reads whatever they have recorded. */
export function boundarySuite(scene: Scene): void {
  test("a viewer may only read, and nothing that it may read has a serial, a UUID, a MAC or a secret", async () => {
    const { lab, viewer } = scene;
    const verbs = (await rulesOf(viewer.client)).flatMap((rule) => rule.verbs);
    expect(new Set(verbs)).toEqual(new Set(["get", "list", "watch"]));

    await lab.admin.create(NODES, { metadata: { name: "tagged", labels: { "feature/serial": "LABELLED123" } } });
    const kinds = await Promise.all([HOSTS, RETIREMENTS, NODES, REQUESTS].map((path) => lab.admin.list(path)));
    const fields = JSON.stringify(kinds).matchAll(
      /"(?:serial|publicSerial|uuid|systemUUID|mac|secretHash)":"([^"]+)"/g,
    );
    const hidden = [...[...fields].map(([, value]) => value), ...kinds[3].map(({ metadata }) => metadata.name)];
    expect(hidden).toEqual(expect.arrayContaining(["TYPO123", "LAB1001", `sha256:${"5e".repeat(32)}`]));

    const seen = await eventually(async () => {
      const text = await everythingReadable(viewer.client);
      const signs = ['"name":"tagged"', '"replacement":{', '"cause":"removed"', '"requester":', '"action":"poweroff"'];
      expect(signs.filter((each) => !text.includes(each))).toEqual([]);
      return text;
    });
    expect([...hidden, "LABELLED123", "ASKING-"].filter((each) => seen.includes(each.toLowerCase()))).toEqual([]);
  });
}
