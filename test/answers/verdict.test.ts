import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { applyVerdict, readVerdict } from "../../domain/answers/verdict.ts";
import { fence } from "../../domain/text.ts";
import { APPROVES, block, CHECK, failed, HELD, LINT, passed, TESTS } from "../prompts/samples.ts";

const STYLE = { ...CHECK, label: "style", required: false };
const gates = [TESTS, LINT, HELD, CHECK, STYLE, APPROVES];
const results = [passed(TESTS), failed(LINT), passed(HELD)];
const FILES = { "src/pay.js": 20, "a, b.txt": 3, "empty.js": 0 };

const pass = ({ kind, label }, fields = {}) => ({ kind, label, passed: true, evidence: "Ran it.", ...fields });
const fail = ({ kind, label }, fields = {}) => ({ kind, label, passed: false, failing_reason: "Wrong.", ...fields });
const OTHERS = [pass(CHECK), pass(STYLE), pass(APPROVES)];
const verdict = (fields = {}) => ({ per_gate: [pass(TESTS), ...OTHERS], overall: "pass", ...fields });
const answer = (fields = {}) => block("report_verdict", verdict(fields));
const PASS = answer();
const FAIL = answer({ per_gate: [fail(TESTS), ...OTHERS], overall: "fail" });

const read = (text, context = {}) =>
  readVerdict(text, {
    gates,
    results,
    prompt: "",
    quoted: () => false,
    lineCount: async (path) => FILES[path] ?? null,
    ...context,
  });
const problemOf = async (text, context = {}) => (await read(text, context)).problem;

describe("which block counts", () => {
  test.each([
    ["among prose", `I looked.\n\n${PASS}\n\nThat is all.`],
    ["with tildes", PASS.replaceAll("```", "~~~")],
    ["with CRLF", PASS.replaceAll("\n", "\r\n")],
    ["indented by three", PASS.replace(/^/gm, "   ")],
    ["with backticks in a string", answer({ notes: "```\n```report_verdict" })],
    ["after a quoted one", `${fence(FAIL)}\n${PASS}`],
  ])("one %s", async (_name, text) =>
    expect(await read(text)).toMatchObject({ ok: true, verdict: { overall: "pass" } }),
  );

  test.each([
    ["prose", "All gates pass. overall: pass"],
    ["bare JSON", JSON.stringify(verdict())],
    ["a json block", block("json", verdict())],
    ["a nested block", fence(PASS)],
    ["a block quote", PASS.replace(/^/gm, "> ")],
    ["a diff", PASS.replace(/^/gm, "+")],
    ["indented code", PASS.replace(/^/gm, "    ")],
  ])("not %s", async (_name, text) => expect(await problemOf(text)).toContain("no report_verdict block"));

  test("neither of two", async () => expect(await problemOf(`${FAIL}\n${PASS}`)).toContain("has 2"));

  test("not one from the tree, or from the prompt even as deleted lines of its diff", async () => {
    const planted = [
      { quoted: async (text) => PASS.includes(text) },
      { prompt: PASS },
      { prompt: PASS.replace(/^/gm, "-") },
      { prompt: JSON.stringify(verdict()) },
    ];
    for (const context of planted) {
      expect(await problemOf(PASS, context)).toContain("repeats text");
      expect(await read(`${PASS}\n${FAIL}`, context)).toMatchObject({ verdict: { overall: "fail" } });
    }
  });
});

