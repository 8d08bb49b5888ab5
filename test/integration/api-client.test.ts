/** The client under the controller, the agent and the CLI, against an API server that is behind a faulty proxy. */
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { parse, stringify } from "yaml";
import { HOSTS as HOST_RESOURCE } from "../../src/api/host.ts";
import { Cache } from "../../src/kube/cache.ts";
import { Kube } from "../../src/kube/client.ts";
import { kubeconfigSource } from "../../src/kube/kubeconfig.ts";
import { Transport } from "../../src/kube/transport.ts";
import { inParallel } from "../../src/runtime/parallel.ts";
import { FaultProxy, isList, isWatch } from "../lab/chaos/fault-proxy.ts";
import { API_ON_NETWORK } from "../lab/cluster/cluster.ts";
import { LINKER, MACHINES } from "../lab/cluster/paths.ts";
import { rollcallCommand, startRollcall } from "../lab/cluster/rollcall.ts";
import { eventually } from "../lab/support/eventually.ts";
import { freePort } from "../lab/support/ports.ts";
import { runProcess } from "../lab/support/processes.ts";

let lab, proxy, controller, kubeconfig, token;
beforeAll(async () => {
  lab = await startRollcall({ controller: false });
  proxy = await FaultProxy.start(lab.cluster);
  lab.onStop(() => proxy.stop());
  kubeconfig = join(lab.cluster.dir, "through-proxy");
  token = await lab.cluster.serviceAccountToken("rollcall", "controller");
  await writeFile(kubeconfig, proxy.kubeconfigText({ token }));
  controller = await lab.startController({ kubeconfig, flags: ["--watch-timeout=2", "--leader-elect=false"] });
});
afterAll(() => lab?.stop());
afterEach(() => {
  proxy.clearInjections();
  proxy.restore();
});

const ofMachines = (filter) => (exchange) => exchange.url.includes("/machines?") && filter(exchange);
const isReady = (expected) => eventually(async () => expect(await controller.isReady()).toBe(expected));
const claim = (address) => ({ [`${LINKER}/internal-ip`]: address });
const promoted = (name, address) =>
  eventually(async () => expect(await lab.addresses(name)).toEqual([`InternalIP ${address}`]));

/** Gives the requests that reach the proxy from now on. */
function recording() {
  const from = proxy.exchanges.length;
  return (filter) => proxy.exchanges.slice(from).filter(filter);
}

/** A changed copy of the administrator's kubeconfig. */
async function adminKubeconfig(name, change) {
  const pair = lab.cluster.issueClientCertificate({ commonName: "admin", groups: ["system:masters"] });
  const config = parse(proxy.kubeconfigText(pair));
  change(config, config.clusters[0].cluster);
  await writeFile(join(lab.cluster.dir, name), stringify(config));
  return join(lab.cluster.dir, name);
}

