/** Keeps control codes, line breaks and direction overrides from reaching a terminal. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, "?");
}

/** One line for an error and its causes, outermost first. */
export function describeError(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // A connection that fails on every address of a name is an AggregateError with no message of its own.
  const cause: unknown = error instanceof AggregateError ? error.errors[0] : error.cause;
  const own = error.message.split("\n", 1)[0] ?? "";
  return [own, cause === undefined ? "" : describeError(cause)].filter(Boolean).join(": ");
}

export function errorCode(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  return "code" in error && typeof error.code === "string" ? error.code : errorCode(error.cause);
}
