// A real control plane, the built bundles and the rendered RBAC, narrated: `npm run demo [-- --keep]`.
import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parseArgs, styleText } from "node:util";
import { startCluster } from "../lab/cluster/cluster.ts";
import { bundle, install, Rollcall } from "../lab/cluster/rollcall.ts";
import { startNetwork } from "../lab/hosts/network.ts";
import { RealHost } from "../lab/hosts/real-host.ts";
import { LabTpm, TPM_PROGRAMS } from "../lab/hosts/tpm.ts";
import { missing } from "../lab/support/requirements.ts";

const { keep } = parseArgs({ options: { keep: { type: "boolean" } } }).values;
const hasRealKubelets = missing("root", "containerd").length === 0;
const hasSwtpm = missing(...TPM_PROGRAMS).length === 0;

const LISTED = [
  { hostname: "w01.example.test", serial: "CZ2041AAAA", role: "Worker", addresses: ["192.0.2.11"] },
  { hostname: "w02.example.test", serial: "CZ2041BBBB", role: "Worker", addresses: ["192.0.2.12", "2001:db8::12"] },
  { hostname: "w03.example.test", serial: "CZ2041CCCC", role: "Infra", addresses: ["192.0.2.13"] },
];
const STRANGER = { hostname: "x99.example.test", serial: "UNKNOWN99", addresses: ["192.0.2.99"] };

const shortName = (hostname) => hostname.split(".")[0];
const tell = (text) => console.log(`\n${styleText("bold", text)}`);
const indented = (text) => text.trimEnd().replace(/^(?=.)/gm, "  ");

tell("Starting etcd, kube-apiserver and kube-controller-manager.");
const lab = new Rollcall(await startCluster());
const network = hasRealKubelets ? await startNetwork(lab.cluster) : undefined;
try {
  const bootStranger = await demonstrate();
  if (keep) await stayUp(bootStranger);
} finally {
  await network?.stop();
  await lab.stop();
}

async function demonstrate() {
  console.log(
    hasRealKubelets
      ? "  Each host has its own network namespace and a real kubelet."
      : "  Real kubelets need root and containerd, so a stand-in makes kubelet's API calls.",
  );
  tell("Rendering Rollcall with an inventory of three hosts, and creating it as the installer would.");
  const inventory = join(lab.cluster.dir, "hosts.csv");
  const rows = [
    "name,serial,role",
    ...LISTED.map(({ hostname, serial, role }) => `${shortName(hostname)},${serial},${role}`),
  ];
  await writeFile(inventory, rows.join("\n"));
  console.log(indented(rows.join("\n")));
  await install(lab.cluster, ["--inventory", inventory, "--machine-network=192.0.2.0/24,2001:db8::/64"]);
  await lab.policiesEnforced();
  await lab.startController();

  tell("Powering on those three, and one that nobody listed.");
  const hosts = await Promise.all(LISTED.map(build));
  const stranger = await build(STRANGER);
  if (hasSwtpm) await hosts[0].fitTpm();
  const refused = stranger.agent("run");
  await Promise.all([...hosts.map((host) => boot(host, host.agent("run"))), hear(stranger, refused, /^Refused.*/m)]);
  await Promise.all(LISTED.map(({ hostname }) => lab.phase(shortName(hostname), "Joined", 40_000)));
  await rollcall("hosts");

  tell("w03 is reimaged. It has a new key, so it cannot have its old name until an operator says so.");
  const w03 = hosts[2];
  await w03.powerOff();
  await w03.wipe();
  await lab.markUnreachable("w03.example.test");
  const agent = w03.agent("run");
  await hear(w03, agent, /^Refused.*/m);
  await rollcall("replace", "w03", "--yes");
  await boot(w03, agent);
  await rollcall("wait", "w03", "--timeout=40s");

  if (hasSwtpm) await rejoinByTpm(hosts[0]);
  else
    tell("With swtpm, swtpm-tools, tpm2-tools and socat installed, w01 would now be reimaged and rejoin by its TPM.");

  tell("w02 may have been stolen. It is cut off, and later let back in with no visit to it.");
  const w02 = hosts[1];
  await rollcall("block", "w02", "--yes");
  await hear(w02, w02.running(), /^Refused.*/m);
  await rollcall("block", "w02", "--undo");
  await hear(w02, w02.running(), /(?<=^Refused[^]*)^Registered.*/m);
  await w02.startKubelet();
  await lab.phase("w02", "Joined", 40_000);
  await rollcall("history", "w02");
  assert.equal(await lab.machine("x99.example.test"), undefined);
  tell("Three hosts have a linked Node and both certificates. The stranger has nothing.");
  return () => boot(stranger, refused, Infinity);
}

async function rejoinByTpm(w01) {
  tell("w01 is reimaged too, but it has a TPM, and the policy is now rejoin: SameTPM. Nobody types anything.");
  await lab.configure({ rejoin: "SameTPM" });
  await w01.powerOff();
  await w01.wipe();
  await lab.markUnreachable("w01.example.test");
  await boot(w01, w01.agent("run"));
  const { status } = await lab.phase("w01", "Joined", 40_000);
  assert.equal(status.admittedBy, "TPM");
  await rollcall("history", "w01");
}

/** The same few verbs for a real host and a stand-in. */
async function build(options) {
  const host = network ? await RealHost.create(network, options) : await lab.host(options);
  let agent;
  return {
    name: shortName(options.hostname),
    agent: (...args) => (agent = host.agent(...args)),
    running: () => agent,
    startKubelet: () => (network ? host.startKubelet() : (host.kubelet.stop(), host.kubelet.start())),
    powerOff: () => agent.stop("SIGKILL"),
    wipe: () => host.wipe(),
    async fitTpm() {
      const tpm = await LabTpm.start(lab.cluster.dir);
      lab.onStop(() => tpm.stop());
      await tpm.plugInto(host.root);
    },
  };
}

/** Kubelet starts when the agent says so, as it does behind rollcall-gate.service. */
async function boot(host, agent, timeoutMs?) {
  await hear(host, agent, /^Registered.*/m, timeoutMs);
  await host.startKubelet();
}

async function hear({ name }, agent, pattern, timeoutMs?) {
  const [line] = await agent.waitForOutput(pattern, { timeoutMs });
  console.log(`  ${name}: ${styleText(line.startsWith("Refused") ? "red" : "green", line.replace(/ key=.*/, ""))}`);
}

async function rollcall(...args) {
  const { exitCode, stdout, stderr } = await lab.cli(...args);
  console.log(`\n${styleText("cyan", `$ rollcall ${args.join(" ")}`)}\n${indented(stdout + stderr)}`);
  assert.equal(exitCode, 0);
}

async function stayUp(bootStranger) {
  tell("The cluster stays up until Ctrl-C. In another terminal:");
  const cli = `node ${bundle("rollcall")}`;
  const lines = [
    `export KUBECONFIG=${lab.cluster.adminKubeconfig}`,
    `${cli} explain x99`,
    `${cli} approve x99`,
    `${cli} wait x99`,
    `${cli} hosts -o wide`,
  ];
  console.log(indented(lines.join("\n")));
  tell("To see the fleet in your browser, and to approve x99 there:");
  console.log(indented(`${cli} ui --kubeconfig ${lab.cluster.adminKubeconfig}`));
  // Its wait fails at shutdown if nobody has approved it, and otherwise "rollcall explain" tells what went wrong.
  bootStranger().catch(() => {});
  await Promise.race(["SIGINT", "SIGTERM"].map((signal) => once(process, signal)));
}
