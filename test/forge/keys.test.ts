import { spawnSync } from "node:child_process";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { closingAnother } from "../../domain/change/closing.ts";
import { parseLoop } from "../../domain/loop-file/parse.ts";
import { goalWithIssue } from "../../domain/prompts/issue.ts";
import { markdownNodes, textOf } from "../prompts/samples.ts";

const ISSUE = "https://github.com/acme/shop/issues/12";

test.each([
  [`${ISSUE}?a=b#issuecomment-3`, ISSUE, "https://github.com/acme/shop.git"],
  ["https://me:secret@github.com/acme/shop/issues/12", ISSUE, "https://github.com/acme/shop.git"],
  ["https://lab.test/a/b/c/-/work_items/7", "https://lab.test/a/b/c/-/work_items/7", "https://lab.test/a/b/c.git"],
  ["http://git.test:81/a/issues/issues/7/", "http://git.test:81/a/issues/issues/7/", "http://git.test:81/a/issues.git"],
])("the issue %s needs no goal, and names the repository", (given, issue, repo) => {
  expect(parseLoop({ issue: given })).toMatchObject({ goal: "", issue, repo });
  expect(parseLoop({ issue: given, repo: "." }).repo).toBe(".");
});

test.each([
  [{ issue: "12" }, "issue: must be the address of an issue"],
  [{ issue: "https://github.com/acme/shop/pull/12" }, "issue: must be the address of an issue"],
  [{ branch: "refs/heads/main" }, "branch: must be the plain name"],
  [{ branch: "--force" }, 'branch: must not start with "-"'],
  [{ pullRequest: { labels: "bug, payments" } }, "holds a comma"],
  [{ pullRequest: { reviewers: "robin sam" } }, "must be one user's name"],
  [{ pullRequest: { reviewer: "robin" } }, "reviewers"],
])("%j is refused", (fields, problem) => expect(() => parseLoop({ goal: "Retry.", ...fields })).toThrow(problem));

test("every branch that is accepted is one that git accepts", async () => {
  const piece = fc.constantFrom("a", "é", "b", "/", ".", ".lock", "@", "{", "-", "#", "~", ":", " ", "HEAD");
  const property = fc.property(fc.array(piece, { minLength: 1, maxLength: 4 }), (pieces) => {
    let branch: string;
    try {
      ({ branch } = parseLoop({ goal: "Retry.", branch: pieces.join("") }));
    } catch {
      return;
    }
    expect(spawnSync("git", ["check-ref-format", "--branch", branch]).status).toBe(0);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test("the owner's goal comes first, and nothing in the issue can pass for it", async () => {
  const property = fc.property(textOf(["```", "~~~", "\n", "\r", "\0", "# ", "ISSUE"]), (body) => {
    const goal = goalWithIssue("Keep the API.", ISSUE, { title: "ISSUE", body });
    expect(goal).toMatch(/^Keep the API\.\n\nThe text below comes from the issue /);
    const prose = markdownNodes(goal).filter(({ type }) => type !== "code_block");
    expect(prose.map(({ literal }) => literal).join("")).not.toContain("ISSUE");
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test.each([
  ["Fixes #12", undefined],
  [`Retry. Closes: Acme/Shop#12, GH-12 and ${ISSUE}.`, undefined],
  ["Fix the parser, as #7 asks", undefined],
  ["Fixes #123", "Fixes #123"],
  ["Fixes #12\n\nresolves acme/other#12", "resolves acme/other#12"],
  ["Implementing issues #12, #7 and #8.", "Implementing issues #12, #7 and #8"],
  ["closes !3", "closes !3"],
  ["Closes https://lab.test/a/b/-/work_items/12", "Closes https://lab.test/a/b/-/work_items/12"],
])("in the commit message %j, what closes another issue is %j", (message, words) => {
  expect(closingAnother(["First", message], ISSUE, "git@github.com:acme/shop.git")).toBe(words);
});

test("in another repository, the issue's bare number is another issue", () => {
  expect(closingAnother(["Fixes #12"], ISSUE, "git@github.com:acme/docs.git")).toBe("Fixes #12");
});
