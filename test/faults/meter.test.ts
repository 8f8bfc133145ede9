import { expect, it } from "vitest";
import { LedgerMeter } from "../../activities/steps/meter.ts";
import { eventually } from "../support/patience.ts";

const BUDGET = { maxCostUsdPerIteration: 1, maxCostUsdTotal: 1 };
const CHARGE = { id: "c", microUsd: 2e6, inputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0, outputTokens: 0 };

const meterOver = (write) =>
  LedgerMeter.open(
    { ledger: { write, shared: async () => null, sums: async () => ({ iteration: 0, total: 0, tokens: 0 }) } },
    {},
    BUDGET,
  );

it("trips past the cap while the store does not answer", async () => {
  const meter = await meterOver(() => new Promise(() => {}));
  void meter.charge(CHARGE);
  await eventually(() => expect(meter.crossed.aborted).toBe(true));
});

it("writes a charge that a full disk refused once there is room", async () => {
  let written;
  const meter = await meterOver(async (_, charge) => written.push(charge));
  await expect(meter.charge(CHARGE)).rejects.toThrow();
  written = [];
  await eventually(() => expect(written).toEqual([CHARGE]));
});
