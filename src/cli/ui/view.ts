import type { Command } from "commander";
import { leaderOf } from "../../diagnosis/read/leader.ts";
import { SummaryKube } from "../../diagnosis/read/summary-kube.ts";
import { clusterOf } from "./command.ts";
import { warn } from "./terminal.ts";

const STALE =
  "no controller leads, so this may be out of date: your role sees only the controller's summary of the fleet";

/** The client of a command that only shows the fleet, and so also serves a viewer. */
export function viewOf(running: Command): SummaryKube {
  const kube = clusterOf(running);
  return new SummaryKube(kube, async () => {
    if ((await leaderOf(kube)) === undefined) warn([STALE]);
  });
}
