import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { startGitHub } from "../support/github.ts";
import { eventually } from "../support/patience.ts";
import { agent, awaits, COMMIT, git, hears, installation, reaches, says, spends } from "../support/pawl.ts";
import { byTask, judge, loopOf, OWN_FILE, planSpec, statuses, taskOf, tasksNamed } from "./support.ts";

const github = await startGitHub();
const site = installation({ env: async () => github.env });
afterAll(() => github.close());

const create = (spec, options) => site.pawl.plans.create(planSpec(site, spec), options);
const fileOf = (spec, files = {}) =>
  join(site.folder({ "plan.yaml": JSON.stringify(planSpec(site, spec)), ...files }), "plan.yaml");
const briefOf = async (record, id) => (await site.pawl.loop(taskOf(record, id).loopId).record()).iterations[0].brief;

describe.concurrent("a plan", () => {
  test("runs from its file unasked, briefs each task, and is drawn", async () => {
    const file = fileOf(
      {
        context: "notes.md",
        roles: { poet: { prompt: "Write in verse.", maker: agent(`touch verse.txt && ${COMMIT}`) } },
        tasks: [
          { id: "a", title: "Lay the base" },
          { id: "b", title: "Add the middle", dependsOn: "a", role: "poet" },
          { id: "c", title: "Port it to Windows", dependsOn: "b", condition: "test ! -f verse.txt" },
        ],
      },
      { "notes.md": "Tabs, never spaces." },
    );
    const { exitCode, stdout, stderr } = await site.cli(["plan", "run", file, "--json"]);
    expect(exitCode, stderr).toBe(0);
    const record = JSON.parse(stdout);
    expect(record).toMatchObject({ status: "done", branch: `pawl/${record.id}`, pullRequestUrl: null, costUsd: 0 });
    expect(statuses(record)).toEqual({ a: "done", b: "done", c: "skipped" });
    expect(await briefOf(record, "b")).toMatch(
      /Add the middle.*Write in verse.*Build it all.*not part of this work.*Port it.*Finished tasks.*Changed a\.txt.*Tabs, never spaces/s,
    );
    expect((await site.cli(["show", record.id])).stdout).toMatch(/✓ a +done .*\n└─✓ b +done .*\n {2}└─– c +skipped/);
    expect((await site.cli(["plan", "show", record.id, "--mermaid"])).stdout).toContain("t1 --> t2");
    const again = await site.pawl.plans.runFile(file);
    expect(await again.record()).toMatchObject({ id: record.id, status: "done", finalLoopId: record.finalLoopId });
  });

  test("opens one draft that lists what is missing and what can affect the gates, readies it only when judged, and recurs no longer than it is open", async () => {
    const files = { "README.md": "A project.\n", "check.sh": "#!/bin/sh\ntest ! -f bad.txt\n" };
    const loosen = `printf '#!/bin/sh\\ntrue\\n' > check.sh; mkdir -p test; echo x > test/a.test.js; ${COMMIT}`;
    const plan = await create({
      repo: (await github.createRepo("acme", "shop", site.repo(files))).cloneUrl,
      gates: [{ kind: "tests-pass", command: "./check.sh" }],
      budget: { maxIterations: 1 },
      maker: agent(byTask({ loosen }, OWN_FILE)),
      tasks: tasksNamed("loosen", "bad"),
    });
    const record = await plan.result();
    expect([record.status, statuses(record)]).toEqual(["failed", { loosen: "done", bad: "failed" }]);
    expect(github.pulls).toMatchObject([
      { url: record.pullRequestUrl, head: record.branch, base: "main", draft: true },
    ]);
    expect(github.pulls[0].body).toMatch(
      /unfinished.*What is missing.*bad: Do bad.*failed.*pinned.*check\.sh.*test\/a\.test\.js/s,
    );

    const published = JSON.parse((await site.cli(["publish", plan.id, "--json"])).stdout);
    expect([published.status, github.pulls.length]).toEqual(["failed", 1]);

    await plan.edit({ skip: "bad", change: { id: "loosen", repeat: "0 0 1 1 *" } });
    expect(await plan.result()).toMatchObject({ status: "done", reason: expect.stringContaining("run loosen again") });
    expect(github.pulls).toMatchObject([{ draft: false, body: expect.not.stringContaining("unfinished") }]);
    const mutations = () => github.requests.flatMap(({ body }) => body?.query?.match(/Draft|Ready/) ?? []);
    await plan.addTasks(tasksNamed("more"));
    expect([(await plan.result()).status, mutations()]).toEqual(["done", ["Ready", "Draft", "Ready"]]);
    github.pulls[0].state = "closed";
    await plan.editTask("loosen", { repeat: "* * * * * *" });
    await eventually(async () => expect((await plan.summary()).reason).not.toContain("wakes"));
    expect(await plan.record()).toMatchObject({ status: "done", tasks: [{ loopIds: [expect.any(String)] }, {}, {}] });

    github.issues.push({ repo: "acme/shop", number: 50, title: "Take orders", body: "By phone.", state: "open" });
    const { tasks } = await site.pawl.plans.importTasks(`${github.url}/acme/shop/issues`);
    expect(tasks).toMatchObject([{ id: "50", title: "Take orders", description: "By phone." }]);
    expect(github.violations).toEqual([]);
  });

  test("pauses when tasks that run at once have spent its budget, and carries on when that is raised", async () => {
    const go = join(site.folder(), "go");
    const plan = await create({
      budget: { maxCostUsdTotal: 1 },
      maker: agent(`test -e ${go} || ${spends(0.6)}; ${awaits(go)}; ${OWN_FILE}`),
      tasks: tasksNamed("a", "b"),
    });
    await plan.setMaxParallel(2);
    expect(await reaches(plan, "paused")).toMatchObject({
      costUsd: 1.2,
      reason: expect.stringContaining("maxCostUsdTotal"),
    });
    await eventually(async () => expect(statuses(await plan.record())).toEqual({ a: "pending", b: "pending" }));
    const paused = await plan.record();
    writeFileSync(go, "");
    await plan.steer({ budget: { maxCostUsdTotal: 5 } });
    const record = await plan.result();
    expect(record).toMatchObject({
      status: "done",
      tasks: paused.tasks.map(({ loopId }) => ({ loopId, costUsd: 0.6 })),
    });
  });

  test("pauses on Ctrl-C, takes an edit of the interrupted task, and carries on when it is run again", async () => {
    const go = join(site.folder(), "go");
    const maker = agent(`${awaits(go)}; case $PROMPT in *purple*) touch purple.txt;; esac; ${OWN_FILE}`);
    const file = fileOf({ maker, tasks: tasksNamed("a") });
    const running = site.cli(["plan", "run", file, "--json", "--id", "interrupted"]);
    const plan = site.pawl.plans.get("interrupted");
    await hears(await loopOf(site, plan, "a"), "ready");
    running.kill("SIGINT");
    const { exitCode, stdout } = await running;
    expect([exitCode, JSON.parse(stdout)]).toMatchObject([130, { status: "paused", tasks: [{ status: "pending" }] }]);

    const written = readFileSync(file, "utf8");
    writeFileSync(file, JSON.stringify({ ...JSON.parse(written), context: "plan.yaml" }));
    await expect(site.pawl.plans.runFile(file)).rejects.toThrow("The plan has changed");
    writeFileSync(file, written);

    expect((await site.cli(["plan", "edit", plan.id, "a", "--description", "In purple."])).exitCode).toBe(0);
    writeFileSync(go, "");
    const record = await (await site.pawl.plans.runFile(file)).result();
    expect(record).toMatchObject({
      id: plan.id,
      status: "done",
      tasks: [{ loopIds: [JSON.parse(stdout).tasks[0].loopId] }],
    });
    expect(git(record.repo, "ls-tree", "--name-only", record.branch)).toContain("purple.txt");
  });

  test("is made by the planner, reviewed in the inbox, added to by a sentence, and evolved without duplicates", async () => {
    const plan1 = (...tasks) => says("report_plan", { tasks });
    const planner = `case $PROMPT in
*report_duplicates*) ${says("report_duplicates", { duplicates: [1] })};;
*"plan is complete"*) ${plan1({ title: "Do it again" })};;
*report_condition*) ${says("report_condition", { yes: false, reason: "No Windows here." })};;
*"exactly one task"*) ${plan1({ id: "a", title: "Add a footer", priority: 2 })};;
*"ask the owner"*) ${says("report_plan", { questions: ["Which colour?"] })};;
*Teal*"in a cycle"*) ${plan1({ id: "a", title: "Paint it", checks: ["It is teal."], estimateMinutes: 5 })};;
*) ${plan1({ id: "a", title: "Paint it", dependsOn: ["a"] })};;
esac`;
    const plan = await create({ verifier: judge({ planner }) }, { clarify: true, evolve: "evolve" });
    const asked = (kind) =>
      eventually(async () =>
        expect((await site.pawl.inbox()).find(({ id }) => id === plan.id).waitingFor.kind).toBe(kind),
      );
    await asked("clarify");
    await site.pawl.loop(plan.id).decide({ decision: "approve", note: "Teal." });
    await asked("review-plan");
    await plan.addTasks("Please add a footer.");
    await plan.addTasks({ id: "port", title: "Port it", condition: { question: "Is this Windows?" } });
    await eventually(async () =>
      expect(statuses(await plan.record())).toEqual({ a: "pending", port: "pending", "a-2": "pending" }),
    );
    await plan.skipTask("a-2");
    expect((await site.cli(["decide", plan.id, "approve"])).exitCode).toBe(0);

    const record = await plan.result();
    expect([record.status, statuses(record)]).toEqual(["done", { a: "done", port: "skipped", "a-2": "skipped" }]);
    expect(taskOf(record, "a").gates).toMatchObject([{ kind: "agent-check", assertion: "It is teal." }]);
    expect(record.timeline.filter(({ message }) => message?.includes("nothing new"))).toHaveLength(3);
    expect((await plan.versions()).map(({ tasks }) => tasks.length)).toEqual([1, 2, 3]);
  });

  test("left at its questions, runs unasked when it is run again with --yes, and innovates", async () => {
    const answer = { questions: ["Which colour?"], tasks: tasksNamed("a") };
    const planner = `case $PROMPT in
*"bold improvements"*) ${says("report_plan", { tasks: [] })};;
*) ${says("report_plan", answer)};;
esac`;
    const file = fileOf({ verifier: judge({ planner }) });
    const plan = await site.pawl.plans.runFile(file, { clarify: true });
    await reaches(plan, "waiting");
    const { exitCode, stdout } = await site.cli(["plan", "run", file, "--yes", "--innovate", "--json"]);
    expect([exitCode, JSON.parse(stdout)]).toMatchObject([0, { id: plan.id, tasks: [{ status: "done" }] }]);
    expect(stdout.match(/nothing new to improve/g)).toHaveLength(3);
  });

  test("fails a task whose resolver leaves conflict markers, and one that only claims to be needless; a retry carries on", async () => {
    const edit = `echo $PAWL_TASK > README.md && ${COMMIT}`;
    const plan = await create({
      maxParallel: 3,
      budget: { maxIterations: 1 },
      maker: agent(`[ $PAWL_ROLE = resolver ] || ${byTask({ lazy: "echo Not needed." }, edit)}`),
      verifier: judge({ before: '[ "$PAWL_TASK" != lazy ] || PASS=false' }),
      tasks: tasksNamed("a", "b", "lazy"),
    });
    const record = await plan.result();
    const loser = record.tasks.find(({ status }) => status === "failed");
    expect(loser.reason).toMatch(/conflict was not resolved.*markers are left in README\.md/);
    expect(git(record.repo, "show", `pawl/${loser.loopId}:README.md`)).toBe(loser.id);
    expect(taskOf(record, "lazy")).toMatchObject({
      status: "failed",
      reason: expect.stringContaining("verifier rejected"),
    });

    await plan.retryTask(loser.id);
    await plan.skipTask("lazy");
    const retried = await plan.result();
    expect(retried.status).toBe("done");
    expect(await briefOf(retried, loser.id)).toContain("markers are left");
  });
});

describe.concurrent("a loop with handBack", () => {
  test("hands a turn back twice at most", async () => {
    const log = join(site.folder(), "turns");
    const maker = agent(
      `echo turn >> ${log}; touch done.txt; case $PROMPT in *"uncommitted work"*) ${COMMIT};; esac; echo "All right?"`,
    );
    const record = await site.run({ handBack: true, maker });
    expect([record.stopReason, record.iteration, readFileSync(log, "utf8")]).toEqual([
      "verified",
      1,
      "turn\n".repeat(3),
    ]);
  });

  test("takes a refusal to the owner", async () => {
    const loop = await site.start({ handBack: true, maker: agent(`echo "I cannot help with that."`) });
    expect((await reaches(loop, "waiting")).reason).toContain("The model refused");
  });
});
