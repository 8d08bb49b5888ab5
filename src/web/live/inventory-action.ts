/** Applying an uploaded file: the plan and the writes of `rollcall inventory apply`. */
import { InputError } from "../../api/input-error.ts";
import { readInventory } from "../../inventory/inventory.ts";
import { leftOutOf } from "../../inventory/left-out.ts";
import { readPlan } from "../../inventory/live/read.ts";
import { carryOut } from "../../inventory/live/write.ts";
import { changeLines, hazardLines, summaryLine } from "../../inventory/plan/describe.ts";
import { isSamePlan } from "../../inventory/plan/plan.ts";
import type { Kube } from "../../kube/client.ts";
import { describeError } from "../../runtime/text.ts";
import type { Report } from "../view/model.ts";
import type { Offer } from "./plans.ts";

export async function offerInventory(kube: Kube, bytes: Buffer, file: string): Promise<Offer> {
  const inventory = await readInventory(bytes, file);
  const plan = await readPlan(kube, inventory);
  if (plan.problems.length > 0)
    throw new InputError("the file gives serials or other identities that belong to other Hosts", plan.problems);

  async function apply(): Promise<Report> {
    const present = await readPlan(kube, inventory);
    if (!isSamePlan(plan, present)) {
      throw new Error("the cluster changed while you were asked, so nothing was changed: apply the file again");
    }
    const { done, failure } = await carryOut(kube, present);
    const lines = changeLines(done, { brief: true });
    if (failure !== undefined) return { lines, failures: [describeError(failure)] };
    return { lines: [summaryLine(present, done), ...lines], failures: [] };
  }

  const { remarks, warnings } = leftOutOf(inventory, file);
  const changes = changeLines(plan, { prefix: "will be " });
  return {
    lines: [`${summaryLine(plan, plan)} (planned)`, ...changes],
    warnings: [...hazardLines(plan), ...plan.warnings, ...remarks, ...warnings],
    carryOut: changes.length > 0 ? apply : undefined,
  };
}
