/** `inventory apply`: shows the plan, asks where it could harm a running node, and says what was written. */
import { InputError } from "../../api/input-error.ts";
import type { Inventory } from "../../inventory/inventory.ts";
import { readPlan } from "../../inventory/live/read.ts";
import { carryOut } from "../../inventory/live/write.ts";
import { changeLines, hazardLines, summaryLine } from "../../inventory/plan/describe.ts";
import { isSamePlan, type Plan } from "../../inventory/plan/plan.ts";
import type { Kube } from "../../kube/client.ts";
import { counted } from "../../text/lists.ts";
import { confirm, type ConfirmOptions } from "../ui/confirm.ts";
import { printLines, remark, warn } from "../ui/terminal.ts";

export async function applyInventory(kube: Kube, inventory: Inventory, options: ConfirmOptions): Promise<void> {
  let plan = await readPlan(kube, inventory);
  if (plan.problems.length > 0) {
    throw new InputError("other Hosts have identities that the file gives, so nothing was changed", plan.problems);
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
  const { length } = plan.unlisted;
  if (length > 0) remark(`The cluster has ${counted(length, "other Host")}; only "rollcall remove" deletes one.`);
}

async function agreed(kube: Kube, inventory: Inventory, plan: Plan, options: ConfirmOptions): Promise<Plan> {
  await confirm([...changeLines(plan, { prefix: "will be " }), ...hazardLines(plan)], options);
  if (options.yes) return plan;
  const present = await readPlan(kube, inventory);
  if (isSamePlan(plan, present)) return present;
  throw new Error("the cluster changed while you were asked, so nothing was changed: apply the file again");
}
