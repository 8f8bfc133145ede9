import type { Spend } from "../control/guard.ts";
import { toMicroUsd } from "../money.ts";
import { dropWork, mark, type Plan, type Requirement, remark, revise } from "./plan.ts";
import { isMissing, isOpen, type NewTask } from "./task.ts";
import { addTasks, idsOf, voidClearance } from "./tasks.ts";

const MAX_EMPTY_ROUNDS = 3;

/** Whether a plan with nothing left to do asks for improvements, and is not yet judged. */
export function mayEvolve(plan: Plan, spend: Spend): boolean {
  const { settings, progress, tasks } = plan;
  const wanted = settings.evolve !== "off" && progress.emptyRounds < MAX_EMPTY_ROUNDS && !progress.judgement;
  return wanted && !tasks.some(isMissing) && !isSpent(plan, spend);
}

/** Evolving stops short of the cap, because the judgement must still be paid for. */
function isSpent({ terms: { budget } }: Plan, spend: Spend): boolean {
  const reserve = Math.min(budget.maxCostUsdPerIteration, budget.maxCostUsdTotal / 5);
  return (spend.shared?.total?.used ?? 0) >= toMicroUsd(budget.maxCostUsdTotal - reserve);
}

/** Running ones too: at the cap the plan would pause, with its goal met and no pull request. */
export function skipUnaffordable(plan: Plan, spend: Spend): void {
  if (!isSpent(plan, spend)) return;
  for (const task of plan.tasks) {
    if (task.origin !== "evolve" || !isOpen(task) || task.work?.verified) continue;
    dropWork(plan, task);
    voidClearance(plan, task);
    mark(plan, task, "skipped", "The budget has no room for it.", "budget");
  }
}

/** The `must` requirements that no finished task serves. */
export function openMusts({ tasks, settings }: Plan): Requirement[] {
  const served = new Set(tasks.flatMap(({ status, spec }) => (status === "done" ? spec.requirements : [])));
  return settings.requirements.filter(({ id, level }) => level === "must" && !served.has(id));
}

export function addImprovements(plan: Plan, proposed: NewTask[]): void {
  const { progress } = plan;
  progress.emptyRounds = proposed.length === 0 ? progress.emptyRounds + 1 : 0;
  if (proposed.length === 0) {
    remark(plan, "The planner found nothing new to improve.");
    return;
  }
  const musts = new Set(openMusts(plan).map(({ id }) => id));
  const servesMust = ({ requirements }: NewTask) => requirements.some((id) => musts.has(id));
  const lastMust = Math.max(-1, ...proposed.filter(servesMust).map(({ priority }) => priority));
  const ordered = proposed.map((task) =>
    servesMust(task) ? task : { ...task, priority: Math.max(task.priority, lastMust + 1) },
  );
  revise(plan, `Added the improvements ${idsOf(addTasks(plan, ordered, "evolve"))}.`);
}
