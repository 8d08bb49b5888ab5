/** A bring-up over time, worked out from the times that today's Hosts record. */
import type { Row } from "../../view/model.ts";

export const MILESTONES = { Listed: "listedAt", Admitted: "admittedAt", Joined: "joinedAt" } as const;
export type Milestone = keyof typeof MILESTONES;

/** The shortest span that is drawn. */
const MIN_SPAN_MS = 2 * 60_000;

export function timesOf(rows: readonly Row[], milestone: Milestone): number[] {
  const times = rows.flatMap((row) => row[MILESTONES[milestone]] ?? []).map(Date.parse);
  return times.toSorted((a, b) => a - b);
}

/** From a little before the first host was listed, but no further back than `spanMs`. */
export function windowStart(firstMs: number, nowMs: number, spanMs: number): number {
  return nowMs - Math.min(spanMs, Math.max(MIN_SPAN_MS, (nowMs - firstMs) * 1.05));
}

/** How many of the sorted times have come at each of `steps + 1` even points. The last point counts them all. */
export function countsOver(times: readonly number[], fromMs: number, toMs: number, steps: number): number[] {
  let count = 0;
  return Array.from({ length: steps + 1 }, (_, step) => {
    const until = step === steps ? Infinity : fromMs + ((toMs - fromMs) * step) / steps;
    while (count < times.length && (times[count] ?? 0) <= until) count++;
    return count;
  });
}

/** Round numbers from 0 to just above the largest count. */
export function ticksUpTo(largest: number): number[] {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(largest / 5)));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => largest / size <= 5) ?? power;
  return Array.from({ length: Math.max(1, Math.ceil(largest / step)) + 1 }, (_, index) => index * step);
}
