import * as fc from "fast-check";
import { expect, test } from "vitest";
import { clip, codeSpan, fence, formatDuration, oneLine, plainText, plural, tail } from "../../domain/text.ts";
import { markdownNodes, textOf } from "../prompts/samples.ts";

const seeded = { seed: 1, numRuns: 500 };

test("a cut is marked, and text that fits is left alone", () => {
  expect([clip("abcdef", 4), tail("abcdef", 4), clip("abcd", 4), tail("abcd", 4)]).toEqual([
    "abc…",
    "…def",
    "abcd",
    "abcd",
  ]);
  expect(oneLine("  a\r\n\tb\rc \x1b[31md\u2028e ", 80)).toBe("a b c d e");
});

test("no cut exceeds its bound or splits a character", async () => {
  const property = fc.property(textOf(["a", "😀", " ", "\n"]), fc.nat(20), (text, max) => {
    for (const cut of [clip(text, max), tail(text, max), oneLine(text, max)]) {
      expect(cut.length).toBeLessThanOrEqual(max);
      expect(cut.isWellFormed()).toBe(true);
    }
  });
  await fc.assert(property, seeded);
});

test("nothing gets out of a fence or a code span", async () => {
  const property = fc.property(textOf(["`", "```", "~~~", "\n", "\r", " ", "<b>", "\\", "x"]), (text) => {
    const types = (markdown) => markdownNodes(markdown).map((node) => node.type);
    expect(types(`${fence(text)}\n\n---`)).toEqual(["document", "code_block", "thematic_break"]);
    expect(types(codeSpan(text, 40))).toEqual(["document", "paragraph", "code"]);
  });
  await fc.assert(property, seeded);
});

test.each([
  ["colours", "\x1b[1;31ma\x1b[0mb"],
  ["private modes", "a\x1b[?1049hb"],
  ["a hyperlink", "\x1b]8;;https://example.com\x1b\\a\x1b]8;;\x1b\\b"],
  ["a clipboard write", "a\x1b]52;c;aGk=\x07b"],
  ["a device string", "a\x1bP+q544e\x1b\\b"],
  ["8-bit forms", "a\x9b2J\x9d0;title\x9cb"],
  ["a reset and a character set", "a\x1bc\x1b(0b"],
  ["control characters", "a\0\b\r\x7f\x85b\x1b"],
  ["bidirectional overrides", "a\u202e\u2066b\u2069"],
])("plain text drops %s", (_name, text) => expect(plainText(text)).toBe("ab"));

test("an escape that never ends hides nothing after it", () => {
  expect(plainText("a\x1b]0;b\n\tFAIL 😀\x07")).toBe("a0;b\n\tFAIL 😀");
});

test("dropping one escape never leaves another", async () => {
  const pieces = ["\x1b", "[", "]", "31", "m", "\x07", "\\", "\x9b", "\x9d", "\0", "P", "\n"];
  await fc.assert(
    fc.property(textOf(pieces), (text) => !/[^\P{Cc}\n]/u.test(plainText(text))),
    seeded,
  );
});

test("megabytes of unfinished escapes are got through", () => {
  for (const unit of ["\x1b]", "\x9d", "\x1b[", "\x1b"]) expect(plainText(unit.repeat(1e6))).toBe("");
  expect(plainText(`\x1b]${"x".repeat(4e6)}`)).toHaveLength(4e6);
});

test("durations and counts read naturally", () => {
  const times = [0, 850, 999.7, 4240, 59_600, 185_000, 3_600_000, 5_400_000];
  expect(times.map(formatDuration)).toEqual(["0ms", "850ms", "1s", "4.2s", "1m", "3m 5s", "1h", "1h 30m"]);
  expect([0, 1, 2].map((count) => plural(count, "file"))).toEqual(["0 files", "1 file", "2 files"]);
});
