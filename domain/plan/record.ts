import type { DecisionRequest, LoopEvent, LoopStatus, LoopSummary, TaskStatus } from "../record.ts";
import type { Terms } from "../spec.ts";
import type { PlanOptions } from "./plan.ts";
import type { TaskSpec } from "./task.ts";

export type PlanStatus = Exclude<LoopStatus, "stopped"> | "done" | "failed" | "cancelled";

export interface PlanSummary extends Omit<LoopSummary, "status" | "stopReason" | "iteration" | "parentId"> {
  status: PlanStatus;
}

export interface TaskRecord extends TaskSpec {
  status: TaskStatus;
  reason: string | null;
  /** The loop of its latest attempt. */
  loopId: string | null;
  /** Every loop that has worked on it, merges included, oldest first. */
  loopIds: string[];
  costUsd: number;
  /** What it changed, once it is done. */
  summary: string | null;
}

export interface PlanRecord extends PlanSummary, PlanOptions {
  terms: Terms;
  /** The number of the latest version of the tasks; 0 until there are any. */
  version: number;
  tasks: TaskRecord[];
  /** Verified tasks, next first. `loopId` is the loop that is grading the merged result, if one is. */
  mergeQueue: { task: string; loopId: string | null; conflicts: string[] }[];
  /** The loop that judged, or is judging, the whole change. */
  finalLoopId: string | null;
  /** When a recurring task is next due, also after the plan has ended. Null if none will run again. */
  nextRunAt: string | null;
  /** Open questions, each with the id to decide it on: the plan's own, or one of its loops'. */
  questions: { id: string; request: DecisionRequest }[];
  timeline: LoopEvent[];
}

export type TaskCounts = Partial<Record<TaskStatus, number>>;

export interface PlanVersion {
  version: number;
  at: string;
  why: string;
  tasks: TaskSpec[];
}

export function planSummary({ status, stopReason, iteration: _, parentId: __, ...row }: LoopSummary): PlanSummary {
  if (status !== "stopped") return { ...row, status };
  return {
    ...row,
    status: stopReason === "verified" ? "done" : stopReason === "user_cancelled" ? "cancelled" : "failed",
  };
}

export function hasEnded({ status }: Pick<PlanSummary, "status">): boolean {
  return status === "done" || status === "failed" || status === "cancelled";
}
