import { describe, expect, test } from "vitest";
import { HOSTS as HOST_KIND } from "../../../src/api/host.ts";
import { SummaryKube } from "../../../src/diagnosis/read/summary-kube.ts";
import { Cache } from "../../../src/kube/cache.ts";
import { Kube } from "../../../src/kube/client.ts";
import { kubeconfigSource } from "../../../src/kube/kubeconfig.ts";
import { Transport } from "../../../src/kube/transport.ts";
import { partOf, SUMMARISED } from "../../../src/summary/parts.ts";
import { selecting } from "../../../src/summary/selector.ts";
import { HOSTS } from "../../lab/cluster/paths.ts";
import { SUMMARIES } from "../../lab/cluster/roles.ts";
import { eventually } from "../../lab/support/eventually.ts";
import type { Scene } from "./scene.ts";

const namesOf = (objects) => [...objects].map(({ metadata }) => String(metadata.name)).sort();
const pathOfPart = (host) => `${SUMMARIES}/${partOf(SUMMARISED.hosts, host)}`;

export function summarySuite(scene: Scene): void {
  describe("the summary", () => {
    test("is selected from as the API server selects", async () => {
      const { admin } = scene.lab;
      const hosts = await admin.list(HOSTS);
      const selectors =
        "rack|!rack|rack=r1|rack == r1|rack!=r1|rack=|rack in(r1, r2)|rack notin (r1),rack|slot>2|slot<3|constructor| ";
      for (const selector of selectors.split("|")) {
        const chosen = hosts.filter(({ metadata }) => selecting(selector)(metadata.labels));
        const expected = await admin.list(`${HOSTS}?labelSelector=${encodeURIComponent(selector)}`);
        expect(namesOf(chosen), selector).toEqual(namesOf(expected));
      }
    });

    test("keeps a viewer's cache true through a deleted Host, a deleted part and a forged one", async () => {
      const { lab, viewer } = scene;
      const kube = new SummaryKube(new Kube(new Transport(kubeconfigSource({ kubeconfig: viewer.kubeconfig }))));
      const [cache, stop, problems] = [new Cache(HOST_KIND), new AbortController(), []];
      const log = { info: () => {}, warn: (...said) => problems.push(said), error: (...said) => problems.push(said) };
      const running = cache.run({ kube, log, signal: stop.signal, timeoutSeconds: 2, onFreshness: () => {} });
      const agrees = () =>
        eventually(async () => expect(namesOf(cache.values())).toEqual(namesOf(await lab.admin.list(HOSTS))));
      await agrees();
      expect(kube.isSummary).toBe(true);
      await lab.admin.delete(`${HOSTS}/silent`);
      await agrees();

      const { spec } = await lab.admin.get(pathOfPart("quiet"));
      const isMended = () =>
        eventually(async () => expect((await lab.admin.get(pathOfPart("quiet"))).spec).toEqual(spec));
      await lab.admin.delete(pathOfPart("quiet"));
      await isMended();
      await lab.admin.patch(pathOfPart("quiet"), { spec: { items: "" } });
      await isMended();
      await agrees();
      stop.abort();
      await running;
      kube.transport.close();
      expect(problems).toEqual([]);
    });

    test("is said to be stale while nobody leads, and a new leader writes only the part that has changed", async () => {
      const { lab, viewer } = scene;
      const versions = async () =>
        Object.fromEntries(
          (await lab.admin.list(SUMMARIES)).map(({ metadata }) => [metadata.name, metadata.resourceVersion]),
        );
      await lab.controller.process.stop();
      const before = await versions();
      await lab.admin.delete(`${HOSTS}/quiet`);
      expect(await viewer.cli("hosts")).toMatchObject({
        stdout: expect.stringMatching(/^quiet/m),
        stderr: expect.stringMatching(/^warning: no controller leads.*\n$/),
      });

      const controller = await lab.startController({ flags: ["--host-pools"] });
      const part = partOf(SUMMARISED.hosts, "quiet");
      await eventually(async () => {
        expect((await versions())[part]).not.toBe(before[part]);
        expect(await controller.metric('rollcall_queue_depth{queue="summaries"}')).toBe(0);
      });
      expect(await viewer.cli("hosts")).toMatchObject({ stdout: expect.not.stringMatching(/^quiet/m), stderr: "" });
      expect(await versions()).toEqual({ ...before, [part]: expect.anything() });
    });
  });
}
