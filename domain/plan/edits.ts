import type { z } from "zod";
import { applyEdit } from "../control/steering.ts";
import { RefusedError } from "../errors.ts";
import type { Edit } from "../loop-file/edit.ts";
import { parseOrThrow } from "../loop-file/problems.ts";
import { flag, list, quoted, section, text } from "../loop-file/values.ts";
import { type Gate, isCommandGate } from "../spec.ts";
import { planRepeat } from "./cron.ts";
import { forgetFailures } from "./failure.ts";
import { evolveSchema, idSchema, maxParallelSchema, tagsSchema, taskChangeSchema, taskSchema } from "./file.ts";
import { reopen } from "./follow.ts";
import { MAX_TASKS } from "./graph.ts";
import { dropWork, findTask, mark, type Plan, remark, revise, withdrawQuestion } from "./plan.ts";
import { schedule } from "./schedule.ts";
import { hasFailed, isOpen, isSkipDerived, type Task, type TaskSpec } from "./task.ts";
import { addTasks, checkPlan, idsOf, reset, voidClearance } from "./tasks.ts";
import { targetOf, taskTarget } from "./terms.ts";

const MAX_WAITING_SENTENCES = 100;

const editSchema = section({
  add: list(taskSchema, MAX_TASKS).optional(),
  /** A sentence, which the planner makes into a task. */
  describe: text.max(20_000, "is longer than 20000 characters").optional(),
  change: list(taskChangeSchema, MAX_TASKS).optional(),
  /** Puts a task next to another, with that one's priority, so that it starts just before or after it. */
  move: section({ id: idSchema, before: idSchema.optional(), after: idSchema.optional() })
    .refine(({ before, after }) => (before === undefined) !== (after === undefined), "needs before or after")
    .optional(),
  skip: list(idSchema, MAX_TASKS).optional(),
  retry: list(idSchema, MAX_TASKS).optional(),
  maxParallel: maxParallelSchema.optional(),
  tags: tagsSchema.optional(),
  evolve: evolveSchema.optional(),
  /** Ends a pause, and retries whatever failed. */
  carryOn: flag.optional(),
  /** Tries an ended plan's pull request again. */
  publish: flag.optional(),
}).refine(
  (edit) => Object.keys(edit).length > 0,
  "an edit needs add, describe, change, move, skip, retry or maxParallel",
);

/** A change to a plan. All of it is applied, or none. */
export type PlanEditInput = z.input<typeof editSchema>;
type PlanEdit = z.output<typeof editSchema>;

export function parsePlanEdit(input: unknown): PlanEdit {
  return parseOrThrow(editSchema, input);
}

/** A parsed task as it would be written, so that it can be sent. */
export function asInput({ estimateMs, timeLimitMs, ...task }: Partial<TaskSpec>) {
  return { ...task, estimate: estimateMs, timeLimit: timeLimitMs };
}

/** Returns the ids that added tasks got. Throws InputError, with the plan half changed. */
export function editPlan(plan: Plan, edit: PlanEdit, now: number): string[] {
  const { settings, progress } = plan;
  refuseIfCancelled(plan);
  for (const { gates = [] } of [...(edit.add ?? []), ...(edit.change ?? [])]) checkHoldouts(plan, gates);
  const added = edit.add?.length ? addTasks(plan, edit.add, "owner") : [];
  if (added.length > 0) revise(plan, `Added ${added.length === 1 ? "task" : "tasks"} ${idsOf(added)}.`);
  if (edit.describe) {
    if (progress.requests.length >= MAX_WAITING_SENTENCES) throw new RefusedError("The planner has too much waiting.");
    progress.requests.push({ kind: "structure", sentence: edit.describe });
  }
  if (added.length > 0 || edit.describe) forgetFailures(plan);
  for (const change of edit.change ?? []) changeTask(plan, change, now);
  if (edit.change) checkPlan(plan);
  if (edit.move) move(plan, edit.move);
  for (const id of edit.skip ?? []) skip(plan, taskOf(plan, id));
  for (const id of edit.retry ?? []) retry(plan, taskOf(plan, id));
  if (edit.carryOn) carryOn(plan);
  if (edit.publish) {
    if (!progress.end || !progress.judgement?.verdict)
      throw new RefusedError(`Plan ${plan.id} has nothing to publish yet.`);
    progress.end = null;
  }

  const changed = (["maxParallel", "tags", "evolve"] as const).filter(
    (key) => edit[key] !== undefined && String(edit[key]) !== String(settings[key]),
  );
  for (const key of changed) {
    Object.assign(settings, { [key]: edit[key] });
    remark(plan, `${key} is now ${String(edit[key]) || "empty"}.`);
  }
  if (changed.includes("evolve")) progress.emptyRounds = 0;

  const widened = changed.includes("tags") || (changed.includes("evolve") && edit.evolve !== "off");
  const hasNews = edit.add || edit.describe || edit.retry || edit.skip || widened;
  // A change may bring back what was skipped.
  if (edit.change) schedule(plan, now);
  if (hasNews || (edit.change && plan.tasks.some(isOpen))) reopen(plan);
  return added.map(({ spec }) => spec.id);
}

