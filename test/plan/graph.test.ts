import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, Connection } from "@temporalio/client";
import { expect, test } from "vitest";
import { stackStatus } from "../../infra/stack/stack.ts";
import { openStore } from "../../infra/store/store.ts";
import { eventually } from "../support/patience.ts";
import { agent, awaits, COMMIT, git, hears, installation } from "../support/pawl.ts";
import { byTask, loopOf, OWN_FILE, planSpec, statuses, taskOf, tasksNamed } from "./support.ts";

const site = installation();

const writes = (path, text) => `echo ${text} > ${path} && ${COMMIT}`;

test("twelve tasks with a diamond, a conflict, a broken merge, a failure, an edit and a worker kill end by the rules", async () => {
  const go = join(site.folder(), "go");
  const repo = site.repo({ "README.md": "A project.\n", "greeting.txt": "hello\n", "names.txt": "old\n" });
  const task = (id, more = {}) => ({ id, title: `Do ${id}`, ...more });
  const maker = byTask(
    {
      left: `test -f root.txt && ${OWN_FILE}`,
      join: `test -f left.txt && test -f right.txt && ${OWN_FILE}`,
      french: writes("greeting.txt", "bonjour"),
      german: writes("greeting.txt", "hallo"),
      rename: writes("names.txt", "new"),
      use: writes("uses.txt", "old"),
      slow: `${awaits(go)}; ${OWN_FILE}`,
      edited: `case $PROMPT in *"in purple"*) ${writes("edited.txt", "purple")};; esac`,
    },
    OWN_FILE,
  );
  const resolver = `if grep -q '<<<<' greeting.txt; then ${writes("greeting.txt", "bonjour hallo")}; else cp names.txt uses.txt && ${COMMIT}; fi`;
  const plan = await site.pawl.plans.create(
    planSpec(site, {
      repo,
      maxParallel: 7,
      budget: { maxIterations: 1 },
      gates: [{ kind: "tests-pass", command: "test ! -f uses.txt || cmp uses.txt names.txt" }],
      maker: agent(`if [ "$PAWL_ROLE" = resolver ]; then ${resolver}; else\n${maker}\nfi`),
      tasks: [
        ...["root", "french", "german", "rename", "use", "slow"].map((id) => task(id)),
        task("left", { dependsOn: "root" }),
        task("right", { dependsOn: "root" }),
        task("join", { dependsOn: ["left", "right"] }),
        task("doomed", { gates: [{ kind: "eval-script", command: "echo no such luck; false" }] }),
        task("orphan", { dependsOn: "doomed" }),
        task("edited", { dependsOn: "slow" }),
      ],
    }),
  );

  await hears(await loopOf(site, plan, "slow"), "ready");
  await plan.editTask("edited", { description: "Paint it in purple." });
  await eventually(async () => expect(statuses(await plan.record()).root).toBe("done"));
  process.kill((await stackStatus(site.home)).workerPid, "SIGKILL");
  writeFileSync(go, "");
  const record = await plan.result();

  const { doomed, orphan, ...others } = statuses(record);
  expect([doomed, orphan], JSON.stringify(record.tasks.map(({ id, reason }) => [id, reason]))).toEqual([
    "failed",
    "skipped",
  ]);
  expect(Object.values(others), JSON.stringify(record.tasks.map(({ id, reason }) => [id, reason]))).toEqual(
    Array(10).fill("done"),
  );
  expect(taskOf(record, "doomed").reason).toContain("eval-script");
  expect(taskOf(record, "orphan").reason).toBe("It depends on doomed, which failed.");
  expect(record).toMatchObject({ status: "failed", version: 2, reason: expect.stringContaining("doomed, orphan") });

  const file = (path) => git(repo, "show", `${record.branch}:${path}`);
  expect(["greeting.txt", "uses.txt", "edited.txt", "join.txt"].map(file)).toEqual([
    "bonjour hallo",
    "new",
    "purple",
    "join",
  ]);
  expect(git(repo, "log", "-p", "-m", record.branch)).not.toContain("<<<<<<<");
  expect(git(repo, "ls-tree", "--name-only", record.branch)).not.toContain("doomed.txt");
  expect(git(repo, "show", `pawl/${taskOf(record, "doomed").loopId}:doomed.txt`)).toBe("doomed");
  expect(git(repo, "rev-list", "--count", "main")).toBe("1");
  expect(git(repo, "branch", "--list", "*-merge-*")).toBe("");

  const merges = await Promise.all(
    record.tasks.flatMap(({ loopIds }) => loopIds.slice(1)).map((id) => site.pawl.loop(id).record()),
  );
  const resolved = merges.filter(({ iterations }) => iterations.some(({ brief }) => brief !== ""));
  expect(resolved.map(({ iterations }) => iterations.at(-1).verdict.overall)).toEqual(["pass", "pass"]);
  expect(merges.filter(({ iterations }) => iterations.some(({ verdict }) => verdict))).toHaveLength(2);
  expect((await site.pawl.loop(record.finalLoopId).summary()).sha).toBe(git(repo, "rev-parse", record.branch));
});

test("a plan that continues as new loses neither an edit sent as a plain signal nor its running task", async () => {
  const go = join(site.folder(), "go");
  const plan = await site.pawl.plans.create(
    planSpec(site, { maker: agent(`${awaits(go)}; ${OWN_FILE}`), tasks: tasksNamed("a") }),
  );
  const connection = await Connection.connect({ address: (await stackStatus(site.home)).temporalAddress });
  const workflow = new Client({ connection }).workflow.getHandle(plan.id);
  const { runId } = await workflow.describe();
  let sent = 0;
  const edit = () => workflow.signal("edit", { change: { id: "a", priority: sent++ } });
  while ((await workflow.describe()).historyLength < 1000 && (await workflow.describe()).runId === runId) {
    await Promise.all(Array.from({ length: 30 }, () => workflow.signal("wake")));
    await edit();
  }
  // Temporal closes no run while signals keep coming, so from here they come a few at a time.
  while ((await workflow.describe()).runId === runId) {
    for (const _ of [1, 2, 3]) await edit();
    await eventually(async () => expect((await plan.record()).version).toBe(sent + 1));
    await sleep(500);
  }
  await connection.close();
  writeFileSync(go, "");
  expect(await plan.result()).toMatchObject({ status: "done", tasks: [{ loopIds: [expect.any(String)] }] });
  expect((await plan.versions()).slice(1).map(({ tasks }) => tasks[0].priority)).toEqual([...Array(sent).keys()]);
});

test("a cancel stops the loops of a plan whose workflow was terminated", async () => {
  const plan = await site.pawl.plans.create(
    planSpec(site, { maker: agent("echo ready; sleep 3000"), tasks: tasksNamed("a") }),
  );
  const loop = await loopOf(site, plan, "a");
  const connection = await Connection.connect({ address: (await stackStatus(site.home)).temporalAddress });
  await new Client({ connection }).workflow.getHandle(plan.id).terminate();
  await connection.close();
  // As the sweep does, up to a minute later.
  const store = await openStore(site.home, site.env);
  await store.loops.setStatus(plan.id, "stopped", "Ended from outside.", "error");
  await store.close();
  expect([(await plan.cancel()).status, (await loop.summary()).stopReason]).toEqual(["cancelled", "user_cancelled"]);
});
