/** `inventory apply`: shows the plan, asks where it could harm a running node, and says what was written. */
import type { Command } from "commander";
import { InputError } from "../../api/input-error.ts";
import { cameFromFile } from "../../inventory/fields.ts";
import type { Inventory } from "../../inventory/inventory.ts";
import { readPlan } from "../../inventory/live/read.ts";
import { carryOut } from "../../inventory/live/write.ts";
import { changeLines, hazardLines, summaryLine } from "../../inventory/plan/describe.ts";
import { isSamePlan, type Plan } from "../../inventory/plan/plan.ts";
import type { Kube } from "../../kube/client.ts";
import { removal } from "../../operations/remove.ts";
import { counted } from "../../text/lists.ts";
import { clusterOf } from "../ui/command.ts";
import { confirm, type ConfirmOptions } from "../ui/confirm.ts";
import { operate } from "../ui/operate.ts";
import { printLines, remark, warn } from "../ui/terminal.ts";

export interface ApplyOptions extends ConfirmOptions {
  readonly prune?: boolean;
  readonly force?: boolean;
}

export async function applyInventory(running: Command, inventory: Inventory, options: ApplyOptions): Promise<void> {
  const { prune, force } = options;
  if (force && !prune) throw new InputError("--force can be used only with --prune");
  if (prune && (inventory.entries.length === 0 || inventory.reading.isPartial)) {
    throw new InputError("--prune needs a file that lists all hosts, and this one is empty or only one page");
  }
  const kube = clusterOf(running);
  let plan = await readPlan(kube, inventory);
  if (plan.problems.length > 0) {
    throw new InputError(
      "the file gives serials or other identities that belong to other Hosts, so nothing was changed",
      plan.problems,
    );
  }
  warn(plan.warnings);
  const isHazardous = plan.hazards.length > 0;
  if (options.dryRun) {
    printLines([
      ...changeLines(plan, { suffix: " (dry run)" }),
      ...hazardLines(plan),
      `${summaryLine(plan, plan)} (dry run)`,
    ]);
  } else {
    if (isHazardous) plan = await agreed(kube, inventory, plan, options);
    const { done, failure } = await carryOut(kube, plan);
    printLines(changeLines(done, { brief: isHazardous }));
    if (failure) throw failure;
    printLines([summaryLine(plan, done)]);
  }
  // A Host that was adopted, or that a command made, was never in the file and so has not left it.
  const gone = prune ? plan.unlisted.filter(cameFromFile).map(({ metadata }) => metadata.name) : [];
  const others = plan.unlisted.length - gone.length;
  const remedy = prune
    ? "--prune removes only Hosts that came from a file"
    : '--prune or "rollcall remove" takes a host out';
  if (others > 0) remark(`The cluster keeps ${counted(others, "other Host")}: ${remedy}.`);
  if (gone.length > 0) await operate(running, gone, removal({ force }), { isExact: true });
}

async function agreed(kube: Kube, inventory: Inventory, plan: Plan, options: ConfirmOptions): Promise<Plan> {
  await confirm([...changeLines(plan, { prefix: "will be " }), ...hazardLines(plan)], options);
  if (options.yes) return plan;
  const present = await readPlan(kube, inventory);
  if (isSamePlan(plan, present)) return present;
  throw new Error("the cluster changed while you were asked, so nothing was changed: apply the file again");
}
