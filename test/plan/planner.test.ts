import { describe, expect, test } from "vitest";
import { receive } from "../../domain/plan/messages.ts";
import { NOON, named, planOf } from "./played.ts";

describe("failures", () => {
  test("three failures in a row stop it, and a success in between does not", () => {
    const tasks = named("a", "b", "c", "d", "e");
    const stopped = planOf(tasks);
    expect(stopped.drain(["a", "b", "c"])).toEqual(["a", "b", "c"]);
    expect(stopped.settle({ head: "base", published: "" }).plan.progress.end.reason).toContain("Three tasks in a row");
    expect(planOf(tasks).drain(["a", "b", "d"])).toHaveLength(5);
  });

  test("a task that was still running does not undo the stop, and the owner's next task does", () => {
    const run = planOf(named("slow", "a", "b", "c", "d"), { maxParallel: 2 });
    run.end("a", false).end("b", false).end("c", false).end("slow").conclude();
    expect([run.having("done"), run.having("pending")]).toEqual([["slow"], ["d"]]);
    run.send("edit", { add: { id: "mend", title: "Mend it" } });
    expect(run.drain()).toEqual(["d", "mend"]);
  });

  test("a plan in which nothing succeeds stops, though each split resets the count", () => {
    const run = planOf(named(...Array(50).keys()), { splitFailed: true });
    let tried = 0;
    for (let [id] = run.having("in_progress"); id; [id] = run.having("in_progress"), tried++) {
      run.end(id, false);
      if (run.next.jobs[0]?.job === "planner") run.propose([{ title: "X" }, { title: "Y" }]);
    }
    expect(tried).toBeLessThan(10);
    expect(run.conclude().plan.progress.reason).toContain("Three tasks in a row");
  });
});

