import { formatUsd, toMicroUsd, toUsd } from "../money.ts";
import { DAY_MS, startOfUtcDay } from "../time.ts";
import type { LoopState, Stop } from "./state.ts";
import type { Question } from "./steps.ts";

const MAX_REPEATS = 2;
const MAX_ERRORS = 3;
/** Iterations past `maxIterations` in which no maker runs: see `regradeDue`. */
const MAX_EXTRA_REGRADES = 3;
const LOOK_AGAIN_MS = 20_000;
const OTHERS_MAY_SPEND = "The standing loop's other loops may need the rest of the daily budget.";

/** The ledger's sums, in micro-dollars. */
export interface Spend {
  total: number;
  today: number;
  /** Of the latest iteration. */
  iteration: number;
  tokens: number;
  /** Null when the installation has no daily cap. */
  installation: { today: number; cap: number } | null;
  shared?: SharedSpend | null;
}

/** What a parent and all its loops have spent, against the parent's caps. These replace a loop's own. */
export interface SharedSpend {
  today: { used: number; limit: number };
  /** Only a plan has one. Its loops wait at this cap instead of stopping, because the plan pauses there. */
  total: { used: number; limit: number } | null;
  /** Only under a standing loop: what the iterations that its other loops are running may still cost. */
  promised?: number;
}

/** The plan normally pauses or wakes the loop long before this. */
export function sharedBudgetWait(now: number): { until: number; reason: string } {
  return { until: now + 60_000, reason: "The plan's budget is spent." };
}

export type Next =
  | { do: "stop"; stop: Stop }
  | { do: "ask"; question: Question }
  | { do: "park"; until: number; reason: string }
  | { do: "replan"; trigger: string }
  | { do: "iterate" };

export const CANCELLED: Stop = { stopReason: "user_cancelled", reason: "Cancelled by the owner." };

/** The guardrails: what a loop may do next. Stops come first, so a loop never waits only to stop afterwards. */
export function guard(state: LoopState, spend: Spend, now: number): Next {
  const stop = stopFor(state, spend);
  if (stop) return { do: "stop", stop };
  if (state.question) return { do: "ask", question: state.question };

  const total = spend.shared?.total;
  if (total && total.used >= total.limit) return { do: "park", ...sharedBudgetWait(now) };
  const daily = dailyWait(state, spend, now);
  if (daily) return { do: "park", ...daily };
  if (state.retryAt > now) {
    return { do: "park", until: state.retryAt, reason: `Backing off after an error: ${state.lastReason}` };
  }
  return state.replanDue ? { do: "replan", trigger: state.replanDue } : { do: "iterate" };
}

/** Null when today's budgets let the loop spend. */
export function dailyWait(state: LoopState, spend: Spend, now: number): { until: number; reason: string } | null {
  const dailyCap = dailyCapReached(state, spend);
  if (dailyCap) return { until: startOfUtcDay(now) + DAY_MS, reason: dailyCap };
  const { shared } = spend;
  if (!shared?.promised || shared.today.used + shared.promised < shared.today.limit) return null;
  // Two loops that gave way to each other must not look again at the same moment.
  const apartMs = (now % 100) * 200;
  return { until: now + LOOK_AGAIN_MS + apartMs, reason: OTHERS_MAY_SPEND };
}

function stopFor(state: LoopState, spend: Spend): Stop | null {
  if (state.cancelled) return CANCELLED;
  if (state.stop?.stopReason === "error") return state.stop;
  if (state.stop?.stopReason === "budget_exhausted") return state.stop;
  const exhausted = budgetExhausted(state, spend);
  if (exhausted) return { stopReason: "budget_exhausted", reason: exhausted };
  if (state.ladder.repeatsInARow >= MAX_REPEATS) {
    return { stopReason: "no_progress", reason: "Two attempts in a row repeated earlier ones." };
  }
  if (state.errorsInARow >= MAX_ERRORS) {
    return { stopReason: "circuit_broken", reason: `Three errors in a row. The last: ${state.lastReason}` };
  }
  return state.stop;
}

function budgetExhausted({ budget, n, lastOutcome, regradeDue }: LoopState, spend: Spend): string | null {
  if (n >= budget.maxIterations + (regradeDue ? MAX_EXTRA_REGRADES : 0))
    return `Reached maxIterations (${budget.maxIterations}).`;
  if (!spend.shared?.total && spend.total >= toMicroUsd(budget.maxCostUsdTotal)) {
    return `Spent ${formatUsd(toUsd(spend.total))}; maxCostUsdTotal is ${formatUsd(budget.maxCostUsdTotal)}.`;
  }
  if (budget.maxTokens !== undefined && spend.tokens >= budget.maxTokens) {
    return `Used ${spend.tokens} tokens; maxTokens is ${budget.maxTokens}.`;
  }
  if (
    (lastOutcome === "red" || lastOutcome === "halted" || lastOutcome === "error") &&
    spend.iteration > toMicroUsd(budget.maxCostUsdPerIteration)
  ) {
    const cap = formatUsd(budget.maxCostUsdPerIteration);
    return `Iteration ${n} cost ${formatUsd(toUsd(spend.iteration))}; maxCostUsdPerIteration is ${cap}.`;
  }
  return null;
}

export function dailyCapReached(
  { budget }: Pick<LoopState, "budget">,
  { today, installation, shared }: Spend,
): string | null {
  const { used, limit } = shared?.today ?? { used: today, limit: toMicroUsd(budget.maxCostUsdDaily) };
  if (used >= limit) return `Spent the daily ${formatUsd(toUsd(limit))}; carries on at midnight UTC.`;
  if (installation && installation.today >= installation.cap) {
    return `The installation has spent its daily ${formatUsd(toUsd(installation.cap))}; carries on at midnight UTC.`;
  }
  return null;
}
