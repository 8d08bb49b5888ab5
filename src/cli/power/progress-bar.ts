const WIDTH = 30;

/** One line on standard error, and only on a terminal. */
export class ProgressBar {
  readonly #total: number;
  readonly #noun: string;
  #done = 0;
  #isShown = false;

  constructor(total: number, noun: string) {
    this.#total = total;
    this.#noun = noun;
  }

  advance(): void {
    this.#done++;
    if (this.#isShown) this.show();
  }

  show(): void {
    this.#isShown = true;
    const bar = "#".repeat(Math.floor((WIDTH * this.#done) / this.#total)).padEnd(WIDTH, "-");
    this.#draw(`[${bar}] ${this.#done}/${this.#total} ${this.#noun}`);
  }

  /** Frees the line for other text. */
  hide(): void {
    this.#isShown = false;
    this.#draw("");
  }

  #draw(line: string): void {
    const { stderr } = process;
    if (!stderr.isTTY) return;
    stderr.cursorTo(0);
    stderr.write(line.slice(0, (stderr.columns || 80) - 1));
    stderr.clearLine(1);
  }
}
