import { someOf } from "../text.ts";
import { checkTasks } from "./graph.ts";
import { dropWork, mark, type Plan, withdrawQuestion } from "./plan.ts";
import type { NewTask, Task, TaskSpec } from "./task.ts";

/** Gives each task an id that is free. Where one is renumbered, the others that came with it follow it. */
export function numbered(tasks: NewTask[], existing: string[]): TaskSpec[] {
  const taken = new Set(existing);
  const spoken = new Set([...existing, ...tasks.flatMap(({ id }) => id ?? [])]);
  let last = Math.max(0, ...[...spoken].filter((id) => /^\d{1,9}$/.test(id)).map(Number));
  const renamed = new Map<string | undefined, string>();

  const specs = tasks.map((task) => {
    let id = task.id;
    if (id === undefined || (taken.has(id) && /^\d+$/.test(id))) id = String(++last);
    else if (taken.has(id)) for (let n = 2; spoken.has(id); n++) id = `${task.id}-${n}`;
    taken.add(id);
    spoken.add(id);
    if (!renamed.has(task.id)) renamed.set(task.id, id);
    return { ...task, id };
  });
  return specs.map((spec) => {
    // A task that names its own former id means the task that has it.
    const follow = (ids: string[]) => ids.map((id) => (renamed.get(id) === spec.id ? id : (renamed.get(id) ?? id)));
    const { dependsOn, onSuccess, onFailure } = spec;
    return { ...spec, dependsOn: follow(dependsOn), onSuccess: follow(onSuccess), onFailure: follow(onFailure) };
  });
}

/** Throws InputError, with the plan half changed, if they do not fit it. */
export function addTasks(plan: Plan, given: NewTask[], origin: Task["origin"]): Task[] {
  const ids = plan.tasks.map(({ spec }) => spec.id);
  const added = numbered(given, ids).map(
    (spec): Task => ({ spec, origin, status: "pending", reason: null, loopIds: [], loopId: null, work: null }),
  );
  plan.tasks.push(...added);
  checkPlan(plan);
  return added;
}

export function checkPlan({ tasks, settings }: Plan): void {
  checkTasks(
    tasks.map(({ spec }) => spec),
    settings,
  );
}

export function idsOf(tasks: Task[]): string {
  const shown = tasks.slice(0, 20).map(({ spec }) => spec.id);
  return someOf(shown, tasks.length);
}

/** An approval, the question for one and a condition's answer were of the task as it stood. */
export function voidClearance(plan: Plan, task: Task): void {
  Object.assign(task, { conditionMet: undefined, approved: undefined });
  if (plan.progress.question?.task === task.spec.id) withdrawQuestion(plan);
}

/** Makes the task due again, in a new loop. Its diagnosis stays. */
export function reset(plan: Plan, task: Task, why: string): void {
  dropWork(plan, task);
  task.dueAt = undefined;
  mark(plan, task, "pending", why);
}
