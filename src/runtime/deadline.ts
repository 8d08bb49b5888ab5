/** Node's timers overflow past this, which is almost 25 days, and would then fire at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * Aborts after the given time, or when one of the other signals does. It keeps no process alive.
 * `AbortSignal.timeout` will not do: inside `AbortSignal.any`, Node 20 collects it as garbage and it never fires.
 */
export function deadline(ms: number, ...others: AbortSignal[]): AbortSignal {
  const expiry = new AbortController();
  setTimeout(() => expiry.abort(), Math.min(ms, LONGEST_TIMER_MS)).unref();
  return AbortSignal.any([expiry.signal, ...others]);
}

/** The work's result, or `undefined` once the signal aborts. The work itself is not stopped. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const giveUp = () => resolve(undefined);
    if (signal.aborted) giveUp();
    signal.addEventListener("abort", giveUp);
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", giveUp));
  });
}
