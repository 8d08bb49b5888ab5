/** Two controllers behind a proxy, each started again when it is ended, as a Deployment would. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { LEASE } from "../cluster/paths.ts";
import type { Rollcall } from "../cluster/rollcall.ts";
import { type LabProcess, startProcess } from "../support/processes.ts";
import type { FaultProxy } from "./fault-proxy.ts";
import type { Programs } from "./programs.ts";

export class Replicas {
  readonly running = new Set<LabProcess>();
  readonly #lab: Rollcall;
  readonly #kubeconfig: string;
  readonly #programs: Programs;

  private constructor(lab: Rollcall, programs: Programs) {
    this.#programs = programs;
    this.#lab = lab;
    this.#kubeconfig = join(lab.cluster.dir, "replicas.kubeconfig");
  }

  static async start(lab: Rollcall, proxy: FaultProxy, programs: Programs): Promise<Replicas> {
    const replicas = new Replicas(lab, programs);
    const token = await lab.cluster.serviceAccountToken("rollcall", "controller");
    await writeFile(replicas.#kubeconfig, proxy.kubeconfigText({ token }));
    for (let count = 0; count < 2; count++) replicas.running.add(replicas.launch());
    return replicas;
  }

  launch(...more: string[]): LabProcess {
    const flags = ["--watch-timeout=4", "--host-pools", "--metrics-bind-address=0", "--health-probe-bind-address=0"];
    const replica = startProcess([
      ...this.#programs.command("controller"),
      `--kubeconfig=${this.#kubeconfig}`,
      ...flags,
      ...more,
    ]);
    this.#lab.onStop(() => replica.stop("SIGKILL"));
    return replica;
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
    this.running.add(this.launch());
  }

  /** Spares the run the 15 s that the lease takes to lapse. Under a living leader, it makes a second one. */
  async freeLease(): Promise<void> {
    await this.#lab.admin.request("PATCH", LEASE, { spec: { holderIdentity: "" } });
  }
}
