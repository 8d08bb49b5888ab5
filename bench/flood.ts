/** A listed host joins while the bootstrap credential files junk, and when the controller starts into a backlog of it. */
import { fileRequests, junkRequests, peakMebibytes, peakStoredRequests } from "../test/lab/chaos/flood.ts";
import { type Rollcall, startRollcall } from "../test/lab/cluster/rollcall.ts";
import { publishedKey } from "../test/lab/hosts/applicant.ts";
import type { LabHost } from "../test/lab/hosts/rollcall-host.ts";
import type { Figure } from "./measure.ts";

const REQUESTS = 10_000;
/** A host starts to join when this many have been filed. */
const JOINS_AT = [2000, 5000, 8000];

export async function benchFlood(): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const measure of [duringFlood, intoBacklog]) {
    const lab = await startRollcall();
    const junk = await junkRequests(REQUESTS, await publishedKey(lab.admin));
    await lab.controller.process.stop();
    figures.push(...(await measure(lab, junk).finally(() => lab.stop())));
  }
  return figures;
}

async function duringFlood(lab: Rollcall, junk: object[]): Promise<Figure[]> {
  const controller = await lab.startController();
  const hosts = await Promise.all(JOINS_AT.map((at) => lab.listedHost({ hostname: `w${at}` })));
  const joins: Promise<number>[] = [];
  const flood = fileRequests(lab, junk, (filed) => {
    if (JOINS_AT.includes(filed)) joins.push(secondsToJoin(hosts[JOINS_AT.indexOf(filed)]!));
  });
  const stored = await peakStoredRequests(lab, flood);
  const { pid, stderr } = controller.process;
  return [
    { name: "Flood: slowest of three joins", value: Math.max(...(await Promise.all(joins))), unit: "s" },
    { name: "Flood: most stored requests", value: stored, unit: "requests" },
    { name: "Flood: controller's peak memory", value: peakMebibytes(pid), unit: "MiB" },
    { name: "Flood: Events", value: (await lab.events("")).length, unit: "Events" },
    { name: "Flood: log lines", value: stderr.trim().split("\n").length, unit: "lines" },
  ];
}

async function intoBacklog(lab: Rollcall, junk: object[]): Promise<Figure[]> {
  const host = await lab.listedHost({ hostname: "w01" });
  await fileRequests(lab, junk);
  const { process } = await lab.startController({ wait: false });
  return [
    { name: "Backlog: one join, from the controller's start", value: await secondsToJoin(host), unit: "s" },
    { name: "Backlog: controller's peak memory", value: peakMebibytes(process.pid), unit: "MiB" },
  ];
}

/** From the agent's start to kubelet's serving certificate. */
async function secondsToJoin(host: LabHost): Promise<number> {
  const began = performance.now();
  await host.join();
  return (performance.now() - began) / 1000;
}
