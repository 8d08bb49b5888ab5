import { NAMELESS } from "../../registration/admission/nameless.ts";

const MAX_WRONG_SERIALS = 5;
const GUESS_WINDOW_MS = 10 * 60_000;
/** A few unlisted machines that ask all day must not use up the fleet's one allowance for nameless hosts anew. */
const NAMELESS_MEMORY_MS = 24 * 60 * 60_000;

/** Counts the distinct wrong serials tried for each name. One host that keeps trying its own serial counts once. */
export class SerialGuesses {
  readonly #wrong = new Map<string, Map<string, number>>();

  record(name: string, serial: string): void {
    const tried = this.#wrong.get(name) ?? new Map<string, number>();
    if (!tried.has(serial)) this.#wrong.set(name, tried.set(serial, performance.now()));
  }

  isSuspended(name: string, serial: string | undefined): boolean {
    const [now, memoryMs] = [performance.now(), name === NAMELESS ? NAMELESS_MEMORY_MS : GUESS_WINDOW_MS];
    const tried = this.#wrong.get(name);
    for (const [old, at] of tried ?? []) if (now - at > memoryMs) tried?.delete(old);
    if (tried?.size === 0) this.#wrong.delete(name);
    if (name === NAMELESS && tried?.has(serial ?? "")) return false;
    return [...(tried?.values() ?? [])].filter((at) => now - at <= GUESS_WINDOW_MS).length >= MAX_WRONG_SERIALS;
  }
}
