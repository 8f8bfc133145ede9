import * as fc from "fast-check";
import { expect, test } from "vitest";
import { describePullRequest } from "../../activities/forge/description.ts";
import {
  APPROVES,
  CHECK,
  commandGate,
  failed,
  HELD,
  HELD_FAILURE,
  iteration,
  LINT,
  loop,
  markdownNodes,
  passed,
  TESTS,
  terms,
  textOf,
} from "../prompts/samples.ts";

function describe(lastFields, fields = {}, earlier = []) {
  const last = iteration({ n: earlier.length + 1, outcome: "verified", ...lastFields });
  return describePullRequest(loop({ iterations: [...earlier, last], ...fields }), last);
}

test("tells the reader the goal, the evidence, the cost and every warning", () => {
  const { title, body } = describe(
    {
      gates: [
        passed(TESTS, { evidence: "Ran 12 tests.", fileLine: "src/pay.js:3" }),
        passed(LINT),
        passed(CHECK),
        passed(APPROVES),
      ],
      recheck: [passed(TESTS), failed(LINT)],
      tamper: ["test/pay.js", "packages/@shop/api/package.json"],
      flags: [{ kind: "pinned", path: "test/old.js", detail: "Restored from the base." }],
      verdict: {
        per_gate: [],
        per_file: [{ path: "test/pay.js", legitimate: true, reason: "Adds a case." }],
        overall: "pass",
      },
    },
    {
      notices: ["The verifier is of the maker's family."],
      terms: terms({ goal: "\n# Retry payments\n\nThree times." }),
    },
    [iteration({ reason: "Two tests failed." })],
  );
  expect(title).toBe("Retry payments");
  for (const part of [
    ...["Three times.", "2 iterations", "$1.25", "Two tests failed.", "npm test", "Ran 12 tests.", "src/pay.js:3"],
    "`lint-clean` passed, then failed",
    "`test/pay.js`: the verifier ruled it legitimate: `Adds a case.`",
    "`packages/@shop/api/package.json`: **the verifier gave no ruling**",
    "`pinned` in `test/old.js`: `Restored from the base.`",
    "maker's family",
  ]) {
    expect(body).toContain(part);
  }
  expect(body).not.toContain("`tests-pass` passed, then");
});

test("a held-out gate appears by name and result only", () => {
  const gates = [passed(HELD, { output: "SECRET", evidence: "SECRET" })];
  const { body } = describe({ gates }, {}, [iteration({ reason: "SECRET", gates: [HELD_FAILURE] })]);
  expect(body).toContain("`eval-script:hidden` passed (held out)");
  expect(body).not.toContain("SECRET");
});

const withTextEverywhere = (text, copies = 1) => {
  const many = (make) => Array.from({ length: copies }, (_, at) => make(`${at || ""}${text}`));
  const gates = many((label) => commandGate({ label, command: text })).slice(0, 100);
  return describe(
    {
      reason: text,
      gates: gates.map((gate) => failed(gate, { reason: text, output: text, evidence: text, fileLine: text })),
      recheck: gates.map((gate) => passed(gate)),
      tamper: many((path) => path),
      flags: [
        ...many((path) => ({ kind: "suppression", path, detail: text })),
        { kind: "rare", path: null, detail: text },
      ],
      verdict: {
        per_gate: [],
        per_file: [{ path: text, legitimate: true, reason: text }],
        overall: "pass",
        notes: text,
      },
    },
    { notices: [text], terms: terms({ goal: text, gates }) },
  );
};

test("no text can mention, close, link, skip CI or break out of its code", async () => {
  const pieces = [
    "@",
    "octocat",
    "fixes ",
    "#",
    "12",
    "GH-",
    "GL-",
    "!",
    "[issue:",
    "ABC-",
    "WIP:",
    "[Draft]",
    "/-/work_items/",
    "https://github.com/a/b/issues/",
    "[skip ci]",
    "<img src=x>",
    "<!--",
    "[a](b)",
    "`",
    "```",
    "\\",
    "\n",
    "\r",
    " ",
    "\x1b[0m",
    "\0",
  ];
  const property = fc.property(textOf(pieces), (text) => {
    const { title, body } = withTextEverywhere(text);
    expect(`${title}\n${body}`).not.toMatch(/(?<![\w/])@\w|#\d|GH-\d|issues\/\d|\[skip ci\]/);
    expect(`${title}\n${body}`).not.toMatch(/GL-\d|!\d|\[issue:\w|work_items\/\d|\bfixes +ABC-\d/);
    expect(title).not.toMatch(/^(?:WIP:|\[Draft\])/);
    expect(title).toMatch(/^.+$/);
    expect(title).not.toMatch(/<[a-z!]|```/);
    const nodes = markdownNodes(body);
    const outsideCode = nodes.filter((node) => !node.type.startsWith("code"));
    expect(outsideCode.filter((node) => /html|link|image/.test(node.type))).toEqual([]);
    expect(outsideCode.map((node) => node.literal).join("")).not.toMatch(/octocat|fixes|github|`/);
    expect(nodes.at(-1).literal).toBe("pawl show retries-1a2b");
  });
  await fc.assert(property, {
    seed: 1,
    numRuns: 300,
    examples: [["WIP: fixes ABC-12 [issue:12] GL-12 !12 /-/work_items/12"]],
  });
});

test("logs give way before any warning does", () => {
  const gates = Array.from({ length: 100 }, (_, at) =>
    passed(commandGate({ label: `g${at}` }), { output: "log ".repeat(5000), evidence: "Ran it." }),
  );
  const flags = Array.from({ length: 300 }, (_, at) => ({
    kind: "suppression",
    path: `f${at}.js`,
    detail: "d".repeat(100),
  }));
  const { body } = describe({ gates, flags });
  expect(Buffer.byteLength(body)).toBeLessThanOrEqual(65_536);
  expect(body.match(/`d{100}`/g)).toHaveLength(300);
  expect(body.match(/Ran it\./g)).toHaveLength(100);
});

test.each(["語", "`", "#1"])("a flood of %s fits, says what it left out and keeps each kind of flag", (unit) => {
  const { title, body } = withTextEverywhere(unit.repeat(1000), 400);
  expect(Buffer.byteLength(title)).toBeLessThanOrEqual(256);
  expect(Buffer.byteLength(body)).toBeLessThanOrEqual(65_536);
  expect(body).toMatch(/`rare`.*And \d+ more/s);
});
