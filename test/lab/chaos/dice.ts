import { createHash } from "node:crypto";

/** Random choices that follow from a seed. */
export class Dice {
  readonly #seed: string;
  #rolls = 0;

  constructor(seed: string) {
    this.#seed = seed;
  }

  /** From `least` up to, and without, `limit`. */
  between(least: number, limit: number): number {
    const digest = createHash("sha256").update(`${this.#seed} ${this.#rolls++}`).digest();
    return least + Math.floor((digest.readUInt32BE() / 2 ** 32) * (limit - least));
  }

  pick<T>(items: readonly T[]): T {
    return items[this.between(0, items.length)]!;
  }

  shuffle<T>(items: readonly T[]): T[] {
    const left = [...items];
    return items.map(() => left.splice(this.between(0, left.length), 1)[0]!);
  }
}
