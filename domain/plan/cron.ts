import { Cron } from "croner";
import type { Task } from "./task.ts";

/** When a cron pattern next fires after `now`, in UTC. Null if it never does, or is no pattern. */
export function nextFiring(pattern: string, now: number): number | null {
  try {
    return new Cron(pattern, { utcOffset: 0 }).nextRun(new Date(now))?.getTime() ?? null;
  } catch {
    return null;
  }
}

/** A run of the task has ended, however it went. */
export function planRepeat(task: Task, now: number): void {
  task.dueAt = (task.spec.repeat && nextFiring(task.spec.repeat, now)) || undefined;
}
