import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { InputError } from "../../domain/errors.ts";
import { parseLoop } from "../../domain/loop-file/parse.ts";
import { readLoopFile, resolvePaths } from "../../infra/loop-file.ts";
import { readSettings } from "../../infra/settings.ts";

const dir = mkdtempSync(join(tmpdir(), "pawl-loop-file-"));
const file = join(dir, "pawl.yaml");
afterAll(() => rmSync(dir, { recursive: true }));

function read(content) {
  writeFileSync(file, content);
  return readLoopFile(file);
}

async function refusal(reading) {
  const error = await reading.catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  return error.message.replaceAll(`${dir}/`, "");
}

const [, SAMPLE] = /```yaml\n(.*?)```/s.exec(readFileSync(new URL("../../docs/loop-file.md", import.meta.url), "utf8"));

test("reads the manual's sample the same however it was saved", async () => {
  const spec = await read(SAMPLE);
  expect(spec).toMatchObject({ repo: dir, budget: { maxCostUsdTotal: 25, wallClockMsPerIteration: 2_700_000 } });
  expect(spec.goal).toBe(
    'Retry failed payment calls three times, with backoff.\nA "declined" reply is final: see #12.\n',
  );
  expect(spec.gates[2].holdout).toBe(join(dir, "held"));
  for (const saved of [
    `\ufeff${SAMPLE.replaceAll("\n", "\r\n")}`,
    `---\n${SAMPLE}---\n`,
    JSON.stringify(spec, null, "\t"),
  ]) {
    expect(await read(saved)).toStrictEqual(spec);
  }
});

test("keeps words as typed, where YAML sees numbers, booleans and nulls", async () => {
  const spec = await read(`
goal: 404
base: 1.10
maker:
devbox: { install: true, setup: [sleep, 010, 1.0, False, null, ~, 0x1F] }
gates:
  - &first { kind: tests-pass, label: 3.10, command: x, required: no }
  - { <<: *first, label: 3.1 }
`);
  expect(spec).toMatchObject({
    goal: "404",
    base: "1.10",
    devbox: { install: "true", setup: ["sleep", "010", "1.0", "False", "null", "~", "0x1F"] },
    gates: [{ label: "3.10", required: false }, { label: "3.1", command: "x" }, { kind: "verifier-approves" }],
  });
});

test.each([
  ['goal: "Fix issue #12" # why', "Fix issue #12"],
  ["goal: Port it to C#", "Port it to C#"],
  ["goal: Fix it. # why", "Fix it."],
  ["goal: Fix it   # why", "Fix it"],
  ["goal: Fix it\n#base: main", "Fix it"],
])("tells the comment from the goal in %j", async (content, goal) => {
  expect((await read(content)).goal).toBe(goal);
});

const BOMB = `goal: x\na: &a [x, x]\n${[..."bcdefghijk"].map((key, n) => `${key}: &${key} [${Array(9).fill(`*${"abcdefghij"[n]}`)}]`).join("\n")}`;

