/** One line of `rollcall doctor`. */
export interface Check {
  readonly name: string;
  readonly state: "ok" | "warn" | "fail";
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
