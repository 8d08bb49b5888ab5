import type { Context } from "../../controller/shared/context.ts";
import { writeStatus } from "../../controller/shared/writes.ts";
import { retryOnConflict } from "../../kube/retry.ts";
import type { HostPool, PoolStatus } from "../api/host-pool.ts";

/** Changes one part of a pool's status, beside the reconcilers that write its other parts. */
export async function changeStatus(
  { kube, caches }: Context,
  name: string,
  change: (pool: HostPool) => PoolStatus,
): Promise<void> {
  await retryOnConflict(async () => {
    const pool = caches.pools.get(name);
    if (pool !== undefined) await writeStatus(kube, caches.pools, pool, change(pool));
  });
}
