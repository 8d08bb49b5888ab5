/** The programs when their output fails, their API server is away, or they are interrupted. */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, readdir, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { FaultProxy, isWrite } from "../lab/chaos/fault-proxy.ts";
import { HOSTS } from "../lab/cluster/paths.ts";
import { bundle, rollcallCommand } from "../lab/cluster/rollcall.ts";
import { startSmallFleet } from "../lab/cluster/small-fleet.ts";
import { agentCommand } from "../lab/hosts/rollcall-host.ts";
import { eventually } from "../lab/support/eventually.ts";
import { freePort } from "../lab/support/ports.ts";
import { runProcess, startProcess } from "../lab/support/processes.ts";

let lab, mute;
beforeAll(async () => {
  lab = await startSmallFleet();
  const port = await freePort();
  const server = createServer((socket) => socket.on("error", () => {}).resume());
  await once(server.listen(port, "127.0.0.1"), "listening");
  lab.onStop(() => server.close());
  mute = { url: `https://127.0.0.1:${port}`, kubeconfig: "" };
  mute.kubeconfig = lab.cluster.kubeconfigFor({ token: "unread" }, mute.url);
});
afterAll(() => lab?.stop());

const inShell = (script, argv) => runProcess(["bash", "-c", script, "bash", ...argv], { cwd: lab.cluster.dir });
/** Both streams go to a pipe whose reader has already left. */
const UNREAD = 'exec 3> >(true); wait $!; "$@" >&3 2>&3';

async function behindProxy(...args) {
  const proxy = await FaultProxy.start(lab.cluster);
  onTestFinished(() => proxy.stop());
  const path = join(lab.cluster.dir, `${new URL(proxy.url).port}.kubeconfig`);
  const admin = lab.cluster.issueClientCertificate({ commonName: "admin", groups: ["system:masters"] });
  await writeFile(path, proxy.kubeconfigText(admin));
  return { proxy, command: rollcallCommand(`--kubeconfig=${path}`, ...args) };
}

describe("output that is cut short", () => {
  test.each([
    ["inventory export", () => lab.cliCommand("inventory", "export")],
    ["--help", () => rollcallCommand("--help")],
    ["the agent's facts", async () => agentCommand((await lab.host({ hostname: "f1" })).root, "facts")],
  ])("by a full disk fails %s, with the cause", async (_, command) => {
    const { exitCode, stderr } = await inShell('"$@" > /dev/full', await command());
    expect([exitCode, stderr]).toEqual([1, expect.stringMatching(/^.*cannot write the output: ENOSPC.*\n$/)]);
  });

  test("in the middle of its only write fails the command", async () => {
    const outcome = await inShell('ulimit -f 1; "$@" > cut', lab.cliCommand("hosts", "-o", "json"));
    expect(outcome).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("cannot write the output: EFBIG") });
  });

  test("by a reader that leaves is no error, and the command finishes its writes", async () => {
    await lab.list("gone", {});
    const quiet = await inShell(UNREAD.replace(" 2>&3", ""), lab.cliCommand("remove", "gone", "--yes"));
    expect(quiet).toMatchObject({ exitCode: 0, stderr: "" });
    expect(await lab.admin.get(`${HOSTS}/gone`)).toBeUndefined();
  });

  test.each([
    ["wait --timeout=1s", 3],
    ["explain w222", 2],
    ["hosts --watch", 0],
  ])("by a reader that leaves does not change the exit code of %s", async (line, exitCode) => {
    expect(await inShell(UNREAD, lab.cliCommand(...line.split(" ")))).toMatchObject({ exitCode });
  });
});

describe("an API server that is away", () => {
  test("at the start and later does not end wait", async () => {
    const host = await lab.listedHost({ hostname: "w3" });
    const { proxy, command } = await behindProxy("wait", "w3");
    proxy.inject("lose the answer", () => true, Infinity);
    const wait = startProcess(command);
    await wait.waitForOutput(/warning: cannot reach.*retrying/);
    proxy.clearInjections();
    await wait.waitForOutput(/w3: Listed/);
    proxy.inject({ status: 503 }, () => true, Infinity);
    proxy.cut();
    await wait.waitForOutput(/injected 503/);
    await host.join();
    proxy.clearInjections();
    expect(await wait.exited).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("1 of 1 host joined") });
  });

  test.each([
    ["the decision", "/hosts/", "lose the answer"],
    ["its entry", "/historyentries", "lose the answer"],
    ["its entry", "/historyentries", { status: 500 }],
  ] as const)("at %s (%s, %j) leaves the history with one entry", async (_, path, fault) => {
    const name = (await lab.list(`h${randomUUID().slice(0, 8)}`, { blocked: true })).metadata.name;
    const { proxy, command } = await behindProxy("block", name, "--undo");
    proxy.inject(fault, (exchange) => isWrite(exchange) && exchange.url.includes(path), 2);
    expect(await runProcess(command)).toMatchObject({ exitCode: 0, stderr: "" });
    expect([proxy.injected > 0, (await lab.hostObject(name)).spec.blocked]).toEqual([true, false]);
    expect((await lab.cli("history", name)).stdout.match(/Unblocked/g)).toHaveLength(1);
  });

  test("at a decision that it never made fails the command, and leaves no entry", async () => {
    await lab.list("h1", { blocked: true });
    const { proxy, command } = await behindProxy("block", "h1", "--undo");
    proxy.inject({ status: 500 }, (exchange) => isWrite(exchange) && exchange.url.includes("/hosts/"));
    expect(await runProcess(command)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("injected 500") });
    expect((await lab.cli("history", "h1")).stdout).not.toContain("Unblocked");
  });

  test("until the timeout is named as the cause", async () => {
    const refusing = lab.cluster.kubeconfigFor({ token: "unread" }, `https://127.0.0.1:${await freePort()}`);
    expect(await runProcess(rollcallCommand("wait", "--timeout=1s", `--kubeconfig=${refusing}`))).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/^error: cannot reach .*ECONNREFUSED.*--context\n$/m),
    });
  });

  // A call's own limit is 30 s, and gives another message.
  test.concurrent.each(["wait", "recover"])("and never answers does not keep %s past --timeout", async (name) => {
    expect(await runProcess(rollcallCommand(name, "--timeout=2s", `--kubeconfig=${mute.kubeconfig}`))).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining("error: the cluster did not answer within --timeout"),
    });
  });
});

