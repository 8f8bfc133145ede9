import { describe, expect, it } from "vitest";
import { ruleOnReport } from "../../activities/gates/reports.ts";
import { eachKindFirst } from "../../domain/change/flags.ts";
import { planPinning, resolveGate } from "../../domain/change/pinning.ts";
import { screenChange } from "../../domain/change/tamper.ts";
import { added, patch, tree } from "../change/support.ts";

describe("a test that is weakened away from its assertions", () => {
  it.each([
    ["test-changed", patch("a.test.js", ["-  [2, 3, 5],", "+  [2, 3, -1],"])],
    ["early-exit", patch("test_a.py", [" def test_a():", "+    return"])],
    ["early-exit", patch("a.test.js", ["+/*", " it('adds', adds);", "+*/"])],
    ["suppression", patch("jest.config.js", ['+testMatch: ["**/easy.js"],'])],
    ["runner-hook", added("vitest.config.js", ["export default {};"])],
    ["test-data", patch("test/expected.json", ["-5", "+6"])],
  ])("is flagged as %s (%#)", (kind, change) => expect(screenChange([change], [])).toMatchObject([{ kind }]));

  it("is not confused with one that only grows", () => {
    const grown = [patch("a.test.js", ["+  [4, 4, 8],"]), patch("test/cases.csv", ["+4,4,8"])];
    expect(screenChange(grown, [])).toEqual([]);
  });
});

it("pins the settings above a gate's files, and no others", async () => {
  const base = { "web/package.json": { scripts: { test: "sh ci/test.sh" } }, "web/ci/test.sh": "" };
  const above = [".npmrc", "web/.yarnrc.yml", ".gitattributes", "web/ci/.gitattributes"];
  const changedPaths = [...above, "api/.npmrc", "web/src/.gitattributes"];
  const head = tree({ ...base, ...Object.fromEntries(changedPaths.map((path) => [path, ""])) });
  const pins = [await resolveGate("cd web && npm test", "tests-pass", tree(base))];
  const overrides = await planPinning({ pins, pinnedGlobs: [], changedPaths, base: tree(base), head });
  expect(overrides.map(({ path }) => path)).toEqual(above);
});

it("flags the tests that a held-out gate lost without naming them", () => {
  const gate = { kind: "tests-pass", report: "junit.xml", holdout: "/held" };
  const [kept, lost] = ["kept", "CANARY"].map((name) => ({ name, status: "passed" }));
  const run = { failure: null, report: { ok: true, tests: [kept] } };
  const { flags } = ruleOnReport(gate, run, { "tests-pass": [kept, lost] }, true);
  expect(flags).toMatchObject([{ kind: "test-missing", detail: expect.not.stringContaining("CANARY") }]);
});

it("lists a flag of each kind before a flood of one", () => {
  const flags = ["pinned", "pinned", "pinned", "test-missing"].map((kind) => ({ kind, path: null, detail: "" }));
  expect(eachKindFirst(flags).map(({ kind }) => kind)).toEqual(["pinned", "test-missing", "pinned", "pinned"]);
});

it("puts a gate's manifest back whole when its name is not UTF-8, since a twin may have been read for it", async () => {
  const manifest = "\uFFFD/package.json";
  const same = tree({ [manifest]: { scripts: { test: "node --test" } } });
  const pins = [{ files: [], scripts: [{ manifest, names: ["test"] }] }];
  const overrides = await planPinning({ pins, pinnedGlobs: [], changedPaths: [manifest], base: same, head: same });
  expect(overrides).toMatchObject([{ path: manifest, restore: true }]);
});
