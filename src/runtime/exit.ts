export const EXIT = { done: 0, failed: 1, usage: 2, waiting: 3 } as const;

/** An environment variable has a value that we cannot use. It counts as wrong usage. */
export class SettingError extends Error {}

/** Aborts at the first SIGTERM or SIGINT. A second one ends the process at once. */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  for (const name of ["SIGTERM", "SIGINT"]) process.once(name, () => controller.abort());
  return controller.signal;
}

const INTERRUPTIONS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

/** Calls `cleanUp` when the work ends, or before a signal ends the process in the middle of it. */
export async function withCleanUp<T>(work: () => Promise<T>, cleanUp: (isInterrupted: boolean) => void): Promise<T> {
  const finish = (isInterrupted: boolean) => {
    try {
      cleanUp(isInterrupted);
    } finally {
      for (const name of INTERRUPTIONS) process.off(name, interrupt);
    }
  };
  // Dying of the signal itself is what tells a shell to stop its loop too.
  const interrupt = (name: NodeJS.Signals) => {
    finish(true);
    process.kill(process.pid, name);
  };
  for (const name of INTERRUPTIONS) process.on(name, interrupt);
  try {
    return await work();
  } finally {
    finish(false);
  }
}
