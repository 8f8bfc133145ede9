import { planRepeat } from "./cron.ts";
import { dropWork, mark, type Plan } from "./plan.ts";
import type { Task } from "./task.ts";

const MAX_FAILURES_IN_A_ROW = 3;

/** Each split or replan resets the failure count, so without these a hopeless plan would end only with its budget. */
const MAX_HEALINGS_IN_A_ROW = 5;
const MAX_REPLANS = 5;

/** Whether failures keep the plan from starting any more tasks. */
export function hasGivenUp({ progress }: Plan): boolean {
  return progress.failuresInARow >= MAX_FAILURES_IN_A_ROW;
}

/** The owner has stepped in. */
export function forgetFailures({ progress }: Plan): void {
  Object.assign(progress, { failuresInARow: 0, healingsInARow: 0 });
}

/** A task that was still running when the plan gave up is merged, but does not start it again. */
export function countSuccess(plan: Plan): void {
  if (!hasGivenUp(plan)) forgetFailures(plan);
}

interface Failure {
  how: "failed" | "timed_out" | "cancelled";
  reason: string;
  diagnosis: string;
}

/**
 * Ends the task's attempt, counts it, and asks the planner for the healing that the owner chose. One that the owner
 * cancelled, or whose condition is unknown, is not healed: that would do work that nobody has allowed.
 */
export function fail(plan: Plan, task: Task, { how, reason, diagnosis }: Failure, now: number): void {
  const { progress, settings } = plan;
  const mayHeal = task.work && how !== "cancelled";
  dropWork(plan, task);
  task.diagnosis = diagnosis;
  planRepeat(task, now);
  mark(plan, task, how === "cancelled" ? "failed" : how, reason);
  progress.failuresInARow++;
  if (!mayHeal || progress.healingsInARow++ >= MAX_HEALINGS_IN_A_ROW) return;
  if (settings.splitFailed && task.origin !== "part") progress.requests.push({ kind: "split", task: task.spec.id });
  else askForReplan(plan, task.spec.id);
}

export function askForReplan({ progress, settings }: Plan, task: string): void {
  if (!settings.replanOnFailure || progress.count.replans >= MAX_REPLANS) return;
  progress.count.replans++;
  progress.requests.push({ kind: "replan", task });
}
