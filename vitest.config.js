import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.{js,ts}", "chaos/*.test.ts"],
    exclude: ["test/fixtures/**"],
    // Tests wait on real servers and containers. These limits catch a hang; they measure nothing.
    testTimeout: 120_000,
    hookTimeout: 300_000,
    // Twice the cores of CI, since the fault tests mostly wait for timeouts.
    maxWorkers: 4,
    maxConcurrency: 4,
  },
});