describe("a timeout survives garbage collection", () => {
  async function collecting([, ...args]) {
    const script = join(lab.cluster.dir, "collect.cjs");
    await writeFile(script, "setInterval(gc, 200).unref();");
    const running = startProcess([process.execPath, "--expose-gc", `--require=${script}`, ...args]);
    onTestFinished(() => running.signal("SIGKILL"));
    return running;
  }

  test("in recover, which also outlasts a failed read", async () => {
    await lab.admin.create("/api/v1/nodes", { metadata: { name: "down" } });
    const { proxy, command } = await behindProxy("recover", "--timeout=4s");
    proxy.inject({ status: 503 }, ({ url }) => url.includes("/kube-node-lease/"));
    const outcome = await (await collecting(command)).exited;
    expect(outcome).toMatchObject({ exitCode: 3, stdout: expect.stringContaining("Still waiting for down") });
    expect(proxy.injected).toBe(1);
  });

  test("in the agent's once", async () => {
    const host = await lab.host({ hostname: "x1", server: mute.url });
    expect(await (await collecting(agentCommand(host.root, "once", "--timeout=1"))).exited).toMatchObject({
      exitCode: 3,
    });
  });
});

test.each(["SIGINT", "SIGTERM", "SIGHUP"] as const)("%s leaves no file with ignition's secret", async (signal) => {
  const cwd = await mkdtemp(join(lab.cluster.dir, "ignition-"));
  await writeFile(join(cwd, "worker.ign"), '{"ignition":{"version":"3.2.0"}}');
  const command = rollcallCommand("ignition", "w7", "--from=worker.ign", "--apply", `--kubeconfig=${mute.kubeconfig}`);
  const ignition = startProcess(command, { cwd });
  await eventually(async () => expect(await readdir(cwd)).toHaveLength(2));
  expect(await ignition.stop(signal)).toMatchObject({
    signal,
    stderr: expect.stringContaining("run the command again"),
  });
  expect(await readdir(cwd)).toEqual(["worker.ign"]);
});

test("ignition for several hosts goes on after a failure, and a second run finishes the rest", async () => {
  const cwd = await mkdtemp(join(lab.cluster.dir, "ignition-"));
  await writeFile(join(cwd, "worker.ign"), '{"ignition":{"version":"3.2.0"}}');
  for (const name of ["r1", "r2"]) await lab.list(name, {}, { labels: { rack: "r9" } });
  const { proxy, command } = await behindProxy("ignition", "--from=worker.ign");
  const ignition = (...args) => runProcess([...command, ...args], { cwd });
  const hashOf = async (name) => (await lab.hostObject(name)).spec.match?.secretHash;
  expect(await ignition("-l", "rack=r9", "--apply")).toMatchObject({
    exitCode: 2,
    stdout: expect.stringContaining("r2.ign"),
  });

  proxy.inject({ status: 500 }, ({ url }) => url.endsWith("/hosts/r1"));
  expect(await ignition("-l", "rack=r9", "--apply", "--yes")).toMatchObject({ exitCode: 1 });
  expect(await readdir(cwd)).toEqual(["r2.ign", "worker.ign"]);
  const first = await hashOf("r2");
  expect(await ignition("r1", "r2", "--apply", "--yes")).toMatchObject({ exitCode: 0 });
  expect([await hashOf("r1"), await hashOf("r2")]).toEqual([expect.any(String), first]);
  expect(JSON.parse((await ignition("r3", "r4", "-o", "json")).stdout).items).toHaveLength(2);

  // A deleted Host comes back with what it gave its Node.
  await lab.controller.process.stop();
  await lab.admin.delete(`${HOSTS}/w2`);
  expect(await ignition("w2", "--apply")).toMatchObject({ exitCode: 0 });
  expect((await lab.hostObject("w2")).spec).toMatchObject({ role: "Infra", nodeLabels: { tier: "gold" } });
});

describe("ROLLCALL_LOG_LEVEL", () => {
  test("leaves out the lines below it", async () => {
    const kubeconfig = await lab.controllerKubeconfig(`https://127.0.0.1:${await freePort()}`);
    const { process } = await lab.startController({ kubeconfig, env: { ROLLCALL_LOG_LEVEL: "WARN" }, wait: false });
    await process.waitForOutput(/"level":"warn"/);
    expect((await process.stop()).stderr).not.toContain('"level":"info"');
  });

  test.each([
    ["agent", "facts"],
    ["controller", "--kubeconfig=/nonexistent"],
    ["rollcall", "recover"],
  ] as const)("with a bad value is refused in one line by %s", async (name, argument) => {
    const env = { ROLLCALL_LOG_LEVEL: "loud", KUBECONFIG: lab.cluster.adminKubeconfig };
    expect(await runProcess([process.execPath, bundle(name), argument], { env })).toMatchObject({
      exitCode: 2,
      stderr: expect.stringMatching(/^.*ROLLCALL_LOG_LEVEL.*loud.*error, warn or info.*\n$/),
    });
  });
});
