import picomatch from "picomatch";
import type { Budget } from "../spec.ts";
import { isItemsOwnBranch } from "./names.ts";
import type { StandingItem, StandingRules } from "./record.ts";

export type Limits = Pick<StandingRules, "autonomy" | "branches" | "escalate">;

/** A person may release an item that was theirs to decide. No one item widens the list of branches. */
export function withinLimits(item: StandingItem, { autonomy, branches, escalate }: Limits): StandingItem {
  if (item.state !== "reported") return item;
  const { key, branch, released } = item;
  const listed = matches(escalate, key) ? "The standing file lists it under `escalate`." : undefined;
  const reason =
    autonomy !== "report" && branch && !matches(branches, branch)
      ? `Its branch ${branch} is not in the standing file's \`branches\`.`
      : !released && (item.escalate ?? listed);
  return reason ? { ...item, state: "escalated", reason } : item;
}

export function pushesUnasked({ autonomy, branches }: Limits, loopId: string, branch: string): boolean {
  return autonomy === "unattended" && (isItemsOwnBranch(loopId, branch) || matches(branches, branch));
}

/** The last glob that matches decides, and `!` excludes. */
function matches(globs: string[], name: string): boolean {
  const last = globs.findLast((glob) => picomatch.isMatch(name, glob.replace(/^!(?=.)/, ""), { dot: true }));
  return last !== undefined && !last.startsWith("!");
}

/**
 * Null if a tick may start one more loop. A daily budget stops a loop only between iterations, so each loop that is
 * `busy` or was just `started` is counted at what an iteration may cost. `left` is today's dollars.
 */
export function whyNoMoreLoops(
  { maxLoopsPerTick }: Pick<StandingRules, "maxLoopsPerTick">,
  budget: Budget,
  now: { left: number; busy: number; started: number },
): string | null {
  if (now.left <= 0) return "Waits for tomorrow: the daily budget is spent.";
  if (now.started >= maxLoopsPerTick) return `Waits for a later tick: maxLoopsPerTick is ${maxLoopsPerTick}.`;
  const mayBeSpent = (now.busy + now.started) * Math.min(budget.maxCostUsdPerIteration, budget.maxCostUsdTotal);
  return mayBeSpent < now.left
    ? null
    : "Waits for a later tick: the running loops may need the rest of the daily budget.";
}
