import * as fc from "fast-check";
import { expect, test } from "vitest";
import { readBlocked } from "../../domain/answers/blocked.ts";
import { blocksNamed } from "../../domain/answers/blocks.ts";
import { readReplan } from "../../domain/answers/replan.ts";
import { block, markdownNodes } from "../prompts/samples.ts";

test("finds the same top-level blocks as CommonMark's reference parser", async () => {
  const line = fc
    .tuple(
      fc.constantFrom("", "", "", " ", "   ", "    ", "\t", "> "),
      fc.constantFrom("```", "````", "~~~", "~~~~", "``", "text"),
      fc.constantFrom("", "", " ", "report", " report ", "other", "report`"),
      fc.constantFrom("\n", "\r\n"),
    )
    .map((parts) => parts.join(""));
  const unindented = (text) => text.replace(/^\s+/gm, "").trim();
  const property = fc.property(fc.array(line, { maxLength: 12 }), (lines) => {
    const expected = markdownNodes(lines.join("")).filter(
      (node) => node.info === "report" && node.parent.type === "document",
    );
    expect(blocksNamed("report", lines.join("")).map(unindented)).toEqual(
      expected.map((node) => unindented(node.literal)),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 3000 });
});

test("a block that a list item quotes is left out, and hides nothing after the item", () => {
  expect(blocksNamed("r", "- ````md\n  ```r\n  quoted\n  ```\n  ````\n```r\nown\n```")).toEqual(["own"]);
  expect(blocksNamed("r", "+ ```r\n+ quoted\n+ ```\n```r\nown\n```")).toEqual(["own"]);
});

test("reads a replan and bounds it", () => {
  expect(readReplan(`So.\n${block("report_replan", { approach: "Back off." })}`)).toEqual({
    approach: "Back off.",
    hypotheses: [],
  });
  const huge = { approach: "a".repeat(1e5), hypotheses: Array(50).fill("h".repeat(1e4)) };
  expect(JSON.stringify(readReplan(block("report_replan", huge))).length).toBeLessThan(15_000);
});

test("reads a blocked report with or without a question", () => {
  expect(readBlocked(block("report_blocked", { reason: "No key", question: "Which?" }))).toEqual({
    reason: "No key",
    question: "Which?",
  });
  expect(readBlocked(block("report_blocked", { reason: "No key", question: null }))).toStrictEqual({
    reason: "No key",
  });
});

test.each([
  "I am blocked.",
  block("json", { reason: "No key" }),
  block("report_blocked", { reason: " " }),
  block("report_blocked", null),
  `${block("report_blocked", { reason: "A" })}\n${block("report_blocked", { reason: "B" })}`,
])("is no blocked report: %j", (answer) => expect(readBlocked(answer)).toBeNull());
