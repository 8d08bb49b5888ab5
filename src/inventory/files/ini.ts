/** Ansible's INI form. It is not the INI that libraries read: a host's line is split as a shell would split it. */
import { split } from "shlex";
import { InputError } from "../../api/input-error.ts";
import { occursMoreThan } from "../../text/limits.ts";
import type { Mapping } from "../../text/yaml.ts";
import { ansibleListing } from "./ansible.ts";
import { type Listing, MAX_CELLS, MAX_RECORDS, type Request, tooMany } from "./listing.ts";

interface Group {
  readonly hosts: Mapping[];
  readonly children: string[];
  readonly vars: Record<string, string>;
}

export const INI_SECTION = /^[ \t]*\[([\w.-]+)(?::(vars|children|hosts))?\][ \t]*(?:[#;].*)?$/m;
const MAX_LINES = 4 * MAX_RECORDS;

export function readIni(text: string, { file }: Request): Listing {
  if (occursMoreThan(MAX_LINES, /\r\n?|\n/g, text)) throw tooMany(file, MAX_LINES, "lines");
  if (occursMoreThan(MAX_CELLS / 4, /\S+/g, text)) throw tooMany(file, MAX_CELLS / 4, "values");
  const groups = new Map<string, Group>();
  let [name, part] = ["ungrouped", "hosts"];
  for (const [index, untrimmed] of text.split(/\r\n?|\n/).entries()) {
    const line = untrimmed.trim();
    if (/^([#;]|$)/.test(line)) continue;
    const section = INI_SECTION.exec(line);
    if (section) [, name = "", part = "hosts"] = section;
    const group = groups.get(name) ?? { hosts: [], children: [], vars: {} };
    groups.set(name, group);
    if (section) continue;
    try {
      if (part === "vars") Object.assign(group.vars, variablesOf([line]));
      else {
        const [first = "", ...rest] = wordsOf(line);
        if (part === "children") group.children.push(first);
        else if (first.includes("=")) throw new Error("a variable stands where a host should");
        else group.hosts.push({ [first]: variablesOf(rest) });
      }
    } catch {
      // The line is not quoted, because it may hold a password.
      const expected = part === "vars" ? "key=value" : "a name, then key=value pairs, with every quote closed";
      throw new InputError(`${file} is not a valid Ansible inventory: line ${index + 1} must be ${expected}`);
    }
  }
  return ansibleListing({ all: { children: Object.fromEntries(groups) } }, file, "INI");
}

/** The words up to a comment, which starts at the first "#" that follows a space and is not inside quotes. */
function wordsOf(line: string): string[] {
  const comment = [...line.matchAll(/'[^']*'|"[^"]*"|\s#/g)].find(([piece]) => piece.endsWith("#"));
  return split(line.slice(0, comment?.index));
}

function variablesOf(pairs: readonly string[]): Record<string, string> {
  return Object.fromEntries(
    pairs.map((pair) => {
      const at = pair.indexOf("=");
      if (at < 1) throw new Error("no key");
      return [
        pair.slice(0, at).trim(),
        pair
          .slice(at + 1)
          .trim()
          .replace(/^(["'])(.*)\1$/, "$2"),
      ];
    }),
  );
}
