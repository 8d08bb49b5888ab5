import { join } from "node:path";
import { NODE_FLAGS } from "../../../src/install/manifests/controller.ts";
import { bundle } from "../cluster/rollcall.ts";

type Program = "agent" | "controller";

/** Which build each program is started from: that of release 0.1.0, until the upgrade reaches it. */
export class Programs {
  readonly upgraded = new Set<Program>();
  readonly #releaseFolder: string;

  constructor(releaseFolder: string) {
    this.#releaseFolder = releaseFolder;
  }

  command(program: Program): string[] {
    const file = this.upgraded.has(program) ? bundle(program) : join(this.#releaseFolder, `${program}.js`);
    return [process.execPath, ...(program === "controller" ? NODE_FLAGS : []), file];
  }
}
