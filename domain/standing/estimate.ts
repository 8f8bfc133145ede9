import { formatUsd } from "../money.ts";
import { plural } from "../text.ts";
import type { Estimate, StandingRules } from "./record.ts";
import { ticksPerDay } from "./schedule.ts";

const ASSUMED = { mix: { empty: 0.85, report: 0.1, action: 0.05 }, usdPerRun: 2, usdPerRanking: 0.05 };

/** What the record holds of a standing loop. */
interface TickHistory {
  ticks: Estimate["mix"];
  /** Its loops, and what those of them that have stopped cost. */
  runs: number;
  endedRuns: number;
  endedRunsUsd: number;
  /** What the ticks themselves cost. */
  ticksUsd: number;
}

export function estimateOf(rules: StandingRules, dailyBudgetUsd: number, past: TickHistory, now: number): Estimate {
  const { empty, report, action } = past.ticks;
  const seen = empty + report + action;
  const acts = rules.autonomy !== "report";
  const shares = seen ? { empty: empty / seen, report: report / seen, action: action / seen } : ASSUMED.mix;
  const mix = acts ? shares : { empty: shares.empty, report: shares.report + shares.action, action: 0 };
  const runsPerAction = action ? past.runs / action : 1;
  const usdPerRun = past.endedRuns ? past.endedRunsUsd / past.endedRuns : ASSUMED.usdPerRun;
  const assumedTickUsd = rules.rank ? (1 - mix.empty) * ASSUMED.usdPerRanking : 0;
  const usdPerTick = seen ? past.ticksUsd / seen : assumedTickUsd;

  const ticks = ticksPerDay(rules.schedule, now);
  const runs = ticks * mix.action * runsPerAction;
  const usd = ticks * usdPerTick + runs * usdPerRun;
  const afforded = usd > dailyBudgetUsd ? dailyBudgetUsd / usd : 1;
  const percent = (share: number) => `${Math.round(share * 100)}%`;
  const assumptions = [
    `${seen ? `Of ${plural(seen, "tick")} in the record` : "Assumed, with no tick in the record"}: ` +
      `${percent(mix.empty)} empty, ${percent(mix.report)} report, ${percent(mix.action)} action.`,
    acts
      ? `A run costs ${formatUsd(usdPerRun)}, ${past.endedRuns ? `the mean of ${plural(past.endedRuns, "run")}` : "by assumption"}.`
      : "At report no loop is started.",
    !seen && rules.rank && `A ranking costs ${formatUsd(ASSUMED.usdPerRanking)}, by assumption.`,
    afforded < 1 && `It would spend ${formatUsd(usd)} a day, so the daily budget is what limits it.`,
  ].filter((sentence) => sentence !== false);
  const basis = seen ? "record" : "assumptions";
  const perDay = { ticksPerDay: ticks, runsPerDay: runs * afforded, usdPerDay: usd * afforded };
  return { basis, ...perDay, mix, dailyBudgetUsd, assumptions };
}
