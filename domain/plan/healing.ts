import { paragraphs, quote, section } from "../prompts/parts.ts";
import { withGates } from "./gates.ts";
import { mark, type Plan, revise } from "./plan.ts";
import type { NewTask, Task } from "./task.ts";
import { addTasks, checkPlan, idsOf, reset, voidClearance } from "./tasks.ts";

/** The parts take the task's place. The last comes after the others, and must pass the task's own gates. */
export function split(plan: Plan, task: Task, proposed: NewTask[]): void {
  const { id, dependsOn, gates, onSuccess, onFailure, requirements, ...whole } = task.spec;
  const { priority, tags, approval, timeLimitMs, deadline, claims, role } = whole;
  const owners = { priority, tags, approval, timeLimitMs, deadline, claims };
  const inherited = proposed.map((part) => ({ ...part, ...owners, role: role ?? part.role }));
  const parts = addTasks(plan, inherited, "part");
  plan.tasks.splice(plan.tasks.indexOf(task) + 1, 0, ...plan.tasks.splice(-parts.length));
  const last = parts.at(-1) as Task;
  for (const { spec } of plan.tasks)
    spec.dependsOn = spec.dependsOn.map((other) => (other === id ? last.spec.id : other));
  for (const part of parts) {
    const others = part === last ? parts.slice(0, -1).map(({ spec }) => spec.id) : [];
    const own = part.spec.dependsOn.filter((other) => other !== last.spec.id);
    part.spec.dependsOn = [...new Set([...dependsOn, ...own, ...others])];
    part.diagnosis = task.diagnosis;
  }
  const description = `${last.spec.description}\n\nThis completes a larger task: ${whole.title}\n${whole.description}`;
  Object.assign(last.spec, { onSuccess, onFailure, requirements, description: description.trim() });
  last.spec.gates = withGates(gates, last.spec.gates, last.spec.id);
  Object.assign(task.spec, { onSuccess: [], onFailure: [] });
  // The parts stand for this one run. The next is the whole task's again.
  if (whole.repeat) task.spec.dependsOn = [...dependsOn, last.spec.id];
  checkPlan(plan);
  mark(plan, task, "skipped", `It failed, and was split into ${idsOf(parts)}.`, "replaced");
  plan.progress.failuresInARow = 0;
  revise(plan, `Split task ${id} into ${idsOf(parts)}.`);
}

const isPlanners = ({ origin }: Task) => origin === "planner" || origin === "evolve";

/**
 * The planner's own waiting tasks are rewritten or dropped. The owner's only gain checks and dependencies. The failed
 * task is never dropped: it is tried again if the proposal has it, and otherwise stays failed.
 */
export function replan(plan: Plan, failed: Task, proposed: NewTask[]): void {
  const waiting = plan.tasks.filter((task) => (task.status === "pending" && !task.work) || task.skip === "dependency");
  const proposedFor = (task: Task) => proposed.find(({ id }) => id === task.spec.id);
  const reused = new Set([failed, ...waiting].map(proposedFor));
  for (const task of waiting) {
    const next = proposedFor(task);
    if (next) rework(plan, task, next);
    else if (isPlanners(task)) {
      voidClearance(plan, task);
      mark(plan, task, "skipped", "The planner replaced it.", "replaced");
    }
  }
  const again = proposedFor(failed);
  if (again) {
    rework(plan, failed, again);
    const advice = !isPlanners(failed) && again.description && quote(again.description, 8000);
    failed.diagnosis = paragraphs(failed.diagnosis, section("The planner's advice for this try", advice));
    reset(plan, failed, "The planner has it tried another way.");
  }
  const fresh = proposed.filter((spec) => !reused.has(spec));
  const added = addTasks(plan, fresh, "planner");
  plan.progress.failuresInARow = 0;
  revise(plan, `Replanned the pending work${added.length > 0 ? `, adding ${idsOf(added)}` : ""}.`);
}

function rework(plan: Plan, task: Task, { title, description, priority, dependsOn, gates }: NewTask): void {
  const { spec } = task;
  if (isPlanners(task)) {
    // Its earlier checks were of the earlier way.
    Object.assign(spec, { title, description, priority, dependsOn, gates: gates.length > 0 ? gates : spec.gates });
    voidClearance(plan, task);
  } else {
    spec.dependsOn = [...new Set([...spec.dependsOn, ...dependsOn])];
    spec.gates = withGates(spec.gates, gates, "replanned");
  }
}
