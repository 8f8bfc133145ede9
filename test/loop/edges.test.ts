import { execFileSync } from "node:child_process";
import { appendFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { controlActivities } from "../../activities/control.ts";
import { findSecret } from "../../activities/git/commits.ts";
import { Mirror } from "../../activities/git/mirror.ts";
import { preflight } from "../../activities/preflight.ts";
import { steeringActivities } from "../../activities/steering.ts";
import { Graders } from "../../activities/workspace/graders.ts";
import { createRedactor } from "../../domain/redact.ts";
import { openStore } from "../../infra/store/store.ts";
import { boxProcesses } from "../support/box-processes.ts";
import { eventually } from "../support/patience.ts";
import {
  agent,
  awaits,
  byIteration,
  DONE,
  GATES,
  git,
  hears,
  NEW_WORK,
  outcomes,
  reaches,
  says,
  verdict,
} from "../support/pawl.ts";
import { installationWithGitHub } from "../support/with-github.ts";

const { site, github } = await installationWithGitHub();

describe.concurrent("a loop", () => {
  it("keeps the commits of a maker that ends in a conflicted merge on another branch", async () => {
    const repo = site.repo();
    const side = (name) => `git checkout -qb ${name} origin/main; echo ${name} > README.md; git commit -qam ${name}`;
    const maker = agent(`${side("one")}; ${side("two")}; git merge one; true`);
    const record = await site.run({ repo, maker, budget: { maxIterations: 1 } });
    expect(record.iterations).toMatchObject([{ outcome: "red", reason: expect.stringContaining("dirty") }]);
    expect(git(repo, "show", `${record.branch}:README.md`)).toBe("two");
  });

  it("holds back a second secret in a file that had one, and lets other edits to it through", async () => {
    const repo = site.repo({ "keys.txt": "first-secret-value\n" });
    const mirror = await Mirror.open(site.home, repo, site.env);
    const redactor = createRedactor(["first-secret-value", "second-secret-value"]);
    const commit = (line) => {
      appendFileSync(join(repo, "keys.txt"), `${line}\n`);
      git(repo, "commit", "-qam", "More");
      git(repo, "push", "-q", mirror.dir, "main");
      return [git(repo, "rev-parse", "main^"), git(repo, "rev-parse", "main")];
    };
    expect(await findSecret(mirror, ...commit("harmless"), redactor)).toBeNull();
    expect(await findSecret(mirror, ...commit("second-secret-value"), redactor)).toBe("keys.txt");
  });

  it("says so when the base was force-pushed meanwhile", async () => {
    const [repo, go] = [site.repo(), join(site.folder(), "go")];
    const loop = await site.start({ repo, maker: agent(`${awaits(go)}; ${DONE}`) });
    await hears(loop, "ready");
    git(repo, "commit", "-q", "--amend", "-m", "Start over");
    writeFileSync(go, "");
    expect((await loop.result()).notices).toContainEqual(expect.stringContaining("main was rewritten"));
  });

  it("kills a maker at the wall clock, and grades the commits that it made before", async () => {
    const go = join(site.folder(), "go");
    const loop = await site.start({
      maker: byIteration(`${awaits(go)}; ${NEW_WORK}`, `${DONE}; echo half >> README.md; sleep 3000`),
    });
    await hears(loop, "ready");
    // No loop file or edit can set it this low.
    const store = await openStore(site.home, site.env);
    const terms = await store.loops.terms(loop.id);
    await loop.pause();
    writeFileSync(go, "");
    await reaches(loop, "paused");
    const budget = { ...terms.budget, wallClockMsPerIteration: 5000 };
    await store.edits.apply(loop.id, "none", 1, { terms: { ...terms, budget }, changes: [] });
    await store.close();
    await loop.resume();

    const record = await loop.result();
    expect(outcomes(record)).toEqual(["red", "verified"]);
    expect(record.iterations[1].files.map(({ path }) => path)).toEqual(["done.txt", "file-1.txt"]);
    expect(record.timeline.map(({ message }) => message)).toContain(
      "The maker ran for its 5s and was stopped. Its commits are graded.",
    );
  });

  it("tells the pull request of an optional gate that flipped", async () => {
    const { cloneUrl } = await github.createRepo("acme", "flipped", site.repo());
    const flaky = { kind: "lint-clean", command: `mkdir ${site.folder()}/once`, required: false };
    const record = await site.run({ repo: cloneUrl, gates: [...GATES, flaky] });
    expect(outcomes(record)).toEqual(["verified"]);
    expect(github.pulls.find(({ head }) => head === record.branch).body).toMatch(/lint-clean\W+passed, then failed/);
  });

  it("keeps the maker's commits when git refuses what it left uncommitted", async () => {
    const repo = site.repo();
    const refused = `printf '[submodule "a"]\\n path = a\\n url = -x\\n' > .gitmodules`;
    const loop = await site.start({ repo, maker: agent(`${NEW_WORK}; ${refused}; echo ready; sleep 3000`) });
    await hears(loop, "ready");
    const { branch, reason } = await loop.cancel();
    expect(git(repo, "ls-tree", "--name-only", branch)).toBe("README.md\nfile-1.txt");
    expect(reason).toContain("Uncommitted work could not be saved");
  });

  it("drops a revised approach once its goal is replaced", async () => {
    const go = join(site.folder(), "go");
    const replans = says("report_replan", { approach: "Read the gate first.", hypotheses: [] });
    const loop = await site.start({
      maker: byIteration("true", "true", `${awaits(go)}; ${NEW_WORK}`, DONE),
      verifier: byIteration("exit 1", replans, "exit 1", says("report_verdict", verdict(GATES))),
    });
    await hears(loop, "ready");
    await loop.steer({ goal: "Another goal." });
    writeFileSync(go, "");
    const { iterations } = await loop.result();
    expect(iterations.map(({ brief }) => brief.includes("Read the gate first."))).toEqual([false, false, true, false]);
  });

  it("stays cancelled when a second create of its id was still being checked", async () => {
    const spec = site.spec({ maker: agent("sleep 3000") });
    const { workflow } = await site.pawl.context.temporal();
    const onChecked = async () => {
      await (await site.pawl.create(spec, { id: "raced" })).cancel();
      await workflow.getHandle("raced").result();
    };
    const loop = await site.pawl.create(spec, { id: "raced", onChecked });
    expect(await workflow.getHandle("raced").query("status")).toMatchObject({ stopReason: "user_cancelled" });
    expect((await loop.summary()).stopReason).toBe("user_cancelled");
  });
});

it("stays verified when the forge refuses the pull request, and says how to open it", async () => {
  const { cloneUrl, dir } = await github.createRepo("acme", "refused", site.repo());
  github.failNext({ operation: "pulls/create", status: 403, message: "Resource not accessible" });
  const { stopReason, pullRequestUrl, reason, branch, sha } = await site.run({ repo: cloneUrl });
  expect([stopReason, pullRequestUrl, git(dir, "rev-parse", branch)]).toEqual(["verified", null, sha]);
  expect(reason).toMatch(/Open it by hand: \S+\/compare\/main/);
});

it("has edits, decisions and the stop on disk before Temporal hears of them", async () => {
  const { id } = await (await site.start({ maker: agent("sleep 3000") })).cancel();
  const store = await openStore(site.home, site.env);
  onTestFinished(() => store.close());
  const onDisk = [];
  const sync = async () => {
    const { type, state } = (await store.timeline.events(id)).at(-1);
    onDisk.push(state ?? type);
  };
  const host = { home: site.home, env: site.env, store: { ...store, sync } };
  const { receiveEdit, applyEdits } = steeringActivities(host);
  const { recordDecision, recordStatus } = controlActivities(host);
  await receiveEdit(id, 1, { id: "edit", payload: { goal: "Another goal.", sender: "ops" }, closed: null });
  await applyEdits(id, 1, ["edit"]);
  await recordDecision(id, 1, "question", { decision: "approve" });
  await recordStatus(id, 1, { status: "stopped", stopReason: "user_cancelled", reason: "Cancelled." }, "once");
  expect(onDisk).toEqual(["pending", "applied", "decision", "status"]);
});

it("does not run or wait for a standing loop by its id", async () => {
  const store = await openStore(site.home, site.env);
  onTestFinished(() => store.close());
  await store.loops.create("taken", { ...site.spec(), name: "taken", branch: "main" }, [], "standing");
  await expect(site.pawl.create(site.spec(), { id: "taken" })).rejects.toThrow("is taken");
  expect(await site.cli(["wait", "taken"])).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("no end") });
});

