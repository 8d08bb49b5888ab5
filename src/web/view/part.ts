import type { Part } from "./model.ts";

export function valueOf<T>(part: Part<T> | undefined): T | undefined {
  return part !== undefined && "value" in part ? part.value : undefined;
}

export function mapped<T, U>(part: Part<T>, change: (value: T) => U): Part<U> {
  return "value" in part ? { value: change(part.value) } : part;
}
