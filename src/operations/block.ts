import { HOSTS_NAMESPACE } from "../api/names.ts";
import { SERVICE_ACCOUNTS } from "../api/resources.ts";
import { planBlock, planUnblock } from "../host/transitions/block.ts";
import { sleep } from "../runtime/backoff.ts";
import type { Operation } from "./operation.ts";

export function block(): Operation {
  return {
    verb: "block",
    plan: planBlock,
    async report(kube, { name }, { notes }) {
      const isRevoked = async () => !(await kube.get(SERVICE_ACCOUNTS, { name, namespace: HOSTS_NAMESPACE }));
      const outcome = (await seenSoon(isRevoked))
        ? `Blocked ${name}: its account is revoked, and Rollcall approves no more certificates for it.`
        : `Recorded the block of ${name}. The controller has not acted on it yet: see "rollcall doctor".`;
      return [outcome, ...notes];
    },
  };
}

export function unblock(): Operation {
  return { verb: "unblock", plan: planUnblock, report: (_, { name }) => [`Recorded that ${name} is unblocked.`] };
}

const PATIENCE = { atMostMs: 5000, everyMs: 100 };

async function seenSoon(isDone: () => Promise<boolean>): Promise<boolean> {
  for (const until = performance.now() + PATIENCE.atMostMs; !(await isDone()); await sleep(PATIENCE.everyMs)) {
    if (performance.now() > until) return false;
  }
  return true;
}
