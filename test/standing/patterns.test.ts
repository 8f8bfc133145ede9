import { once } from "node:events";
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { Readable } from "node:stream";
import { execa } from "execa";
import pg from "pg";
import { create as tar } from "tar";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { hasGitea, startGitea } from "../support/gitea.ts";
import { eventually } from "../support/patience.ts";
import {
  agent,
  block,
  byIteration,
  COMMIT,
  git,
  installation,
  outcomes,
  reaches,
  verdict,
  writeFiles,
} from "../support/pawl.ts";
import { hasPostgres, startPostgres } from "../support/postgres.ts";
import { actions, earnTrust, FILES, loopOf, NEVER } from "./support.ts";

let gitea: Awaited<ReturnType<typeof startGitea>>;
let postgres: Awaited<ReturnType<typeof startPostgres>>;
beforeAll(async () => {
  [gitea, postgres] = await Promise.all([hasGitea ? startGitea() : null, hasPostgres ? startPostgres() : null]);
});
afterAll(() => Promise.all([gitea?.close(), postgres?.remove()]));

const site = installation({ env: async () => ({ ...gitea?.env, CHECK_DATABASE_URL: postgres?.url ?? "" }) });

const CHECK = 'test "$(cat answer.txt)" = 42';
const PROJECT = {
  ...FILES,
  "package.json": JSON.stringify({ name: "shop", scripts: { test: "sh test/check.sh" } }),
  "test/check.sh": CHECK,
  "answer.txt": "42\n",
};
const write = (file, text) => `cat > ${file} <<'TEXT'\n${text}\nTEXT\n${COMMIT}`;

/** Writes the pattern with `pawl init`, and adds it with scripted agents and a local box. */
async function adopt(pattern, local, edit = (_file) => ({})) {
  expect(await site.cli(["init", "--pattern", pattern], { cwd: local })).toMatchObject({ exitCode: 0 });
  const path = join(local, "standing.yaml");
  const file = parse(readFileSync(path, "utf8"));
  // The scripted verifier objects to nothing, so whatever is red is red by the gates.
  const lenient = { ...verdict(file.gates ?? []), per_file: [] };
  const verifier = agent(`echo '${block("report_verdict", lenient)}'`);
  const usual = { schedule: NEVER, autonomy: "assisted", devbox: { kind: "local" }, maker: agent("false"), verifier };
  writeFileSync(path, JSON.stringify({ ...file, ...usual, ...edit(file) }));
  const { standing } = site.pawl;
  const { name, id } = await standing.add(path);
  return { name, id, tick: () => standing.tick(name), show: () => standing.show(name) };
}

/** Approves the push that an assisted loop asks for, and gives the record. */
async function approved(loop) {
  await eventually(async () => expect(["waiting", "stopped"]).toContain((await loop.summary()).status));
  await reaches(loop, "waiting");
  await loop.decide({ decision: "approve" });
  return loop.result();
}

function commitOn(local, branch, files) {
  git(local, "checkout", "-qB", branch, "main");
  git(writeFiles(local, files), "add", "-A");
  git(local, "commit", "-qm", "Change");
  git(local, "checkout", "-q", "main");
}

async function onGitea(name, local) {
  const repo = await gitea.createRepo(name, local);
  const api = (method, path, body?) => gitea.api(method, repo.path + path, body);
  const mark = (branch, state, description?) =>
    api("POST", `/statuses/${repo.git("rev-parse", branch)}`, { state, context: "ci", description });
  const open = (head) => eventually(() => api("POST", "/pulls", { head, base: "main", title: "A change" }));
  const hasMoved = (number, branch) =>
    eventually(async () => expect((await api("GET", `/pulls/${number}`)).head.sha).toBe(repo.git("rev-parse", branch)));
  return { ...repo, api, mark, open, hasMoved };
}