test.each([
  ["goal: Fix issue #12", /^pawl.yaml:1: goal: .*"#".*quotes/],
  ["goal: Count the # of rows", /^pawl.yaml:1: goal: .*"#"/],
  ["goal: Fix issue\n  #12 today\n", /^pawl.yaml:1: goal: .*"#"/],
  ["goal: #12 is broken\n  so fix it\n", /^pawl.yaml:1: goal: .*"#"/],
  ["goal: x\ngates:\n  - kind: agent-check\n    assertion: Closes #4", /^pawl.yaml:4: assertion: .*"#"/],
  ["goal: x\ngates:\n  - kind: lint-clean\n    command: ! grep -r TODO", /^pawl.yaml:4: .*"!"/],
  ["goal: x\npolicy:\n  pinned: **/*.snap", /^pawl.yaml:3: .*quotes/],
  ["name: x\ngoal: Fix: the parser", /^pawl.yaml:2: .*quotes/],
  ["goal: x\nbudget: { maxCostUsdTotal: $1,000 }", /^pawl.yaml:2: budget: unknown key/],
  ["goal: x\n\ngoal: y", /^pawl.yaml:3: the key "goal" is given twice/],
  ['{"goal": "x",\n"goal": "y"}', /^pawl.yaml:2: the key "goal" is given twice/],
  ["goal: x\nbudget:\n\tmaxIterations: 2", /^pawl.yaml:3: .*tab/],
  ["goal: x\n---\ngoal: y", /^pawl.yaml:2: a second YAML document/],
  [
    "goal: x\ngates:\n  - kind: tests-pass\n    command: x\n  - kind: lint-clean\n",
    /^pawl.yaml:5: gates\[1].command: /,
  ],
  ["goal: x\nbudget:\n  maxIterations: 0\nnmae: y", /^pawl.yaml:3: budget.maxIterations: .*\npawl.yaml:4: unknown key/],
  ["", /^pawl.yaml:1: goal: is required/],
  ["```yaml\ngoal: x\n```", /^pawl.yaml:1: .*Markdown fence/],
  ["name: x\ngoal:\u00a0x\nbase: main", /^pawl.yaml:2: .*no-break space/],
  ['// mine\n{ "goal": "x",\n"base": "main" }', /^pawl.yaml:1: comments start with/],
  ["Just fix it", /^pawl.yaml:1: must be a mapping/],
  [BOMB, /^pawl.yaml:3: the aliases/],
  ["goal: x\ngates: &self [*self]", /^pawl.yaml:2: gates\[0]: must be a mapping/],
  [`goal: ${"[".repeat(100_000)}`, /^pawl.yaml:1: values nest more than/],
  [`goal: [${"a,".repeat(500_000)}]`, /^pawl.yaml:1: the file has more than/],
  [`goal: ${"x".repeat(2_100_000)}`, /^pawl.yaml: .*2 MB/],
  [Buffer.from("\ufeffgoal: x", "utf16le"), /^pawl.yaml: is not UTF-8/],
])("gives the line and cause for bad file %#", async (content, message) => {
  expect(await refusal(read(content))).toMatch(message);
});

test("says so when the file is missing, or a folder", async () => {
  expect(await refusal(readLoopFile(join(dir, "other.yml")))).toMatch(/^other.yml: no such file.*pawl\.yaml/);
  expect(await refusal(readLoopFile(dir))).toContain("it is a folder");
});

test("any goal comes back from YAML and from JSON as it went in", async () => {
  const unit = fc.constantFrom(..."a1 #:'\"\n\t\\-é🙂*!{", "\r\n", "null");
  const goals = fc.string({ unit, minLength: 1 }).filter((goal) => goal.trim() !== "");
  await fc.assert(
    fc.property(goals, async (goal) => {
      for (const write of [stringify, JSON.stringify]) expect((await read(write({ goal }))).goal).toBe(goal);
    }),
    { seed: 7, numRuns: 200 },
  );
});

test.each([
  ["../app", "/srv/app"],
  ["./a:b", "/srv/loops/a:b"],
  ["~/app", join(homedir(), "app")],
  ["git@example.com:o/r.git", "git@example.com:o/r.git"],
  ["ssh://git@example.com:22/o/r.git", "ssh://git@example.com:22/o/r.git"],
  ["https://example.com:8443/@o/r.git", "https://example.com:8443/@o/r.git"],
])("resolves the repo %s", (repo, resolved) => {
  expect(resolvePaths(parseLoop({ goal: "x", repo }), "/srv/loops").repo).toBe(resolved);
});

test("settings are optional, cached until the file changes, and refused like a loop file", () => {
  const settings = join(dir, "settings.yaml");
  expect(readSettings(dir).maxConcurrentRuns).toBe(64);
  writeFileSync(settings, "maxConcurrentRuns: 3\nmaxCostUsdDaily: $20\nprices:\n");
  expect(readSettings(dir)).toMatchObject({ maxConcurrentRuns: 3, maxCostUsdDaily: 20, prices: {} });
  expect(readSettings(dir)).toBe(readSettings(dir));
  writeFileSync(settings, "prices:\n  m:\n    input: 1\n    output: 2\n    cacheRaed: 3\n");
  expect(() => readSettings(dir)).toThrow(
    'settings.yaml:5: prices.m: unknown key "cacheRaed". Did you mean "cacheRead"?',
  );
  rmSync(settings);
  expect(readSettings(dir).maxConcurrentRuns).toBe(64);
});
