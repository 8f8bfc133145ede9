import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { afterAll, beforeAll, expect, it } from "vitest";
import { changedFiles, DIFF_ARGS, parseDiff } from "../../domain/change/patch.ts";
import { SEEDED } from "./support.ts";

let dir: string;
let output: string;
const git = (args: string[], input = "") =>
  execFileSync("git", args, { cwd: dir, input, encoding: "utf8", env: { PATH: process.env.PATH, HOME: dir } });

function writeTree(files: Record<string, string | [mode: string, content: string]>) {
  const entries = Object.entries(files).map(([path, file]) => {
    const [mode, content] = typeof file === "string" ? ["100644", file] : file;
    if (mode === "160000") return `${mode} commit ${content}\t${path}\0`;
    return `${mode} blob ${git(["hash-object", "-w", "--stdin"], content).trim()}\t${path}\0`;
  });
  return git(["mktree", "-z"], entries.join("")).trim();
}
const diff = (before, after, args = DIFF_ARGS) => git(["diff-tree", ...args, writeTree(before), writeTree(after)]);

const ODD = ':odd\n"é" [*]\t.js';
const middle = "same\n".repeat(20);
const before = {
  crlf: "a\r\n",
  emptied: "",
  headers: "-- a/x\n",
  hunks: `a\n${middle}b\n`,
  link: "was a file\n",
  mode: "x\n",
  old: "moved\n",
};
const after = {
  [ODD]: "odd\n",
  binary: "\0",
  crlf: "b\r\n",
  headers: "++ b/x\ndiff --git a/y b/y\n@@ -1 +1 @@\nBinary files a and b differ",
  hunks: `A\n${middle}B\n`,
  link: ["120000", "mode"],
  mode: ["100755", "x\n"],
  new: "moved\n",
  sub: ["160000", "1".repeat(40)],
};

beforeAll(() => {
  dir = mkdtempSync(join(tmpdir(), "pawl-patch-"));
  git(["init", "-q", "--bare"]);
  output = diff(before, after);
});
afterAll(() => rmSync(dir, { recursive: true }));

it("reads every kind of change that git reports, with both names of a rename", () => {
  expect(changedFiles(parseDiff(output)).map(Object.values)).toEqual([
    [ODD, "added", 1, 0],
    ["binary", "added", null, null],
    ["crlf", "modified", 1, 1],
    ["emptied", "deleted", 0, 0],
    ["headers", "modified", 4, 1],
    ["hunks", "modified", 2, 2],
    ["link", "modified", 1, 1],
    ["mode", "modified", 0, 0],
    ["new", "added", 1, 0],
    ["old", "deleted", 0, 1],
    ["sub", "added", 1, 0],
  ]);
});

it("keeps modes, carriage returns and content that looks like a header", () => {
  const files = Object.fromEntries(parseDiff(output).map((file) => [file.path, file]));
  expect(files.crlf.lines).toEqual(["@@ -1 +1 @@", "-a\r", "+b\r"]);
  expect(files.headers.lines.slice(1, 4)).toEqual(["--- a/x", "+++ b/x", "+diff --git a/y b/y"]);
  expect(files.link).toMatchObject({ oldMode: "100644", newMode: "120000" });
  expect(files.sub).toMatchObject({ newMode: "160000", newBlob: "1".repeat(40) });
});

it("gives each file whole or as binary wherever the output is cut", () => {
  const whole = parseDiff(output);
  for (let end = output.indexOf("sub\0") + 4; end < output.length; end++) {
    const cut = parseDiff(output.slice(0, end));
    expect(cut).toEqual(whole.map((file, at) => (cut[at]?.binary ? { ...file, binary: true, lines: [] } : file)));
  }
});

it("gives every path of raw-only output, and refuses a list of paths that is cut", () => {
  const raw = diff(before, after, ["-r", "-z", "--raw", "--no-abbrev"]);
  expect(parseDiff(raw)).toEqual(parseDiff(output).map((file) => ({ ...file, binary: true, lines: [] })));
  expect(() => parseDiff(raw.slice(0, -2))).toThrow("cut off");
  expect(parseDiff("")).toEqual([]);
});

it("reads a NUL byte that lies beyond what git samples", () => {
  const files = parseDiff(diff({}, { a: `${"x".repeat(9000)}\n\0\0\n`, b: "b\n" }));
  expect(files.map(({ lines }) => lines.at(-1))).toEqual(["+\0\0", "+b"]);
});

it("returns hunks that turn the old file into the new", async () => {
  const lines = fc.array(fc.constantFrom("", "a", "\\ x", "@@ -1 +1 @@", "diff --git a b", "-- a", "b\r"));
  const text = (list) => list.map((line) => `${line}\n`).join("");
  await fc.assert(
    fc.property(lines, lines, (old, next) => {
      const result = [...old];
      let at = 0;
      for (const line of parseDiff(diff({ f: text(old) }, { f: text(next) }))[0]?.lines ?? []) {
        if (line[0] === "@") at = Math.max(0, Number(/\+(\d+)/.exec(line)?.[1]) - 1);
        else if (line[0] === "-") result.splice(at, 1);
        else if (line[0] === "+") result.splice(at++, 0, line.slice(1));
        else at++;
      }
      expect(result).toEqual(next);
    }),
    { ...SEEDED, numRuns: 25 },
  );
});
