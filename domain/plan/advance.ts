import { claimsOverlap } from "../claims.ts";
import { dailyCapReached, type Spend } from "../control/guard.ts";
import { formatUsd, toUsd } from "../money.ts";
import type { LoopStatus } from "../record.ts";
import { DAY_MS, startOfUtcDay } from "../time.ts";
import { mayEvolve, skipUnaffordable } from "./evolve.ts";
import { hasGivenUp } from "./failure.ts";
import { followLoops, type LoopFacts } from "./follow.ts";
import { conditionJob, type Job, laneOf } from "./jobs.ts";
import { assign, mark, type Plan } from "./plan.ts";
import { askForReview, askToApprove } from "./questions.ts";
import { endRecurrence, nextRecurrence, recur, recurrenceWarning } from "./recurrence.ts";
import { priorityAt, schedule } from "./schedule.ts";
import { type Assignment, inMergeOrder, isMissing, isOpen, type Task, URGENT } from "./task.ts";
import { claimsOf } from "./terms.ts";

/** A loop that is terminated wakes nobody, and deadlines and cron need no finer clock. */
const LOOK_EVERY_MS = 60_000;

interface Facts {
  now: number;
  loops: LoopFacts;
  spend: Spend;
  /** The plan's own jobs that are running. */
  busy: Job[];
  /** Looked up only when the plan `dependsOnPullRequest`. */
  pullRequestClosed?: boolean;
}

export interface Next {
  /** To be started. */
  jobs: Job[];
  /** The job that runs in a box must stop. */
  interrupt: boolean;
  /** All is over but the cleaning up. */
  close: boolean;
  wakeAt: number | null;
}

/** Why nothing new may start. */
interface Halt {
  status: "paused" | "parked";
  reason: string;
  order?: Assignment["told"];
  until?: number;
}

/** Brings the plan up to date with its loops, starts what may start, and says what the plan itself must do. */
export function advance(plan: Plan, facts: Facts): Next {
  const { progress } = plan;
  const { now, busy, loops } = facts;
  followLoops(plan, loops, now);
  if (facts.pullRequestClosed) endRecurrence(plan, "Its pull request is merged or closed");
  recur(plan, now);
  skipUnaffordable(plan, facts.spend);
  const ready = schedule(plan, now);
  if (progress.held && progress.held.until <= now) progress.held = null;

  const halt = haltOf(plan, facts);
  const wanted: Job[] = [];
  if (!progress.end) {
    if (!halt) wanted.push(...startWork(plan, ready, facts));
    wanted.push(...mergeQueue(plan, !halt));
    if (progress.judgement?.verdict && !progress.paused) wanted.push({ job: "publish" });
    tellLoops(plan, loops, halt);
  }
  const blocked = (job: Job) => progress.question?.kind === "step" || (laneOf(job) === "box" && progress.held);
  const jobs: Job[] = [];
  for (const job of wanted) {
    if (!blocked(job) && ![...busy, ...jobs].some((other) => laneOf(other) === laneOf(job))) jobs.push(job);
  }

  const active = [...busy, ...jobs].length > 0 || progress.orders.some((order) => order.do === "start");
  setStatus(plan, ...statusOf(plan, loops, halt, active));
  const live = Object.values(loops).some(({ end }) => !end);
  return {
    jobs,
    interrupt: Boolean(progress.end || halt?.order === "pause now") && busy.some((job) => laneOf(job) === "box"),
    close: progress.end !== null && !progress.end.closed && !live && !active,
    wakeAt: progress.status === "stopped" ? nextRecurrence(plan) : nextLook(plan, halt, live || active, now),
  };
}

function haltOf(plan: Plan, { spend, now }: Facts): Halt | null {
  const { paused, judgement } = plan.progress;
  const total = spend.shared?.total;
  if (total && total.used >= total.limit && !judgement?.verdict) {
    const spent = `Spent ${formatUsd(toUsd(total.used))}; maxCostUsdTotal is ${formatUsd(toUsd(total.limit))}.`;
    const mend = `To carry on: pawl steer ${plan.id} --budget maxCostUsdTotal=AMOUNT`;
    return { status: "paused", reason: `The budget is used up. ${spent} ${mend}`, order: "pause now" };
  }
  if (paused) return { status: "paused", reason: "Paused by the owner.", order: paused.now ? "pause now" : "pause" };
  const daily = dailyCapReached(plan.terms, spend);
  return daily ? { status: "parked", reason: daily, until: startOfUtcDay(now) + DAY_MS } : null;
}

