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
    // These catch a hang and measure nothing, so they leave room for a shared machine at a fraction of its speed.
    // They stay under the `sleep 3000` that stands for a process that must be killed.
    testTimeout: 1_200_000,
    hookTimeout: 1_200_000,
    // Enough to keep the two cores of CI busy while the fault tests wait. More only makes each test slower.
    maxWorkers: 4,
    maxConcurrency: 2,
    // No test mocks a module or a global, so each file need not load Pawl anew.
    isolate: false,
    sequence: { sequencer: SlowestFirst },
  },
});
