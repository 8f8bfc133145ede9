import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { InputError } from "../../domain/errors.ts";
import { budgetEditSchema } from "../../domain/loop-file/budget.ts";
import { parseLoop } from "../../domain/loop-file/parse.ts";
import { gateName } from "../../domain/spec.ts";

const VERIFIER = { kind: "verifier-approves", label: null, required: true };
const SEEDED = { seed: 7, numRuns: 300 };

const parse = (keys) => parseLoop({ goal: "Fix it.", ...keys });
const tests = (keys = {}) => ({ kind: "tests-pass", command: "npm test", ...keys });

function refusal(keys) {
  try {
    parse(keys);
  } catch (error) {
    expect(error).toBeInstanceOf(InputError);
    return error.message;
  }
  throw new Error("It was accepted.");
}

test("a goal alone gets every default", () => {
  expect(parse({ $schema: "schema.json", name: null, gates: null, budget: { maxTokens: null } })).toStrictEqual({
    goal: "Fix it.",
    repo: ".",
    devbox: {
      kind: "docker",
      image: "node:22",
      installEnv: [],
      env: [],
      allowHosts: [],
      memoryMb: 8192,
      maxProcesses: 4096,
      unsafeAllowHostRoute: false,
    },
    gates: [VERIFIER],
    budget: {
      maxIterations: 10,
      maxCostUsdPerIteration: 10,
      maxCostUsdDaily: 50,
      maxCostUsdTotal: 100,
      wallClockMsPerIteration: 3_600_000,
      silenceMs: 600_000,
      errorBackoffMs: 300_000,
    },
    policy: { pinned: [], denylist: [], allow: [], maxFiles: 100, lowRisk: [] },
    stuck: { stagnation: "replan", frustration: "replan", reds: "replan" },
    pullRequest: { draft: false, labels: [], reviewers: [] },
  });
});

test("short forms stand for the long ones", () => {
  const spec = parse({ maker: "claude", policy: { pinned: "test/**" }, gates: tests({ command: ["sleep", 1] }) });
  expect(spec.maker).toStrictEqual({ engine: "claude" });
  expect(spec.policy.pinned).toEqual(["test/**"]);
  expect(spec.gates).toStrictEqual([
    { kind: "tests-pass", label: null, required: true, command: ["sleep", "1"], timeoutMs: 600_000 },
    VERIFIER,
  ]);
});

describe("the budget", () => {
  test.each([
    ["maxCostUsdTotal", "$5", 5],
    ["maxCostUsdTotal", "5", 5],
    ["maxCostUsdTotal", "$1,000.50", 1000.5],
    ["maxCostUsdTotal", "2.50 USD", 2.5],
    ["maxTokens", "2,000,000", 2e6],
    ["silenceMs", "45m", 2_700_000],
    ["silenceMs", "1h 30m", 5_400_000],
    ["silenceMs", "1h30m", 5_400_000],
    ["silenceMs", "1.5 hours", 5_400_000],
    ["silenceMs", "90 seconds", 90_000],
    ["silenceMs", "250", 250],
    ["errorBackoffMs", 0, 0],
    ["errorBackoffMs", "0s", 0],
    ["wallClockMsPerIteration", "10s", 300_000],
    ["wallClockMsPerIteration", "30 days", 86_400_000],
  ])("reads %s: %s", (key, typed, value) => {
    expect(parse({ budget: { [key]: typed } }).budget[key]).toBe(value);
  });

  const NO_CAP = [0, "0", -1, "-5", Number.NaN, Number.POSITIVE_INFINITY, "1e999", "", "unlimited", true, [1]];
  test.each([
    ["maxCostUsdTotal", [...NO_CAP, "1,5", "0,500", "1.000,50", "€5", "5k", "$-5", 1e-9, 1e300]],
    ["maxIterations", [...NO_CAP, 1.5, "ten", "$3"]],
    ["wallClockMsPerIteration", [...NO_CAP, "0m", "-5m"]],
    ["silenceMs", [...NO_CAP, "1h30", "1:30", "1,5h", "5 bananas", "5m soon", "about 5m", "1.2.3s", "30d"]],
  ])("refuses a doubtful %s", (key, values) => {
    for (const value of values) expect(refusal({ budget: { [key]: value } })).toContain(`budget.${key}: `);
  });

  test("an edit has only the keys that it gives", () => {
    const edit = { maxCostUsdDaily: "$7", maxIterations: undefined, silenceMs: null };
    expect(budgetEditSchema.parse(edit)).toStrictEqual({ maxCostUsdDaily: 7 });
  });
});

test("the goal is kept word for word, up to 256 KiB of UTF-8", () => {
  for (const goal of ["  indented\n", "é".repeat(131_072), '"'.repeat(262_144)])
    expect(parse({ goal }).goal).toBe(goal);
  expect(refusal({ goal: `${"é".repeat(131_072)}.` })).toMatch(/^goal: .*256 KiB/);
});

test("gates get unique names, and the verifier comes last, once", () => {
  const { gates } = parse({ gates: ["verifier-approves", tests(), tests(), tests({ label: "2" }), VERIFIER] });
  expect(gates.map(gateName)).toEqual(["tests-pass", "tests-pass:3", "tests-pass:2", "verifier-approves"]);
  const most = parse({ gates: Array(500).fill(tests()) });
  expect(parseLoop(most)).toEqual(most);
});

