import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { isRunning } from "../support/agents.ts";
import { eventually } from "../support/patience.ts";
import { agent, byIteration, COMMIT, DONE, hears, installation, says, spends } from "../support/pawl.ts";

const site = installation({ up: false });
const json = async (...args) => JSON.parse((await site.cli([...args, "--json"])).stdout);

describe("bad input exits 2, names the cause and the mend, and starts nothing", () => {
  const missing = join(site.dir, "missing");
  it.concurrent.for([
    ["no loop file", () => ["run"], /pawl\.yaml/],
    ["an unknown key", () => ["run", site.file({ budgt: {} })], /budgt.*budget/],
    ["a missing repository", () => ["run", site.file({ repo: missing })], /missing does not exist.*`repo`/],
    [
      "a folder that is no repository",
      () => ["start", site.file({ repo: site.folder() })],
      /not a git repository.*git init/,
    ],
    [
      "a remote that cannot be read",
      () => ["run", site.file({ repo: `file://${missing}` })],
      /Cannot read the repository[\s\S]*Check `repo`/,
    ],
    ["a missing base", () => ["run", site.file({ base: "trunk" })], /no branch "trunk".*one of: main/],
    ["a missing key", () => ["run", site.file({ maker: { engine: "claude" } })], /ANTHROPIC_API_KEY/],
    ["a missing variable", () => ["run", site.file({ devbox: { installEnv: ["NPM_TOKEN"] } })], /NPM_TOKEN.*Export it/],
    [
      "a missing holdout",
      () => ["run", site.file({ gates: [{ kind: "eval-script", command: "true", holdout: "held" }] })],
      /holdout.*missing/,
    ],
    ["no Docker engine", () => ["run", site.file({ devbox: { kind: "docker" } })], /DOCKER_HOST[\s\S]*kind: local/],
    ["an unknown loop", () => ["show", "nope"], /no loop "nope"/],
    ["an unknown option", () => ["list", "--frob"], /unknown option/],
  ])("%s", async ([, args, message]) => {
    const { exitCode, stdout, stderr } = await site.cli([...args(), "--json"], {
      env: { DOCKER_HOST: `unix://${missing}.sock` },
    });
    expect([exitCode, stderr]).toEqual([2, expect.stringMatching(message)]);
    expect(JSON.parse(stdout).error.message).toMatch(message);
  });

  it("leaves no loop and no stack", async () => {
    expect(await json("list")).toEqual([]);
    expect(await json("status")).toMatchObject({ running: false, workerPid: null });
  });
});

describe("run", () => {
  it("starts one stack for two runs at once, shows progress, and prints the record", async () => {
    const file = site.file({ maker: byIteration(`${spends(0.25)}; touch a; ${COMMIT}`, DONE) });
    const [plain, asJson] = await Promise.all([site.cli(["run", file]), site.cli(["run", file, "--json"])]);
    expect([plain.exitCode, asJson.exitCode, plain.stderr]).toEqual([0, 0, expect.any(String)]);
    expect(plain.stderr).toMatch(
      /Iteration 1 of 10[\s\S]*the maker is working[\s\S]*✗ tests-pass: exited 1[\s\S]*\$0\.25 of \$100\.00[\s\S]*✓ tests-pass/,
    );
    expect(plain.stdout).toMatch(/verified.*\nBranch +pawl\/\S+\nCommit +[0-9a-f]{40}\nReason/);
    const record = JSON.parse(asJson.stdout);
    expect(await json("show", record.id.slice(0, -2))).toEqual(record);
    expect((await json("list")).map(({ stopReason }) => stopReason)).toEqual(["verified", "verified"]);
  });

  it.concurrent.for([
    [1, "circuit_broken", { maker: agent("false") }],
    [3, "budget_exhausted", { maker: agent("true"), budget: { maxIterations: 1 } }],
    [4, "no_progress", { maker: agent("true") }],
    [5, null, { maker: agent(says("report_blocked", { reason: "The goal contradicts the tests." })) }],
  ])("exits %i for %s", async ([code, stopReason, spec]) => {
    const { exitCode, stdout } = await site.cli(["run", site.file(spec), "--json"]);
    expect([exitCode, JSON.parse(stdout).stopReason]).toEqual([code, stopReason]);
  });

  it.concurrent("pauses now on Ctrl-C, and the loop carries on after resume", async () => {
    const maker = agent(`if [ -f draft ]; then ${DONE}; else touch draft; echo ready; sleep 3000; fi`);
    const run = site.cli(["run", site.file({ maker }), "--id", "interrupted", "--json"]);
    await eventually(() => site.pawl.loop("interrupted").summary());
    await hears(site.pawl.loop("interrupted"), "ready");
    run.kill("SIGINT");
    const { exitCode, stdout } = await run;
    expect([exitCode, JSON.parse(stdout).status]).toEqual([130, "paused"]);
    expect((await site.cli(["wait", "interrupted"])).exitCode).toBe(5);
    await site.cli(["resume", "interrupted"]);
    expect(await json("wait", "interrupted")).toMatchObject({ stopReason: "verified", iteration: 1 });
  });

  it.concurrent("lets no agent's escape sequence reach the terminal", async () => {
    const shout = "printf '\\033]0;title\\007\\033[2Jloud\\302\\233\\n'";
    const spec = {
      maker: agent(`${shout}; ${DONE}`),
      gates: [{ kind: "tests-pass", command: `${shout}; false` }],
      budget: { maxIterations: 1 },
    };
    const { id } = await json("run", site.file(spec));
    for (const args of [
      ["show", id],
      ["logs", id],
      ["logs", id, "--json"],
    ]) {
      const { stdout } = await site.cli(args);
      expect(stdout).toContain("loud");
      expect([...stdout].filter((char) => "\x1b\x07\x9b".includes(char))).toEqual([]);
    }
  });

  it.concurrent("cancels, and then refuses to resume", async () => {
    const { id } = await json("start", site.file({ maker: agent("sleep 3000") }));
    expect(await json("cancel", id)).toMatchObject({ status: "stopped", stopReason: "user_cancelled" });
    expect((await site.cli(["wait", id])).exitCode).toBe(130);
    expect((await site.cli(["resume", id])).exitCode).toBe(2);
  });
});

it("carries a loop on across down and up, and reads its record in between", async () => {
  const maker = agent(`if [ -f draft ]; then ${DONE}; else touch draft; echo ready; sleep 3000; fi`);
  const { id } = await json("start", site.file({ maker }));
  await hears(site.pawl.loop(id), "ready");
  const { workerPid } = await json("status");
  await site.cli(["down"]);
  expect(isRunning(workerPid)).toBe(false);
  expect(await json("show", id)).toMatchObject({ status: "running", iteration: 1 });
  expect(await json("up")).toMatchObject({
    temporalAddress: expect.stringMatching(/^127\.0\.0\.1:\d+$/),
    workerPid: expect.any(Number),
  });
  expect(await json("wait", id)).toMatchObject({ stopReason: "verified", iteration: 1 });
});
