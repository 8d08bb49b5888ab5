/**
 * Planning a command for some hosts. Nothing in this folder prints or asks, so that the command line and the web page
 * show the same plan and make the same writes.
 */
import pMap from "p-map";
import { InputError } from "../api/input-error.ts";
import { type Found, isKnown, lookUp, type LookUpOptions, unknownName } from "../diagnosis/read/look-up.ts";
import type { Author, Plan, PowerWrite, Transition } from "../host/transitions/transition.ts";
import type { Kube } from "../kube/client.ts";
import { whoAmI } from "../kube/who-am-i.ts";

export interface Operation {
  /** As the command is named. */
  readonly verb: string;
  /** Whether a name that nothing has may be planned for. */
  readonly takesUnknown?: boolean;
  /** What is done to a host before its writes, such as draining it. */
  readonly preparations?: readonly Preparation[];
  /** How many hosts are acted on at one time. Default: `CONCURRENCY`. */
  readonly concurrency?: number;
  /** Finds out, once and before any plan is made, what the cluster cannot tell. */
  gather?(kube: Kube, found: readonly Found[]): Promise<void>;
  /** Whether a plan needs no question, however many hosts there are. */
  isRoutine?(plan: Plan): boolean;
  /** An operation whose plans go to a BMC brings the means to reach it. */
  switchPower?(kube: Kube, write: PowerWrite): Promise<void>;
  /** The same inputs must give the same plan. */
  plan(found: Found, author: Author): Transition;
  /** Throws if the hosts cannot all be acted on together. */
  check?(kube: Kube, found: readonly Found[]): Promise<void>;
  /** More lines for the plan, from reads that only this command needs. */
  survey?(kube: Kube, found: Found): Promise<string[]>;
  /** Once every host's writes are made: sentences that say what was seen to happen, and what is only recorded. */
  report(kube: Kube, found: Found, plan: Plan, author: Author): Promise<string[]> | string[];
}

export interface Preparation {
  /** As words that follow "will". With none, it is not run for this host. */
  step(found: Found): string | undefined;
  /** Why it could not be run now, so that the plan says so. */
  obstacle?(kube: Kube, found: Found): Promise<Error | undefined>;
  run(kube: Kube, found: Found): Promise<void>;
}

export interface Item {
  readonly name: string;
  readonly plan: Plan | Error;
  readonly survey: readonly string[];
}

export interface Proposal {
  readonly operation: Operation;
  readonly author: Author;
  readonly items: readonly Item[];
}

export const CONCURRENCY = 32;

export async function propose(
  kube: Kube,
  operation: Operation,
  names: readonly string[],
  naming?: LookUpOptions,
): Promise<Proposal> {
  const [found, by] = await Promise.all([lookUp(kube, names, naming), whoAmI(kube)]);
  const author = { by, now: kube.transport.serverNow() };
  await operation.gather?.(kube, found);
  const planned = await pMap(found, async (one) => ({ one, plan: await feasiblePlan(kube, one, operation, author) }), {
    concurrency: CONCURRENCY,
  });
  await operation.check?.(
    kube,
    planned.flatMap(({ one, plan }) => (hasWrites(plan) ? one : [])),
  );
  const items = await pMap(
    planned,
    async ({ one, plan }) => ({
      name: one.name,
      plan,
      survey: (hasWrites(plan) && (await operation.survey?.(kube, one))) || [],
    }),
    { concurrency: CONCURRENCY },
  );
  return { operation, author, items };
}

async function feasiblePlan(kube: Kube, found: Found, operation: Operation, author: Author): Promise<Plan | Error> {
  const plan = planFor(found, operation, author);
  for (const preparation of hasWrites(plan) ? (operation.preparations ?? []) : []) {
    const obstacle = await preparation.obstacle?.(kube, found);
    if (obstacle !== undefined) return obstacle;
  }
  return plan;
}

export function hasWrites(plan: Plan | Error): plan is Plan {
  return !(plan instanceof Error) && plan.writes.length > 0;
}

export function planFor(found: Found, operation: Operation, author: Author): Plan | Error {
  if (!isKnown(found) && !operation.takesUnknown) return unknownName(found);
  try {
    const transition = operation.plan(found, author);
    if (!transition.ok) return new Error(transition.problem);
    const first = transition.writes.length > 0 ? operation.preparations?.flatMap((each) => each.step(found) ?? []) : [];
    return { ...transition, steps: [...(first ?? []), ...transition.steps] };
  } catch (error) {
    if (error instanceof InputError) return error;
    throw error;
  }
}

/** The whole plan in words. A note that several hosts share is given once, at the end. */
export function describeProposal({ operation, items }: Proposal): string[] {
  const hostsWithNote = new Map<string, number>();
  for (const { plan } of items) {
    for (const note of plan instanceof Error ? [] : plan.notes)
      hostsWithNote.set(note, (hostsWithNote.get(note) ?? 0) + 1);
  }
  const own = items.flatMap(({ name, plan, survey }) => {
    if (plan instanceof Error) return `${name} is left as it is: ${plan.message}`;
    const heading = plan.steps.length > 0 ? [`To ${operation.verb} ${name}, Rollcall will:`] : [];
    return [
      ...heading,
      ...plan.steps.map((step) => `  ${step}`),
      ...survey,
      ...plan.notes.filter((note) => hostsWithNote.get(note) === 1),
    ];
  });
  return [...own, ...[...hostsWithNote].flatMap(([note, count]) => (count > 1 ? note : []))];
}
