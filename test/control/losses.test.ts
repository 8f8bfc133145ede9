import { expect, it } from "vitest";
import { weighLosses } from "../../domain/control/losses.ts";

const every = (minutes, count) => Array.from({ length: count }, (_, at) => at * minutes * 60_000);

it("holds each of a run of lost workers against a step, and little of a laptop that wakes every hour", () => {
  expect(weighLosses(every(1, 5))).toBe(5);
  expect(weighLosses(every(60, 17))).toBe(2);
});
