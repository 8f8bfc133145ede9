import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, it, onTestFinished } from "vitest";
import { layOut } from "../../client/ui/graph-layout.ts";
import { readPatch, revealed } from "../../client/ui/page/core/patch.ts";
import { git, writeFiles } from "../support/pawl.ts";

it("reads git's own diff: odd names, renames, binaries, and content that looks like a header", () => {
  const repo = mkdtempSync(join(tmpdir(), "pawl-patch-"));
  onTestFinished(() => rmSync(repo, { recursive: true }));
  const commit = (files) => {
    git(writeFiles(repo, files), "add", "-A");
    git(repo, "commit", "-qm", "Change");
  };
  git(repo, "init", "-q");
  commit({ "a b/c.txt": "keep\n-- a/x\n", "old.txt": "moves\n" });
  git(repo, "mv", "old.txt", "new é.txt");
  commit({ "a b/c.txt": "keep\n++ b/x\ndiff --git a/y b/y", 'q"\t€.bin': "\0" });

  const files = readPatch(git(repo, "diff-tree", "-r", "-p", "-M", "HEAD~", "HEAD"));
  expect(files.map(({ path, added, removed }) => [path, added, removed])).toEqual([
    ["a b/c.txt", 2, 1],
    ["new é.txt", 0, 0],
    ['q"\t€.bin', 0, 0],
  ]);
  expect(files[0].lines.slice(1, -1)).toEqual([
    { kind: "context", text: "keep", old: 1, new: 1 },
    { kind: "removed", text: "-- a/x", old: 2 },
    { kind: "added", text: "++ b/x", new: 2 },
    { kind: "added", text: "diff --git a/y b/y", new: 3 },
  ]);
  expect([files[1].remarks, files[2].remarks[1]]).toEqual([["rename from old.txt"], expect.stringMatching(/^Binary/)]);
});

it("shows the characters that could disguise code", () => {
  expect(revealed("\tif (a\u202e) \x1b[2Kb\u200b\r")).toBe("\tif (a‹U+202E›) ‹U+001B›[2Kb‹U+200B›");
});

it("draws every task in a place of its own, to the right of what it waits for", async () => {
  const graphs = fc.array(fc.array(fc.nat(), { maxLength: 3 }), { maxLength: 30 }).map((all) =>
    all
      .map((picks, at) => ({
        id: `t${at}`,
        dependsOn: at ? picks.map((pick) => `t${pick % at}`) : [],
        onSuccess: [],
        onFailure: [],
      }))
      .reverse(),
  );
  await fc.assert(
    fc.property(graphs, (tasks) => {
      const places = layOut(tasks);
      expect(new Set([...places.values()].map(({ column, row }) => `${column} ${row}`)).size).toBe(tasks.length);
      for (const { id, dependsOn } of tasks)
        for (const other of dependsOn) expect(places.get(other).column).toBeLessThan(places.get(id).column);
    }),
    { seed: 1 },
  );
});
