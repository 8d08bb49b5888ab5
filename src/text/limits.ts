/** Checks that keep a small or dense file from costing gigabytes. The parsers have no such limits of their own. */
import { InputError } from "../api/input-error.ts";

const MAX_YAML_VALUES = 2_000_000;
/** Every key, value and document comes with one of these. Quoted text may hold more, so the count errs upwards. */
const YAML_INDICATOR = /[,[{]|[-?:]\s|["'\]}]:|^\.\.\./gm;

const MAX_DEPTH = 100;
/** What a value counts for besides its text, in characters. */
const VALUE_SIZE = 4;
const ALIAS_ALLOWANCE = 16 * 1024 * 1024;

/** `pattern` must be global. It stops looking at the limit. */
export function occursMoreThan(limit: number, pattern: RegExp, text: string): boolean {
  const search = new RegExp(pattern);
  let count = 0;
  while (count <= limit && search.test(text)) count++;
  return count > limit;
}

/** For YAML or JSON, before it is parsed. */
export function refuseTooManyValues(text: string, file: string): void {
  if (occursMoreThan(MAX_YAML_VALUES, YAML_INDICATOR, text)) {
    throw new InputError(`${file} has more than ${MAX_YAML_VALUES} values, which is too many to read`);
  }
}

/** The parser shares what an alias names, so a few lines can stand for more than anything could print or compare. */
export function refuseAliasBomb(parsed: unknown, text: string, file: string): void {
  let room = 2 * text.length + ALIAS_ALLOWANCE;
  function fits(value: unknown, depth: number): boolean {
    room -= VALUE_SIZE + (typeof value === "string" ? value.length : 0);
    if (room < 0 || depth > MAX_DEPTH + 1) return false;
    if (typeof value !== "object" || value === null) return true;
    const parts: unknown[] = Array.isArray(value) ? value : Object.entries(value).flat();
    return parts.every((part) => fits(part, depth + 1));
  }
  if (text.includes("*") && !fits(parsed, 0)) {
    throw new InputError(`${file} has YAML aliases (*name) that expand to far more than the file holds`);
  }
}
