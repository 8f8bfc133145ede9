import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { toMermaid } from "../../domain/plan/mermaid.ts";
import { dependsOnPullRequest } from "../../domain/plan/recurrence.ts";
import { termsOfLoop } from "../../domain/plan/terms.ts";
import { HOUR, named, planOf } from "./played.ts";

describe("the plan file", () => {
  test.each([
    [
      [
        { id: "a", dependsOn: "b" },
        { id: "b", dependsOn: "c" },
        { id: "c", dependsOn: "a" },
      ],
      "a -> b -> c -> a",
    ],
    [[{ id: "a", dependsOn: "b", onFailure: "b" }, { id: "b" }], "a -> b -> a"],
    [[{ id: "schema" }, { id: "api", dependsOn: "shema" }], 'Did you mean "schema"?'],
    [named("a", "a"), '"a" is used twice'],
    [[{ id: "a", role: "wizard" }], "unknown role"],
    [[{ id: "a", dependOn: "a" }], 'Did you mean "dependsOn"?'],
    [[{ id: "a", deadline: "01/02/2030" }], "must be a date"],
    [[{ id: "a", repeat: "every day" }], "must be cron"],
  ])("refuses %j", (tasks, message) => {
    expect(() => planOf(tasks)).toThrow(message);
  });
});

describe("scheduling", () => {
  test("goes by priority, then plan order, and a deadline raises priority", () => {
    const tasks = [
      { id: "late", priority: 5 },
      ...named("first", "second"),
      { id: "near", priority: 9, deadline: "2030-01-01T20:00Z" },
      { id: "past", priority: 9, deadline: "2029-12-31" },
      { id: "far", priority: 9, deadline: "2030-02-01" },
      { id: "blocked", priority: 0, dependsOn: "late" },
    ];
    expect(planOf(tasks).drain()).toEqual(["past", "near", "first", "second", "late", "blocked", "far"]);
  });

  test("a failure skips all that depends on it, until it is retried with its diagnosis or skipped", () => {
    const run = planOf([{ id: "a" }, { id: "b", dependsOn: "a" }, { id: "c", dependsOn: "b" }]).end("a", false);
    expect(run.task("c")).toMatchObject({ status: "skipped", reason: "It depends on a, which failed." });
    run.send("edit", { retry: "a" });
    expect(run.having("pending")).toEqual(["b", "c"]);
    expect(run.terms("a").context.maker).toContain("It was red.");
    run.end("a", false).send("edit", { skip: "a" });
    expect(run.drain()).toEqual(["b", "c"]);
  });

  test("only the branch that is taken runs, and only tasks with the tag", () => {
    const tasks = [{ id: "try", onSuccess: "ship", onFailure: "undo" }, ...named("ship", "undo")];
    expect([planOf(tasks).drain(), planOf(tasks).drain(["try"])]).toEqual([
      ["try", "ship"],
      ["try", "undo"],
    ]);
    const tagged = planOf([{ id: "a" }, { id: "b", tags: "api" }], {}, { tags: ["api"] });
    expect(tagged.drain()).toEqual(["b"]);
    tagged.send("edit", { tags: [] });
    expect(tagged.drain()).toEqual(["a"]);
  });

  test("a branch still waits for its dependencies, and passes their failure on", () => {
    const shared = [
      { id: "a", onSuccess: "c" },
      { id: "b", onSuccess: "c" },
      { id: "c", dependsOn: "b", priority: 1 },
    ];
    expect(planOf(shared).drain()).toEqual(["a", "b", "c"]);
    const chain = [
      { id: "a", onSuccess: "b", onFailure: "undo" },
      { id: "b", dependsOn: "a" },
      { id: "c", dependsOn: "b" },
      { id: "undo", dependsOn: "a" },
    ];
    expect(planOf(chain).drain(["a"])).toEqual(["a", "undo"]);
  });

  test("an urgent task waits for approval while others run", () => {
    const run = planOf([{ id: "a", priority: 1 }, { id: "b" }, { id: "c", approval: true }], { approval: "urgent" });
    expect(run.drain()).toEqual(["b"]);
    expect(run.plan.progress.status).toBe("waiting");
    run.send("decide", { decision: "reject" });
    run.send("decide", { decision: "approve" });
    expect([run.having("skipped"), run.having("in_progress")]).toEqual([["a"], ["c"]]);
  });

  test("a time limit counts only the time that the loop runs", () => {
    const run = planOf([
      { id: "a", timeLimit: "1h" },
      { id: "b", dependsOn: "a" },
    ]);
    const after = (hours, status) => {
      run.now += hours * HOUR;
      run.loops[run.task("a").loopId] = { status };
      return run.step().task("a").status;
    };
    expect([after(0.5, "parked"), after(5, "running"), after(0.4, "running")]).toEqual(Array(3).fill("in_progress"));
    expect(after(0.2, "running")).toBe("timed_out");
    expect(run.task("b").reason).toBe("It depends on a, which timed out.");
  });

  test("any graph runs within its slots and its dependencies, and ends", async () => {
    const task = fc.record({ priority: fc.nat(3), after: fc.array(fc.nat(), { maxLength: 3 }), fails: fc.nat(5) });
    await fc.assert(
      fc.property(
        fc.array(task, { minLength: 1, maxLength: 12 }),
        fc.integer({ min: 1, max: 4 }),
        (drawn, maxParallel) => {
          const tasks = drawn.map(({ priority, after }, at) => ({
            id: `t${at}`,
            priority,
            dependsOn: at ? after.map((n) => `t${n % at}`) : [],
          }));
          const run = planOf(tasks, { maxParallel });
          for (let running = run.having("in_progress"); running.length > 0; running = run.having("in_progress")) {
            expect(running.length).toBeLessThanOrEqual(maxParallel);
            for (const id of running)
              for (const other of run.task(id).spec.dependsOn) expect(run.task(other).status).toBe("done");
            const id = running.at(-1);
            run.end(id, drawn[Number(id.slice(1))].fails > 0);
          }
          if (run.plan.progress.failuresInARow < 3) expect(run.having("pending")).toEqual([]);
          expect(run.plan.progress.judgement?.loop ?? run.next.jobs[0]).toBeTruthy();
        },
      ),
      { seed: 7, numRuns: 60 },
    );
  });
});

