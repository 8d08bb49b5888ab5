/** What must hold at every moment of the fault test. None of it uses the product's code. */
import assert from "node:assert/strict";
import type { LabBmc } from "../../bmc/bmc.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { eventually } from "../../support/eventually.ts";
import { checkCsr } from "./certificates.ts";
import { CutOffProbe } from "./cut-off.ts";
import { Findings } from "./findings.ts";
import { type Decision, decisionsIn, isRecorded } from "./history.ts";
import { checkHost } from "./hosts.ts";
import { checkMachine } from "./machines.ts";
import { checkNode, isFenced, isReady } from "./nodes.ts";
import { type Change, Store } from "./store.ts";

export class Invariants {
  readonly findings = new Findings();
  readonly store: Store;
  readonly cutOff: CutOffProbe;
  readonly #decisions: Decision[] = [];
  readonly #stop = new AbortController();
  readonly #probing: Promise<void>;

  private constructor(cluster: Cluster) {
    this.store = new Store(cluster.etcdUrl);
    this.cutOff = new CutOffProbe(cluster, this.findings);
    this.#probing = this.cutOff.run(this.#stop.signal);
  }

  static async start(cluster: Cluster): Promise<Invariants> {
    const invariants = new Invariants(cluster);
    await invariants.#follow(await invariants.store.currentRevision());
    return invariants;
  }

  /** Call it before a backup. What it gives runs the restore, and checks everything since the mark anew. */
  async mark(): Promise<(restore: () => Promise<void>) => Promise<void>> {
    const kept = this.#decisions.length;
    const revision = await this.store.currentRevision();
    return async (restore) => {
      this.store.stop();
      await restore();
      this.#decisions.length = kept;
      await this.#follow(revision);
      // A compaction would end a watch that is still catching up.
      await eventually(() => assert.ok(this.store.hasSeenBeyond(revision)));
    };
  }

  /** For the moment at which a BMC switches its machine. */
  checkPowerOff(host: string, { system }: LabBmc): void {
    this.findings.count("power switches");
    this.#decisions.push({ host, action: "PowerOff" });
    if (system.fields.SerialNumber !== undefined) this.findings.fail(`other hardware was switched off for ${host}`);
    if (isReady(this.store.get("minions", host))) this.findings.fail(`${host} was switched off while it was Ready`);
  }

  /** For the moment at which a standby has taken the host's place. */
  checkFailover(host: string, { system }: LabBmc): void {
    this.findings.count("failovers");
    if (system.power !== "Off" || !isFenced(this.store.get("minions", host))) {
      this.findings.fail(`${host} lost its place before it was off and tainted`);
    }
  }

  /** For the moment at which the last controller of release 0.1.0, which kept no history, has stopped. */
  beginHistory(): void {
    this.#decisions.length = 0;
  }

  /** For the end of the run. The controller writes some entries a moment after the decision. */
  async checkHistory(): Promise<void> {
    const missing = () => {
      const entries = [...this.store.all("historyentries").values()];
      return this.#decisions.filter((decision) => !isRecorded(decision, entries));
    };
    await eventually(() => assert.deepEqual(missing(), []), { intervalMs: 500 }).catch(() => {});
    this.findings.checked["decisions in the history"] = this.#decisions.length;
    for (const decision of missing()) this.findings.fail(`the history lacks ${JSON.stringify(decision)}`);
  }

  async stop(): Promise<void> {
    this.store.stop();
    this.#stop.abort();
    await this.#probing;
  }

  #follow(revision: number): Promise<void> {
    const onError = (error: unknown) => this.findings.fail(`the check itself failed: ${String(error)}`);
    return this.store.follow(revision, (change) => this.#check(change), onError);
  }

  #check(change: Change): void {
    const { store, findings } = this;
    if (change.kind === "machines") checkMachine(change, store, findings);
    if (change.kind === "minions") checkNode(change, store, findings);
    if (change.kind === "certificatesigningrequests") checkCsr(change, findings);
    if (change.kind === "hosts") {
      checkHost(change, store, findings);
      this.#decisions.push(...decisionsIn(change));
    }
  }
}
