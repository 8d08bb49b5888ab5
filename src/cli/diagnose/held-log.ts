import type { Fields, Log } from "../../runtime/log.ts";

/** A log whose lines wait while the operator is being asked something, so that they do not bury the question. */
export class HeldLog implements Log {
  readonly #log: Log;
  #held: (() => void)[] | undefined;

  constructor(log: Log) {
    this.#log = log;
  }

  readonly error = this.#writer("error");
  readonly warn = this.#writer("warn");
  readonly info = this.#writer("info");

  async holdDuring<T>(question: () => Promise<T>): Promise<T> {
    const held: (() => void)[] = (this.#held = []);
    try {
      return await question();
    } finally {
      this.#held = undefined;
      for (const write of held) write();
    }
  }

  #writer(level: keyof Log): Log[keyof Log] {
    return (message: string, fields?: Fields) => {
      const write = () => this.#log[level](message, fields);
      if (this.#held === undefined) write();
      else this.#held.push(write);
    };
  }
}
