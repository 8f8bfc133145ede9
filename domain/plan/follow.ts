import type { LoopStatus, Outcome, StopReason } from "../record.ts";
import { formatDuration } from "../text.ts";
import { failureSection } from "./context.ts";
import { fail } from "./failure.ts";
import { dropWork, type Judgement, mark, type Plan } from "./plan.ts";
import type { Task, Work } from "./task.ts";
import { reset } from "./tasks.ts";
import { targetOf, taskTarget } from "./terms.ts";

const MAX_JUDGEMENT_TRIES = 3;

/** How one of the plan's loops stopped. Nothing here gives a held-out gate away. */
export interface LoopEnd {
  stopReason: StopReason | null;
  sha: string | null;
  lastOutcome: Outcome | null;
  reason: string;
  diagnosis: string;
  summary: string;
  /** See `targetOf`. */
  target: string;
  adoptedSha?: string;
}

/** By id, every loop of the plan that is live, or that the plan has yet to hear the end of. */
export type LoopFacts = Record<string, { status: LoopStatus; end?: LoopEnd }>;

/** Takes note of what the plan's loops have done since it last looked. */
export function followLoops(plan: Plan, loops: LoopFacts, now: number): void {
  plan.progress.unheard = plan.progress.unheard.filter((loopId) => !loops[loopId]?.end);
  for (const task of plan.tasks) {
    const { work } = task;
    const loop = work?.loop && loops[work.loop.loopId];
    if (!work || !loop) continue;
    if (loop.end) endAttempt(plan, task, work, loop.end, now);
    else if (!work.verified) keepTime(plan, task, work, loop.status === "running", now);
  }
  const { judgement } = plan.progress;
  const end = judgement?.loop && loops[judgement.loop.loopId]?.end;
  if (judgement && end) endJudgement(judgement, end);
}

/** Only running counts: not a usage limit, a question or a pause. */
function keepTime(plan: Plan, task: Task, work: Work, running: boolean, now: number): void {
  const ranMs = work.ranMs + now - (work.runningSince ?? now);
  if (running) work.runningSince ??= now;
  else Object.assign(work, { ranMs, runningSince: null });
  const limit = task.spec.timeLimitMs;
  if (limit === undefined || ranMs < limit) return;
  const reason = `It ran past its time limit of ${formatDuration(limit)}.`;
  fail(plan, task, { how: "timed_out", reason, diagnosis: failureSection(reason) }, now);
}

function endAttempt(plan: Plan, task: Task, work: Work, end: LoopEnd, now: number): void {
  const loopId = work.loop?.loopId ?? "";
  Object.assign(work, { loop: null, runningSince: null });
  const sha = end.sha ?? work.baseSha;

  if (end.stopReason === "user_cancelled") {
    fail(plan, task, { how: "cancelled", reason: `Its loop ${loopId} was cancelled.`, diagnosis: end.diagnosis }, now);
  } else if (end.stopReason !== "verified") {
    const what = work.merge && (work.merge.conflicts.length > 0 ? "Its merge conflict" : "Its broken merge");
    const reason = what ? `${what} was not resolved. ${end.reason}` : end.reason;
    const diagnosis = what ? `${failureSection(reason)}\n\n${end.diagnosis}` : end.diagnosis;
    fail(plan, task, { how: "failed", reason, diagnosis }, now);
  } else if (work.merge) {
    work.merge.passed = sha;
  } else if (work.edited && end.target !== targetOf(taskTarget(plan, task))) {
    reset(plan, task, "It was edited as its loop ended, so it starts again.");
  } else {
    work.verified = { sha, at: now, adoptedSha: end.adoptedSha };
    task.summary = end.summary;
    mark(plan, task, task.status, "Verified, and in the merge queue.");
  }
}

/** An error says nothing about the change, so it is judged again. */
function endJudgement(judgement: Judgement, end: LoopEnd): void {
  const loopId = judgement.loop?.loopId ?? "";
  judgement.loop = null;
  if (end.lastOutcome === "error" && ++judgement.tries < MAX_JUDGEMENT_TRIES) return;
  judgement.verdict = {
    loopId,
    passed: end.stopReason === "verified" && end.sha === judgement.sha,
    reason: end.reason,
  };
}

/** Stops every loop, for good. */
export function cancelLoops(plan: Plan): void {
  for (const task of plan.tasks.filter(({ work }) => work)) {
    dropWork(plan, task);
    mark(plan, task, "pending", "The plan was cancelled.");
  }
  dropJudgement(plan);
}

export function dropJudgement({ progress }: Plan): void {
  if (progress.judgement?.loop) progress.orders.push({ loopId: progress.judgement.loop.loopId, do: "cancel" });
  progress.judgement = null;
}

/** What was judged is no longer the whole. */
export function reopen(plan: Plan): void {
  dropJudgement(plan);
  plan.progress.end = null;
}
