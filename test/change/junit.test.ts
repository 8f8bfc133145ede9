import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { compareReports, parseJunit } from "../../domain/change/junit.ts";
import { writeFiles } from "../support/pawl.ts";

const fixture = (name) => readFileSync(new URL(`../fixtures/junit/${name}.xml`, import.meta.url), "utf8");
function testsIn(xml) {
  const report = parseJunit(xml);
  if (!report.ok) throw new Error(report.reason);
  return report.tests;
}
const listed = (xml) => testsIn(xml).map(({ name, status, standIn }) => `${standIn ? "stand-in" : status} ${name}`);

describe("what real runners write", () => {
  it("reads vitest", () => {
    expect(listed(fixture("vitest"))).toEqual([
      "stand-in test/broken.test.js > test/broken.test.js",
      'passed test/cart.test.js > cart > adds <one> & "two"',
      "failed test/cart.test.js > cart > totals",
      "skipped test/cart.test.js > cart > discounts",
      "skipped test/cart.test.js > cart > taxes",
      "passed test/cart.test.js > cart > twice",
      "passed test/cart.test.js > cart > twice",
      "passed test/cart.test.js > teardown > runs",
      "stand-in test/cart.test.js > teardown",
    ]);
  });

  it("reads Node's runner, with the same names in any checkout", () => {
    expect(listed(fixture("node"))).toEqual([
      "stand-in broken.test.js",
      "passed cart > adds <one> & two",
      "failed cart > totals",
      "skipped cart > discounts",
      "skipped cart > taxes",
      "passed cart > nested > twice",
      "passed cart > nested > twice",
      "skipped later > refunds",
      "passed GET /carts/1 says &quot;ok&quot;",
      "passed parent > child",
      "passed plain.test.js",
    ]);
    expect(listed(fixture("node").replaceAll("/checkout", "/other/place"))).toEqual(listed(fixture("node")));
  });

  it("reads pytest", () => {
    expect(listed(fixture("pytest")).map((line) => line.replace("pytest > tests.", ""))).toEqual([
      "stand-in test_broken",
      "passed test_cart > test_adds",
      "failed test_cart > test_totals",
      "skipped test_cart > test_discounts",
      "skipped test_cart > test_taxes",
      "passed test_cart > test_names[<a>]",
      "passed test_cart > test_names[\\xe9]",
      "failed test_cart.TestTeardown > test_passes",
      "failed test_cart.TestTeardown > test_fails",
      "stand-in test_cart.TestTeardown > test_fails",
    ]);
    expect(listed(fixture("pytest-subtests"))).toEqual(["passed pytest > test_sub.TestCart > test_sizes"]);
  });

  it("reads gotestsum", () => {
    expect(listed(fixture("gotestsum"))).toEqual([
      "stand-in shop/broken > TestMain",
      "failed shop/cart > TestTotals",
      "skipped shop/cart > TestDiscounts",
      "passed shop/cart > TestAdds/one_item",
      "passed shop/cart > TestAdds",
    ]);
  });

  it.each(["vitest", "node", "pytest", "gotestsum"])("refuses the report of %s wherever it is cut", (name) => {
    const xml = fixture(name).trimEnd();
    const ends = Array.from({ length: xml.length }, (_, end) => end);
    expect(ends.filter((end) => parseJunit(xml.slice(0, end)).ok)).toEqual([]);
  });
});

it.each([
  ["is empty", " "],
  ["well-formed", "all tests passed"],
  ["not JUnit", "<html></html>"],
  ["not JUnit", "<testsuite/><testsuite/>"],
  ["declares 2 tests", '<testsuites><testsuite tests="2"><testcase name="a"/></testsuite></testsuites>'],
  ["entities", '<!DOCTYPE a [<!ENTITY b "c"><!ENTITY d "&b;&b;">]><testsuite name="&d;"/>'],
  ["100 deep", "<testsuite>".repeat(5000) + "</testsuite>".repeat(5000)],
  ["larger than", " ".repeat(33 * 1024 * 1024)],
])("refuses a report with the reason: %s", (reason, xml) => {
  expect(parseJunit(xml)).toEqual({ ok: false, reason: expect.stringContaining(reason) });
});

it.each([
  '<testsuite errors="1"><testcase name="a"/></testsuite>',
  '<testsuite><testcase name="a"/><error message="in a hook"/></testsuite>',
  '<testsuites><testcase name="a"/><!-- fail 1 --></testsuites>',
])("takes an error outside any test for a failure: %s", (xml) => {
  expect(testsIn(xml).map(({ status }) => status)).toEqual(["passed", "failed"]);
});

describe("compareReports", () => {
  const report = (...tests) => tests.map((test) => ({ name: test.split(" ")[1], status: test.split(" ")[0] }));

  it("names tests that ran on the base and no longer do", () => {
    const base = report("passed kept", "failed gone", "passed paused", "skipped idle");
    expect(compareReports(base, report("failed kept", "skipped paused", "passed new"))).toEqual({
      missing: ["gone"],
      newlySkipped: ["paused"],
    });
  });

  it("counts tests that share a name", () => {
    const base = report("passed a", "failed a", "skipped a");
    expect(compareReports(base, report("passed a", "skipped a"))).toEqual({ missing: ["a"], newlySkipped: [] });
    expect(compareReports(base, report("passed a", "skipped a", "skipped a"))).toEqual({
      missing: [],
      newlySkipped: ["a"],
    });
  });

  it("does not miss the entry for a file that failed to load on the base", () => {
    const base = testsIn(fixture("node"));
    const mended = [...report("passed loads"), ...base.slice(1)];
    expect(compareReports(base, mended)).toEqual({ missing: [], newlySkipped: [] });
  });

  it("does not miss it in the reports of this very Node", () => {
    const cwd = mkdtempSync(join(tmpdir(), "pawl-junit-"));
    onTestFinished(() => rmSync(cwd, { recursive: true }));
    const runWith = (files) => {
      writeFiles(cwd, files);
      const options = { cwd, env: {}, encoding: "utf8" };
      return testsIn(spawnSync(process.execPath, ["--test", "--test-reporter=junit"], options).stdout);
    };
    const base = runWith({ "test/a.test.mjs": 'import "../a.mjs"; import { it } from "node:test"; it("loads");' });
    const mended = runWith({ "a.mjs": "" });
    expect([base, mended]).toMatchObject([[{ status: "failed" }], [{ name: "loads", status: "passed" }]]);
    expect(compareReports(base, mended)).toEqual({ missing: [], newlySkipped: [] });
  });
});
