import { CANCELLED } from "../control/guard.ts";
import { RefusedError } from "../errors.ts";
import type { Decision } from "../record.ts";
import { clip, oneLine, plural } from "../text.ts";
import { cancelLoops } from "./follow.ts";
import { ask, findTask, mark, type Plan, withdrawQuestion } from "./plan.ts";
import { endRecurrence } from "./recurrence.ts";
import { isOpen, type Task } from "./task.ts";

export function askToClarify(plan: Plan, questions: string[]): void {
  withdrawQuestion(plan);
  ask(plan, {
    kind: "clarify",
    summary: questions.map((question) => oneLine(question, 500)).join("\n"),
    choices: { approve: "Plan with the note as the answers.", reject: "Plan without answers." },
  });
}

export function askForReview(plan: Plan): void {
  const tasks = plural(plan.tasks.filter(isOpen).length, "task");
  ask(plan, {
    kind: "review-plan",
    summary: `The planner proposes ${tasks}. See them with: pawl plan show ${plan.id}`,
    choices: { approve: "Run the tasks.", reject: "With a note, plan again. Without one, cancel the plan." },
  });
}

export function askToApprove(plan: Plan, { spec }: Task): void {
  const summary = clip(`Task ${spec.id} needs approval: ${spec.title}\n${spec.description}`.trim(), 4000);
  ask(
    plan,
    { kind: "approve-task", summary, choices: { approve: "Run the task.", reject: "Skip the task." } },
    spec.id,
  );
}

/** Throws RefusedError when it answers nothing. */
export function decide(plan: Plan, { decision, note, requestId }: Decision): void {
  const { progress } = plan;
  const { question } = progress;
  if (!question || (requestId ?? question.id) !== question.id) {
    throw new RefusedError(`Plan ${plan.id} is not waiting for that decision.`);
  }
  progress.question = null;
  plan.news.events.push({ type: "decision", requestId: question.id, decision, note: note ?? null });
  const approved = decision === "approve";
  const task = findTask(plan, question.task);

  if (task) {
    Object.assign(task, { approved, note });
    if (!approved) mark(plan, task, "skipped", `The owner rejected it${note ? `: ${note}` : "."}`, "owner");
  } else if (question.kind === "clarify") {
    if (note) progress.notes.push(`The planner asked:\n${question.summary}\nThe owner answers:\n${note}`);
    progress.requests.unshift({ kind: "draft" });
  } else if (question.kind === "review-plan" && (approved || note)) {
    progress.unreviewed = false;
    if (note) progress.notes.push(note);
    if (!approved) progress.requests.unshift({ kind: "draft" });
  } else if (!approved) {
    cancel(plan);
  }
}

export function cancel(plan: Plan): void {
  endRecurrence(plan, "The plan was cancelled");
  if (plan.progress.end) return;
  withdrawQuestion(plan);
  cancelLoops(plan);
  Object.assign(plan.progress, { end: { ...CANCELLED }, requests: [] });
}
