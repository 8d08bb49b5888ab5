import { basename } from "node:path";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** With no earlier run to go by, Vitest starts the largest files first. These are small, and take minutes. */
const SMALL_AND_SLOW = ["faults", "tpm", "web", "on-call", "linker", "walk-through", "docs", "packaging", "day-two"];

/** Starts the slow files first and the unit tests last, so that no core is idle at the end. */
class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const turn = ({ moduleId }: TestSpecification) => {
      if (moduleId.includes("/test/unit/")) return 2;
      return SMALL_AND_SLOW.includes(basename(moduleId, ".test.ts")) ? 0 : 1;
    };
    return (await super.sort(files)).toSorted((a, b) => turn(a) - turn(b));
  }
}

export default defineConfig({
  test: {
    include: ["test/{unit,integration,boot}/**/*.test.ts"],
    // Each file starts its own control plane and waits for about half of its time, so four fill two cores.
    maxWorkers: 4,
    // A worker keeps the modules that it has loaded for its next file.
    isolate: false,
    setupFiles: ["test/lab/support/after-each-file.ts"],
    sequence: { sequencer: SlowFirst },
    // The control plane's programs collect garbage less often, and keep no idle thread spinning for work.
    env: { GOGC: "400", GOMAXPROCS: "1" },
    testTimeout: 120_000,
    hookTimeout: 180_000,
  },
});