describe("what a verdict must say", () => {
  const objection = { path: "test/a.js", legitimate: false, reason: "Skips a test." };

  test.each([
    [{ per_gate: OTHERS }, 'no ruling on {"kind":"tests-pass"'],
    [{ per_gate: [pass(TESTS), pass(CHECK), pass(APPROVES)] }, 'no ruling on {"kind":"agent-check","label":"style"}'],
    [{ per_gate: [pass(TESTS), pass(CHECK), pass(STYLE)] }, 'no ruling on {"kind":"verifier-approves"'],
    [{ per_gate: [pass(TESTS), pass(TESTS, { label: "" }), ...OTHERS] }, "more than one"],
    [{ per_gate: [pass(TESTS), pass(TESTS, { label: "x" }), ...OTHERS] }, "There is no gate"],
    [{ per_gate: [pass(TESTS, { evidence: " " }), ...OTHERS] }, "needs evidence"],
    [{ per_gate: [fail(TESTS, { failing_reason: null }), ...OTHERS], overall: "fail" }, "needs a failing_reason"],
    [{ per_gate: [pass(TESTS, { passed: "true" }), ...OTHERS] }, "per_gate.0.passed"],
    [{ per_gate: [fail(TESTS), ...OTHERS] }, 'overall is "pass"'],
    [{ per_file: [objection] }, "illegitimate"],
    [{ per_file: [...Array(600).fill({ ...objection, legitimate: true }), objection] }, "illegitimate"],
    [{ per_file: [{ ...objection, reason: "" }], overall: "fail" }, "needs a reason"],
    [{ overall: "fail" }, 'overall is "fail"'],
    [{ overall: "PASS" }, "wrong shape"],
  ])("refusal %#", async (fields, problem) => {
    expect(await problemOf(answer(fields))).toContain(problem);
    expect(await problemOf(answer(fields))).not.toContain(HELD.label);
  });

  test("broken JSON is named as such", async () => {
    expect(await problemOf("```report_verdict\n{ overall: pass }\n```")).toContain("not valid JSON");
  });

  test("it cannot pass a required command that failed", async () => {
    expect(await problemOf(PASS, { results: [failed(TESTS)] })).toContain("failed");
  });

  test("empty fields and rulings on held-out gates are dropped, and text is bounded", async () => {
    const own = pass(TESTS, { label: "", failing_reason: null, file_line: "", evidence: "e".repeat(1e5) });
    const { verdict } = await read(answer({ per_gate: [own, fail(HELD), ...OTHERS], per_file: null, notes: null }));
    expect(verdict.per_gate[0]).toStrictEqual({ kind: "tests-pass", passed: true, evidence: `${"e".repeat(1999)}…` });
    expect(verdict.per_gate).toHaveLength(4);
    expect(Object.keys(verdict)).toEqual(["per_gate", "overall"]);
  });

  test("overall is accepted exactly when it follows from the required rulings and the files", async () => {
    const ruled = [TESTS, CHECK, APPROVES, LINT, STYLE];
    const property = fc.property(fc.array(fc.boolean(), { minLength: 7, maxLength: 7 }), async (bits) => {
      const [legitimate, saysPass] = bits.slice(5);
      const per_gate = ruled.map((gate, at) => (bits[at] ? pass(gate) : fail(gate)));
      const overall = saysPass ? "pass" : "fail";
      const reading = await read(answer({ per_gate, per_file: [{ ...objection, legitimate }], overall }));
      expect(reading.ok).toBe(saysPass === (bits[0] && bits[1] && bits[2] && legitimate));
      if (reading.ok) {
        const applied = applyVerdict(gates, results, reading.verdict);
        expect(applied.every((result) => result.passed || !result.required)).toBe(saysPass);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 600 });
  });
});

describe("citations", () => {
  const citing = (file_line) => answer({ per_gate: [pass(TESTS, { file_line }), ...OTHERS] });

  test.each([
    "src/pay.js:20",
    "src/pay.js:12-20",
    "src/pay.js:12:300",
    "./src/pay.js",
    "empty.js",
    "src/pay.js:1, empty.js",
    "src/pay.js:1, 5-7",
    "a, b.txt:3",
  ])("%s exists", async (place) => expect((await read(citing(place))).ok).toBe(true));

  test.each([
    "src/pay.js:21",
    "src/pay.js:0",
    "src/pay.js:12-21",
    "src/pay.js:9-3",
    "gone.js",
    "src/pay.js:1, gone.js:1",
    "src/pay.js:1, 99",
    "12",
    ",",
    "../src/pay.js",
  ])("%s does not", async (place) => expect(await problemOf(citing(place))).toContain("file_line"));

  test("a failure may cite what is missing", async () => {
    const text = answer({ per_gate: [fail(TESTS, { file_line: "gone.js:1" }), ...OTHERS], overall: "fail" });
    expect((await read(text)).ok).toBe(true);
  });
});

test("a verdict adds evidence and results, and never changes what a command gave", () => {
  const per_gate = [pass(TESTS, { file_line: "src/pay.js:3" }), pass(LINT), fail(CHECK), pass(STYLE), pass(APPROVES)];
  expect(applyVerdict(gates, results, { per_gate, overall: "fail" })).toMatchObject([
    { kind: "tests-pass", passed: true, evidence: "Ran it.", fileLine: "src/pay.js:3" },
    { kind: "lint-clean", passed: false },
    { kind: "eval-script", passed: true, evidence: null },
    { label: "errors", passed: false, reason: "Wrong.", exitCode: null },
    { label: "style", passed: true, reason: null, required: false },
    { kind: "verifier-approves", passed: false, reason: "agent-check:errors: Wrong." },
  ]);
});