it("stops waiting for a spare grader that is still installing when it is interrupted", async () => {
  const stop = new AbortController();
  const snapshots = { for: (sha) => (sha === "earlier" ? new Promise(() => {}) : Promise.resolve("snapshot")) };
  const graders = new Graders({ repository: { tips: { head: "earlier" } } }, snapshots, "command");
  graders.warm("grader", { closing: new AbortController() });
  const grading = graders.with("grader", "later", { signal: stop.signal }, async () => {});
  stop.abort(new Error("cancelled"));
  await expect(grading).rejects.toThrow("cancelled");
});

describe.runIf(process.platform === "linux").concurrent("the grader that waits through a long turn", () => {
  /** Returns once the grader has its checkout and no helper. */
  async function resting() {
    const [go, boxes] = [join(site.folder(), "go"), join(site.home, "boxes")];
    const loop = await site.start({
      maker: agent(`${awaits(go)}; ${DONE}`),
      gates: [{ kind: "tests-pass", command: "pwd; test -f done.txt" }],
    });
    const folder = await eventually(() => {
      const own = readdirSync(boxes)
        .filter((name) => name.endsWith(".json") && readFileSync(join(boxes, name), "utf8").includes(loop.id))
        .map((name) => join(boxes, name.replace(".json", "")))
        .filter((box) => readdirSync(join(box, "checkout")).includes("README.md"));
      const idle = own.filter((box) => boxProcesses([box]).length === 0);
      expect([own.length, idle.length]).toEqual([2, 1]);
      return idle[0];
    });
    async function finish() {
      writeFileSync(go, "");
      return (await loop.result()).iterations.map(({ outcome, gates }) => [outcome, gates[0]?.output.includes(folder)]);
    }
    return { folder, finish };
  }

  it("rests, and then grades the turn", async () => {
    const { finish } = await resting();
    expect(await finish()).toEqual([["verified", true]]);
  });

  it("is replaced if it was lost meanwhile", async () => {
    const { folder, finish } = await resting();
    rmSync(folder, { recursive: true });
    expect(await finish()).toEqual([["verified", false]]);
  });
});

it("refuses a git so old that it would hang", async () => {
  const real = execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim();
  const bin = site.folder({
    git: `#!/bin/sh\n[ "$1" = --version ] && exec echo git version 2.30.2\nexec ${real} "$@"`,
  });
  const machine = { home: site.folder(), env: { PATH: `${bin}:${site.env.PATH}` } };
  const request = { repo: site.repo(), devbox: { env: [], installEnv: [] }, holdoutNames: [] };
  expect(await preflight(machine, request, () => {})).toEqual({
    ok: false,
    problem: "The worker has git version 2.30.2, and Pawl needs 2.34 or later. Upgrade git, then run `pawl up`.",
  });
});