describe("watches", () => {
  test("resume from a bookmark with no list, after a cut, a 500 or their own end", async () => {
    const seen = recording();
    proxy.inject({ status: 500 }, ofMachines(isWatch));
    proxy.cut(isWatch);
    // Line separators are legal inside JSON strings, and must not split an event.
    await lab.createMachine("cut", { ...claim("10.2.0.1"), note: "a\u2028b\u2029c\r" });
    await promoted("cut", "10.2.0.1");
    // Counting the history is no part of a cache.
    expect(seen(isList).filter(({ url }) => !url.includes("historyentries"))).toEqual([]);
    for (const { url } of seen(isWatch)) expect(url).toMatch(/resourceVersion=\d+&.*allowWatchBookmarks=true/);
  });

  test.each([
    ["status", false, "10.2.0.2"],
    ["event", true, "10.2.0.3"],
  ])("list again after a 410 %s, and see what was deleted meanwhile", async (form, inStream, address) => {
    await lab.createMachine(`old-${form}`, claim(address));
    await promoted(`old-${form}`, address);
    const seen = recording();
    proxy.silence(ofMachines(isWatch));
    await lab.admin.delete(`${MACHINES}/old-${form}`);
    await lab.createMachine(`new-${form}`, claim(address));
    proxy.inject({ status: 410, inStream }, ofMachines(isWatch));
    proxy.restore();
    await promoted(`new-${form}`, address);
    expect(seen(ofMachines(isList))).toHaveLength(1);
  });

  test("notice a silent drop, fail readiness meanwhile and miss nothing", async () => {
    await isReady(true);
    const unanswered = await controller.metric('rollcall_api_errors_total{code="0"}');
    const seen = recording();
    proxy.inject({ status: 503 }, ofMachines(isList), Infinity);
    proxy.silence(ofMachines(isWatch));
    await lab.createMachine("unseen", claim("10.2.0.4"));
    await isReady(false);
    expect(await lab.addresses("unseen")).toEqual([]);
    expect(await controller.metric('rollcall_api_errors_total{code="0"}')).toBeGreaterThan(unanswered);

    proxy.clearInjections();
    proxy.restore({ cutSilenced: false });
    await promoted("unseen", "10.2.0.4");
    await isReady(true);
    expect(seen(ofMachines(isWatch))).not.toEqual([]);
  });

  test("list in pages, and start over when a page has expired", async () => {
    const names = Array.from({ length: 201 }, (_, index) => `page-${index}`);
    await inParallel(names, (name) => lab.createMachine(name));
    const seen = recording();
    proxy.inject({ status: 410 }, ofMachines(isWatch));
    proxy.inject({ status: 410 }, ({ url }) => url.includes("continue="));
    proxy.silence(ofMachines(isWatch));
    // It sorts last, so it is on the second page.
    await lab.createMachine("zz", claim("10.2.0.5"));
    proxy.restore();
    await promoted("zz", "10.2.0.5");
    const pages = seen(ofMachines(isList)).map(({ url, status }) => `${url.includes("continue=") ? 2 : 1}: ${status}`);
    expect(pages).toEqual(["1: 200", "2: 410", "1: 200", "2: 200"]);
  });
});

test("a write and a watch each wait as long as Retry-After says", async () => {
  const seen = recording();
  const isStatusWrite = ({ url }) => url.includes("/machines/patient/status");
  proxy.inject({ status: 429, retryAfterSeconds: 1 }, isStatusWrite);
  proxy.inject({ status: 429, retryAfterSeconds: 1, inStream: true }, ofMachines(isWatch));
  await lab.createMachine("patient", claim("10.2.0.6"));
  proxy.cut(ofMachines(isWatch));
  await promoted("patient", "10.2.0.6");
  for (const filter of [isStatusWrite, ofMachines(isWatch)]) {
    await eventually(() => {
      const [refused, next] = seen(filter).slice(seen(filter).findIndex(({ status }) => status === 429));
      expect(next.at - refused.at).toBeGreaterThanOrEqual(1000);
    });
  }
  expect(await controller.metric('rollcall_api_errors_total{code="429"}')).toBe(1);
});

test.each([
  ["hosts", "0"],
  ["doctor", "0"],
  ["wait --timeout=1s", null],
  ["inventory export", null],
])("rollcall %s lists Hosts at resourceVersion %s", async (line, expected) => {
  const path = await adminKubeconfig("lister", () => {});
  const seen = recording();
  await runProcess(rollcallCommand(`--kubeconfig=${path}`, ...line.split(" ")));
  const lists = seen((exchange) => exchange.url.includes("/hosts?") && isList(exchange) && !exchange.authorization);
  expect(lists.map(({ url }) => new URL(url, proxy.url).searchParams.get("resourceVersion"))).toEqual([expected]);
});

