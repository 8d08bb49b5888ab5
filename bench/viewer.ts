/** What the summary and the per-host gauges cost, in a fleet whose controller is running. */
import assert from "node:assert/strict";
import { inParallel } from "../src/runtime/parallel.ts";
import { HOSTS } from "../test/lab/cluster/paths.ts";
import { asRole, SUMMARIES } from "../test/lab/cluster/roles.ts";
import type { Rollcall } from "../test/lab/cluster/rollcall.ts";
import { startProcess } from "../test/lab/support/processes.ts";
import { type Figure, figure, median, millisecondsOf, range } from "./measure.ts";

export async function viewerFigures(lab: Rollcall, size: number): Promise<Figure[]> {
  const viewer = await asRole(lab, "rollcall-viewer");
  const medianMs = async (work: (round: number) => Promise<unknown>) =>
    median(await inParallel(range(3), (round) => millisecondsOf(() => work(round)), 1));
  const figures: Figure[] = [];
  for (const line of ["hosts", "explain h4"]) {
    const ms = await medianMs(async () => assert.equal((await viewer.cli(...line.split(" "))).exitCode, 0));
    figures.push(figure(`With ${size} hosts, as a viewer: rollcall ${line}`, ms / 1000, "s"));
  }

  const watch = startProcess(viewer.cliCommand("hosts", "--watch", "--selector=shown"));
  await watch.waitForOutput(/^NAME/);
  const lagMs = await medianMs(async (round) => {
    await lab.admin.patch(`${HOSTS}/h${round}`, { metadata: { labels: { shown: "" } } });
    await watch.waitForOutput(new RegExp(`^h${round} `, "m"), { intervalMs: 10 });
  });
  await watch.stop();

  const sizes = (await lab.admin.list(SUMMARIES)).map(({ spec }) => spec.items.length / 1024);
  return [
    ...figures,
    figure("  from a Host's change to the viewer's watch", lagMs / 1000, "s"),
    figure(
      "  the summary",
      sizes.reduce((sum, each) => sum + each),
      "KiB",
    ),
    figure("  its largest part", Math.max(...sizes), "KiB"),
    figure("  one scrape of the metrics", await medianMs(() => lab.controller.metric("rollcall_leader")), "ms"),
  ];
}
