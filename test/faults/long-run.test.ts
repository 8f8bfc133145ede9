import { expect, it, onTestFinished } from "vitest";
import { Mirror } from "../../activities/git/mirror.ts";
import { connectTemporal } from "../../client/connection.ts";
import { stackStatus } from "../../infra/stack/stack.ts";
import { steerAcrossContinueAsNew } from "../histories/long-history.ts";
import { agent, byIteration, COMMIT, DONE, git, installation, outcomes } from "../support/pawl.ts";

const ITERATIONS = Number(process.env.LONG_RUN_ITERATIONS ?? 0);

const site = installation();

const appliedNotes = ({ timeline }) =>
  timeline.filter(({ state }) => state === "applied").flatMap(({ note }) => note ?? []);

/** The gate's output shrinks with each iteration, so the loop never looks stuck. */
const greenAt = (iteration) => ({
  maker: agent(`echo $((${iteration} - PAWL_ITERATION)) > left; ${COMMIT}`),
  gates: [{ kind: "tests-pass", command: 'seq "$(cat left)"; grep -qx 0 left' }],
  budget: { maxIterations: iteration },
});

it("continues as new without losing an edit, or its place", async () => {
  const temporal = await connectTemporal({}, (await stackStatus(site.home)).temporalAddress);
  onTestFinished(() => temporal.connection.close());
  const loop = await site.start({ maker: byIteration("exit 1", DONE), budget: { errorBackoffMs: "1h" } });
  const notes = await steerAcrossContinueAsNew(loop, temporal);
  await loop.steer({ budget: { errorBackoffMs: 1 } });
  const record = await loop.result();
  expect([outcomes(record), appliedNotes(record)]).toEqual([["error", "verified"], notes]);
});

it("packs the mirror as it goes, and loses no commit", async () => {
  const repo = site.repo();
  const record = await site.run({ repo, ...greenAt(26) });
  expect([record.stopReason, git(repo, "rev-list", "--count", `main..${record.branch}`)]).toEqual(["verified", "26"]);
  const { dir } = await Mirror.open(site.home, repo, site.env);
  git(dir, "fsck");
  // A commit, a tree and a file for each of the 24 iterations before the repack.
  expect(Number(/in-pack: (\d+)/.exec(git(dir, "count-objects", "-v"))[1])).toBeGreaterThanOrEqual(72);
});

// Too long for CI. Run it with LONG_RUN_ITERATIONS=1000.
it.runIf(ITERATIONS)("runs many iterations, steered in each", { timeout: ITERATIONS * 10_000 }, async () => {
  const loop = await site.start(greenAt(ITERATIONS));
  const notes = [];
  for await (const { type, n } of loop.events()) {
    if (type !== "iteration_ended" || (await loop.summary()).iteration > ITERATIONS - 5) continue;
    notes.push(`after ${n}`);
    await loop.steer({ note: notes.at(-1) });
  }
  const record = await loop.result();
  expect([record.stopReason, record.iterations.length, appliedNotes(record)]).toEqual(["verified", ITERATIONS, notes]);
});