test.each([
  [{ goal: undefined }, "goal: is required."],
  [{ goal: " \n" }, "goal: is blank."],
  [{ goal: "a\0b" }, "goal: holds a NUL"],
  [{ gaol: "x" }, 'unknown key "gaol". Did you mean "goal"?'],
  [{ gaol: null }, 'unknown key "gaol"'],
  [{ budget: { max_iterations: 3 } }, 'budget: unknown key "max_iterations". Did you mean "maxIterations"?'],
  [{ maxIterations: 3 }, 'unknown key "maxIterations". It belongs under budget.'],
  [{ imgae: "x" }, 'Did you mean "image"? That belongs under devbox.'],
  [{ model: "x" }, "It belongs under maker or under verifier."],
  [{ devbox: { gates: [] } }, "It belongs at the top level."],
  [{ policy: { zzzzzz: 1 } }, "The keys here are pinned, denylist, allow, maxFiles, lowRisk."],
  [{ gates: [tests({ timeout: "1m" })] }, 'gates[0]: unknown key "timeout". Did you mean "timeoutMs"?'],
  [{ gates: [tests({ assertion: "x" })] }, "It goes with another kind."],
  [
    { gates: [tests({ kind: "test-pass" })] },
    /gates\[0]\.kind: "test-pass" is not one of .* Did you mean "tests-pass"/,
  ],
  [{ gates: [{ command: "x" }] }, "gates[0].kind: is required: one of tests-pass,"],
  [{ gates: [{ kind: "lint-clean" }] }, "gates[0].command: is required"],
  [{ gates: [tests({ command: [] })] }, "gates[0].command: is empty"],
  [{ gates: [tests({ command: ["a", "b\0"] })] }, "NUL"],
  [
    { gates: [tests({ label: "a" }), tests({ label: "a" })] },
    'gates[1].label: another tests-pass gate has the label "a"',
  ],
  [{ gates: [{ ...VERIFIER, required: false }] }, "the verifier cannot be switched off"],
  [{ verifier: false }, "verifier: must be"],
  [{ gates: Array(501).fill(tests()) }, "the limit is 500"],
  [{ gates: Array(20).fill(tests({ command: "x".repeat(30_000) })) }, "384 KiB"],
  [{ policy: { pinned: Array(1000).fill("x".repeat(1024)) } }, "larger than 1 MB"],
  [{ policy: { pinned: "a/**, b/**" } }, "Write several patterns as a list"],
  [{ maker: "cluade" }, 'Did you mean "claude"?'],
  [{ maker: "command" }, "maker.command: is required with engine: command"],
  [{ maker: { engine: "codex", command: "x" } }, "maker.command: goes only with engine: command"],
  [{ devbox: { kind: "local", network: "n" } }, "devbox.network: needs Docker"],
  [{ devbox: { allowHosts: "https://registry.internal/" } }, "scheme or path"],
  [{ stuck: { reds: "stpo" } }, 'Did you mean "stop"?'],
  [{ repo: "--upload-pack=x" }, "repo: must not start"],
  [{ repo: "ext::sh -c x" }, "remote helper"],
  [{ base: " -b" }, "base: must not start"],
  [{ devbox: { image: "-v" } }, "devbox.image: must not start"],
  [{ devbox: { container: "-v" } }, "devbox.container: must not start"],
  [{ maker: { engine: "claude", model: "--x" } }, "maker.model: must not start"],
])("says what is wrong with bad input %#", (keys, message) => {
  expect(refusal(keys)).toMatch(message);
});

test.each(["/etc/x.xml", "../x.xml", "a/../../x.xml", "~/x.xml", ".", "reports/"])(
  "refuses the report %s",
  (report) => {
    expect(refusal({ gates: [tests({ report })] })).toContain("inside the checkout");
  },
);

test.each([
  { repo: "https://me:hunter2@example.com/r.git" },
  { repo: "https://hunter2@example.com/r.git" },
  { repo: "https://me:hunter2/x@example.com/r.git" },
  { repo: "https://example.com/r.git?token=hunter2" },
  { repo: "ssh://me:hunter2@example.com/r.git" },
  { devbox: { env: ["TOKEN=hunter2"] } },
])("refuses a secret without repeating it: %j", (keys) => {
  expect(refusal(keys)).not.toContain("hunter2");
});

test("lists every problem, up to a limit", () => {
  const lines = refusal({ goal: "", nmae: "x", budget: { maxIterations: 0 }, gates: [{}] }).split("\n");
  expect(lines).toHaveLength(4);
  expect(refusal({ devbox: { env: Array(80).fill("1") } })).toMatch(/\nAnd 30 more\.$/);
});

test("any input is either refused as input, or gives a loop that parses to itself", async () => {
  const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom("2", "5m", "$1", "true", 3));
  const some = (...keys) => fc.dictionary(fc.constantFrom(...keys), value, { maxKeys: 1 });
  const input = fc.record(
    {
      budget: some("maxIterations", "maxCostUsdTotal", "silenceMs", "errorBackoffMs", "__proto__"),
      devbox: some("install", "env", "image", "constructor"),
      gates: fc.array(some("label", "required", "command", "timeoutMs", "kind").map(tests), { maxLength: 4 }),
    },
    { requiredKeys: [] },
  );
  let accepted = 0;
  await fc.assert(
    fc.property(input, (keys) => {
      let spec: ReturnType<typeof parse>;
      try {
        spec = parse(keys);
      } catch (error) {
        expect(error).toBeInstanceOf(InputError);
        return;
      }
      accepted++;
      expect(parseLoop(JSON.parse(JSON.stringify(spec)))).toStrictEqual(spec);
      expect(new Set(spec.gates.map(gateName)).size).toBe(spec.gates.length);
    }),
    SEEDED,
  );
  expect(accepted).toBeGreaterThan(30);
});