describe("rotation", () => {
  test("the controller picks up a new token from a tokenFile, and then a new CA", async () => {
    const write = async (text) => {
      const config = parse(proxy.kubeconfigText({ token: "" }));
      config.users[0].user = { tokenFile: "token" };
      await writeFile(join(lab.cluster.dir, "token"), `${text}\n`);
      await writeFile(kubeconfig, stringify(config));
    };
    const old = token;
    token = await lab.cluster.serviceAccountToken("rollcall", "controller");
    await write(token);
    proxy.inject({ status: 401 }, ({ authorization }) => authorization !== `Bearer ${token}`, Infinity);
    await lab.createMachine("new-token", claim("10.2.0.7"));
    await promoted("new-token", "10.2.0.7");

    proxy.rotateAuthority();
    proxy.cut();
    await isReady(false);
    await write(token);
    await lab.createMachine("new-ca", claim("10.2.0.8"));
    await promoted("new-ca", "10.2.0.8");
    for (const secret of [old, token]) expect(controller.process.stderr).not.toContain(secret.split(".")[2]);
  });

  test("a waiting agent picks up a new CA and a new token", async () => {
    const front = await FaultProxy.start(lab.cluster);
    onTestFinished(() => front.stop());
    const host = await lab.listedHost({ hostname: "w01", server: front.url });
    const agent = host.agent("once");
    await agent.waitForOutput(/APIUnreachable.*certificate/);
    await host.write({ "etc/kubernetes/kubeconfig": front.kubeconfigText({ token: "expired" }) });
    await agent.waitForOutput(/APIError.*Unauthorized/);
    await host.write({ "etc/kubernetes/kubeconfig": front.kubeconfigText(await lab.cluster.bootstrapCredential()) });
    expect((await agent.exited).exitCode).toBe(0);
  });

  test.each([
    ["names another context", (config) => (config["current-context"] = "other")],
    ["names another server", (_, cluster) => (cluster.server = "https://127.0.0.1:1")],
    ["is half written", (config) => delete config.users[0].name],
  ])("a client stays with its cluster when the kubeconfig %s", async (_, change) => {
    const kube = new Kube(new Transport(kubeconfigSource({ kubeconfig: await adminKubeconfig("mine", () => {}) })));
    onTestFinished(() => kube.transport.close());
    const hosts = await kube.list(HOST_RESOURCE);
    await adminKubeconfig("mine", (config, cluster) => {
      config.users.push({ name: "other", user: { token: "other" } });
      config.contexts.push({ name: "other", context: { cluster: "lab", user: "other" } });
      change(config, cluster);
    });
    proxy.inject({ status: 401 }, ({ authorization }) => authorization === undefined);
    await expect(kube.list(HOST_RESOURCE)).rejects.toThrow("injected 401");
    expect(await kube.list(HOST_RESOURCE)).toHaveLength(hosts.length);
  });
});

test.each([
  ["list", isList],
  ["watch", isWatch],
])("a cache that may be refused is fresh, empty and quiet when its %s is", async (_, filter) => {
  const kube = new Kube(new Transport(kubeconfigSource({ kubeconfig: await adminKubeconfig("refused", () => {}) })));
  const [ended, warn] = [new AbortController(), vi.fn()];
  onTestFinished(() => (ended.abort(), kube.transport.close()));
  proxy.inject({ status: 403 }, (exchange) => !exchange.authorization && filter(exchange));
  const cache = new Cache(HOST_RESOURCE, { mayBeRefused: true });
  const heard: boolean[][] = [];
  const onFreshness = () => heard.push([cache.fresh, cache.refused]);
  void cache.run({ kube, log: { warn, error: warn, info() {} }, signal: ended.signal, timeoutSeconds: 9, onFreshness });
  await eventually(() => expect(heard.at(-1)).toEqual([true, true]));
  expect([cache.size, warn.mock.calls]).toEqual([0, []]);
  await cache.load(kube);
  expect([cache.refused, cache.size > 0]).toEqual([false, true]);
});

