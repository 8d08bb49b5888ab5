/** Runs the programs of release 0.1.0 against a lab cluster. */
import assert from "node:assert/strict";
import { join } from "node:path";
import type { Rollcall } from "../cluster/rollcall.ts";
import { type LabHost, outcomeOf, type Registered } from "../hosts/rollcall-host.ts";
import { freePort } from "../support/ports.ts";
import { type LabProcess, mustRun, startProcess } from "../support/processes.ts";
import { releaseFolder } from "./build.ts";

export class Release {
  readonly #lab: Rollcall;
  readonly #folder: string;

  private constructor(lab: Rollcall, folder: string) {
    this.#lab = lab;
    this.#folder = folder;
  }

  static async on(lab: Rollcall): Promise<Release> {
    return new Release(lab, await releaseFolder());
  }

  /** Runs the CLI as an administrator, and gives what it printed. A failure is thrown. */
  cli(...args: string[]): Promise<string> {
    return mustRun([...this.#command("rollcall"), `--kubeconfig=${this.#lab.cluster.adminKubeconfig}`, ...args]);
  }

  async startController(): Promise<LabProcess> {
    const controller = startProcess([
      ...this.#command("controller"),
      `--kubeconfig=${await this.#lab.controllerKubeconfig()}`,
      `--metrics-bind-address=127.0.0.1:${await freePort()}`,
      `--health-probe-bind-address=127.0.0.1:${await freePort()}`,
      `--leader-election-namespace=${this.#lab.namespace}`,
      "--host-pools",
    ]);
    this.#lab.onStop(() => controller.stop("SIGKILL"));
    await controller.waitForOutput(/"message":"ready"/);
    return controller;
  }

  /** Has the released agent file a request from the host's disk, and gives the answer. */
  register(host: LabHost): Promise<Registered> {
    const agent = startProcess([...this.#command("agent"), `--root=${host.root}`, "once", "--timeout=30"]);
    this.#lab.onStop(() => agent.stop("SIGKILL"));
    return outcomeOf(agent);
  }

  /** Brings a listed host all the way, with a stand-in kubelet. */
  async join(name: string, host: LabHost): Promise<void> {
    const { exitCode, stderr } = await this.register(host);
    assert.equal(exitCode, 0, `${name}: ${stderr}`);
    host.kubelet.stop();
    await host.kubelet.start();
    await this.#lab.phase(name, "Joined");
    await this.#lab.settledMachine(name);
  }

  #command(bundle: "agent" | "controller" | "rollcall"): string[] {
    return [process.execPath, join(this.#folder, `${bundle}.js`)];
  }
}
