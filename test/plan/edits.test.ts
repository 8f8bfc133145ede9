import { describe, expect, test } from "vitest";
import { termsOfLoop } from "../../domain/plan/terms.ts";
import { named, planOf } from "./played.ts";

describe("edits", () => {
  test("a taken id is renumbered, and those added with it follow", () => {
    const run = planOf(named(1, "api"));
    const add = [{ id: 1, title: "x" }, { id: "api", title: "y", dependsOn: 1 }, { title: "z" }];
    expect(run.send("edit", { add }).added).toEqual(["2", "api-2", "3"]);
    expect(run.task("api-2").spec.dependsOn).toEqual(["2"]);
  });

  test("a bad edit changes nothing", () => {
    const run = planOf([{ id: "a" }, { id: "b", dependsOn: "a" }]);
    const before = JSON.stringify(run.plan.tasks);
    for (const edit of [
      { add: { title: "x" }, change: { id: "a", dependsOn: "b" } },
      { skip: "c" },
      { maxParallel: 0 },
      "skip",
      null,
    ]) {
      expect(run.send("edit", edit).problem).toBeTruthy();
    }
    expect(JSON.stringify(run.plan.tasks)).toBe(before);
  });

  test("an ended plan carries on when a done task gets new gates or a branch comes back, and not otherwise", () => {
    const after = (change) => {
      const run = planOf([{ id: "a", onFailure: "b" }, { id: "b" }])
        .end("a")
        .conclude();
      run.send("edit", { change: { id: "a", ...change } });
      return [run.plan.progress.end?.stopReason, run.having("in_progress")];
    };
    expect(after({ gates: { kind: "tests-pass", command: "npm test" } })).toEqual([undefined, ["a"]]);
    expect(after({ onFailure: [] })).toEqual([undefined, ["b"]]);
    expect(after({ title: "Do a", priority: 1 })).toEqual(["verified", []]);
  });

  test("the answer to a condition that was changed meanwhile counts for nothing", () => {
    const run = planOf([{ id: "a", condition: "true" }]);
    const asked = run.next;
    run.send("edit", { change: { id: "a", condition: "./may-deploy" } });
    run.next = asked;
    run.settle({ met: true, why: "" });
    expect([run.having("pending"), run.next.jobs]).toMatchObject([["a"], [{ job: "condition" }]]);
  });

  test("more slots are filled at once, and work added during the judgement voids it", () => {
    const run = planOf(named("a", "b", "c"));
    run.send("edit", { maxParallel: 3 });
    expect(run.having("in_progress")).toHaveLength(3);
    run.drain();
    expect(run.plan.progress.judgement.sha).toBe("c");
    run.send("edit", { add: { id: "d", title: "More" } });
    run.drain();
    expect(run.plan.progress.judgement.sha).toBe("d");
  });
});

const judgedBy = ({ plan }) => termsOfLoop(plan, plan.progress.judgement.loop.loopId);

describe("what a merge and the whole must pass", () => {
  test("the judgement runs the finished tasks' own command gates again, as optional ones", () => {
    const gates = (command) => [{ kind: "tests-pass", command }];
    const run = planOf(
      [
        { id: "a", gates: gates("check a") },
        { id: "b", gates: gates("check all") },
      ],
      { gates: gates("check all") },
    ).step();
    run.drain();
    const judged = judgedBy(run).gates;
    expect(judged.map(({ command, required }) => [command, required])).toEqual([
      ["check all", true],
      ["check a", false],
      [undefined, true],
    ]);
  });

  test("a finished task's held-out gate stays required, and the verifier hears of its assertions", () => {
    const gates = [
      { kind: "eval-script", command: "held/check", holdout: "held" },
      { kind: "agent-check", assertion: "It is teal." },
    ];
    const judged = judgedBy(planOf([{ id: "a", gates }]).end("a"));
    expect(judged.gates[0]).toMatchObject({ holdout: "held", required: true });
    expect(judged.context.verifier).toContain("a: It is teal.");
  });

  test("a gate that the owner adds after the tasks are done joins finalGates", () => {
    const run = planOf(named("a"), { finalGates: { kind: "tests-pass", command: "e2e" } })
      .end("a")
      .conclude();
    run.send("steer", { gates: [{ kind: "lint-clean", command: "lint" }] });
    expect(judgedBy(run).gates.map(({ command }) => command)).toEqual(["e2e", "lint", undefined]);
  });

  test.each([
    [{ kind: "tests-pass", command: "check b" }, "commands"],
    [{ kind: "agent-check", assertion: "B holds." }, "all"],
  ])("a clean merge is graded by %j and by the commands of what was merged meanwhile", (gate, gradeFirst) => {
    const tasks = [
      { id: "a", gates: { kind: "eval-script", command: "check a" } },
      { id: "b", gates: gate },
    ];
    const run = planOf(tasks, { maxParallel: 2 }).end("a");
    run.loops[run.task("b").loopId] = { status: "stopped", end: { stopReason: "verified", sha: "b" } };
    run.step().settle({ head: "a", merged: "b", prepared: { onto: "a", sha: "ab", branch: "m", conflicts: [] } });
    expect(termsOfLoop(run.plan, run.task("b").work.loop.loopId)).toMatchObject({
      startSha: "ab",
      gradeFirst,
      gates: [gate, { command: "check a" }, { kind: "verifier-approves" }],
    });
  });
});
