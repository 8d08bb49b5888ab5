import type { AgentReason } from "../../src/api/agent-reasons.ts";
import type { Reason } from "../../src/api/reasons.ts";
import type { Log } from "../../src/runtime/log.ts";
import { describeError } from "../../src/runtime/text.ts";
import type { Disk } from "./disk.ts";

/** Something on this host is broken, and waiting will not mend it. */
export class SetupError extends Error {
  readonly reason: AgentReason;

  constructor(reason: AgentReason, message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}

export type State =
  | { readonly state: "Registered"; readonly message: string }
  | { readonly state: "Waiting"; readonly reason: AgentReason | Reason; readonly message: string }
  /** The reason is whatever the cluster gave, which a newer controller may have added. */
  | { readonly state: "Refused"; readonly reason: string; readonly message: string };

/** The login banner, `rollcall-agent status` and the gate all read this. */
const STATUS_FILE = "/run/rollcall/status";
const REWRITE_AFTER_MS = 1000;

/** Says what the agent is doing: one log line for each change, and the same in the status file. */
export class Progress {
  readonly #disk: Disk;
  readonly log: Log;
  #current: State | undefined;
  #rewrite: NodeJS.Timeout | undefined;
  #shown: string | undefined;
  fingerprint: string | undefined;
  /** The TPM's ID, or why there is none. */
  tpm: string | undefined;

  constructor(disk: Disk, log: Log) {
    this.#disk = disk;
    this.log = log;
  }

  get current(): State | undefined {
    return this.#current;
  }

  report(next: State): void {
    const isNew = JSON.stringify(next) !== JSON.stringify(this.#current);
    this.#current = next;
    const headline = next.state === "Registered" ? next.state : `${next.state} (${next.reason})`;
    const level = next.state === "Refused" ? "warn" : "info";
    if (isNew) this.log[level](`${headline}: ${next.message}`, { key: this.fingerprint });
    const lines = [`Rollcall: ${headline}`, `  ${next.message}`, `  key ${this.fingerprint ?? "not made yet"}`];
    if (this.tpm !== undefined) lines.push(`  tpm ${this.tpm}`);
    // agetty expands backslash escapes in a banner.
    const text = lines.map((line) => `${line.replace(/[^ -~]|\\/g, "?")}\n`).join("");
    if (text === this.#shown) return;
    this.#shown = text;
    this.#write(text, (error) => this.log.warn(describeError(error)));
  }

  /** A state is reported only once, so a write that fails is repeated until it works or the state changes. */
  #write(text: string, onFailure?: (error: unknown) => void): void {
    clearTimeout(this.#rewrite);
    try {
      this.#disk.write(STATUS_FILE, text, 0o644);
    } catch (error) {
      onFailure?.(error);
      this.#rewrite = setTimeout(() => this.#write(text), REWRITE_AFTER_MS).unref();
    }
  }
}