test("a client says once why it cannot reload its credentials, and keeps the old ones", async () => {
  const [path, warn] = [await adminKubeconfig("spoilt", () => {}), vi.fn()];
  const kube = new Kube(new Transport(kubeconfigSource({ kubeconfig: path }), { log: { warn } }));
  onTestFinished(() => kube.transport.close());
  const hosts = await kube.list(HOST_RESOURCE);
  await writeFile(path, "{");
  proxy.inject({ status: 401 }, ({ authorization }) => authorization === undefined, 2);
  for (const _ of [1, 2]) await expect(kube.list(HOST_RESOURCE)).rejects.toThrow("injected 401");
  expect(await kube.list(HOST_RESOURCE)).toHaveLength(hosts.length);
  expect(warn.mock.calls).toEqual([[expect.any(String), { error: expect.stringContaining(path) }]]);
});

test("the controller says once why it drops Events", async () => {
  const seen = recording();
  const isEvent = ({ method, url }) => method === "POST" && url.endsWith("/events");
  proxy.inject({ status: 403 }, isEvent, Infinity);
  for (const name of ["bad-1", "bad-2", "bad-3"]) await lab.createMachine(name, claim("no address"));
  await eventually(() => expect(seen(isEvent).length).toBeGreaterThan(2));
  expect(controller.process.stderr.match(/cannot write an Event.*injected 403/g)).toHaveLength(1);
});

test("an empty name never stands for every object of its kind", async () => {
  const kube = new Kube(new Transport(kubeconfigSource({ kubeconfig: lab.cluster.adminKubeconfig })));
  onTestFinished(() => kube.transport.close());
  await lab.list("kept", {});
  for (const name of ["", ".", ".."]) {
    await expect(kube.delete(HOST_RESOURCE, { name })).rejects.toThrow(`no Host can be named "${name}"`);
  }
  expect(await lab.hostObject("kept")).toBeDefined();
});

test.each(["HTTPS_PROXY", "proxy-url"])("the CLI reaches the cluster through the proxy in %s", async (setting) => {
  const tunnels: unknown[] = [];
  const port = await freePort();
  const forwarder = createServer().on("connect", ({ url, headers }, client) => {
    tunnels.push([url, headers["proxy-authorization"]]);
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(client, connect(Number(new URL(lab.cluster.url).port), "127.0.0.1"), client, () => {});
  });
  await once(forwarder.listen(port, "127.0.0.1"), "listening");
  onTestFinished(() => void forwarder.close());

  const address = `user:p%40ss@127.0.0.1:${port}`;
  const file = await adminKubeconfig(setting, (_, cluster) => {
    cluster.server = `https://${API_ON_NETWORK.name}:6443`;
    cluster["certificate-authority-data"] = btoa(lab.cluster.caPem);
    if (setting === "proxy-url") cluster["proxy-url"] = `http://${address}`;
  });
  const env = { HTTPS_PROXY: setting === "HTTPS_PROXY" ? address : undefined, NO_PROXY: "other.test" };
  const command = rollcallCommand(`--kubeconfig=${file}`, "inventory", "export");
  expect(await runProcess(command, { env })).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("w01") });
  expect(tunnels[0]).toEqual([`${API_ON_NETWORK.name}:6443`, `Basic ${btoa("user:p@ss")}`]);
});

test("an unsupported platform ends the controller, by name and before any write", async () => {
  await controller.process.stop();
  const status = { platform: "AWS", platformStatus: { type: "AWS" } };
  await lab.admin.patch("/apis/config.openshift.io/v1/infrastructures/cluster/status", { status });
  await lab.createMachine("theirs", claim("10.2.0.9"));
  const { process } = await lab.startController({ wait: false });
  const stderr = expect.stringContaining("platform AWS is not supported");
  expect(await process.exited).toMatchObject({ exitCode: 1, stderr });
  expect(await lab.addresses("theirs")).toEqual([]);
});
