import { hasGivenUp } from "./failure.ts";
import { reopen } from "./follow.ts";
import { type Plan, remark } from "./plan.ts";
import { isOpen } from "./task.ts";
import { idsOf, reset } from "./tasks.ts";

/** Long enough for whoever follows the plan to see that it has ended. */
const LEAST_SLEEP_MS = 2000;

/** When the first recurring task is due. Null if none will run again. */
export function nextRecurrence(plan: Plan): number | null {
  const times = hasGivenUp(plan) ? [] : plan.tasks.flatMap(({ dueAt }) => dueAt ?? []);
  return times.length > 0 ? Math.min(...times) : null;
}

function isRecurrenceDue(plan: Plan, now: number): boolean {
  return (nextRecurrence(plan) ?? Number.POSITIVE_INFINITY) <= now;
}

/**
 * Whether it matters now that the pull request is still open: before a recurring plan wakes, and before it publishes,
 * which would put a new pull request in the place of one that was closed during the run.
 */
export function dependsOnPullRequest(plan: Plan, now: number): boolean {
  const { end, judgement } = plan.progress;
  return end ? isRecurrenceDue(plan, now) : Boolean(judgement?.loop) && nextRecurrence(plan) !== null;
}

/**
 * Makes the recurring tasks whose time has come pending again, which wakes a plan that has ended. When no other work
 * is left they wait for that end, or a frequent one would keep the plan from ever being judged.
 */
export function recur(plan: Plan, now: number): void {
  const { tasks, progress } = plan;
  const mayRecur = progress.end ? progress.end.closed : tasks.some((task) => isOpen(task) && !task.spec.repeat);
  if (!mayRecur || !isRecurrenceDue(plan, now)) return;
  for (const task of tasks) if (task.dueAt && task.dueAt <= now) reset(plan, task, "It is due again.");
  reopen(plan);
}

/** For the runs that came due while the plan was being judged. */
export function postponeOverdue({ tasks }: Plan, now: number): void {
  for (const task of tasks) if (task.dueAt) task.dueAt = Math.max(task.dueAt, now + LEAST_SLEEP_MS);
}

export function endRecurrence(plan: Plan, why: string): void {
  const recurring = plan.tasks.filter(({ dueAt }) => dueAt);
  for (const task of recurring) task.dueAt = undefined;
  if (recurring.length > 0) remark(plan, `${why}, so there is no further run of ${idsOf(recurring)}.`);
}

/** For the owner of a plan that has ended, who must know that it will spend again. */
export function recurrenceWarning(plan: Plan): string[] {
  const at = nextRecurrence(plan);
  if (at === null) return [];
  const due = idsOf(plan.tasks.filter(({ dueAt }) => dueAt === at));
  return [`It wakes at ${new Date(at).toISOString()} to run ${due} again. \`pawl cancel ${plan.id}\` ends that.`];
}
