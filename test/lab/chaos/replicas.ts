/** Two controllers behind a proxy, each started again when it is ended, as a Deployment would. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { LEASE } from "../cluster/paths.ts";
import type { Rollcall } from "../cluster/rollcall.ts";
import type { LabProcess } from "../support/processes.ts";
import type { FaultProxy } from "./fault-proxy.ts";

export class Replicas {
  readonly running = new Set<LabProcess>();
  readonly #lab: Rollcall;
  readonly #kubeconfig: string;

  private constructor(lab: Rollcall) {
    this.#lab = lab;
    this.#kubeconfig = join(lab.cluster.dir, "replicas.kubeconfig");
  }

  static async start(lab: Rollcall, proxy: FaultProxy): Promise<Replicas> {
    const replicas = new Replicas(lab);
    const token = await lab.cluster.serviceAccountToken("rollcall", "controller");
    await writeFile(replicas.#kubeconfig, proxy.kubeconfigText({ token }));
    for (let count = 0; count < 2; count++) replicas.running.add(await replicas.launch());
    return replicas;
  }

  async launch(...more: string[]): Promise<LabProcess> {
    const flags = ["--watch-timeout=4", ...more];
    return (await this.#lab.startController({ kubeconfig: this.#kubeconfig, flags, wait: false })).process;
  }

  /** The one that last said it leads, or else the older. */
  get leader(): LabProcess {
    const all = [...this.running];
    return (
      all.find(({ stderr }) => stderr.lastIndexOf("became leader") > stderr.lastIndexOf("lost the lease")) ?? all[0]!
    );
  }

  async replace(replica: LabProcess, signal: NodeJS.Signals): Promise<void> {
    this.running.delete(replica);
    await replica.stop(signal);
    this.running.add(await this.launch());
  }

  /** Spares the run the 15 s that the lease takes to lapse. Under a living leader, it makes a second one. */
  async freeLease(): Promise<void> {
    await this.#lab.admin.request("PATCH", LEASE, { spec: { holderIdentity: "" } });
  }
}
