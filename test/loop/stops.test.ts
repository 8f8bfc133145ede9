import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { isRunning } from "../support/agents.ts";
import { eventually } from "../support/patience.ts";
import {
  agent,
  byIteration,
  COMMIT,
  GATES,
  git,
  hears,
  installation,
  NEW_WORK,
  outcomes,
  says,
  spends,
  verdict,
} from "../support/pawl.ts";

const site = installation();

describe.concurrent("a loop stops", () => {
  it("verified, after a red gate and a verifier's rejection, with every iteration in the record", async () => {
    const repo = site.repo();
    const main = git(repo, "rev-parse", "main");
    const record = await site.run({
      repo,
      gates: [{ kind: "tests-pass", command: "test -f done.txt || { echo 'done.txt is missing'; exit 7; }" }],
      maker: byIteration(`${spends(0.25)}; ${NEW_WORK}`, `touch done.txt && ${COMMIT}`, NEW_WORK),
      verifier: byIteration(
        "exit 1",
        says("report_verdict", verdict(GATES, false)),
        `${spends(0.5)}; ${says("report_verdict", verdict(GATES))}`,
      ),
    });

    expect(outcomes(record)).toEqual(["red", "red", "verified"]);
    expect(record).toMatchObject({ status: "stopped", stopReason: "verified", costUsd: 0.75, pullRequestUrl: null });
    const [first, second, third] = record.iterations;
    expect(first).toMatchObject({
      costUsd: 0.25,
      verdict: null,
      gates: [{ passed: false, exitCode: 7, output: "done.txt is missing\n" }],
    });
    expect(second.brief).toContain("Add done.txt.");
    expect(second.brief).toContain("exited 7");
    expect(third.brief).toContain("The edge case is unhandled.");
    expect(third.brief).toContain("README.md:1");
    expect(third.gates.map(({ kind, passed, evidence }) => [kind, passed, evidence])).toEqual([
      ["tests-pass", true, "It ran."],
      ["verifier-approves", true, "I read the change."],
    ]);
    expect(third.recheck).toMatchObject([{ passed: true }]);
    expect(new Set(record.iterations.map(({ fingerprint }) => fingerprint.diff)).size).toBe(3);

    expect(git(repo, "rev-parse", record.branch)).toBe(record.sha);
    expect(git(repo, "rev-list", "--reverse", `main..${record.branch}`).split("\n")).toEqual(
      record.iterations.map(({ sha }) => sha),
    );
    expect(git(repo, "rev-parse", "main")).toBe(main);
    expect(readdirSync(repo).sort()).toEqual([".git", "README.md"]);
    expect(record.reason).toContain(record.branch);
  });

  it("budget_exhausted at the iteration cap, without replanning for an iteration that will not come", async () => {
    const record = await site.run({ maker: agent("true"), verifier: agent(spends(1)), budget: { maxIterations: 2 } });
    expect(outcomes(record)).toEqual(["red", "red"]);
    expect(record).toMatchObject({
      stopReason: "budget_exhausted",
      costUsd: 0,
      reason: expect.stringContaining("maxIterations"),
    });
  });

  it("budget_exhausted once the total is spent", async () => {
    const record = await site.run({ maker: agent(`${spends(1)}; ${NEW_WORK}`), budget: { maxCostUsdTotal: 2 } });
    expect(outcomes(record)).toEqual(["red", "red"]);
    expect(record).toMatchObject({
      stopReason: "budget_exhausted",
      costUsd: 2,
      reason: expect.stringContaining("maxCostUsdTotal"),
    });
  });

  it("budget_exhausted by killing a maker that crosses its cap, and pushes what it had committed", async () => {
    const repo = site.repo();
    const marks = site.folder();
    const record = await site.run({
      repo,
      maker: agent(
        `${NEW_WORK}; setsid sleep 3000 & echo $! > ${marks}/pid; ${spends(0.6)}; ${spends(0.6)}; sleep 60; touch ${marks}/survived`,
      ),
      budget: { maxCostUsdPerIteration: 1 },
    });
    expect(record).toMatchObject({
      stopReason: "budget_exhausted",
      costUsd: 1.2,
      iterations: [{ outcome: "halted", gates: [] }],
    });
    expect(git(repo, "show", `${record.branch}:file-1.txt`)).toBe("1");
    expect(existsSync(join(marks, "survived"))).toBe(false);
    expect(isRunning(readFileSync(join(marks, "pid"), "utf8").trim())).toBe(false);
  });

  it("budget_exhausted when a rejection takes a red iteration past its cap", async () => {
    const record = await site.run({
      verifier: agent(`${says("report_verdict", verdict(GATES, false))}${spends(3)}`),
      budget: { maxCostUsdPerIteration: 2 },
    });
    expect(record).toMatchObject({ stopReason: "budget_exhausted", costUsd: 3, iteration: 1 });
  });

  it("no_progress on the second repeat in a row, having replanned after the first", async () => {
    const record = await site.run({
      maker: agent(`echo "wrong" > a.js; echo "// attempt $PAWL_ITERATION" >> a.js; ${COMMIT}`),
      verifier: agent(
        `[ $PAWL_ROLE = replanner ] && ${says("report_replan", { approach: "Read the gate first.", hypotheses: ["Wrong file."] })}`,
      ),
    });
    expect(record.stopReason).toBe("no_progress");
    expect(record.iterations.map(({ repeat, replan }) => [repeat, replan?.approach])).toEqual([
      [false, undefined],
      [true, "Read the gate first."],
      [true, undefined],
    ]);
    expect(record.iterations[1].brief).not.toContain("Read the gate first.");
    expect(record.iterations[2].brief).toContain("Read the gate first.");
  });

  it("no_progress when attempts go A, B, A, B, even though the replanner fails", async () => {
    const record = await site.run({
      maker: agent(`echo $((PAWL_ITERATION % 2)) > a.txt; ${COMMIT}`),
      verifier: agent("exit 1"),
    });
    expect(record.stopReason).toBe("no_progress");
    expect(record.iterations.map(({ repeat }) => repeat)).toEqual([false, false, true, true]);
  });

  it("circuit_broken after three errors in a row, a graded iteration having reset the count", async () => {
    const crash = "echo 'out of cheese' >&2; exit 3";
    const record = await site.run({ maker: byIteration(crash, crash, NEW_WORK, crash) });
    expect(outcomes(record)).toEqual(["error", "error", "red", "error", "error", "error"]);
    expect(record).toMatchObject({ stopReason: "circuit_broken", reason: expect.stringContaining("out of cheese") });
  });

  it("error when install fails on the base, before any agent has run", async () => {
    const record = await site.run({
      maker: agent(spends(1)),
      devbox: { install: "echo 'no such package' >&2; exit 1" },
    });
    expect(record).toMatchObject({
      stopReason: "error",
      costUsd: 0,
      reason: expect.stringContaining("no such package"),
    });
  });

  const stuck = "sleep 3000 & echo $! > MARKS/pid; wait";
  // Replanning ends by itself after five minutes, so a longer limit would pass a cancel that kills nothing.
  it.for([
    ["install", (hang) => ({ devbox: { install: hang } })],
    ["the maker's turn", (hang) => ({ maker: agent(hang) })],
    ["a gate", (hang) => ({ gates: [{ kind: "tests-pass", command: hang }] })],
    ["the verifier's turn", (hang) => ({ verifier: agent(hang) })],
    ["replanning", (hang) => ({ maker: agent("true"), verifier: agent(hang) })],
  ])("user_cancelled during %s, killing what ran", { timeout: 240_000 }, async ([, specWith]) => {
    const marks = site.folder();
    const loop = await site.start(specWith(stuck.replace("MARKS", marks)));
    await eventually(() => expect(readFileSync(join(marks, "pid"), "utf8")).toMatch(/\d+\n/));
    expect(await loop.cancel()).toMatchObject({ status: "stopped", stopReason: "user_cancelled" });
    expect(isRunning(readFileSync(join(marks, "pid"), "utf8").trim())).toBe(false);
    expect(outcomes(await loop.record())).not.toContain(null);
  });

  it("user_cancelled with the maker's commits pushed and its uncommitted work saved", async () => {
    const repo = site.repo();
    const loop = await site.start({ repo, maker: agent(`${NEW_WORK}; echo half > draft.txt; echo ready; sleep 3000`) });
    await hears(loop, "ready");
    const { branch, reason } = await loop.cancel();
    expect(git(repo, "show", `${branch}:file-1.txt`)).toBe("1");
    const [, commit, mirror] = /saved as commit (\w+) in (.+)\.$/m.exec(reason);
    expect(git(mirror, "show", `${commit}:draft.txt`)).toBe("half");
  });
});

it("leaves no box behind, whatever the stop", () => {
  expect(readdirSync(join(site.home, "boxes"))).toEqual([]);
});
