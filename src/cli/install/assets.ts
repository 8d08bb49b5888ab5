/** What the CLI ships to clusters. */
import { readFileSync } from "node:fs";
import { join } from "node:path";

export interface Assets {
  readonly agent: string;
  readonly controller: string;
  readonly templates: typeof TEMPLATES;
}

declare const ROLLCALL_TEMPLATES: Readonly<Record<string, string>>;

/** Every file of `systemd/` and `machineconfig/`, by its path in the repository. The build embeds them. */
export const TEMPLATES = ROLLCALL_TEMPLATES;

/** The bundles lie beside the CLI's own, so that only the commands that ship them pay for reading them. */
export function readAssets(): Assets {
  const read = (name: string) => readFileSync(join(__dirname, `${name}.js`), "utf8");
  return { agent: read("agent"), controller: read("controller"), templates: TEMPLATES };
}
