import { isDeepStrictEqual } from "node:util";

/** The JSON merge patch (RFC 7386) from one object to another, or nothing if they would be stored alike. */
export function mergePatch(before: object | undefined, after: object): Record<string, unknown> | undefined {
  const [from, to] = [new Map<string, unknown>(Object.entries(before ?? {})), new Map(Object.entries(after))];
  const changes = [...new Set([...from.keys(), ...to.keys()])].flatMap((key) => {
    const [old, wanted]: unknown[] = [from.get(key), to.get(key)];
    if (isObject(old) && isObject(wanted)) {
      const nested = mergePatch(old, wanted);
      return nested === undefined ? [] : [[key, nested] as const];
    }
    return isDeepStrictEqual(old, wanted) ? [] : [[key, wanted ?? null] as const];
  });
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}

function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
