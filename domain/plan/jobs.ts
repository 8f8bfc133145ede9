import type { Stop } from "../control/state.ts";
import type { Stepped } from "../control/steps.ts";
import { InputError } from "../errors.ts";
import { shortHash } from "../hash.ts";
import { plural } from "../text.ts";
import { failureSection } from "./context.ts";
import { planRepeat } from "./cron.ts";
import { countSuccess, fail, hasGivenUp } from "./failure.ts";
import { dropJudgement } from "./follow.ts";
import { dropWork, findTask, mark, type Plan, type PlannerRequest, remark, withdrawQuestion } from "./plan.ts";
import { adopt, doWithout, type Proposal } from "./proposals.ts";
import { hasFailed, isMissing, type Merge, type Task } from "./task.ts";
import { idsOf } from "./tasks.ts";

/** What a plan does itself, on its host. A job changes nothing in the plan: its result does, through `settle`. */
export type Job =
  | { job: "planner"; request: PlannerRequest }
  | { job: "condition"; task: string; hash: string }
  | { job: "merge"; task: string }
  | { job: "publish" };

export type JobResult =
  | { proposal: Proposal }
  | { met: boolean; why: string }
  /** `head` is the integration branch's commit afterwards, which someone else may have moved. */
  | { head: string; merged: string; prepared?: Merge }
  | { head: string; published: string | null };

/** One job runs in each lane at a time, so that a planner's turn never holds up a merge. */
export function laneOf({ job }: Job): "box" | "git" {
  return job === "planner" || job === "condition" ? "box" : "git";
}

export function conditionJob({ spec }: Task): Job {
  return { job: "condition", task: spec.id, hash: shortHash(spec.condition) };
}

/** None if the condition that the job asks about has been edited since. */
export function taskOfJob(plan: Plan, job: Job): Task | undefined {
  const task = "task" in job ? findTask(plan, job.task) : undefined;
  return job.job === "condition" && job.hash !== shortHash(task?.spec.condition) ? undefined : task;
}

export function settle(plan: Plan, job: Job, result: Stepped<JobResult>, now: number): void {
  const { progress } = plan;
  if (progress.end) return;
  if ("hold" in result) {
    if (result.hold === "usage_limit") progress.held = { until: result.until, reason: result.reason };
    if (result.hold === "decision") {
      withdrawQuestion(plan);
      progress.question = { id: result.question.requestId, kind: "step", summary: result.question.summary };
    }
    return;
  }
  if (laneOf(job) === "box") progress.count.turns++;
  if (job.job === "planner") {
    const at = progress.requests.findIndex((request) => JSON.stringify(request) === JSON.stringify(job.request));
    if (at === -1) return;
    progress.requests.splice(at, 1);
  }
  if (!("done" in result)) {
    settleFailure(plan, job, result.reason, now);
    return;
  }

  const { done } = result;
  const task = taskOfJob(plan, job);
  if ("head" in done) progress.head = done.head;
  if ("proposal" in done && job.job === "planner") adoptOrDoWithout(plan, job.request, done.proposal);
  if ("met" in done && task?.status === "pending") {
    task.conditionMet = done.met || undefined;
    if (!done.met) mark(plan, task, "skipped", `Its condition is not met: ${done.why}`, "condition");
    if (!done.met) planRepeat(task, now);
  }
  if ("merged" in done && task?.work?.verified?.sha === done.merged) {
    if (done.prepared) task.work.merge = done.prepared;
    else accept(plan, task, now);
  } else if ("merged" in done && !done.prepared && task?.status === "skipped") {
    task.mergedAs = ++progress.count.merges;
    mark(plan, task, "done", "It was merged before the skip took effect.");
  }
  if ("published" in done) {
    if (done.published === null) dropJudgement(plan);
    else conclude(plan, done.published);
  }
}

/** The plan may have been edited during the planner's turn. */
function adoptOrDoWithout(plan: Plan, request: PlannerRequest, proposal: Proposal): void {
  const changed = structuredClone(plan);
  try {
    adopt(changed, request, proposal);
    Object.assign(plan, changed);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    doWithout(plan, request, error.message);
  }
}

function settleFailure(plan: Plan, job: Job, problem: string, now: number): void {
  const task = taskOfJob(plan, job);
  if (job.job === "planner") doWithout(plan, job.request, problem);
  else if (job.job === "publish") conclude(plan, `No pull request was opened: ${problem}`);
  else if (task && (job.job === "merge" ? task.work : task.status === "pending")) {
    const reason = `${job.job === "merge" ? "It could not be merged" : "Its condition could not be checked"}: ${problem}`;
    fail(plan, task, { how: "failed", reason, diagnosis: failureSection(reason) }, now);
  }
}

function accept(plan: Plan, task: Task, now: number): void {
  const { progress } = plan;
  const { verified, baseSha } = task.work ?? {};
  progress.adoptedSha = verified?.adoptedSha ?? progress.adoptedSha;
  countSuccess(plan);
  dropWork(plan, task);
  Object.assign(task, { mergedAs: ++progress.count.merges, diagnosis: undefined });
  planRepeat(task, now);
  mark(plan, task, "done", verified?.sha === baseSha ? "It needed no change, and the verifier agreed." : null);
}

/** What keeps the plan from being done, a sentence each. */
export function shortfalls(plan: Plan): string[] {
  const { tasks, progress } = plan;
  const missing = tasks.filter(isMissing);
  const verdict = progress.judgement?.verdict;
  const stopped = hasGivenUp(plan) && missing.some(({ status }) => status === "pending");
  return [
    stopped && "Three tasks in a row failed, which stopped the plan.",
    missing.length > 0 && `${plural(missing.length, "task")} did not finish: ${idsOf(missing)}.`,
    verdict?.passed === false && `The whole change did not pass the final judgement. ${verdict.reason}`,
  ].filter((sentence) => sentence !== false);
}

function conclude(plan: Plan, published: string): void {
  const problems = shortfalls(plan);
  // An edit during the publishing has given the plan more to do.
  const { judgement, head } = plan.progress;
  const fruitless = head === plan.terms.baseSha && plan.tasks.some(hasFailed) && !plan.tasks.some(({ work }) => work);
  if (!judgement?.verdict && !fruitless) {
    remark(plan, published);
    return;
  }
  const end: Stop = {
    stopReason: problems.length > 0 ? "error" : "verified",
    reason: [...problems, published].join("\n"),
  };
  withdrawQuestion(plan);
  plan.progress.end = end;
}
