const MAX_WRONG_SERIALS = 5;
const GUESS_WINDOW_MS = 10 * 60_000;

/** Counts the distinct wrong serials tried for each name. One host that keeps trying its own serial counts once. */
export class SerialGuesses {
  readonly #wrong = new Map<string, Map<string, number>>();

  record(name: string, serial: string): void {
    const tried = this.#wrong.get(name) ?? new Map<string, number>();
    if (!tried.has(serial)) this.#wrong.set(name, tried.set(serial, performance.now()));
  }

  isSuspended(name: string): boolean {
    const tried = this.#wrong.get(name);
    for (const [serial, at] of tried ?? []) if (performance.now() - at > GUESS_WINDOW_MS) tried?.delete(serial);
    if (tried?.size === 0) this.#wrong.delete(name);
    return (tried?.size ?? 0) >= MAX_WRONG_SERIALS;
  }
}
