import type { Context } from "../../controller/shared/context.ts";
import { asResult } from "../../redfish/bmc-error.ts";
import type { RedfishClient } from "../../redfish/client.ts";
import { accessTo } from "../../redfish/host-bmc.ts";
import type { Logins } from "../../redfish/logins.ts";
import type { BmcCheck } from "../api/fencing.ts";
import { checkOf, refusalStands } from "../fencing/bmc-checks.ts";

export interface Visit {
  readonly host: string;
  /** What the pool recorded when this BMC was last read. */
  readonly last: BmcCheck | undefined;
  readonly work: (client: RedfishClient) => Promise<unknown>;
  readonly signal: AbortSignal;
}

/** The controller's only way to a BMC's Secret. Of a failure it keeps the reason alone: a message may hold a serial. */
export async function visitBmc(ctx: Context, logins: Logins, { host, last, work, signal }: Visit): Promise<BmcCheck> {
  const bmc = ctx.caches.hosts.get(host)?.spec?.bmc;
  let secretVersion: string | undefined;
  try {
    const access = await accessTo(ctx.kube, bmc);
    secretVersion = access.credentials.version;
    if (last !== undefined && refusalStands(last, { host, bmc, secretVersion }, new Date())) return last;
    await logins.use(access, work, signal);
    return checkOf({ host, bmc }, undefined, new Date());
  } catch (error) {
    return checkOf({ host, bmc, secretVersion }, asResult(error).reason, new Date());
  }
}
