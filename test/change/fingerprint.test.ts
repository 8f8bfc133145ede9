import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { fingerprintDiff, fingerprintGates, sketchDiff } from "../../domain/change/fingerprint.ts";
import { normaliseChange } from "../../domain/change/normalise.ts";
import { similarity } from "../../domain/change/similarity.ts";
import { added, patch, SEEDED } from "./support.ts";

const NOTHING = fingerprintDiff([]);
const of = (path, lines, rest?) => fingerprintDiff([patch(path, lines, rest)]);

describe("fingerprintDiff", () => {
  it.each([
    ["a.ts", ["+// note", "+", "+/* one */", "+/**", "+ * doc", "+ prose", "+ */"]],
    ["a.ts", ["  * inside a comment that began above", "+ * more", "  */", " code();"]],
    ["a.ts", ["-f(a,b)", "+    f( a, b )\r"]],
    ["a.ts", ["-}", " }", "+}"]],
    ["a.py", ["+  # note", "-    x=1", "+    x = 1"]],
    ["a.sql", ["+-- note"]],
    ["a.md", ["+<!-- note -->"]],
    ["a.txt", ["-built 2026-01-02T03:04:05.678Z", "+built 2026-02-03T04:05:06Z"]],
    ["a.txt", ["-Sat Jan  2 15:38:10 UTC 2027", "+Sun Jan 10 01:02:03 UTC 2027"]],
  ])("sees no change in %s %j", (path, lines) => expect(of(path, lines)).toBe(NOTHING));

  it.each([
    ["a.md", ["+# Title"]],
    ["a.md", ["+* item"]],
    ["a.c", ["+#include <a.h>"]],
    ["a.c", ["+*p = 1;"]],
    ["a.c", [" x = a", "+  * b"]],
    ["a.c", ["+/* note */ run();"]],
    ["a.c", ["+/*", " run();", "+*/"]],
    ["a.py", ["+  // 2"]],
    ["a.py", ["-    return x", "+return x"]],
    ["a.yml", ["-  key: 1", "+key: 1"]],
    ["Makefile", ["-    cc a.c", "+\tcc a.c"]],
    ["a.sh", ["+#!/bin/bash"]],
    ["a.go", ["+//go:build linux"]],
    ["a.ts", ["+// @ts-expect-error"]],
    ["a.rs", ["+#[derive(Debug)]"]],
    ["a.ts", ['-say("a,b")', '+say("a, b")']],
    ["a.ts", ["-a()", "-b()", "+b()", "+a()"]],
    ["a.ts", ["-a()", " b()", "+a()"]],
    ["a.unknown", ["+# text"]],
  ])("sees a change in %s %j", (path, lines) => expect(of(path, lines)).not.toBe(NOTHING));

  it("ignores context, position and reformatting around a real edit", () => {
    const reformatted = ["@@ -70,4 +90,4 @@ f", " other()", "-a( )", "-x = 1", "-b( )", "+a()", "+x=2", "+b()"];
    expect(of("a.js", reformatted)).toBe(of("a.js", [" one()", "-x = 1", "+x = 2"]));
  });

  it("counts paths, binaries, modes and gitlinks", () => {
    const prints = [
      NOTHING,
      of("a", ["+x"]),
      of("b", ["+x"]),
      of("a", [], { binary: true }),
      of("a", [], { binary: true, newBlob: "c" }),
      of("a", [], { newMode: "100755" }),
      of("a", [], { oldMode: "160000", newMode: "160000", newBlob: "d" }),
    ];
    expect(new Set(prints).size).toBe(prints.length);
  });

  it("is unmoved by the order of files and by files of comments", async () => {
    await fc.assert(
      fc.property(fc.array(fc.string()), fc.array(fc.string()), (one, two) => {
        const files = [added("a.js", one), added("b.py", two)];
        expect(fingerprintDiff([added("c.go", ["// note"]), ...files.toReversed()])).toBe(fingerprintDiff(files));
      }),
      SEEDED,
    );
  });

  it("sees no change exactly when the same lines stand in the same order", async () => {
    const lines = fc.array(fc.constantFrom("a", "b", "c"), { maxLength: 4 });
    await fc.assert(
      fc.property(lines, lines, (old, next) => {
        const print = of("a.js", [...old.map((line) => `-${line}`), ...next.map((line) => `+  ${line}`)]);
        expect(print === NOTHING).toBe(old.join() === next.join());
      }),
      SEEDED,
    );
  });
});

it("fingerprints failing gates as a set", () => {
  expect(fingerprintGates(["a", "b"])).toBe(fingerprintGates(["b", "a"]));
  expect(fingerprintGates(["a", "b"])).not.toBe(fingerprintGates(["a,b"]));
});

describe("similarity", () => {
  const estimate = (a, b) => similarity(sketchDiff(a), sketchDiff(b));
  function jaccard(a, b) {
    const trigrams = (text) => new Set(Array.from({ length: text.length - 2 }, (_, at) => text.slice(at, at + 3)));
    const [left, right] = [a, b].map((change) => trigrams(normaliseChange(change)));
    return [...left].filter((trigram) => right.has(trigram)).length / new Set([...left, ...right]).size;
  }

  it("is 0 for two empty changes", () => expect(estimate([], [])).toBe(0));

  it("is exact for small changes", async () => {
    const change = fc.string({ maxLength: 200, size: "max" }).map((line) => [added("a.txt", [`x${line}`])]);
    await fc.assert(
      fc.property(change, change, (a, b) => estimate(a, b) === jaccard(a, b)),
      SEEDED,
    );
  });

  it.each([0, 30, 300, 1000])("is close for large changes that are %i lines apart", async (shift) => {
    const lines = await fc.sample(fc.string({ minLength: 20 }), { seed: 1, numRuns: 2000 });
    const [a, b] = [0, shift].map((from) => [added("a.txt", lines.slice(from, from + 1000))]);
    expect(sketchDiff(a)).toHaveLength(256);
    expect(Math.abs(estimate(a, b) - jaccard(a, b))).toBeLessThan(0.07);
  });
});
