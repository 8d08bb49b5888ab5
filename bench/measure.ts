import { readFileSync } from "node:fs";
import type { Client } from "../test/lab/cluster/client.ts";
import { type Rollcall, type RollcallOptions, startRollcall } from "../test/lab/cluster/rollcall.ts";
import { LabProcess } from "../test/lab/support/processes.ts";

export interface Figure {
  readonly name: string;
  readonly value: number;
  readonly unit: string;
  readonly note?: string;
}

export function figure(name: string, value: number, unit: string): Figure {
  if (process.env.BENCH_VERBOSE) console.error(name, value, unit);
  return { name, value, unit };
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1]!;
}

export async function millisecondsOf(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

export function range(count: number, from = 0): number[] {
  return Array.from({ length: count }, (_, index) => from + index);
}

export function addressOf(number: number): string {
  return `10.${2 + (number >> 16)}.${(number >> 8) & 0xff}.${number & 0xff}`;
}

export function residentMiB({ pid }: LabProcess, field: "VmRSS" | "VmHWM" = "VmRSS"): number {
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]) / 1024;
}

const TICKS_PER_SECOND = 100;

function cpuSeconds(pid: number | undefined): number {
  if (pid === undefined) return 0;
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]!.split(" ").slice(11);
  return (Number(user) + Number(system)) / TICKS_PER_SECOND;
}

export interface Timing {
  readonly seconds: number;
  /** CPU seconds, by who spent them. */
  readonly cpu: Readonly<Record<string, number>>;
}

/** `work` may resolve with a process that it started, which then counts as the controller. */
export async function profile(lab: Rollcall, work: () => Promise<unknown>): Promise<Timing> {
  const { apiServer, etcd, controllerManager } = lab.cluster.processes;
  const spent = (controller: LabProcess | undefined) => ({
    "API server": cpuSeconds(apiServer?.pid),
    etcd: cpuSeconds(etcd?.pid),
    signer: cpuSeconds(controllerManager?.pid),
    controller: controller?.running ? cpuSeconds(controller.pid) : 0,
    "this process": cpuSeconds(process.pid),
  });
  const [before, began] = [spent(lab.controller?.process), performance.now()];
  const started = await work();
  const seconds = (performance.now() - began) / 1000;
  const after = Object.entries(spent(started instanceof LabProcess ? started : lab.controller?.process));
  return { seconds, cpu: Object.fromEntries(after.map(([who, total]) => [who, total - before[who]])) };
}

/** The median run's time, and where its CPU went. */
export function timingFigure(name: string, runs: readonly Timing[]): Figure {
  const { seconds, cpu } = runs.toSorted((a, b) => a.seconds - b.seconds)[runs.length >> 1]!;
  const parts = Object.entries(cpu).flatMap(([who, spent]) => (spent > 0 ? `${who} ${spent.toFixed(2)}` : []));
  return { name, value: seconds, unit: "s", note: `CPU seconds: ${parts.join(", ")}` };
}

/** The API server holds back each create for 2 s while a CRD is under 5 s old, and that is not what we measure. */
const YOUNG_CRD_MS = 5000;

export async function inLab<T>(options: RollcallOptions, work: (lab: Rollcall) => Promise<T>): Promise<T> {
  const lab = await startRollcall(options);
  try {
    await new Promise((resolve) => setTimeout(resolve, YOUNG_CRD_MS));
    return await work(lab);
  } finally {
    await lab.stop();
  }
}

/** A bare client with the controller's account, so that the API server does the same work to let it in. */
export async function controllerClient(lab: Rollcall): Promise<Client> {
  const client = lab.cluster.clientFor({ token: await lab.cluster.serviceAccountToken("rollcall", "controller") });
  lab.onStop(() => client.close());
  return client;
}

/** The API requests that finished during the work, by verb and resource. */
export async function requestsDuring(lab: Rollcall, work: () => Promise<unknown>): Promise<Record<string, number>> {
  const before = await lab.cluster.apiRequestCounts();
  await work();
  const after = Object.entries(await lab.cluster.apiRequestCounts());
  return Object.fromEntries(
    after.map(([key, count]) => [key, count - (before[key] ?? 0)]).filter(([, count]) => count),
  );
}