/** `pawl steer` on a plan. The daily and total dollars apply at once, and the rest to loops that start later. */
export function steerPlan(plan: Plan, edit: Edit): void {
  const { progress } = plan;
  refuseIfCancelled(plan);
  checkHoldouts(plan, edit.gates ?? []);
  const { terms, changes } = applyEdit(plan.terms, edit);
  const { sender = "unknown", note = null } = edit;
  plan.terms = terms;
  plan.news.events.push({ type: "edit", state: "applied", sender, note, changes, problem: null });
  if (note) progress.notes.push(note);
  if (edit.gates) plan.settings.gatesSteered = true;
  if (edit.goal || edit.gates) reopen(plan);
  if (!edit.budget) return;
  progress.held = null;
  for (const loop of [progress.judgement?.loop, ...plan.tasks.map(({ work }) => work?.loop)]) {
    if (loop) progress.orders.push({ loopId: loop.loopId, do: "wake" });
  }
}

function refuseIfCancelled({ id, progress }: Plan): void {
  if (progress.end?.stopReason === "user_cancelled")
    throw new RefusedError(`Plan ${id} was cancelled. Start a new one.`);
}

function checkHoldouts({ settings }: Plan, gates: Gate[]): void {
  for (const { holdout } of gates.filter(isCommandGate)) {
    if (holdout && !Object.hasOwn(settings.holdouts, holdout)) {
      throw new RefusedError(
        `The plan does not have the held-out files ${quoted(holdout)}. Send them with the CLI or the SDK.`,
      );
    }
  }
}

function taskOf(plan: Plan, id: string): Task {
  const task = findTask(plan, id);
  if (!task) throw new RefusedError(`Plan ${plan.id} has no task ${quoted(id)}. Its tasks are ${idsOf(plan.tasks)}.`);
  return task;
}

function changeTask(plan: Plan, change: NonNullable<PlanEdit["change"]>[number], now: number): void {
  const task = taskOf(plan, change.id);
  const { work } = task;
  const before = targetOf(taskTarget(plan, task));
  Object.assign(task.spec, change);
  const movesTarget = targetOf(taskTarget(plan, task)) !== before;
  if (task.origin !== "part") task.origin = "owner";
  if (change.repeat && (task.dueAt || task.status === "done")) planRepeat(task, now);
  const keys = Object.keys(change).filter((key) => key !== "id");
  revise(plan, `Changed ${keys.join(", ") || "nothing"} of task ${change.id}.`);
  if (movesTarget && (work?.verified || task.status === "done")) {
    reset(plan, task, "It was edited after it was verified, so it starts again.");
  } else if (!work) {
    voidClearance(plan, task);
  } else if (movesTarget && work.loop) {
    work.edited = true;
    plan.progress.orders.push({ loopId: work.loop.loopId, do: "steer" });
  }
}

function move(plan: Plan, { id, before, after = "" }: NonNullable<PlanEdit["move"]>): void {
  const [task, other] = [taskOf(plan, id), taskOf(plan, before ?? after)];
  if (task === other) throw new RefusedError(`Task ${id} cannot be moved next to itself.`);
  plan.tasks.splice(plan.tasks.indexOf(task), 1);
  plan.tasks.splice(plan.tasks.indexOf(other) + (before ? 0 : 1), 0, task);
  task.spec.priority = other.spec.priority;
  revise(plan, `Moved task ${id} ${before ? "before" : "after"} ${other.spec.id}.`);
}

function skip(plan: Plan, task: Task): void {
  if (task.status === "done" && !task.dueAt) throw new RefusedError(`Task ${task.spec.id} is done and merged already.`);
  if (plan.progress.question?.task === task.spec.id) withdrawQuestion(plan);
  if (hasFailed(task)) forgetFailures(plan);
  dropWork(plan, task);
  task.dueAt = undefined;
  if (task.status !== "done") mark(plan, task, "skipped", "Skipped by the owner.", "owner");
}

function retry(plan: Plan, task: Task): void {
  const { id } = task.spec;
  if (isSkipDerived(task)) {
    throw new RefusedError(`Task ${id} runs by itself once this no longer holds: ${task.reason}`);
  }
  reset(plan, task, "To be tried again.");
  forgetFailures(plan);
}

function carryOn(plan: Plan): void {
  const { progress, tasks } = plan;
  progress.paused = null;
  if (!progress.end) return;
  for (const task of tasks.filter(hasFailed)) retry(plan, task);
  if (tasks.length === 0) progress.requests = [{ kind: "draft" }];
  if (progress.end.stopReason !== "verified" || tasks.some(isOpen)) reopen(plan);
}
