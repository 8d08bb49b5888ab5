/** One line of `rollcall doctor`. */
export interface Check {
  readonly name: string;
  readonly state: "ok" | "warn" | "fail" | "skipped";
  /** What was found to be well, or else what to do. */
  readonly message: string;
  readonly problems: readonly string[];
}

export function check(
  name: string,
  level: "warn" | "fail",
  problems: readonly string[],
  well: string,
  remedy: string,
): Check {
  return problems.length === 0
    ? { name, state: "ok", message: well, problems }
    : { name, state: level, message: remedy, problems };
}

/** `seen` is what the check looked at, or nothing if that was forbidden. It then cannot say that all is well. */
export function given(seen: unknown, right: string, made: Check): Check {
  if (seen !== undefined || made.state !== "ok") return made;
  return { ...made, state: "skipped", message: `not checked, since you may not ${right}` };
}
