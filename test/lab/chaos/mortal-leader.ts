import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Rollcall } from "../cluster/rollcall.ts";
import { FaultProxy } from "./fault-proxy.ts";

const LEASE = "/apis/coordination.k8s.io/v1/namespaces/rollcall/leases/controller";

/** Starts a controller behind a fault proxy, so that a test can hold it at a chosen write and kill it there. */
export async function startMortalLeader(lab: Rollcall) {
  const proxy = await FaultProxy.start(lab.cluster);
  lab.onStop(() => proxy.stop());
  const kubeconfig = join(lab.cluster.dir, "through-proxy");
  const token = await lab.cluster.serviceAccountToken("rollcall", "controller");
  await writeFile(kubeconfig, proxy.kubeconfigText({ token }));
  const leaders = [await lab.startController({ kubeconfig })];
  return {
    proxy,
    /** Of every leader so far. */
    logs: () => leaders.map(({ process }) => process.output).join(""),
    /** The Lease is deleted only to spare the wait for it to lapse. `meanwhile` runs while nobody leads. */
    async kill(meanwhile: () => unknown = () => {}): Promise<void> {
      await leaders.at(-1)!.process.stop("SIGKILL");
      await lab.admin.delete(LEASE);
      await meanwhile();
      leaders.push(await lab.startController({ kubeconfig }));
    },
  };
}
