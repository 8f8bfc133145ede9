import { toUsd } from "../../domain/money.ts";
import type { Budget } from "../../domain/spec.ts";
import { estimateOf } from "../../domain/standing/estimate.ts";
import {
  SHOWN_DAYS,
  type StandingRecord,
  type StandingRules,
  type StandingSummary,
} from "../../domain/standing/record.ts";
import { nextTick } from "../../domain/standing/schedule.ts";
import { DAY_MS, startOfUtcDay } from "../../domain/time.ts";
import { readSummary } from "../../infra/store/record.ts";
import { readItems, readReadiness, type StoredStanding } from "../../infra/store/standing-record.ts";
import type { Context } from "../context.ts";

const SHOWN_TICKS = 50;

export async function summaryOf({ store }: Context, { id, rules, terms }: StoredStanding): Promise<StandingSummary> {
  const now = Date.now();
  const [row, items, [lastTick = null], spend] = await Promise.all([
    readSummary(store, id),
    readItems(store, id),
    store.standing.ticks(id, 1),
    store.ledger.shared(id, now),
  ]);
  const itemCounts = { reported: 0, working: 0, verified: 0, escalated: 0, dismissed: 0 };
  for (const { state } of items) itemCounts[state]++;
  const next = row.status === "paused" ? null : nextTick(rules.schedule, now);
  return {
    id,
    name: row.name,
    repo: row.repo,
    status: row.status === "paused" ? "paused" : "active",
    autonomy: rules.autonomy,
    schedule: rules.schedule,
    lastTick,
    nextTickAt: next === null ? null : new Date(next).toISOString(),
    itemCounts,
    costUsd: row.costUsd,
    todayUsd: toUsd(spend?.today.used ?? 0),
    dailyBudgetUsd: terms.budget.maxCostUsdDaily,
  };
}

export async function recordOf(context: Context, standing: StoredStanding): Promise<StandingRecord> {
  const { store } = context;
  const { id, rules, terms } = standing;
  const since = new Date(startOfUtcDay(Date.now()) - (SHOWN_DAYS - 1) * DAY_MS).toISOString();
  return {
    ...(await summaryOf(context, standing)),
    items: await readItems(store, id),
    ticks: await store.standing.ticks(id, SHOWN_TICKS),
    readiness: await readReadiness(context, standing),
    estimate: await estimateFor(context, id, rules, terms.budget),
    spendByDay: await store.standing.spendByDay(id, since),
    rules,
    terms,
  };
}

export async function estimateFor({ store }: Context, id: string, rules: StandingRules, budget: Budget) {
  const [ticks, loops, own] = await Promise.all([
    store.standing.tickCounts(id),
    store.loops.list({ parentId: id }),
    store.ledger.sums(id, 0, Date.now()),
  ]);
  const ended = loops.filter(({ status }) => status === "stopped");
  const endedRunsUsd = ended.reduce((sum, { costUsd }) => sum + costUsd, 0);
  const past = { ticks, runs: loops.length, endedRuns: ended.length, endedRunsUsd, ticksUsd: toUsd(own.total) };
  return estimateOf(rules, budget.maxCostUsdDaily, past, Date.now());
}