/** Fills the free slots, and when no work is left moves on to evolving or to the judgement. */
function startWork(plan: Plan, ready: Task[], facts: Facts): Job[] {
  const { progress, settings, tasks } = plan;
  const jobs: Job[] = progress.requests.slice(0, 1).map((request) => ({ job: "planner", request }));
  if (progress.unreviewed && !progress.question) askForReview(plan);
  const stopped = hasGivenUp(plan);
  const unsettled = progress.unreviewed || progress.question?.kind === "clarify";
  const inFlux = unsettled || progress.requests.some(({ kind }) => kind !== "structure");

  let free = settings.maxParallel - tasks.filter(({ status }) => status === "in_progress").length;
  for (const task of ready) {
    const { spec, work } = task;
    // A task that is verified needs no slot, and may be holding up the merge queue.
    if (!work?.verified && (free <= 0 || (!work && (stopped || inFlux)))) continue;
    // Started now, its loop would wait for the other's, and then work on a commit that lacks the other's change.
    const isInTheWay = (other: Task) => other.work && claimsOverlap(claimsOf(plan, task), claimsOf(plan, other));
    if (!work && claimsOf(plan, task).length > 0 && tasks.some(isInTheWay)) continue;
    const needsApproval = spec.approval ?? (settings.approval === "urgent" && priorityAt(task, facts.now) <= URGENT);
    if (work) mark(plan, task, "in_progress");
    else if (spec.condition && !task.conditionMet) jobs.push(conditionJob(task));
    else if (!needsApproval || task.approved) startTask(plan, task, facts.now);
    else {
      if (!progress.question) askToApprove(plan, task);
      continue;
    }
    free--;
  }

  const working = tasks.some(({ work }) => work) || (!stopped && tasks.some(isOpen));
  // An earlier judgement that was called off holds the plan's branch until it has stopped.
  const stopping = !progress.judgement && Object.values(facts.loops).some(({ end }) => !end);
  if (working || stopping || jobs.length > 0 || unsettled || facts.busy.length > 0) return jobs;
  if (mayEvolve(plan, facts.spend)) {
    progress.requests.push({ kind: "evolve" });
    return [{ job: "planner", request: { kind: "evolve" } }];
  }
  return judge(plan);
}

function startTask(plan: Plan, task: Task, now: number): void {
  const { head, count } = plan.progress;
  const loop = assign(plan, task.spec.id);
  task.work = { baseSha: head, mergesSeen: count.merges, loop, ranMs: 0, runningSince: now };
  task.loopId = loop.loopId;
  task.loopIds.push(loop.loopId);
  mark(plan, task, "in_progress");
}

function judge(plan: Plan): Job[] {
  const { progress, terms, tasks } = plan;
  // With work missing and nothing done, there is nothing to judge.
  if (progress.head === terms.baseSha && tasks.some(isMissing)) return [{ job: "publish" }];
  progress.judgement ??= { sha: progress.head, tries: 0, loop: null };
  if (!progress.judgement.verdict) progress.judgement.loop ??= assign(plan, "final");
  return [];
}

/** One branch at a time, in the order in which they were verified. */
function mergeQueue(plan: Plan, mayStart: boolean): Job[] {
  const [task] = inMergeOrder(plan.tasks);
  const work = task?.work;
  if (!task || !work) return [];
  if (!work.merge || work.merge.passed) return [{ job: "merge", task: task.spec.id }];
  if (!work.loop && mayStart) {
    work.loop = assign(plan, `merge-${task.spec.id}`);
    task.loopIds.push(work.loop.loopId);
  }
  return [];
}

/** Passes a pause or its end on to the loops. A task whose loop has come to rest is pending again. */
function tellLoops(plan: Plan, loops: LoopFacts, halt: Halt | null): void {
  const { progress } = plan;
  const tell = (loop: Assignment | null | undefined, order: Assignment["told"]) => {
    if (!loop || loop.told === order) return;
    loop.told = order;
    progress.orders.push({ loopId: loop.loopId, do: order });
  };
  tell(progress.judgement?.loop, halt?.order ?? "resume");
  for (const task of plan.tasks.filter(({ status }) => status === "in_progress")) {
    const loop = task.work?.loop;
    tell(loop, halt?.order ?? "resume");
    if (halt?.order && (!loop || loops[loop.loopId]?.status !== "running")) {
      mark(plan, task, "pending", "Interrupted. It carries on where it was.");
    }
  }
}

function statusOf(plan: Plan, loops: LoopFacts, halt: Halt | null, active: boolean): [LoopStatus, string | null] {
  const { end, question, held } = plan.progress;
  if (end) return end.closed ? ["stopped", [end.reason, ...recurrenceWarning(plan)].join("\n")] : ["running", null];
  const withStatus = (status: LoopStatus) => Object.keys(loops).find((id) => loops[id]?.status === status);
  if (active || withStatus("running")) return ["running", null];
  if (halt?.status === "paused") return ["paused", halt.reason];
  const [waiting, parked] = [withStatus("waiting"), withStatus("parked")];
  if (halt ?? held) return ["parked", (halt ?? held)?.reason ?? null];
  if (parked) return ["parked", `Loop ${parked} is parked.`];
  if (question || waiting) return ["waiting", question?.summary ?? `Loop ${waiting} waits for a person.`];
  return ["running", null];
}

function setStatus({ progress, news }: Plan, status: LoopStatus, reason: string | null): void {
  if (progress.status === status && progress.reason === reason) return;
  Object.assign(progress, { status, reason });
  const stopReason = status === "stopped" ? (progress.end?.stopReason ?? null) : null;
  news.events.push({ type: "status", status, reason, stopReason });
}

function nextLook({ tasks, progress }: Plan, halt: Halt | null, live: boolean, now: number): number | null {
  const limits = tasks.map(({ spec, work }) =>
    work?.runningSince && spec.timeLimitMs ? work.runningSince + spec.timeLimitMs - work.ranMs : undefined,
  );
  const watching = halt?.status !== "paused" && (live || tasks.some(({ dueAt }) => dueAt));
  const times = [...limits, halt?.until, progress.held?.until, watching ? now + LOOK_EVERY_MS : undefined];
  const due = times.filter((time) => time !== undefined);
  return due.length > 0 ? Math.min(...due) : null;
}
