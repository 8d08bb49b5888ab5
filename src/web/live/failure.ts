import { InputError } from "../../api/input-error.ts";
import { hasStatus } from "../../kube/api-error.ts";
import { describeError } from "../../runtime/text.ts";
import type { Failure, Part } from "../view/model.ts";

/** The user has no right to what the page asked for. */
export class NotAllowed extends Error {}

export function failureOf(error: unknown): Failure {
  const problems = error instanceof InputError ? error.problems : [];
  return { message: describeError(error), problems, isForbidden: isForbidden(error) };
}

function isForbidden(error: unknown): boolean {
  if (error instanceof NotAllowed || hasStatus(error, 403)) return true;
  return error instanceof Error && isForbidden(error.cause);
}

export async function partOf<T>(read: () => T | Promise<T>): Promise<Part<T>> {
  try {
    return { value: await read() };
  } catch (error) {
    return { failure: failureOf(error) };
  }
}
