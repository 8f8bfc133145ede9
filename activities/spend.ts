import type { Spend } from "../domain/control/guard.ts";
import { toMicroUsd } from "../domain/money.ts";
import { readSettings } from "../infra/settings.ts";
import type { Host } from "./host.ts";

/** What a loop, its iteration `n`, its parent and the installation have spent by now. */
export async function readSpend({ store, home }: Host, loopId: string, n: number): Promise<Spend & { now: number }> {
  const now = Date.now();
  const cap = readSettings(home).maxCostUsdDaily;
  const installation = cap ? { today: await store.ledger.installationToday(now), cap: toMicroUsd(cap) } : null;
  return {
    ...(await store.ledger.sums(loopId, n, now)),
    installation,
    shared: await store.ledger.shared(loopId, now),
    now,
  };
}
