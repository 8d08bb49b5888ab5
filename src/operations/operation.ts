/**
 * Planning a command for some hosts, and carrying it out. Nothing here prints or asks, so that the command line and
 * the web page show the same plan and make the same writes.
 */
import { isDeepStrictEqual } from "node:util";
import pMap from "p-map";
import { InputError } from "../api/input-error.ts";
import { type Found, isKnown, lookUp, neverHeardFrom } from "../diagnosis/read/look-up.ts";
import { type Author, decisionsIn, type Plan, type Transition } from "../host/transitions/transition.ts";
import type { Kube } from "../kube/client.ts";
import { retryOnConflict } from "../kube/retry.ts";
import { whoAmI } from "./who-am-i.ts";
import { makeWrite } from "./writes.ts";

export interface Operation {
  /** As the command is named. */
  readonly verb: string;
  /** Whether a name that nothing has may be planned for. */
  readonly takesUnknown?: boolean;
  /** The same inputs must give the same plan. */
  plan(found: Found, author: Author): Transition;
  /** Once the writes are made: sentences that say what was seen to happen, and what is only recorded. */
  report(kube: Kube, found: Found, plan: Plan): Promise<string[]> | string[];
}

export interface Proposal {
  readonly operation: Operation;
  readonly author: Author;
  readonly items: readonly { readonly name: string; readonly plan: Plan | Error }[];
}

export type Result =
  { readonly name: string; readonly lines: readonly string[] } | { readonly name: string; readonly error: unknown };

export async function propose(kube: Kube, operation: Operation, names: readonly string[]): Promise<Proposal> {
  const [found, by] = await Promise.all([lookUp(kube, names), whoAmI(kube)]);
  const author = { by, now: kube.transport.serverNow() };
  return { operation, author, items: found.map((one) => ({ name: one.name, plan: planFor(one, operation, author) })) };
}

function planFor(found: Found, operation: Operation, author: Author): Plan | Error {
  if (!isKnown(found) && !operation.takesUnknown) return neverHeardFrom(found.name);
  try {
    const transition = operation.plan(found, author);
    return transition.ok ? transition : new Error(transition.problem);
  } catch (error) {
    if (error instanceof InputError) return error;
    throw error;
  }
}

/** Reads each host again, and acts only if its plan still holds. One host's failure does not stop the others. */
export async function carryOut(kube: Kube, proposal: Proposal, onResult?: (result: Result) => void): Promise<Result[]> {
  const { operation, author, items } = proposal;
  const due = items.filter(({ plan }) => !(plan instanceof Error) && plan.writes.length > 0).map(({ name }) => name);
  const current = new Map((due.length > 0 ? await lookUp(kube, due) : []).map((found) => [found.name, found]));

  async function act(name: string, agreed: Plan | Error): Promise<readonly string[]> {
    if (agreed instanceof Error) throw agreed;
    if (agreed.writes.length === 0) return agreed.notes;
    return retryOnConflict(async () => {
      const [found] = current.has(name) ? [current.get(name)] : await lookUp(kube, [name]);
      current.delete(name);
      const plan = found && planFor(found, operation, author);
      if (plan instanceof Error) throw new Error(`${name} changed meanwhile, so nothing was done`, { cause: plan });
      if (found === undefined || plan === undefined || !isDeepStrictEqual(substanceOf(plan), substanceOf(agreed))) {
        throw new Error(`${name} changed meanwhile, so nothing was done: run the command again`);
      }
      for (const write of plan.writes) await makeWrite(kube, found.fleet.machineKind, write);
      return operation.report(kube, found, plan);
    });
  }

  return pMap(
    items,
    async ({ name, plan }) => {
      const result = await act(name, plan).then(
        (lines) => ({ name, lines }),
        (error: unknown) => ({ name, error }),
      );
      onResult?.(result);
      return result;
    },
    { concurrency: 32 },
  );
}

/** What the operator agreed to: the steps, the decisions, and the very objects that are changed or deleted. */
function substanceOf({ steps, writes }: Plan): unknown {
  const objects = writes.flatMap((write): unknown => {
    if (write.do === "decide") return [write.host.metadata.uid, decisionsIn(write)];
    return write.do === "delete" ? write.object.metadata.uid : [];
  });
  return [steps, objects];
}

/** The whole plan in words. A note that several hosts share is given once, at the end. */
export function describeProposal({ operation, items }: Proposal): string[] {
  const hostsWithNote = new Map<string, number>();
  for (const { plan } of items) {
    for (const note of plan instanceof Error ? [] : plan.notes)
      hostsWithNote.set(note, (hostsWithNote.get(note) ?? 0) + 1);
  }
  const own = items.flatMap(({ name, plan }) => {
    if (plan instanceof Error) return `${name} is left as it is: ${plan.message}`;
    const heading = plan.steps.length > 0 ? [`To ${operation.verb} ${name}, Rollcall will:`] : [];
    return [
      ...heading,
      ...plan.steps.map((step) => `  ${step}`),
      ...plan.notes.filter((note) => hostsWithNote.get(note) === 1),
    ];
  });
  return [...own, ...[...hostsWithNote].flatMap(([note, count]) => (count > 1 ? note : []))];
}
