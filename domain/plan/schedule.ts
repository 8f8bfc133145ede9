import { DAY_MS } from "../time.ts";
import { inDependencyOrder, predecessors } from "./graph.ts";
import { mark, type Plan } from "./plan.ts";
import { hasFailed, isOpen, isSkipDerived, type Task, URGENT } from "./task.ts";

const DEADLINE_NEAR_MS = DAY_MS;

/** A deadline that is near makes a task urgent, and one that is past puts it before those. */
export function priorityAt({ spec: { priority, deadline } }: Task, now: number): number {
  const left = deadline ? Date.parse(deadline) - now : Number.POSITIVE_INFINITY;
  if (left > DEADLINE_NEAR_MS) return priority;
  return Math.min(priority, URGENT) - (left > 0 ? 0 : 1);
}

const isBranchOf = ({ spec }: Task, id: string) => spec.onSuccess.includes(id) || spec.onFailure.includes(id);

const leadsTo = (source: Task, id: string) =>
  source.status === "done"
    ? source.spec.onSuccess.includes(id)
    : hasFailed(source) && source.spec.onFailure.includes(id);

/**
 * Skips what can no longer run, and brings back what can again. Returns the tasks that are ready, in the order in
 * which they start: interrupted ones, then by priority, then by plan order.
 */
export function schedule(plan: Plan, now: number): Task[] {
  const specs = plan.tasks.map(({ spec }) => spec);
  const byId = new Map(plan.tasks.map((task) => [task.spec.id, task]));
  const before = predecessors(specs);
  const { tags } = plan.settings;
  /** For each task that failed, or is cut off by one that did, the one that failed. */
  const failures = new Map<string, Task>();
  const ready = new Set<Task>();

  for (const id of inDependencyOrder(specs)) {
    const task = byId.get(id) as Task;
    const earlier = [...new Set(before.get(id))].map((other) => byId.get(other) as Task);
    const sources = earlier.filter((other) => isBranchOf(other, id));
    const needed = task.spec.dependsOn.map((other) => byId.get(other) as Task);
    // A dependency that names it in `onFailure` is meant to be outlived.
    const failure = needed.map(({ spec }) => !spec.onFailure.includes(id) && failures.get(spec.id)).find(Boolean);
    if (hasFailed(task)) failures.set(id, task);
    else if (failure && task.status !== "done" && !task.work) failures.set(id, failure);

    if (task.work && task.status === "pending") ready.add(task);
    if (task.work || !(task.status === "pending" || isSkipDerived(task))) continue;
    const taken = sources.length === 0 || sources.some((source) => leadsTo(source, id));
    if (tags.length > 0 && !task.spec.tags.some((tag) => tags.includes(tag))) {
      mark(plan, task, "skipped", `It has none of the tags ${tags.join(", ")}.`, "filter");
    } else if (!taken && !sources.some(isOpen)) {
      const ends = sources.map(({ spec, status }) => `${spec.id} is ${status}`);
      mark(plan, task, "skipped", `Its branch was not taken: ${ends.join(", ")}.`, "branch");
    } else if (failure) {
      const what = failure.status === "failed" ? "failed" : "timed out";
      mark(plan, task, "skipped", `It depends on ${failure.spec.id}, which ${what}.`, "dependency");
    } else {
      if (task.status === "skipped") mark(plan, task, "pending");
      if (taken && !needed.some(isOpen)) ready.add(task);
    }
  }
  return plan.tasks
    .filter((task) => ready.has(task))
    .sort((a, b) => Number(!a.work) - Number(!b.work) || priorityAt(a, now) - priorityAt(b, now));
}
