/** What the commands that act on hosts share: choosing the hosts, one plan, one question, and a result for each. */
import type { Command } from "commander";
import { HOSTS } from "../../api/host.ts";
import { InputError } from "../../api/input-error.ts";
import type { LookUpOptions } from "../../diagnosis/read/look-up.ts";
import { tableOf } from "../../diagnosis/read/table.ts";
import type { Plan } from "../../host/transitions/transition.ts";
import type { Kube } from "../../kube/client.ts";
import { carryOut } from "../../operations/carry-out.ts";
import { describeProposal, hasWrites, type Operation, type Proposal, propose } from "../../operations/operation.ts";
import { describeError } from "../../runtime/text.ts";
import { someOf } from "../../text/lists.ts";
import { clusterOf } from "./command.ts";
import { confirm, type ConfirmOptions, withConfirmOptions } from "./confirm.ts";
import { LiveLines, printLines, remark } from "./terminal.ts";

export interface OperateOptions extends ConfirmOptions {
  readonly selector?: string;
}

/** Each of the errors has been printed already. */
export class SomeFailed extends Error {
  readonly errors: readonly unknown[];

  constructor(message: string, errors: readonly unknown[]) {
    super(message);
    this.errors = errors;
  }
}

export function withHostSelection(command: Command): Command {
  return withConfirmOptions(
    command.option("-l, --selector <selector>", "act on the Hosts that have these labels, instead of naming them"),
  );
}

export async function chosenNames(
  kube: Kube,
  names: readonly string[],
  selector: string | undefined,
): Promise<string[]> {
  if (names.length > 0 === (selector !== undefined)) throw new InputError("give either host names or --selector");
  // An empty selector, as from a variable that is not set, would select every Host.
  if (selector?.trim() === "") throw new InputError("--selector is empty");
  if (selector === undefined) return [...names];
  const chosen = (await tableOf(kube, HOSTS, selector)).map((row) => String(row["Name"]));
  if (chosen.length === 0) throw new InputError(`no Host has the labels ${selector}`);
  return chosen;
}

interface Manner extends LookUpOptions {
  /** A plan for one named host is carried out unasked if this says so. */
  readonly isHarmless?: (plan: Plan) => boolean;
}

export async function operate(
  running: Command,
  names: readonly string[],
  operation: Operation,
  { isHarmless = () => false, isExact = names.length === 0 }: Manner = {},
): Promise<void> {
  const options = running.opts<OperateOptions>();
  const kube = clusterOf(running);
  const proposal = await propose(kube, operation, await chosenNames(kube, names, options.selector), { isExact });
  const { items } = proposal;
  const [only] = items;
  if (items.length === 1 && only?.plan instanceof Error) throw only.plan;

  const plans = items.flatMap(({ plan }) => (hasWrites(plan) ? plan : []));
  const needsNoQuestion =
    plans.every((plan) => operation.isRoutine?.(plan)) || (names.length === 1 && plans.every(isHarmless));
  if ((options.dryRun || !needsNoQuestion) && !(await confirm(describeProposal(proposal), options))) {
    const refused = items.flatMap(({ name, plan }) => (plan instanceof Error ? { name, error: plan } : []));
    return throwIfAny(refused, proposal);
  }

  let [written, done] = [0, 0];
  const progress = items.length > 1 && process.stdout.isTTY ? new LiveLines() : undefined;
  const onWritten = () => progress?.show(++written < items.length ? [`${written} of ${items.length} hosts`] : []);
  const results = await carryOut(kube, proposal, {
    onWritten,
    onResult(result) {
      const count = items.length > 1 ? `[${++done}/${items.length}] ` : "";
      if ("lines" in result) printLines(result.lines.map((line, index) => (index === 0 ? count + line : line)));
      else if (items.length > 1) remark(`${count}${result.name} failed: ${describeError(result.error)}`);
    },
  });
  throwIfAny(
    results.filter((result) => "error" in result),
    proposal,
  );
}

function throwIfAny(failed: readonly { name: string; error: unknown }[], { operation, items }: Proposal): void {
  if (failed.length === 0) return;
  if (items.length === 1) throw failed[0]?.error;
  const who = someOf(failed.map(({ name }) => name));
  const errors = failed.map(({ error }) => error);
  throw new SomeFailed(`cannot ${operation.verb} ${failed.length} of ${items.length} hosts: ${who}`, errors);
}