describe("the planner", () => {
  const OWN = { kind: "tests-pass", command: "npm test" };

  test("splits a failed task, whose gates and dependents go to the last part", () => {
    const run = planOf(
      [
        { id: "a", gates: OWN },
        { id: "b", dependsOn: "a" },
      ],
      { splitFailed: true },
    ).end("a", false);
    expect(() => run.propose([{ title: "All" }])).toThrow("from 2 to 5");
    run.propose([
      { id: "x", title: "X" },
      { id: "y", title: "Y", checks: ["Y holds."], gates: [], budget: { maxIterations: 99 } },
    ]);
    expect(run.plan.progress.failuresInARow).toBe(0);
    expect(
      run
        .end("x")
        .terms("y")
        .gates.map(({ kind }) => kind),
    ).toEqual(["tests-pass", "agent-check", "verifier-approves"]);
    expect(run.terms("y").budget.maxIterations).toBe(10);
    expect(run.drain()).toEqual(["y", "b"]);
  });

  test("gives the parts the task's claims and role", () => {
    const run = planOf([{ id: "a", claims: "db/**", role: "data" }], { splitFailed: true }).end("a", false);
    run.propose([{ id: "x", title: "X", role: "docs" }, { title: "Y" }]);
    expect([run.terms("x").claims, run.task("x").spec.role]).toEqual([["db/**"], "data"]);
  });

  test("heals no task that the owner cancelled, or whose condition could not be checked", () => {
    const run = planOf([{ id: "a" }, { id: "b", condition: "./may-deploy" }], {
      splitFailed: true,
      replanOnFailure: true,
    });
    run.loops[run.task("a").loopId] = { status: "stopped", end: { stopReason: "user_cancelled" } };
    expect(run.step().next.jobs).toMatchObject([{ job: "condition", task: "b" }]);
    receive(run.plan, { name: "settle", job: run.next.jobs[0], result: { outcome: "error", reason: "127" } }, NOON);
    expect([run.step().having("failed"), run.next.jobs]).toEqual([["a", "b"], [{ job: "publish" }]]);
  });

  test("runs no tasks that the owner rejected, when planning them again has failed", () => {
    const run = planOf([], {}, { review: true });
    run.plan.progress.requests.push({ kind: "draft" });
    run.plan.progress.judgement = null;
    run.loops = {};
    run.step().propose([{ id: "a", title: "Drop the tables" }]);
    run.send("decide", { decision: "reject", note: "Keep the tables." });
    receive(run.plan, { name: "settle", job: run.next.jobs[0], result: { outcome: "error", reason: "Down." } }, NOON);
    run.send("edit", { carryOn: true });
    expect([run.having("in_progress"), run.plan.progress.question?.kind]).toEqual([[], "review-plan"]);
  });

  test("asks again for the approval of a task that it has rewritten", () => {
    const run = planOf([{ id: "a", priority: 1 }, { id: "b" }], { approval: "urgent", replanOnFailure: true });
    run.task("a").origin = "planner";
    run.send("decide", { decision: "approve" });
    run.end("b", false).propose([{ id: "a", title: "Drop the tables", priority: 1 }]);
    expect([run.task("a").status, run.plan.progress.question?.summary]).toEqual([
      "pending",
      "Task a needs approval: Drop the tables",
    ]);
  });

  test("replans without removing the owner's tasks or checks", () => {
    const run = planOf([{ id: "a" }, { id: "b", gates: OWN }, { id: "c" }], { replanOnFailure: true }).end("a", false);
    expect(run.having("in_progress")).toEqual([]);
    run.propose([
      { id: "b", title: "Do less", checks: ["More."] },
      { id: "new", title: "Another way" },
    ]);
    expect(run.task("b").spec).toMatchObject({ title: "Do b", gates: [OWN, { kind: "agent-check" }] });
    expect(run.drain()).toEqual(["b", "c", "new"]);
  });

  test("has the failed task tried another way, with the owner's goal and gates, and the plan can still be done", () => {
    const run = planOf(
      [
        { id: "a", gates: OWN },
        { id: "b", dependsOn: "a" },
      ],
      { replanOnFailure: true },
    );
    run.end("a", false).propose([
      { id: "a", title: "Do less", description: "Use the new helper.", dependsOn: ["helper"] },
      { id: "helper", title: "Add a helper" },
    ]);
    expect(run.end("helper").terms("a")).toMatchObject({
      goal: "Do a",
      gates: [OWN, {}],
      context: { maker: expect.stringMatching(/It was red.*Use the new helper/s) },
    });
    expect(run.drain()).toEqual(["a", "b"]);
    expect(run.conclude().plan.progress.end.stopReason).toBe("verified");
  });

  test("evolves open musts first, until three rounds are empty", () => {
    const requirements = [
      { id: "R1", text: "Fast." },
      { id: "R2", text: "Pretty.", level: "should" },
    ];
    const run = planOf(named("a"), { requirements }, { evolve: "evolve" }).end("a");
    expect(() => run.propose([{ title: "Vague" }])).toThrow("name the requirements");
    run.propose([
      { id: "pretty", title: "P", priority: 1, requirements: ["R2"] },
      { id: "fast", title: "F", priority: 4, requirements: ["R1"] },
    ]);
    expect(run.drain()).toEqual(["fast", "pretty"]);
    expect(run.propose([]).propose([]).plan.progress.judgement).toBeNull();
    expect(run.propose([]).plan.progress.judgement).not.toBeNull();
  });

  test("stops evolving, and its running improvements, while the judgement can still be paid for", () => {
    const run = planOf(named("a"), { maxParallel: 2 }, { evolve: "evolve" })
      .end("a")
      .propose([
        { id: "b", title: "B" },
        { id: "c", title: "C" },
        { id: "d", title: "D" },
      ]);
    run.spent = 95;
    run.end("b");
    expect([run.having("skipped"), run.plan.progress.judgement.sha]).toEqual([["c", "d"], "b"]);
  });
});