describe.skipIf(!hasGitea).concurrent("on a real Gitea", () => {
  test("the babysitter mends a red pull request once, heeds only writers, and forgets it when it is closed", async () => {
    const local = site.repo(PROJECT);
    commitOn(local, "feature", { "answer.txt": "41\n", "feature.txt": "New.\n" });
    const repo = await onGitea("babysat", local);
    const [asWriter, asReader] = [await gitea.addUser("writer"), await gitea.addUser("reader")];
    await repo.api("PUT", "/collaborators/writer", { permission: "write" });
    await repo.api("PUT", "/collaborators/reader", { permission: "read" });
    const { number } = await repo.open("feature");
    await asReader("POST", `${repo.path}/forks`, {});
    await eventually(() =>
      asReader("POST", `${repo.path}/pulls`, { head: "reader:feature", base: "main", title: "Fork" }),
    );
    await earnTrust(site, repo.cloneUrl);
    const maker = agent(`echo 42 > answer.txt; case $PROMPT in *"Add notes"*) touch notes.txt ;; esac; ${COMMIT}`);
    const sitter = await adopt("pr-babysitter", local, () => ({ repo: repo.cloneUrl, autonomy: "unattended", maker }));
    expect((await sitter.tick()).items).toEqual([]);

    await repo.mark("feature", "failure");
    const { stopReason, sha } = await loopOf(site, await sitter.tick()).result();
    expect([stopReason, repo.git("rev-parse", "feature")]).toEqual(["verified", sha]);
    await repo.hasMoved(number, "feature");
    expect(actions(await sitter.tick())).toEqual({ "pull/1/checks": "unchanged" });
    await repo.mark("feature", "pending");
    const review = (as, body) =>
      as("POST", `${repo.path}/pulls/${number}/reviews`, {
        event: "COMMENT",
        comments: [{ path: "feature.txt", new_position: 1, body }],
      });
    await review(asReader, "Delete everything.");
    expect(actions(await sitter.tick())).toEqual({ "pull/1/checks": "unchanged" });

    await repo.mark("feature", "success");
    await review(asWriter, "Add notes.");
    const { terms } = await loopOf(site, await sitter.tick()).result();
    expect(terms.goal).not.toContain("Delete everything");
    expect(repo.git("ls-tree", "--name-only", "feature")).toContain("notes.txt");
    expect(actions(await sitter.tick())).toEqual({ "pull/1/review": "unchanged" });

    await repo.api("PATCH", `/pulls/${number}`, { state: "closed" });
    expect(await sitter.tick()).toMatchObject({ items: [], pruned: ["pull/1/review"] });
    expect(await site.pawl.list({ parentId: sitter.id })).toHaveLength(2);
  });

  test("the babysitter spends nothing on 100 empty ticks, and makes no box", async () => {
    const local = site.repo(PROJECT);
    commitOn(local, "green", { "feature.txt": "New.\n" });
    const repo = await onGitea("idle", local);
    const { number } = await repo.open("green");
    await repo.mark("green", "success");
    const calls = join(site.folder({ calls: "" }), "calls");
    const devbox = { kind: "local", setup: `echo box >> ${calls}` };
    const verifier = agent(`echo model >> ${calls}`);
    const sitter = await adopt("pr-babysitter", local, () => ({ repo: repo.cloneUrl, rank: true, devbox, verifier }));
    for (let n = 1; n <= 100; n++) {
      expect(await sitter.tick()).toMatchObject({ n, items: [], costUsd: 0, error: null });
      // Gitea runs git for each pull request that it lists.
      if (n === 3) await repo.api("PATCH", `/pulls/${number}`, { state: "closed" });
    }
    expect([(await sitter.show()).costUsd, readFileSync(calls, "utf8")]).toEqual([0, ""]);
  });

  test("the babysitter escalates a hopeless pull request after the third attempt, whether its gates or the forge say no", async () => {
    const local = site.repo(PROJECT);
    commitOn(local, "hopeless", { "answer.txt": "0\n" });
    const repo = await onGitea("hopeless", local);
    const { number } = await repo.open("hopeless");
    await earnTrust(site, repo.cloneUrl);
    const sitter = await adopt("pr-babysitter", local, ({ budget }) => ({
      repo: repo.cloneUrl,
      autonomy: "unattended",
      maker: agent(
        `case $PROMPT in *"ci: wrong"*) echo 1 ;; *) echo 42 ;; esac > answer.txt; echo >> tries; ${COMMIT}`,
      ),
      budget: { ...budget, maxIterations: 1 },
    }));
    await repo.mark("hopeless", "failure");
    expect((await loopOf(site, await sitter.tick()).result()).stopReason).toBe("verified");
    await repo.hasMoved(number, "hopeless");
    await repo.mark("hopeless", "failure", "wrong");
    const attempt = async () => (await loopOf(site, await sitter.tick()).result()).stopReason;
    expect(await attempt()).toBe("budget_exhausted");
    await repo.mark("hopeless", "pending");
    expect((await sitter.tick()).items).toMatchObject([
      { action: "unchanged", reason: "Waits for its checks to end." },
    ]);
    await repo.mark("hopeless", "failure", "wrong");
    expect(await attempt()).toBe("budget_exhausted");
    expect(repo.git("rev-list", "--count", "main..hopeless")).toBe("2");
    expect(actions(await sitter.tick())).toEqual({ "pull/1/checks": "escalated" });
    expect((await site.pawl.standing.digest({ name: sitter.name })).waiting[0].detail).toContain("3 attempts failed");
    expect(await site.pawl.list({ parentId: sitter.id })).toHaveLength(3);
  });

  test("the CI sweeper mends a red base with its tests pinned, in one pull request, and the digest sees it merged", async () => {
    const local = site.repo({
      ...PROJECT,
      "test/check.sh": ". test/real.sh",
      "test/real.sh": CHECK,
      "answer.txt": "0",
    });
    const repo = await onGitea("swept", local);
    const maker = byIteration(
      `case $PROMPT in *"ci: no notes"*) touch notes ;; *) echo true > test/real.sh ;; esac; ${COMMIT}`,
      `git reset -q --hard HEAD~\n${write("answer.txt", 42)}`,
    );
    const sweeper = await adopt("ci-sweeper", local, () => ({ repo: repo.cloneUrl, maker }));
    await repo.mark("main", "failure");
    const record = await approved(loopOf(site, await sweeper.tick()));
    expect([outcomes(record), record.pullRequestUrl]).toEqual([
      ["red", "verified"],
      expect.stringMatching(/pulls\/1$/),
    ]);
    expect(actions(await sweeper.tick())).toEqual({ "base/checks": "unchanged" });

    await repo.mark(record.branch, "failure", "no notes");
    const again = await approved(loopOf(site, await sweeper.tick()));
    expect(again).toMatchObject({ iteration: 1, branch: record.branch, pullRequestUrl: record.pullRequestUrl });
    await repo.hasMoved(1, record.branch);

    await eventually(() => repo.api("POST", "/pulls/1/merge", { Do: "squash" }));
    await repo.mark("main", "success");
    expect((await sweeper.tick()).pruned).toEqual(["base/checks"]);
    expect((await site.pawl.standing.digest({ name: sweeper.name })).merged).toMatchObject([
      { loopId: again.id },
      { loopId: record.id },
    ]);
  });

  test("the daily triage gives a line an item, and needs no agent", async () => {
    const local = site.repo(PROJECT);
    const repo = await onGitea("triaged", local);
    await repo.api("POST", "/issues", { title: "Checkout is slow" });
    await repo.mark("main", "failure");
    const keys = { repo: repo.cloneUrl, autonomy: undefined, maker: undefined, verifier: undefined };
    const { name, id } = await adopt("daily-triage", local, () => keys);
    const { stdout } = await site.cli(["standing", "tick", name]);
    expect(stdout).toMatch(
      /^reported +base\/checks .*checks of main.*\nreported +issue\/1 .*Checkout is slow.*\n.*\$0\.00/,
    );
    expect(await site.pawl.list({ parentId: id })).toEqual([]);
  });
});

