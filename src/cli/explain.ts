import type { Command } from "commander";
import { isPending } from "../api/csr.ts";
import { isReady, type KubeObject } from "../api/objects.ts";
import { pinOf } from "../api/pin.ts";
import { CSRS, HOSTS, MACHINES, NODES } from "../api/resources.ts";
import { CachedFleet } from "../controller/cached-fleet.ts";
import { Caches } from "../controller/caches.ts";
import { contentOf } from "../controller/csrs.ts";
import type { Kube } from "../kube/client.ts";
import { keyOf, type Store } from "../kube/store.ts";
import type { Asking } from "../registration/claimants.ts";
import { type Case, explain } from "../registration/explain.ts";
import type { Finding } from "../registration/findings.ts";
import { expectedMatch } from "../registration/match.ts";
import { PENDING_ALLOWANCE } from "../registration/stock-approver.ts";
import { poolSource } from "../registration/node-plan.ts";
import { EXIT } from "../runtime/exit.ts";
import { clusterOf, command } from "./command.ts";
import { type Found, lookUpKnown, tableOf, unadmitted } from "./host-lookup.ts";
import { type DataFormat, outputOption, print, printData, printLines, table } from "./terminal.ts";

const MARKS: Readonly<Record<Finding["state"], string>> = { ok: "ok", skipped: "-", note: "note", blocked: "BLOCKED" };

export function explainCommand(): Command {
  return command("explain <name>", "Show how far a host has come, what blocks it, and the command that fixes it", [
    "rollcall explain w07",
    "rollcall explain w07 -o json",
  ])
    .addOption(outputOption("json", "yaml"))
    .action(run);
}

async function run(typed: string, { output }: { output?: DataFormat }, running: Command): Promise<void> {
  const kube = clusterOf(running);
  const seen = await gather(kube, await lookUpKnown(kube, typed));
  const findings = explain(seen);
  const blocker = findings.find((finding) => finding.state === "blocked");
  const pool = seen.host?.status?.pool;
  if (blocker !== undefined) process.exitCode = EXIT.waiting;
  if (output !== undefined) return printData({ name: seen.name, pool, findings }, output);

  const message = (finding: Finding) =>
    finding.state === "blocked" ? `${finding.reason}: ${finding.message}` : finding.message;
  printLines(table(findings.map((finding) => [MARKS[finding.state], finding.step, message(finding)])));
  if (pool !== undefined) print("", `${seen.name} is ${pool.state} in role ${pool.role} of pool ${pool.name}.`);
  if (blocker === undefined) print("", `Nothing blocks ${seen.name}.`);
  else print("", `${seen.name} is blocked at "${blocker.step}". To fix it:`, `  ${blocker.remedy}`);
}

async function gather(kube: Kube, found: Found): Promise<Case> {
  const { name, host, machine, node } = found;
  const caches = new Caches();
  const policySources = [
    caches.config,
    caches.infrastructure,
    caches.network,
    ...(host?.status?.pool ? [caches.pools] : []),
  ];
  const [csrs, misnamed, listedAs] = await Promise.all([
    // A joined host's certificates are in its status, and the list is long after many have joined.
    machine === undefined || (host?.status?.phase === "Joined" && isReady(node)) ? [] : kube.list(CSRS),
    findMisnamed(found),
    findListing(kube, found),
    ...policySources.map((cache) => cache.load(kube)),
  ]);
  put(caches.hosts, host);
  put(caches.machines, machine);
  put(caches.nodes, node);
  const fleet = new CachedFleet(caches);
  const mayBeOverLimit = csrs.filter(isPending).length > PENDING_ALLOWANCE;
  const sizes = mayBeOverLimit ? await Promise.all([tableOf(kube, MACHINES), tableOf(kube, NODES)]) : [];
  const fleetSize = Math.max(0, ...sizes.map((rows) => rows.length));
  const now = kube.transport.serverNow();
  const nodeName = found.nodeName ?? name;
  return {
    ...found,
    nodeName,
    misnamed,
    listedAs,
    fleet,
    policy: fleet.policy,
    pool: poolSource(fleet.placement(name)),
    csrs,
    readCsr: contentOf,
    fleetSize,
    now,
  };
}

function put<T extends KubeObject, I extends string>(store: Store<T, I>, object: T | undefined): void {
  if (object !== undefined) store.set(keyOf(object.metadata), object);
}

async function findListing(kube: Kube, { host, asking }: Found): Promise<string | undefined> {
  const serial = host === undefined ? asking[0]?.hardware.serial : undefined;
  if (serial === undefined) return undefined;
  const hosts = await kube.list(HOSTS);
  return hosts.find((other) => pinOf(other) === undefined && expectedMatch(other).serial === serial)?.metadata.name;
}

async function findMisnamed({ host, asking, requests }: Found): Promise<Asking | undefined> {
  const serial = host && pinOf(host) === undefined && asking.length === 0 ? expectedMatch(host).serial : undefined;
  return serial === undefined
    ? undefined
    : (await unadmitted(requests)).find(({ hardware }) => hardware.serial === serial);
}
