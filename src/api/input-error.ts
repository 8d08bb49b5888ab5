/** Wrong usage or input, which exits with code 2. Carries every problem, so that one run shows them all. */
export class InputError extends Error {
  readonly problems: readonly string[];

  constructor(summary: string, problems: readonly string[] = [], options?: ErrorOptions) {
    super(summary, options);
    this.problems = problems;
  }
}
