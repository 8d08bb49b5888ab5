import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../../api/input-error.ts";
import { FILE_HEADER, FILE_PREFIX } from "../../install/plan/rendered-files.ts";

/** Makes our files in the folder exactly these, and gives the names of those that it removed. */
export function replaceRenderedFiles(folder: string, files: ReadonlyMap<string, string>): string[] {
  mkdirSync(folder, { recursive: true });
  const entries = readdirSync(folder, { withFileTypes: true }).filter(({ name }) => name.startsWith(FILE_PREFIX));
  const ours = new Map<string, string>();
  for (const entry of entries) {
    const text = entry.isFile() && entry.name.endsWith(".yaml") ? readFileSync(join(folder, entry.name), "utf8") : "";
    if (text.startsWith(FILE_HEADER)) ours.set(entry.name, text);
  }
  const inTheWay = entries.map(({ name }) => name).filter((name) => files.has(name) && !ours.has(name));
  if (inTheWay.length > 0) {
    throw new InputError(`${folder} has files of these names that render did not write: move them away`, inTheWay);
  }

  for (const [name, text] of files) if (ours.get(name) !== text) writeFileSync(join(folder, name), text);
  const stale = [...ours.keys()].filter((name) => !files.has(name));
  for (const name of stale) rmSync(join(folder, name));
  return stale;
}
