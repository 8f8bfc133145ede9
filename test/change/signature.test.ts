import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { condenseOutput } from "../../domain/change/condense.ts";
import { failureSignature } from "../../domain/change/signature.ts";
import { SEEDED } from "./support.ts";

const times = (count, line) => Array.from({ length: count }, (_, n) => line(n)).join("\n");

describe("failureSignature", () => {
  it.each([
    ["Error at db.ts:42 connection refused (0x7ff8a2)", "Error at db.ts:88 connection refused (0x3aa10b)"],
    ["2026-01-02T03:04:05Z /tmp/aB/src/x.js:1:2 failed", "2026-03-04T05:06:07.8+01:00  /srv/x.js:30 failed"],
    ["\x1b[31mtimed out\x1b[0m after 950ms", "timed out after 1.2s"],
    ["no object 3fa9c1e77b", "no object 0b12dd9ace"],
  ])("takes %j and %j for one failure", (a, b) => expect(failureSignature(a)).toBe(failureSignature(b)));

  it("keeps apart failures of other files or causes, even behind a long banner", () => {
    const banner = "the same banner ".repeat(500);
    const signatures = ["a.ts refused", "b.ts refused", "a.ts reset"].map((text) => failureSignature(banner + text));
    expect(new Set(signatures).size).toBe(3);
    expect(signatures[0].length).toBeLessThanOrEqual(240);
  });

  it("is empty when nothing but noise was printed", () => expect(failureSignature(" 12 \n 0x1f ")).toBe(""));
});

describe("condenseOutput", () => {
  it("counts repeats of one failure", () => {
    const output = times(40, (n) => `Error at db.ts:${n} connection refused (0x7ff8a${n})`);
    expect(condenseOutput(output, 4000)).toBe("Error at db.ts:0 connection refused (0x7ff8a0) [40 times]");
  });

  it("keeps failures that differ in a number while there is room, and counts them when there is none", () => {
    const output = times(20, (n) => `not ok ${n} - expected ${n} to be 0x${n}`);
    expect(condenseOutput(output, 4000)).toBe(output);
    expect(condenseOutput(output, 100)).toBe("not ok 0 - expected 0 to be 0x0 [20 times]");
  });

  it("gives up scattered repeats before distinct failures", () => {
    const output = times(9, (n) => `test ${n} failed\nwarning: the cache folder is not writable`);
    expect(condenseOutput(output, 200)).toBe(
      `${times(9, (n) => `test ${n} failed`)}\nwarning: the cache folder is not writable [9 times]`,
    );
  });

  it("cuts a stack down to the project's own frames", () => {
    const library = times(8, (n) => `    at run (node:internal/test:${n}:1)`);
    expect(condenseOutput(`Error: no\n${library}\n    at total (cart.js:3:9)\ndone`, 4000)).toBe(
      "Error: no\n    at total (cart.js:3:9)\n    … 8 more frames\ndone",
    );
  });

  it.each([
    ["Python", (n) => `  File "a.py", line ${n}, in f${n}\n    g()`, "f8", "f0"],
    ["Go", (n) => `shop.f${n}()\n\t/shop/a.go:${n} +0x1d`, "f0", "f8"],
    ["Java", (n) => `\tat shop.Cart.f${n}(Cart.java:${n})`, "f0", "f8"],
    ["Rust", (n) => `   ${n}: shop::f${n}\n             at ./src/a.rs:${n}:5`, "f0", "f8"],
  ])("keeps the innermost frames of a %s stack", (_, frame, inner, outer) => {
    const condensed = condenseOutput(`It broke:\n${times(9, frame)}\nthe cause`, 4000);
    for (const part of [inner, "6 more frames", "the cause"]) expect(condensed).toContain(part);
    expect(condensed).not.toContain(outer);
  });

  it("stays within its bound and keeps the end", async () => {
    await fc.assert(
      fc.property(fc.array(fc.string()), fc.integer({ min: 8, max: 80 }), (lines, max) => {
        const condensed = condenseOutput([...lines, "THE END"].join("\n"), max);
        return condensed.length <= max && condensed.endsWith("THE END");
      }),
      SEEDED,
    );
  });
});
