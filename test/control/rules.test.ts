import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { guard } from "../../domain/control/guard.ts";
import { advance, initialState } from "../../domain/control/state.ts";
import { parseLoop } from "../../domain/loop-file/parse.ts";

const NOON = Date.UTC(2030, 0, 1, 12);
const NOTHING = { total: 0, today: 0, iteration: 0, tokens: 0, installation: null };
const SEEDED = { seed: 7, numRuns: 300 };

const fresh = (file = {}) =>
  initialState("id", parseLoop({ goal: "Go.", budget: { maxIterations: 1000 }, ...file }), false);
const after = (results, state = fresh()) => results.reduce((current, result) => advance(current, result, NOON), state);
const ERROR = { outcome: "error", reason: "It broke." };

let unique = 0;
function red({
  diff = `d${unique++}`,
  step = `s${unique++}`,
  gates = "g",
  count = 5,
  signature = `f${unique++}`,
  sketch = [unique++],
} = {}) {
  const attempt = { fingerprint: { diff, step, gates }, failures: { measure: "lines", count }, signature, sketch };
  return { outcome: "red", reason: "Failed.", attempt };
}

const next = (state, spend = {}, now = NOON) => guard(state, { ...NOTHING, ...spend }, now);
const stopOf = (state, spend) => next(state, spend).stop?.stopReason;

describe("the guardrails", () => {
  it("stop at the total, the token cap and the iteration cap, and not a micro-dollar before", () => {
    expect(next(fresh(), { total: 99_999_999 }).do).toBe("iterate");
    expect(stopOf(fresh(), { total: 100_000_000 })).toBe("budget_exhausted");
    expect(stopOf(fresh({ budget: { maxTokens: 10 } }), { tokens: 10 })).toBe("budget_exhausted");
    expect(stopOf(after([red()], fresh({ budget: { maxIterations: 1 } })))).toBe("budget_exhausted");
  });

  it("stop after a red or failed iteration that cost more than its cap", () => {
    expect(next(after([red()]), { iteration: 10_000_000 }).do).toBe("iterate");
    expect(stopOf(after([red()]), { iteration: 10_000_001 })).toBe("budget_exhausted");
    expect(stopOf(after([ERROR]), { iteration: 10_000_001 })).toBe("budget_exhausted");
  });

  it("park until the next UTC midnight at either daily cap, at any time of day", async () => {
    const spends = [{ today: 50e6 }, { installation: { today: 7, cap: 7 } }];
    await fc.assert(
      fc.property(fc.integer({ min: 0, max: 4e12 }), fc.constantFrom(...spends), (now, spend) => {
        const { until } = next(fresh(), spend, now);
        expect(new Date(until).toISOString()).toMatch(/T00:00:00\.000Z$/);
        expect(until > now && until <= now + 86_400_000).toBe(true);
      }),
      SEEDED,
    );
  });

  it("back off after an error, and break on the third without waiting", () => {
    expect(next(after([ERROR]))).toMatchObject({ do: "park", until: NOON + 300_000 });
    expect(next(after([ERROR]), {}, NOON + 300_000).do).toBe("iterate");
    expect(stopOf(after([ERROR, ERROR, ERROR]))).toBe("circuit_broken");
  });

  it("do not feed the breaker with a halted iteration", () => {
    const state = after([ERROR, ERROR, { outcome: "halted", reason: "Over." }]);
    expect([state.errorsInARow, stopOf(state)]).toEqual([2, "budget_exhausted"]);
  });

  it("break exactly when the last three were errors, over a state that survives JSON", async () => {
    await fc.assert(
      fc.property(fc.array(fc.boolean(), { maxLength: 12 }), (errors) => {
        const state = after(errors.map((error) => (error ? ERROR : red())));
        expect(stopOf(state) === "circuit_broken").toBe(errors.length >= 3 && errors.slice(-3).every(Boolean));
        expect(JSON.parse(JSON.stringify(state))).toEqual(state);
      }),
      SEEDED,
    );
  });
});

describe("the ladder", () => {
  it("counts an attempt as a repeat exactly when its step is the last one's, or its whole change an earlier one's", async () => {
    const small = fc.constantFrom("a", "b", "c");
    await fc.assert(
      fc.property(
        fc.array(fc.record({ diff: small, step: small, gates: fc.constantFrom("x", "y") }), { minLength: 1 }),
        (attempts) => {
          const [last, earlier] = [attempts.at(-1), attempts.slice(0, -1)];
          const same = (other, half) => other?.gates === last.gates && other[half] === last[half];
          const expected = same(earlier.at(-1), "step") || earlier.some((other) => same(other, "diff"));
          expect(after(attempts.map(red)).ladder.repeatsInARow > 0).toBe(expected);
        },
      ),
      SEEDED,
    );
  });

  it("replans on the first repeat, stops on the second, and starts over after a new attempt", () => {
    const same = red();
    expect(next(after([same])).do).toBe("iterate");
    expect(next(after([same, same])).do).toBe("replan");
    expect(stopOf(after([same, same, same]))).toBe("no_progress");
    expect(next(after([same, same, red(), same])).do).toBe("replan");
  });

  it("never calls a run of ever fewer failures stuck, whatever its diffs", async () => {
    await fc.assert(
      fc.property(fc.uniqueArray(fc.nat(), { maxLength: 20 }), (counts) => {
        let state = fresh();
        for (const count of counts.sort((a, b) => b - a)) {
          state = after([red({ diff: "none", step: "none", signature: "same", sketch: [1], count })], state);
          expect(next(state).do).toBe("iterate");
        }
      }),
      SEEDED,
    );
  });

  it("stops A, B, A, B even when B has fewer failures", () => {
    const [a, b] = [red({ count: 5 }), red({ count: 3 })];
    expect(stopOf(after([a, b, a, b]))).toBe("no_progress");
  });

  it.for([
    ["stagnation", 3, { signature: "same", sketch: [1] }, /same failure/],
    ["frustration", 3, { sketch: [1, 2, 3] }, /nearly the same change/],
    ["reds", 5, { signature: "" }, /5 iterations/],
  ])("reports %s after %i attempts, as a replan or, if asked, a stop", ([name, count, shared, words]) => {
    const attempts = Array.from({ length: count }, () => red(shared));
    expect(next(after(attempts.slice(1))).do).toBe("iterate");
    expect(next(after(attempts))).toEqual({ do: "replan", trigger: expect.stringMatching(words) });
    expect(next(after([...attempts, red(shared)])).do).toBe("iterate");
    expect(next(after(attempts, fresh({ stuck: { [name]: "stop" } }))).stop).toEqual({
      stopReason: "no_progress",
      reason: expect.stringContaining(name),
    });
  });
});
