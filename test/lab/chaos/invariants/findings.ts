const CHECKS = [
  "versions of Machines",
  "versions of Hosts",
  "versions of marked Nodes",
  "approved certificates",
  "admissions after a retirement",
  "refusals of blocked or retired keys",
  "writes with cut-off certificates",
  "power switches",
  "failovers",
  "decisions in the history",
] as const;
type Check = (typeof CHECKS)[number];

/** What the invariants found, and how much each of them looked at. */
export class Findings {
  readonly violations: string[] = [];
  readonly checked = Object.fromEntries(CHECKS.map((check) => [check, 0])) as Record<Check, number>;

  count(check: Check): void {
    this.checked[check]++;
  }

  /** It is printed at once, since a run may take hours. */
  fail(violation: string): void {
    this.violations.push(violation);
    console.error(`${new Date().toISOString()} ${violation}`);
  }
}
