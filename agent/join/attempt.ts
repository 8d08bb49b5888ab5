import type { Disk } from "../host/disk.ts";
import type { Progress } from "../host/progress.ts";
import type { HostTpm } from "../tpm/host-tpm.ts";

/** What each step of one attempt to register is given. */
export interface Attempt {
  readonly disk: Disk;
  readonly progress: Progress;
  readonly tpm: HostTpm;
  /** Aborts when the agent stops or its time is up, and when the host has changed under the attempt. */
  readonly signal: AbortSignal;
}

/** The attempt led nowhere, through no fault. What it waits for has been reported, and the next may do better. */
export class StartOver extends Error {}
