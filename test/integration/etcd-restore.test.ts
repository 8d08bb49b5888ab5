/** Watches across a restore of etcd, which takes the cluster's objects and its resourceVersions back in time. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { CONFIG_MAPS } from "../../src/api/resources.ts";
import { Cache } from "../../src/kube/cache.ts";
import { Kube } from "../../src/kube/client.ts";
import { kubeconfigSource } from "../../src/kube/kubeconfig.ts";
import { Transport } from "../../src/kube/transport.ts";
import { FaultProxy, isList, isWatch } from "../lab/chaos/fault-proxy.ts";
import { LINKER } from "../lab/cluster/paths.ts";
import { startRollcall } from "../lab/cluster/rollcall.ts";
import { eventually } from "../lab/support/eventually.ts";

let lab, direct;
beforeAll(async () => {
  lab = await startRollcall();
  // Nobody else may write to etcd, so that a test can have a revision come round again.
  await lab.cluster.processes.controllerManager.stop();
  direct = clientOf(lab.cluster.adminKubeconfig);
});
afterAll(() => lab?.stop());

const silent = { info() {}, warn() {}, error() {} };
const revisionOf = ({ metadata }) => Number(metadata.resourceVersion);
const note = (namespace, name, text = "") =>
  direct.create(CONFIG_MAPS, { metadata: { namespace, name }, data: { text } });
const textIn = (cache, key) => cache.get(key)?.data.text;

function clientOf(kubeconfig) {
  const kube = new Kube(new Transport(kubeconfigSource({ kubeconfig })));
  lab.onStop(() => kube.transport.close());
  return kube;
}

/** A client behind a load balancer, which can hide from it that the API server was away. */
async function balanced() {
  const proxy = await FaultProxy.start(lab.cluster);
  onTestFinished(() => proxy.stop());
  const path = join(lab.cluster.dir, `${new URL(proxy.url).port}.kubeconfig`);
  const admin = lab.cluster.issueClientCertificate({ commonName: "admin", groups: ["system:masters"] });
  await writeFile(path, proxy.kubeconfigText(admin));
  return { proxy, kube: clientOf(path) };
}

async function watched(kube, namespace, timeoutSeconds = 600) {
  const cache = new Cache(CONFIG_MAPS, { namespace });
  const ended = new AbortController();
  onTestFinished(() => ended.abort());
  void cache.run({ kube, log: silent, signal: ended.signal, timeoutSeconds, onFreshness() {} });
  await eventually(() => expect(cache.fresh).toBe(true));
  return cache;
}

test("the controller forgets what a restore has undone, and sees what happens afterwards", async () => {
  const claim = { [`${LINKER}/internal-ip`]: "10.2.0.1" };
  const promoted = (name) => eventually(async () => expect(await lab.addresses(name)).toEqual(["InternalIP 10.2.0.1"]));
  const backup = await lab.cluster.backUpEtcd();
  await lab.cluster.advanceEtcdTo(revisionOf(await note("default", "mark")) + 300);
  await lab.createMachine("undone", claim);
  await promoted("undone");

  await lab.cluster.restoreEtcd(backup);
  expect(await lab.machine("undone")).toBeUndefined();
  await lab.createMachine("afterwards", claim);
  await promoted("afterwards");
});

test("a cache lists again whichever way the restore shows", async () => {
  await lab.controller.process.stop();
  const [hidden, overtaken, writer] = [await balanced(), await balanced(), await balanced()];
  const backup = await lab.cluster.backUpEtcd();
  const caches = {
    ahead: await watched(hidden.kube, "default"),
    sibling: await watched(hidden.kube, "kube-public"),
    overtaken: await watched(overtaken.kube, "kube-system"),
    remembering: await watched(writer.kube, "rollcall"),
  };
  const repeated = revisionOf(await note("kube-system", "repeated", "before")) + 50;
  await direct.delete(CONFIG_MAPS, { namespace: "kube-system", name: "repeated" });
  await lab.cluster.advanceEtcdTo(repeated - 1);
  expect(revisionOf(await note("kube-system", "repeated", "before"))).toBe(repeated);
  await note("kube-public", "undone");
  await lab.cluster.advanceEtcdTo(repeated + 300);
  await note("default", "undone");
  await eventually(() => {
    expect(revisionOf(caches.overtaken.get("kube-system/repeated")!)).toBe(repeated);
    expect([textIn(caches.sibling, "kube-public/undone"), textIn(caches.ahead, "default/undone")]).toEqual(["", ""]);
  });
  for (const { proxy } of [hidden, writer]) proxy.silence(isWatch);
  caches.remembering.remember(await note("rollcall", "undone"));
  overtaken.proxy.inject({ status: 503 }, () => true, Infinity);

  await lab.cluster.restoreEtcd(backup);
  await lab.cluster.advanceEtcdTo(repeated - 1);
  expect(revisionOf(await note("kube-system", "repeated", "after"))).toBe(repeated);
  await lab.cluster.advanceEtcdTo(repeated + 100);
  overtaken.proxy.clearInjections();
  writer.proxy.restore();
  // The sibling's watch stays open and silent. Only the other cache can tell it.
  hidden.proxy.restore({ cutSilenced: false });
  hidden.proxy.cut(({ url }) => url.includes("/default/"));

  await eventually(() =>
    expect({
      ahead: textIn(caches.ahead, "default/undone"),
      sibling: textIn(caches.sibling, "kube-public/undone"),
      overtaken: textIn(caches.overtaken, "kube-system/repeated"),
      remembering: textIn(caches.remembering, "rollcall/undone"),
    }).toEqual({ overtaken: "after" }),
  );
});

test("a watch that brings news and runs its time is renewed with no other request", async () => {
  const { proxy, kube } = await balanced();
  const cache = await watched(kube, "default", 2);
  let notes = 0;
  await eventually(async () => {
    await note("default", `news-${notes++}`);
    expect(proxy.exchanges.filter(isWatch).length).toBeGreaterThan(2);
  });
  expect(cache.size).toBeGreaterThan(2);
  expect(proxy.exchanges.filter((exchange) => !isWatch(exchange)).map(isList)).toEqual([true]);
});
