import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/{unit,integration,boot}/**/*.test.ts"],
    // Each file starts its own control plane and waits for about half of its time, so four fill two cores.
    maxWorkers: 4,
    // The control plane's programs collect garbage less often, and keep no idle thread spinning for work.
    env: { GOGC: "400", GOMAXPROCS: "1" },
    testTimeout: 120_000,
    hookTimeout: 180_000,
  },
});
