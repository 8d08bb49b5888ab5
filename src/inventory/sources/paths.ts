/** Finding a field by a dotted path, however the file spells its name. */
import { isMapping, type Mapping } from "../../text/yaml.ts";
import { bareWord } from "./columns.ts";

export function isEmpty(value: unknown): boolean {
  return value === undefined || value === null || value === "";
}

export function keyIn(fields: Mapping, name: string): string | undefined {
  if (Object.hasOwn(fields, name)) return name;
  // A heading in another script has no bare word, and must be given as it is.
  const bare = bareWord(name);
  return bare === "" ? undefined : Object.keys(fields).find((key) => bareWord(key) === bare);
}

/** The path as steps, the first of them as these fields spell it. A heading may have dots of its own. */
export function stepsIn(fields: Mapping, path: string): string[] | undefined {
  const whole = keyIn(fields, path);
  if (whole !== undefined) return [whole];
  const [first = "", ...rest] = path.split(".");
  const key = keyIn(fields, first);
  return key === undefined ? undefined : [key, ...rest];
}

/** In a list, a number is a place, counted from 0. Any other step goes to the first item that has a value there. */
export function valueAt(value: unknown, steps: readonly string[]): unknown {
  const [step, ...rest] = steps;
  if (step === undefined) return value;
  if (Array.isArray(value)) {
    if (/^\d+$/.test(step)) return valueAt(value[Number(step)], rest);
    return value.map((item) => valueAt(item, steps)).find((found) => !isEmpty(found));
  }
  const key = isMapping(value) ? keyIn(value, step) : undefined;
  return key === undefined ? undefined : valueAt((value as Mapping)[key], rest);
}