describe("a recurring task", () => {
  test("comes back when its cron fires", () => {
    const run = planOf([{ id: "tidy", repeat: "0 * * * *" }, ...named("a", "b")]).end("tidy");
    run.now += HOUR;
    expect(run.drain()).toEqual(["a", "tidy", "b"]);
  });

  const HOURLY = { id: "tidy", repeat: "0 * * * *" };

  test("wakes a plan that has ended, after a failure too, until three have failed in a row", () => {
    const run = planOf([HOURLY]).end("tidy").conclude();
    expect(run.next.wakeAt).toBe(run.now + HOUR);
    expect(run.plan.progress.reason).toContain("It wakes at 2030-01-01T13:00:00.000Z to run tidy again");
    for (const _ of [1, 2, 3]) {
      expect(run.after(1).drain(["tidy"])).toEqual(["tidy"]);
      run.conclude();
    }
    expect([run.next.wakeAt, run.after(1).plan.progress.status]).toEqual([null, "stopped"]);
  });

  test("lets the plan be judged and end, however often it is due", () => {
    const run = planOf([HOURLY]).end("tidy").after(2).conclude();
    expect([run.plan.progress.status, run.after(0.01).plan.progress.status]).toEqual(["stopped", "running"]);
  });

  test.each([
    ["a cancel", (run) => run.send("cancel")],
    ["a skip", (run) => run.send("edit", { skip: "tidy" })],
    ["the pull request's end", (run) => run.after(1, { pullRequestClosed: true })],
  ])("is ended by %s", (_, end) => {
    const run = planOf([HOURLY]).end("tidy").conclude();
    end(run);
    if (!run.plan.progress.end) run.conclude();
    expect(run.after(1).plan.progress).toMatchObject({ reason: "Published.", end: { stopReason: "verified" } });
    expect(run.next.wakeAt).toBeNull();
  });

  test("ends with a pull request that is closed during its run, though that run opens another", () => {
    const run = planOf([HOURLY]).end("tidy").conclude().after(1).end("tidy");
    run.step({ pullRequestClosed: dependsOnPullRequest(run.plan, run.now) });
    expect(run.conclude().next.wakeAt).toBeNull();
  });

  test("keeps its held-out gate in the judgement when its condition skips a later run", () => {
    const gates = { kind: "eval-script", command: "held/check", holdout: "held" };
    const run = planOf([{ ...HOURLY, gates, condition: "./due" }]).settle({ met: true });
    const { plan } = run.end("tidy").conclude().after(1).settle({ met: false });
    expect(termsOfLoop(plan, plan.progress.judgement.loop.loopId).gates[0]).toMatchObject({ holdout: "held" });
  });

  test("that was split comes back whole, once its parts are done", () => {
    const run = planOf([HOURLY], { splitFailed: true, maxParallel: 3 }).end("tidy", false);
    run.propose([
      { id: "x", title: "X" },
      { id: "y", title: "Y" },
    ]);
    expect(run.after(1).drain()).toEqual(["x", "y", "tidy"]);
    expect(run.conclude().after(1).drain()).toEqual(["tidy"]);
  });
});

test("a title stays text in Mermaid", () => {
  const links = { dependsOn: [], onSuccess: [], onFailure: [] };
  const chart = toMermaid([{ id: "end", title: '"]\nclick t1 <b>', status: "done", costUsd: 1, ...links }]);
  expect(chart.split("\n")[1]).toBe('  t1["end - #34;#93; click t1 #60;b#62;<br>done, #36;1.00"]:::done');
});
