/** Attempts to join until one succeeds, and says in one line why the last did not. */
import { ApiError, UnreachableError } from "../../src/kube/api-error.ts";
import { backoffMs, sleep } from "../../src/runtime/backoff.ts";
import { describeError, errorCode } from "../../src/runtime/text.ts";
import { discoverFacts } from "../discover/facts.ts";
import type { Disk } from "../host/disk.ts";
import { readKubeletCertificate } from "../host/kubelet-files.ts";
import { SetupError, type State } from "../host/progress.ts";
import { type Attempt, StartOver } from "./attempt.ts";
import { type Afterwards, join, type Registration } from "./join.ts";

export interface RegisterOptions extends Attempt {
  /** Throw a SetupError instead of waiting for somebody to mend it. */
  readonly failFast?: boolean;
  readonly afterwards?: Afterwards;
}

const RETRY = { firstMs: 200, maxMs: 15_000 };
/** An attempt that lasted this long was waiting, not failing, so the next need not hold back. */
const PATIENT_ATTEMPT_MS = 2000;
const LOOK_FOR_CHANGE_EVERY_MS = 2000;

/** Resolves with nothing if the signal aborts first. */
export async function register(options: RegisterOptions): Promise<Registration | undefined> {
  const { disk, progress, tpm, signal } = options;
  for (let failures = 0; !signal.aborted; failures++) {
    const began = performance.now();
    const change = watchForChange(disk, () => progress.current?.state === "Refused");
    try {
      return await join({ disk, progress, tpm, signal: AbortSignal.any([signal, change.signal]) }, options.afterwards);
    } catch (error) {
      const wasInterrupted = signal.aborted || change.signal.aborted;
      if (error instanceof StartOver || wasInterrupted) {
        if (performance.now() - began > PATIENT_ATTEMPT_MS) failures = 0;
      } else {
        progress.report(stateAfter(error));
        if (options.failFast && error instanceof SetupError) throw error;
      }
    } finally {
      change.stop();
    }
    await sleep(backoffMs(failures, RETRY), signal);
  }
  return undefined;
}

/** A refusal may be about a name, an address or a credential that the host no longer has. */
function watchForChange(disk: Disk, isRefused: () => boolean): { signal: AbortSignal; stop: () => void } {
  const changed = new AbortController();
  const look = async () => {
    try {
      return JSON.stringify([await discoverFacts(disk), readKubeletCertificate(disk, "client")?.expiresAt]);
    } catch (error) {
      return describeError(error);
    }
  };
  const before = look();
  const compare = async () => isRefused() && (await look()) !== (await before) && changed.abort();
  const timer = setInterval(() => void compare(), LOOK_FOR_CHANGE_EVERY_MS);
  return { signal: changed.signal, stop: () => clearInterval(timer) };
}

function stateAfter(error: unknown): State {
  const message = describeError(error);
  if (error instanceof SetupError) return { state: "Waiting", reason: error.reason, message };
  const code = errorCode(error);
  if (code === "CERT_NOT_YET_VALID" || code === "CERT_HAS_EXPIRED") {
    const clock = `${new Date().toISOString().slice(0, 16)}Z`;
    return {
      state: "Waiting",
      reason: "ClockWrong",
      message: `${message}: check this host's clock, which says ${clock}`,
    };
  }
  if (error instanceof ApiError) {
    const hint = error.status === 403 || error.status === 404 ? ": is Rollcall installed in this cluster?" : "";
    return { state: "Waiting", reason: "APIError", message: message + hint };
  }
  return { state: "Waiting", reason: error instanceof UnreachableError ? "APIUnreachable" : "HostError", message };
}
