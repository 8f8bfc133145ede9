import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { afterAll, expect, test } from "vitest";
import { eventually } from "../support/patience.ts";
import { agent, awaits, git, installation, says } from "../support/pawl.ts";
import { byTask, judge, OWN_FILE, planSpec, statuses, taskOf } from "./support.ts";

const notices = [];
const hook = createServer(async (request, response) => {
  notices.push(await json(request));
  response.end();
});
await once(hook.listen(0, "127.0.0.1"), "listening");
afterAll(() => void hook.close());

const site = installation({
  env: async () => ({ HOOK_SECRET: "a-secret-for-the-hook" }),
  settings: { notify: [{ kind: "webhook", url: `http://127.0.0.1:${hook.address().port}`, secretEnv: "HOOK_SECRET" }] },
});

test.concurrent("a plan splits, times out, replans, branches, asks for approval and tells the owner", async () => {
  const proposes = (...ids) => says("report_plan", { tasks: ids.map((id) => ({ id, title: `Do ${id}` })) });
  const planner = `case $PROMPT in
*"Split it into"*"whole: Do it all"*) ${proposes("first", "last")};;
*"Split it into"*) echo It cannot be split.;;
*) ${proposes("instead")};;
esac`;
  const plan = await site.pawl.plans.create(
    planSpec(site, {
      maxParallel: 2,
      splitFailed: true,
      replanOnFailure: true,
      budget: { maxIterations: 1 },
      maker: agent(byTask({ slow: "sleep 3000" }, OWN_FILE)),
      verifier: judge({ planner }),
      tasks: [
        {
          id: "whole",
          title: "Do it all",
          gates: { kind: "tests-pass", command: "test -f last.txt" },
          onSuccess: "announce",
          onFailure: "apologise",
        },
        { id: "slow", title: "Never end", timeLimit: "1s", onFailure: "tidy" },
        { id: "announce", title: "Announce it", approval: true },
        { id: "apologise", title: "Apologise" },
        { id: "tidy", title: "Tidy up" },
        { id: "later", title: "Build on it", dependsOn: "slow" },
      ],
    }),
  );
  await eventually(async () => {
    expect(await site.pawl.inbox()).toMatchObject([{ id: plan.id, waitingFor: { kind: "approve-task" } }]);
  });
  expect(statuses(await plan.record())).toMatchObject({ last: "done", announce: "pending" });
  const told = () => notices.filter(({ data }) => data.loop.id.startsWith(plan.id));
  await eventually(() => expect(told()).toHaveLength(1));
  await site.pawl.loop(plan.id).decide({ decision: "approve", note: "Keep it short." });

  const record = await plan.result();
  expect([record.status, statuses(record)]).toEqual([
    "failed",
    {
      ...{ whole: "skipped", first: "done", last: "done", announce: "done", apologise: "skipped" },
      ...{ slow: "timed_out", tidy: "done", later: "skipped", instead: "done" },
    },
  ]);
  expect(record.reason).toContain("2 tasks did not finish: slow, later.");
  const loopOfTask = (id) => site.pawl.loop(taskOf(record, id).loopId).record();
  expect((await loopOfTask("slow")).status).toBe("stopped");
  expect((await loopOfTask("first")).iterations[0].brief).toMatch(/How an earlier try.*Failed: tests-pass/s);
  expect((await loopOfTask("announce")).iterations[0].brief).toContain("Keep it short.");
  const filesOf = (branch) => git(record.repo, "ls-tree", "--name-only", branch).replaceAll("\n", " ");
  expect(filesOf(record.branch)).toBe("README.md announce.txt first.txt instead.txt last.txt tidy.txt");
  expect(filesOf("main")).toBe("README.md");
  await eventually(() =>
    expect(told()).toMatchObject([
      { type: "loop.waiting", data: { loop: { id: plan.id }, request: { kind: "approve-task" } } },
      { type: "loop.stopped", data: { loop: { id: plan.id, reason: record.reason } } },
    ]),
  );
});

test.concurrent("a task that changed nothing must pass its held-out gate on the branch as it has become", async () => {
  const go = join(site.folder(), "go");
  const holdout = join(
    site.folder({ "held/check.sh": "test ! -f a.txt || { echo the hidden reason; false; }" }),
    "held",
  );
  const plan = await site.pawl.plans.create(
    planSpec(site, {
      maxParallel: 2,
      maker: agent(byTask({ idle: awaits(go) }, OWN_FILE)),
      tasks: [
        { id: "a", title: "Add a.txt" },
        { id: "idle", title: "Have no a.txt", gates: { kind: "tests-pass", command: "sh held/check.sh", holdout } },
      ],
    }),
  );
  await eventually(async () => expect(statuses(await plan.record()).a).toBe("done"));
  writeFileSync(go, "");
  expect(taskOf(await plan.result(), "idle")).toMatchObject({
    status: "failed",
    reason: expect.stringContaining("Its broken merge was not resolved."),
  });
  const merge = await site.pawl.loop(taskOf(await plan.record(), "idle").loopIds[1]).record();
  expect(merge.iterations[0].gates[0].output).toContain("the hidden reason");
  expect(JSON.stringify([merge.iterations[1].brief, await plan.record()])).not.toContain("the hidden reason");
  await expect(plan.publish()).rejects.toThrow("was not published");
});
