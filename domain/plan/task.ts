import type { TaskStatus } from "../record.ts";
import type { Command, Gate } from "../spec.ts";

export const DEFAULT_PRIORITY = 3;

/** This priority number, and any lower, is urgent. */
export const URGENT = 1;

/** A task as its owner or the planner defined it. */
export interface TaskSpec {
  id: string;
  title: string;
  description: string;
  /** The lowest number goes first. */
  priority: number;
  dependsOn: string[];
  /** Added to the plan's gates. */
  gates: Gate[];
  tags: string[];
  /** The ids of the requirements that it serves. */
  requirements: string[];
  /** Tasks that run only if this one ends so. */
  onSuccess: string[];
  onFailure: string[];
  role?: string;
  /** In place of the plan's. */
  claims?: string[];
  estimateMs?: number;
  timeLimitMs?: number;
  condition?: { command: Command } | { question: string };
  approval?: boolean;
  /** ISO 8601, in UTC. */
  deadline?: string;
  /** Cron, in UTC. */
  repeat?: string;
}

/** A task before it has a place in a plan. */
export type NewTask = Omit<TaskSpec, "id"> & { id?: string };

export type SkipCause = "dependency" | "filter" | "branch" | "owner" | "condition" | "replaced" | "budget";

/** One of the plan's loops, and what it was last told. */
export interface Assignment {
  loopId: string;
  told: "resume" | "pause" | "pause now";
}

/** The integration branch merged with a task's commit, which is not yet accepted. */
export interface Merge {
  onto: string;
  sha: string;
  branch: string;
  conflicts: string[];
  /** Its loop's last commit, once that is verified. */
  passed?: string;
}

/** An attempt at a task that is under way, or was interrupted. */
export interface Work {
  baseSha: string;
  /** How many merges `baseSha` holds. */
  mergesSeen: number;
  /** The task's loop or its merge's, while one is live. */
  loop: Assignment | null;
  ranMs: number;
  runningSince: number | null;
  /** The task's goal or gates were edited after its loop began. */
  edited?: boolean;
  /** Set once its loop is verified. It then waits for the merge queue. */
  verified?: { sha: string; at: number; adoptedSha?: string };
  merge?: Merge;
}

export interface Task {
  spec: TaskSpec;
  /** A planner may replace only what a planner made. A `part` is never split again. */
  origin: "owner" | "planner" | "part" | "evolve";
  status: TaskStatus;
  reason: string | null;
  skip?: SkipCause;
  /** Every loop that has worked on it, merges included, oldest first. */
  loopIds: string[];
  /** The loop of its latest attempt. */
  loopId: string | null;
  work: Work | null;
  conditionMet?: boolean;
  approved?: boolean;
  /** What the owner said when approving it. */
  note?: string;
  /** Of its last failure, as a section of a brief. */
  diagnosis?: string;
  summary?: string;
  /** Its place among the merges, from 1. */
  mergedAs?: number;
  /** When a recurring task is next due. */
  dueAt?: number;
}

export function hasFailed({ status }: Pick<Task, "status">): boolean {
  return status === "failed" || status === "timed_out";
}

export function isOpen({ status }: Pick<Task, "status">): boolean {
  return status === "pending" || status === "in_progress";
}

/** Such a skip follows from the rest of the plan, and is undone when that changes. */
export function isSkipDerived({ skip }: Task): boolean {
  return skip === "dependency" || skip === "filter" || skip === "branch";
}

/** Its work is on the plan's branch. A recurring task's stays there when its condition skips a later run. */
export function isFinished({ status, skip, spec, mergedAs }: Task): boolean {
  return status === "done" || Boolean(skip === "condition" && spec.repeat && mergedAs);
}

/** Work that the plan set out to do and has not. */
export function isMissing(task: Task): boolean {
  return isOpen(task) || hasFailed(task) || task.skip === "dependency";
}

/** The tasks that are verified and not yet merged, the one being merged first. */
export function inMergeOrder(tasks: Task[]): Task[] {
  const place = ({ work }: Task) => (work?.merge ? 0 : (work?.verified?.at ?? 0));
  return tasks.filter(({ work }) => work?.verified).sort((a, b) => place(a) - place(b));
}
