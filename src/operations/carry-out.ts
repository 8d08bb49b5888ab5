/** Carrying out a plan that the operator has agreed to. */
import { isDeepStrictEqual } from "node:util";
import pMap from "p-map";
import { type Found, lookUp } from "../diagnosis/read/look-up.ts";
import { decisionsIn, type Plan } from "../host/transitions/transition.ts";
import type { Kube } from "../kube/client.ts";
import { retryOnConflict } from "../kube/retry.ts";
import { CONCURRENCY, hasWrites, type Item, planFor, type Proposal } from "./operation.ts";
import { makeWrite } from "./writes.ts";

export type Result =
  { readonly name: string; readonly lines: readonly string[] } | { readonly name: string; readonly error: unknown };

export interface Listener {
  /** A host's writes are made, or have failed. */
  readonly onWritten?: (name: string) => void;
  readonly onResult?: (result: Result) => void;
}

/** Reads each host again, and acts only if its plan still holds. One host's failure does not stop the others. */
export async function carryOut(kube: Kube, proposal: Proposal, listener: Listener = {}): Promise<Result[]> {
  const { operation, items } = proposal;
  const due = items.filter(({ plan }) => hasWrites(plan)).map(({ name }) => name);
  const found = due.length > 0 ? await lookUpAgain(kube, due) : [];
  await operation.check?.(kube, found);
  const current = new Map(found.map((one) => [one.name, one]));

  const written = await pMap(
    items,
    async (item) => {
      const outcome = await Promise.allSettled([act(kube, proposal, item, current.get(item.name))]);
      listener.onWritten?.(item.name);
      return { name: item.name, outcome: outcome[0] };
    },
    { concurrency: operation.concurrency ?? CONCURRENCY },
  );
  return pMap(
    written,
    async ({ name, outcome }) => {
      let result: Result;
      try {
        if (outcome.status === "rejected") throw outcome.reason;
        result = { name, lines: await outcome.value() };
      } catch (error) {
        result = { name, error };
      }
      listener.onResult?.(result);
      return result;
    },
    { concurrency: CONCURRENCY },
  );
}

function lookUpAgain(kube: Kube, names: readonly string[]): Promise<Found[]> {
  return lookUp(kube, names, { isExact: true });
}

/** Makes one host's writes, and resolves with the function that reports on them. */
async function act(
  kube: Kube,
  { operation, author }: Proposal,
  { name, plan: agreed }: Item,
  fresh: Found | undefined,
): Promise<() => Promise<readonly string[]> | readonly string[]> {
  if (agreed instanceof Error) throw agreed;
  if (agreed.writes.length === 0) return () => agreed.notes;

  let done = "nothing was done";
  const planAgain = async () => {
    const [found] = fresh === undefined ? await lookUpAgain(kube, [name]) : [fresh];
    fresh = undefined;
    const plan = found && planFor(found, operation, author);
    if (plan instanceof Error) throw new Error(`${name} changed meanwhile, so ${done}`, { cause: plan });
    if (found === undefined || plan === undefined || !isDeepStrictEqual(substanceOf(plan), substanceOf(agreed))) {
      throw new Error(`${name} changed meanwhile, so ${done}: run the command again`);
    }
    return { found, plan };
  };
  for (const preparation of operation.preparations ?? []) {
    const { found } = await planAgain();
    const step = preparation.step(found);
    if (step === undefined) continue;
    await preparation.run(kube, found);
    done = `all that was done was to ${step}`;
    // A drain takes minutes, in which another master may have failed.
    await operation.check?.(kube, await lookUpAgain(kube, [name])).catch((cause: unknown) => {
      throw new Error(`${name} can no longer be taken out safely, so ${done}`, { cause });
    });
  }
  const { found, plan } = await retryOnConflict(async () => {
    const latest = await planAgain();
    for (const write of latest.plan.writes) await makeWrite(kube, latest.found.fleet.machineKind, write, operation);
    return latest;
  });
  return () => operation.report(kube, found, plan, author);
}

/** What the operator agreed to: the steps, the decisions, and the very objects that are changed or deleted. */
function substanceOf({ steps, writes }: Plan): unknown {
  const objects = writes.flatMap((write): unknown => {
    if (write.do === "decide") return [write.host.metadata.uid, decisionsIn(write)];
    if (write.do === "power") return [write.host.metadata.uid, write.hardware];
    return write.do === "delete" ? write.object.metadata.uid : [];
  });
  return [steps, objects];
}