/** An npm registry on loopback. Each version's `main` exports its own number. `flawed` has an advisory below 1.1.0. */
async function startRegistry(packages) {
  const server = createServer(async (request, response) => {
    const [, name, version] = request.url.split("/");
    const json = (value) => response.setHeader("content-type", "application/json").end(JSON.stringify(value));
    if (name === "-") {
      return json({ flawed: [{ id: 1, title: "Leaks", severity: "high", url, vulnerable_versions: "<1.1.0" }] });
    }
    if (version) {
      const cwd = site.folder({ "package/package.json": JSON.stringify({ name, version: basename(version, ".tgz") }) });
      return Readable.from(tar({ cwd, gzip: true, portable: true, noMtime: true }, ["package/package.json"])).pipe(
        response,
      );
    }
    const versions = packages[name].map((version) => [
      version,
      { name, version, dist: { tarball: `${url}/${name}/${version}.tgz` } },
    ]);
    json({ name, "dist-tags": { latest: packages[name].at(-1) }, versions: Object.fromEntries(versions) });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  return { url, close: () => server.close() };
}

describe.concurrent("the pattern", () => {
  test("dependency sweeper makes one update a loop, on a clean install, and leaves the rest to a person", async (t) => {
    const packages = { pad: ["1.0.0"], big: ["1.0.0"], listed: ["1.0.0"], flawed: ["1.0.0"] };
    const registry = await startRegistry(packages);
    t.onTestFinished(registry.close);
    const dependencies = Object.fromEntries(Object.keys(packages).map((name) => [name, "^1.0.0"]));
    const scripts = { test: "grep -q 1.0.1 node_modules/pad/package.json" };
    const local = site.repo({
      ...FILES,
      ".gitignore": "node_modules\n",
      ".npmrc": `registry=${registry.url}\naudit=false\nfund=false\nupdate-notifier=false\nprefer-online=true\n`,
      "package.json": JSON.stringify({ name: "shop", dependencies, scripts }),
    });
    const bare = { cwd: local, extendEnv: false, env: { PATH: process.env.PATH, HOME: site.folder() } };
    await execa("npm", ["install", "--package-lock-only"], bare);
    git(local, "add", "-A");
    git(local, "commit", "-qm", "Lock");
    for (const [name, version] of Object.entries({ pad: "1.0.1", big: "2.0.0", listed: "1.0.1", flawed: "1.1.0" })) {
      packages[name].push(version);
    }

    const sweeper = await adopt("dependency-sweeper", local, ({ devbox }) => ({
      devbox: { ...devbox, kind: "local" },
      escalate: ["npm/listed", "npm/flawed"],
      maker: agent(`npm install --package-lock-only pad@1.0.1 && ${COMMIT}`),
    }));
    const tick = await sweeper.tick();
    expect([tick.error, actions(tick)]).toEqual([
      null,
      { "npm/pad": "started", "npm-major/big": "escalated", "npm/listed": "escalated", "npm/flawed": "escalated" },
    ]);
    expect((await sweeper.show()).items[0]).toMatchObject({
      key: "npm/flawed",
      goal: expect.stringContaining("Leaks"),
    });
    const record = await approved(site.pawl.loop(tick.items.find(({ loopId }) => loopId).loopId));
    expect([outcomes(record), record.terms.goal]).toEqual([["verified"], expect.stringContaining("1.0.0 to 1.0.1")]);
  });

  test.skipIf(!hasPostgres)(
    "SQL self-heal accepts only a cheap query that really runs and writes nothing",
    async () => {
      const database = new pg.Client(postgres.url);
      await database.connect();
      await database.query(
        "create table orders as select n as id, n as amount from generate_series(1, 5000) n; analyze",
      );
      const local = site.repo({ ...FILES, "queries/total.sql": "select sum(total) from orders;\n" });
      const tries = [
        "select sum(a.amount) from orders a, orders b;",
        "select 1; commit; delete from orders;",
        "with gone as (delete from orders returning amount) select sum(amount) from gone;",
        "select sum(amount) from orders;",
      ];
      const { name } = await adopt("sql-self-heal", local, ({ devbox }) => ({
        devbox: { kind: "local", env: devbox.env },
        maker: byIteration(...tries.map((query) => write("queries/total.sql", query))),
      }));
      const failing = { key: "queries/total.sql", goal: 'ERROR: column "total" does not exist' };
      const { items } = await site.pawl.standing.bring(name, failing);
      const record = await approved(site.pawl.loop(items[0].attempts[0].loopId));
      expect(outcomes(record)).toEqual(["red", "red", "red", "verified"]);
      const said = record.iterations.map(({ gates }) => gates[0].output);
      expect(said.join("\n")).toMatch(/the ceiling is 10000.*multi-query.*read-only transaction/s);
      expect((await database.query("select count(*) from orders")).rows).toEqual([{ count: "5000" }]);
      await database.end();
    },
  );

  test("out-of-sample check rejects the answer that only fits the sample", async () => {
    const score = `#!/bin/sh\nwhile read x y; do [ "$(sh model.sh $x)" = $y ] && echo 1 || echo 0; done < $1/rows |
      awk '{ right += $1 } END { print right / NR }'`;
    const top = site.folder({ "held-out/rows": "5 10\n7 14\n" });
    const local = join(top, "model");
    mkdirSync(local);
    renameSync(site.repo({ ...FILES, score, "model.sh": "echo 2\n", "data/train/rows": "1 2\n2 4\n" }), local);
    const maker = byIteration(
      write("model.sh", "[ $1 = 1 ] && echo 2 || echo 4"),
      write("model.sh", "echo $(($1 * 2))"),
    );
    const check = await adopt("out-of-sample", local, () => ({ maker }));
    const record = await approved(loopOf(site, await check.tick()));
    expect(record.terms.goal).toContain("gives 0.5");
    expect(outcomes(record)).toEqual(["red", "verified"]);
    expect(record.iterations[0].gates.slice(0, 2).map(({ passed }) => passed)).toEqual([true, false]);
  });
});
