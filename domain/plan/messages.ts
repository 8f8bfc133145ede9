import { decisionProblem } from "../control/decision.ts";
import type { Stepped } from "../control/steps.ts";
import { InputError, RefusedError } from "../errors.ts";
import { parseEdit } from "../loop-file/edit.ts";
import type { Decision } from "../record.ts";
import { editPlan, parsePlanEdit, steerPlan } from "./edits.ts";
import { type Job, type JobResult, settle } from "./jobs.ts";
import { type Plan, type PlanSettings, remark } from "./plan.ts";
import { cancel, decide } from "./questions.ts";
import { postponeOverdue } from "./recurrence.ts";

/** What the SDK can send besides, because it has the owner's files and options. */
export type Attachments = Partial<Pick<PlanSettings, "holdouts" | "source" | "review">>;

/** Anyone may send these as signals, so a payload is unknown until checked. */
export interface OwnerMessage {
  name: "edit" | "steer" | "pause" | "resume" | "cancel" | "decide";
  payload?: unknown;
  attached?: Attachments;
}

export type Message =
  OwnerMessage | { name: "settle"; job: Job; result: Stepped<JobResult> } | { name: "closed"; remarks: string[] };

export interface Reply {
  problem: string | null;
  /** The ids that added tasks got. */
  added: string[];
}

/** Applies all of a message or, with the reason on the timeline, none of it. */
export function receive(plan: Plan, message: Message, now: number): Reply {
  const { end } = plan.progress;
  if (message.name === "settle") settle(plan, message.job, message.result, now);
  else if (message.name !== "closed") return receiveFromOwner(plan, message, now);
  else if (end) {
    Object.assign(end, { closed: true, reason: [end.reason, ...message.remarks].join("\n") });
    postponeOverdue(plan, now);
  }
  return { problem: null, added: [] };
}

export function refuse(plan: Plan, { name }: Message, problem: string): Reply {
  remark(plan, `Refused the message "${name}": ${problem}`);
  return { problem, added: [] };
}

function receiveFromOwner(plan: Plan, message: OwnerMessage, now: number): Reply {
  const changed = structuredClone(plan);
  const { holdouts, source = plan.settings.source, review = plan.settings.review } = message.attached ?? {};
  Object.assign(changed.settings, { source, review, holdouts: { ...plan.settings.holdouts, ...holdouts } });
  try {
    const added = obey(changed, message, now);
    Object.assign(plan, changed);
    return { problem: null, added };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return refuse(plan, message, error.message);
  }
}

function obey(plan: Plan, { name, payload }: OwnerMessage, now: number): string[] {
  const { progress } = plan;
  const fields = (payload ?? {}) as Record<string, unknown>;
  if (name === "edit") return editPlan(plan, parsePlanEdit(payload), now);
  if (name === "steer") steerPlan(plan, parseEdit(payload));
  else if (name === "cancel") cancel(plan);
  else if (progress.end?.closed)
    throw new RefusedError(`Plan ${plan.id} has ended. \`pawl plan retry\` tries a task again.`);
  else if (name === "pause") progress.paused = { now: fields.now === true || Boolean(progress.paused?.now) };
  else if (name === "resume") progress.paused = null;
  else {
    const problem = decisionProblem(fields);
    if (problem) throw new RefusedError(`That is no decision: ${problem}.`);
    decide(plan, fields as unknown as Decision);
  }
  return [];
}
