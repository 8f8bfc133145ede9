import type { Stop } from "../control/state.ts";
import type { DecisionRequest, EventBody, LoopStatus, TaskStatus } from "../record.ts";
import type { Agent, Budget, Gate, Terms } from "../spec.ts";
import { clip } from "../text.ts";
import type { Assignment, SkipCause, Task } from "./task.ts";

const MAX_REASON_CHARS = 1000;

export interface Requirement {
  id: string;
  text: string;
  level: "must" | "should";
}

export interface TaskRole {
  prompt?: string;
  maker?: Agent;
}

/** What a plan file adds to a loop file, besides the tasks. */
export interface PlanOptions {
  maxParallel: number;
  /** Default: the plan's gates. */
  finalGates?: Gate[];
  requirements: Requirement[];
  roles: Record<string, TaskRole>;
  approval: "none" | "urgent";
  /** Only tasks with one of these tags run. Empty for all. */
  tags: string[];
  splitFailed: boolean;
  replanOnFailure: boolean;
  evolve: "off" | "evolve" | "innovate";
}

export interface PlanSettings extends PlanOptions {
  context: { path: string; text: string }[];
  /** For each held-out folder by path, the id of its files in the store. */
  holdouts: Record<string, string>;
  /** Whether a person sees the planner's tasks before they run. */
  review: boolean;
  /** Whether the cluster knows Pawl's search attributes. */
  searchable: boolean;
  /** The owner has changed the gates since the start, so finished tasks may not have met them. */
  gatesSteered?: boolean;
  /** The file as it was last run, to tell what has changed in it since. */
  source?: { fingerprint: string; budget: Budget; maxParallel: number };
}

export type PlannerRequest =
  | { kind: "clarify" | "draft" | "evolve" }
  | { kind: "structure"; sentence: string }
  | { kind: "split" | "replan"; task: string };

/** Something to do to one of the plan's loops. It is stored until it is done, so each may be done twice. */
export interface Order {
  loopId: string;
  do: "start" | "steer" | "wake" | "cancel" | Assignment["told"];
}

/** The final gates and the verifier on the whole change. */
export interface Judgement {
  sha: string;
  tries: number;
  loop: Assignment | null;
  verdict?: { loopId: string; passed: boolean; reason: string };
}

interface Progress {
  /** The commit of the integration branch. */
  head: string;
  adoptedSha?: string;
  /** Counters that give numbers to loops, merges, turns, questions and versions. */
  count: Record<"loops" | "merges" | "turns" | "questions" | "versions" | "replans", number>;
  failuresInARow: number;
  /** The failures that a split or a replan could follow, since a task was last done. */
  healingsInARow: number;
  emptyRounds: number;
  /** Turns that the planner owes, in order. */
  requests: PlannerRequest[];
  /** What the owner has said, for the planner and the makers. */
  notes: string[];
  /** The planner's tasks wait for the owner's review. */
  unreviewed: boolean;
  question: { id: string; kind: DecisionRequest["kind"] | "step"; summary: string; task?: string } | null;
  paused: { now: boolean } | null;
  /** The planner's own usage limit. */
  held: { until: number; reason: string } | null;
  orders: Order[];
  /** The loops whose end the plan has yet to take note of. */
  unheard: string[];
  judgement: Judgement | null;
  /** Set once it is decided. The plan has stopped when `closed`. */
  end: (Stop & { closed?: boolean }) | null;
  status: LoopStatus;
  reason: string | null;
}

/** All that the rules know. JSON-safe. The rules change the value that they are given, and do nothing else. */
export interface Plan {
  id: string;
  terms: Terms;
  settings: PlanSettings;
  tasks: Task[];
  progress: Progress;
  /** What has happened since it was read, to be stored along with it. */
  news: { events: EventBody[]; questions: DecisionRequest[]; revision: string | null };
}

export function noNews(): Plan["news"] {
  return { events: [], questions: [], revision: null };
}

export function newPlan(id: string, terms: Terms, settings: PlanSettings): Plan {
  const progress: Progress = {
    head: terms.startSha ?? terms.baseSha,
    count: { loops: 0, merges: 0, turns: 0, questions: 0, versions: 0, replans: 0 },
    failuresInARow: 0,
    healingsInARow: 0,
    emptyRounds: 0,
    requests: [],
    notes: [],
    unreviewed: false,
    question: null,
    paused: null,
    held: null,
    orders: [],
    unheard: [],
    judgement: null,
    end: null,
    status: "running",
    reason: null,
  };
  return { id, terms, settings, tasks: [], progress, news: noNews() };
}

export function remark(plan: Plan, message: string): void {
  plan.news.events.push({ type: "controller", message });
}

/** The tasks' definitions have changed, which makes a new version. */
export function revise(plan: Plan, why: string): void {
  if (!plan.news.revision) plan.progress.count.versions++;
  plan.news.revision = why;
  remark(plan, why);
}

export function findTask(plan: Plan, id: string | undefined): Task | undefined {
  return plan.tasks.find(({ spec }) => spec.id === id);
}

/** The one place where a task's status changes. */
export function mark(plan: Plan, task: Task, status: TaskStatus, why: string | null = null, skip?: SkipCause): void {
  const reason = why && clip(why, MAX_REASON_CHARS);
  if (task.status === status && task.reason === reason) return;
  Object.assign(task, { status, reason, skip });
  plan.news.events.push({ type: "task", task: task.spec.id, status, reason });
}

/** Ends the task's attempt, if it has one. Its branch stays. */
export function dropWork(plan: Plan, task: Task): void {
  if (task.work?.loop) plan.progress.orders.push({ loopId: task.work.loop.loopId, do: "cancel" });
  Object.assign(task, { work: null, conditionMet: undefined, approved: undefined });
}

/** A new loop, which starts when the plan has been stored. */
export function assign(plan: Plan, purpose: string): Assignment {
  const loopId = `${plan.id}-${++plan.progress.count.loops}-${purpose.replace(/[^\w-]+/g, "-").slice(0, 20)}`;
  plan.progress.orders.push({ loopId, do: "start" });
  plan.progress.unheard.push(loopId);
  return { loopId, told: "resume" };
}

/** Puts a question in the inbox. A plan has one open at a time. */
export function ask(plan: Plan, request: Pick<DecisionRequest, "kind" | "summary" | "choices">, task?: string): void {
  const id = `${request.kind}-${++plan.progress.count.questions}`;
  plan.progress.question = { id, kind: request.kind, summary: request.summary, task };
  plan.news.questions.push({ ...request, id, n: 0, sha: null, hits: [], diff: "" });
}

/** Closes the open question without the owner. */
export function withdrawQuestion(plan: Plan): void {
  const requestId = plan.progress.question?.id;
  if (requestId)
    plan.news.events.push({ type: "decision", requestId, decision: "reject", note: "Withdrawn by the plan." });
  plan.progress.question = null;
}
