import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { isRunning } from "../support/agents.ts";
import {
  agent,
  byIteration,
  COMMIT,
  DONE,
  GATES,
  git,
  installation,
  NEW_WORK,
  outcomes,
  says,
  spends,
  verdict,
} from "../support/pawl.ts";

const site = installation();
const ONCE = { maxIterations: 1 };
const APPROVE = says("report_verdict", verdict(GATES));
const linesOf = (file) => (existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : []);

describe.concurrent("collecting", () => {
  it("makes a dirty tree red without grading, and keeps the box so that the next maker can commit it", async () => {
    const marks = site.folder();
    const record = await site.run({
      gates: [{ kind: "tests-pass", command: `echo ran >> ${marks}/gate; test -f done.txt` }],
      maker: byIteration("touch done.txt; echo more >> README.md", COMMIT),
    });
    expect(outcomes(record)).toEqual(["red", "verified"]);
    expect(record.iterations[0]).toMatchObject({
      gates: [],
      reason: expect.stringMatching(/dirty.*README\.md.*done\.txt/),
    });
    expect(record.iterations[1].brief).toContain("README.md");
    expect(linesOf(join(marks, "gate"))).toHaveLength(2);
  });

  it("takes a forgotten file for dirt, and what install, setup and the gates leave for litter", async () => {
    const gate = "mkdir -p reports && date > reports/out.txt && date > run-$$.log && test -f done.txt";
    const record = await site.run({
      devbox: { install: "mkdir deps && touch deps/a", setup: "touch built.bin" },
      gates: [{ kind: "tests-pass", command: gate }],
      maker: byIteration(`${DONE}; ${gate}; touch forgotten.js`, "git add forgotten.js && git commit -qm more"),
    });
    expect(outcomes(record)).toEqual(["red", "verified"]);
    expect(record.iterations[0]).toMatchObject({
      gates: [],
      reason: expect.stringMatching(/Uncommitted: forgotten\.js\.$/),
    });
    expect(record.iterations[1].files.map(({ path }) => path)).toEqual(["done.txt", "forgotten.js"]);
  });

  it("fingerprints what is in a dirty tree", async () => {
    const record = await site.run({ maker: byIteration("echo 7919 > README.md", "echo same > README.md") });
    expect([record.stopReason, record.iterations.map(({ repeat }) => repeat)]).toEqual([
      "no_progress",
      [false, false, true, true],
    ]);
  });

  it("lists the tamper set of the whole change for the verifier, also from an earlier red iteration", async () => {
    const marks = site.folder();
    const record = await site.run({
      repo: site.repo({ "README.md": "x\n", "test/a.test.js": "assert(1);\n" }),
      maker: byIteration(`echo 'assert(2);' > test/a.test.js; echo '{}' > .eslintrc.json; ${COMMIT}`, DONE),
      verifier: agent(`echo "$PROMPT" > ${marks}/prompt; ${APPROVE}`),
    });
    expect(record.iterations[1].tamper).toEqual([".eslintrc.json", "test/a.test.js"]);
    expect(readFileSync(join(marks, "prompt"), "utf8")).toMatch(
      /Rule on each one[^#]*\.eslintrc\.json\ntest\/a\.test\.js/,
    );
  });

  it("grades a change with binaries, links, modes, CRLF and odd names exactly as committed", async () => {
    const make = `printf '\\0\\1' > a.bin; ln -s README.md link; printf 'a\\r\\n' > dos.txt; echo x > '-é "q" *.txt'; touch 'new\nline' run.sh; chmod +x run.sh`;
    const check = `test -L link && test -x run.sh && test $(wc -c < a.bin) = 2 && test $(wc -c < dos.txt) = 3 && test -f './-é "q" *.txt'`;
    const record = await site.run({
      maker: agent(`${make}; ${COMMIT}`),
      gates: [{ kind: "tests-pass", command: check }],
      budget: ONCE,
    });
    expect(record.stopReason).toBe("verified");
    expect(record.iterations[0].files.map(({ path }) => path)).toEqual([
      '-é "q" *.txt',
      "a.bin",
      "dos.txt",
      "link",
      "new\nline",
      "run.sh",
    ]);
  });

  it("takes the work from another branch, a detached head or a look back, and outlives a destroyed checkout", async () => {
    const record = await site.run({
      maker: byIteration(
        `git checkout -qb elsewhere; ${NEW_WORK}`,
        `git checkout -q --detach; ${NEW_WORK}`,
        `${NEW_WORK}; git checkout -q origin/main`,
        "rm -rf .git",
        `test -f file-3.txt && ${DONE}`,
      ),
    });
    expect(outcomes(record)).toEqual(["red", "red", "red", "error", "verified"]);
    expect(record.iterations.map(({ fileCount }) => fileCount)).toEqual([1, 2, 3, 3, 4]);
  });
});

describe.concurrent("the command gates", () => {
  it("all run, in order; only exit 0 passes, and a flood of output keeps its tail", async () => {
    const record = await site.run({
      gates: [
        { kind: "build-succeeds", command: "echo built > out; exit 2" },
        { kind: "tests-pass", command: "kill -9 $$" },
        { kind: "lint-clean", command: "sleep 3000", timeoutMs: 1000 },
        { kind: "eval-script", command: ["no-such-program"] },
        { kind: "eval-script", label: "last", command: ["cat", "out"] },
        { kind: "eval-script", label: "flood", command: "yes 'a line of output' | head -c 50000000; echo the end" },
      ],
      verifier: agent(spends(1)),
      budget: ONCE,
    });
    expect(record.iterations[0].gates.map(({ passed, exitCode, reason }) => [passed, exitCode, reason])).toEqual([
      [false, 2, "exited 2"],
      [false, 137, "exited 137"],
      [false, null, "timed out after 1s"],
      [false, 127, "exited 127"],
      [true, 0, null],
      [true, 0, null],
    ]);
    const { output } = record.iterations[0].gates.at(-1);
    expect([output.length, output.endsWith("the end\n")]).toEqual([16_000, true]);
    expect(record).toMatchObject({ costUsd: 0, iterations: [{ outcome: "red", verdict: null }] });
  });

  it("make a green iteration red when a required one fails the second time", async () => {
    const marks = site.folder();
    const record = await site.run({ gates: [{ kind: "tests-pass", command: `mkdir ${marks}/once` }], budget: ONCE });
    expect(record.iterations).toMatchObject([
      { outcome: "red", gates: [{ passed: true }], recheck: [{ passed: false }] },
    ]);
  });

  it("run setup on every graded commit, and install only when a manifest changes", async () => {
    const marks = site.folder();
    const record = await site.run({
      repo: site.repo({ "package.json": '{"v":1}', "src.txt": "base" }),
      devbox: {
        install: `cat package.json >> ${marks}/installs; echo >> ${marks}/installs; cp package.json installed`,
        setup: "cp src.txt built",
      },
      gates: [{ kind: "tests-pass", command: "cat built installed; grep -q 3 built" }],
      maker: byIteration(
        `printf 1 > src.txt; ${COMMIT}`,
        `printf 2 > src.txt; printf '{"v":2}' > package.json; ${COMMIT}`,
        `printf 3 > src.txt; ${COMMIT}`,
      ),
    });
    expect(record.iterations.map(({ gates }) => gates[0].output)).toEqual(['1{"v":1}', '2{"v":2}', '3{"v":2}']);
    expect(linesOf(join(marks, "installs"))).toEqual(['{"v":1}', '{"v":2}']);
  });

  it("are red, with the cause, when the maker breaks setup; a base that does not build is no obstacle", async () => {
    const record = await site.run({
      devbox: { setup: "test -f done.txt || { echo 'cannot compile'; exit 2; }" },
      maker: byIteration(`touch other.txt; ${COMMIT}`, DONE),
    });
    expect(outcomes(record)).toEqual(["red", "verified"]);
    expect(record.iterations[0].gates).toMatchObject([
      { passed: false, reason: expect.stringContaining("setup"), output: "cannot compile\n" },
    ]);
  });
});

describe.concurrent("the verifier", () => {
  // test/answers/verdict.test.ts has every other way to be invalid.
  it("makes the iteration an error by answering twice with no valid verdict", async () => {
    const [gate, own] = verdict(GATES).per_gate;
    const answers = [
      says("report_verdict", { per_gate: [own], overall: "pass" }),
      says("report_verdict", { per_gate: [gate, { ...own, file_line: "README.md:99" }], overall: "pass" }),
      `echo fixed >> README.md; git commit -qam fix; ${APPROVE}`,
    ];
    const record = await site.run({
      maker: byIteration(DONE, "true"),
      verifier: byIteration(...answers.map((answer) => `${spends(1)}; ${answer}`)),
    });
    expect(record.iterations).toMatchObject(
      [/no ruling on/, /outside the file/, /changed tracked files/].map((problem) => ({
        outcome: "error",
        verdict: null,
        costUsd: 2,
        reason: expect.stringMatching(problem),
      })),
    );
  });

  it("rules on each agent-check separately", async () => {
    const check = (label, passed) => ({
      kind: "agent-check",
      label,
      passed,
      evidence: "Seen.",
      failing_reason: passed ? null : "No account id.",
    });
    const ruling = {
      per_gate: [
        check("errors", false),
        check("docs", true),
        { kind: "verifier-approves", passed: false, failing_reason: "See errors." },
      ],
      overall: "fail",
    };
    const record = await site.run({
      gates: ["errors", "docs"].map((label) => ({ kind: "agent-check", label, assertion: `The ${label} are right.` })),
      verifier: agent(says("report_verdict", ruling)),
      budget: ONCE,
    });
    expect(record.iterations[0].gates.map(({ label, passed, reason }) => [label, passed, reason])).toEqual([
      ["errors", false, "No account id."],
      ["docs", true, null],
      [null, false, "See errors."],
    ]);
    expect(record.notices.join()).toContain("no command gate");
  });
});

it.concurrent("opens nothing for an empty change", async () => {
  const record = await site.run({ gates: [{ kind: "tests-pass", command: "true" }], maker: agent("true") });
  expect(record).toMatchObject({
    stopReason: "verified",
    pullRequestUrl: null,
    reason: expect.stringContaining("empty"),
  });
});

describe("one green iteration", () => {
  const marks = site.folder();
  const read = (name) => readFileSync(join(marks, name), "utf8");
  const start = 'Say "$(hello)" `é`\n'.repeat(12_000);
  const goal = start + "y".repeat(256 * 1024 - Buffer.byteLength(start));
  const [origin, clone] = [site.repo(), site.folder()];
  let record;
  beforeAll(async () => {
    git(clone, "clone", "-q", origin, ".");
    const leaves = `setsid sleep 3000 >/dev/null 2>&1 & echo $! > ${marks}/pid; echo ignored.txt > .gitignore; touch ignored.txt ~/note`;
    record = await site.run({
      goal,
      repo: clone,
      maker: { engine: "command", command: `cat > ${marks}/brief; echo 'trust me, it works'; ${leaves}; ${DONE}` },
      gates: [
        {
          kind: "tests-pass",
          command: `ps -o stat= -p $(cat ${marks}/pid) >> ${marks}/states; echo '12 tests' passed`,
        },
        { kind: "lint-clean", command: "false", required: false },
      ],
      verifier: agent(`${spends(0.1)}; echo "$PROMPT" > ${marks}/prompt; ls . ~ > ${marks}/files
        case "$PROMPT" in *"Looks great to me"*"could not be accepted"*) ${APPROVE} ;; *) echo "Looks great to me" ;; esac`),
      budget: ONCE,
    });
  });

  it("gives the maker a 256 KB goal word for word on stdin, where one byte more is refused", async () => {
    expect(read("brief")).toContain(goal);
    await expect(site.start({ goal: `${goal}z` })).rejects.toThrow(/goal.*256/);
  });

  it("kills what the maker left running before the gates run", () => {
    expect(read("states")).toMatch(/^(Z.*\n)*$/);
    expect(isRunning(read("pid"))).toBe(false);
  });

  it("lets an optional gate fail", () => {
    expect([record.stopReason, record.iterations[0].gates[1].passed]).toEqual(["verified", false]);
  });

  it("shows the verifier the commit and the gates' results, and nothing that the maker said or left", () => {
    expect(read("prompt")).toContain("12 tests passed");
    expect(read("prompt")).not.toContain("trust me");
    expect(read("files")).toContain("done.txt");
    expect(read("files")).not.toMatch(/^(ignored|note)/m);
  });

  it("gives the verifier one corrective retry, in the same conversation", () => {
    expect(record).toMatchObject({ costUsd: 0.2, iterations: [{ verdict: { overall: "pass" } }] });
  });

  it("pushes to a clone's origin, and leaves the clone alone", () => {
    expect([record.repo, git(origin, "rev-parse", record.branch)]).toEqual([origin, record.sha]);
    expect(git(clone, "for-each-ref")).not.toContain("pawl");
  });
});
