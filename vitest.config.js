import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

/** Each takes minutes. Vitest, on a first run, goes by a file's size, and would leave one to run alone at the end. */
const SLOWEST = /(package\/installed|engines\/contract|trust\/cheats|e2e\/real-projects|chaos\/chaos)\.test/;

class SlowestFirst extends BaseSequencer {
  async sort(files) {
    const isSlow = ({ moduleId }) => Number(SLOWEST.test(moduleId));
    return (await super.sort(files)).sort((one, other) => isSlow(other) - isSlow(one));
  }
}

export default defineConfig({
  test: {
    include: ["test/**/*.test.{js,ts}", "chaos/*.test.ts"],
    exclude: ["test/fixtures/**"],
    // Tests wait on real servers and containers. These limits catch a hang; they measure nothing.
    // A test's stays under the 300 s of the `sleep` that stands for a process that must be killed.
    testTimeout: 240_000,
    hookTimeout: 300_000,
    // Twice the cores of CI, since the fault tests mostly wait for timeouts.
    maxWorkers: 4,
    maxConcurrency: 4,
    // No test mocks a module or a global, so each file need not load Pawl anew.
    isolate: false,
    sequence: { sequencer: SlowestFirst },
  },
});
