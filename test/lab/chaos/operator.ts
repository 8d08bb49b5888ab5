/** The administrator of the fault test, whose calls meet the faults too, and who tries each one until it works. */
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { rollcallCommand } from "../cluster/rollcall.ts";
import { mustRun } from "../support/processes.ts";

const STEP_MS = 300_000;

export class Operator {
  readonly #kubeconfig: string;
  readonly #attempts = new Set<Promise<unknown>>();
  #away: Promise<unknown> | undefined;
  #giveUpAt = Infinity;

  constructor(kubeconfig: string) {
    this.#kubeconfig = kubeconfig;
  }

  get isFinishing(): boolean {
    return this.#giveUpAt !== Infinity;
  }

  finishWithin(ms: number): void {
    this.#giveUpAt = performance.now() + ms;
  }

  commandLine(...args: string[]): string[] {
    return rollcallCommand(`--kubeconfig=${this.#kubeconfig}`, ...args);
  }

  /** Repeats the command until it succeeds. */
  run(...args: string[]): Promise<string> {
    return this.until(`rollcall ${args.join(" ")} succeeds`, () => mustRun(this.commandLine(...args)));
  }

  async until<T>(goal: string, attempt: () => T | Promise<T>): Promise<T> {
    for (let began = performance.now(); ; await sleep(100)) {
      // A restore undoes progress, so the step's time starts again.
      for (; this.#away !== undefined; began = performance.now()) await this.#away;
      const outcome = Promise.allSettled([(async () => attempt())()]);
      this.#attempts.add(outcome);
      const [result] = await outcome;
      this.#attempts.delete(outcome);
      if (result.status === "fulfilled") return result.value;
      const isInTime = performance.now() < Math.min(this.#giveUpAt, began + STEP_MS);
      assert.ok(isInTime, `waited in vain until ${goal}: ${result.reason}`);
    }
  }

  /** Runs the task once the attempts under way have ended, and begins no other until it is done. */
  async whileAway(task: () => Promise<void>): Promise<void> {
    await (this.#away = Promise.all(this.#attempts)
      .then(task)
      .finally(() => (this.#away = undefined)));
  }
}
