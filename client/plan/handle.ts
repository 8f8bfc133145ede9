import { setTimeout as sleep } from "node:timers/promises";
import { LoopNotFoundError, RefusedError } from "../../domain/errors.ts";
import type { EditInput } from "../../domain/loop-file/edit.ts";
import type { PlanEditInput } from "../../domain/plan/edits.ts";
import type { TaskChange, TaskInput } from "../../domain/plan/file.ts";
import type { OwnerMessage } from "../../domain/plan/messages.ts";
import {
  hasEnded,
  type PlanRecord,
  type PlanSummary,
  type PlanVersion,
  planSummary,
} from "../../domain/plan/record.ts";
import { inMergeOrder } from "../../domain/plan/task.ts";
import type { Decision, LoopEvent, TranscriptLine } from "../../domain/record.ts";
import type { Gate } from "../../domain/spec.ts";
import { readOpenRequest } from "../../infra/store/record.ts";
import type { Context } from "../context.ts";
import { type FollowOptions, LoopHandle } from "../handle.ts";

const POLL_MS = 50;

/** One plan. Reading needs no worker and no Temporal; everything else starts the embedded stack if it is down. */
export class PlanHandle {
  private readonly row: LoopHandle;

  constructor(
    private readonly context: Context,
    readonly id: string,
  ) {
    this.row = new LoopHandle(context, id);
  }

  async summary(): Promise<PlanSummary> {
    const row = await this.context.store.loops.summary(this.id);
    if (row?.kind !== "plan") throw this.notFound();
    return planSummary(row);
  }

  async record(): Promise<PlanRecord> {
    return { ...(await this.overview()), timeline: await this.context.store.timeline.events(this.id) };
  }

  /** The record without its timeline. */
  async overview(): Promise<Omit<PlanRecord, "timeline">> {
    const { store } = this.context;
    const summary = await this.summary();
    const [plan, costs] = await Promise.all([store.plans.get(this.id), store.plans.costs(this.id)]);
    if (!plan) throw this.notFound();
    const {
      context: _,
      holdouts: _h,
      review: _r,
      searchable: _s,
      source: _o,
      gatesSteered: _g,
      ...options
    } = plan.settings;
    const { count, judgement } = plan.progress;
    const dueAt = (await import("../../domain/plan/recurrence.ts")).nextRecurrence(plan);
    return {
      ...summary,
      ...options,
      version: count.versions,
      tasks: plan.tasks.map(({ spec, status, reason, loopId, loopIds, summary = null }) => {
        const costUsd = Math.round(loopIds.reduce((sum, id) => sum + (costs.get(id) ?? 0), 0) * 1e6) / 1e6;
        return { ...spec, status, reason, loopId, loopIds, costUsd, summary: status === "done" ? summary : null };
      }),
      mergeQueue: inMergeOrder(plan.tasks).map(({ spec, work }) => ({
        task: spec.id,
        loopId: work?.loop?.loopId ?? null,
        conflicts: work?.merge?.conflicts ?? [],
      })),
      finalLoopId: judgement?.verdict?.loopId ?? judgement?.loop?.loopId ?? null,
      nextRunAt: dueAt === null ? null : new Date(dueAt).toISOString(),
      questions: await this.questions(),
      terms: plan.terms,
    };
  }

  /** The plan's own open question, and those of its loops. */
  async questions(): Promise<PlanRecord["questions"]> {
    const { store } = this.context;
    const rows = [await this.row.summary(), ...(await store.loops.list({ parentId: this.id, status: ["waiting"] }))];
    const requests = await Promise.all(rows.map((row) => readOpenRequest(store, row)));
    return rows.flatMap(({ id }, at) => (requests[at] ? { id, request: requests[at] } : []));
  }

  /** The tasks as they were defined after each change, oldest first. */
  async versions(): Promise<PlanVersion[]> {
    return this.context.store.plans.versions((await this.summary()).id);
  }

  /** The plan's timeline, with a `task` event for each change of a task's status. */
  events(options?: FollowOptions): AsyncGenerator<LoopEvent> {
    return this.row.events(options);
  }

  /** The planner's turns. A task's transcript is its loop's. */
  transcript(options?: FollowOptions): AsyncGenerator<TranscriptLine> {
    return this.row.transcript(options);
  }

  /** The record, once the plan is done, failed or cancelled. */
  async result({ signal }: { signal?: AbortSignal } = {}): Promise<PlanRecord> {
    if (!hasEnded(await this.summary())) await this.context.temporal();
    await this.until(hasEnded, signal);
    return this.record();
  }

  /**
   * Applies all of an edit or, with a RefusedError, none. A plan that has ended carries on if the edit gives it
   * work. Returns the ids that added tasks got. Relative paths start at the current folder.
   */
  async edit(edit: PlanEditInput): Promise<string[]> {
    const [{ parsePlanEdit, asInput }, { resolvePaths }] = await Promise.all([
      import("../../domain/plan/edits.ts"),
      import("../../infra/loop-file.ts"),
    ]);
    const { add, change, ...rest } = parsePlanEdit(edit);
    const resolved = <Task extends { gates?: Gate[] }>(tasks?: Task[]) =>
      tasks?.map((task) => resolvePaths(task, process.cwd()));
    const [added, changed] = [resolved(add), resolved(change)];
    const payload = { ...rest, add: added?.map(asInput), change: changed?.map(asInput) };
    const gates = [...(added ?? []), ...(changed ?? [])].flatMap((task) => task.gates ?? []);
    return (await this.send({ name: "edit", payload }, gates)).added;
  }

  /** Returns the tasks' ids, renumbered where taken. A sentence is left to the planner, and has no id yet. */
  addTasks(tasks: TaskInput | TaskInput[] | string): Promise<string[]> {
    return this.edit(typeof tasks === "string" ? { describe: tasks } : { add: tasks });
  }

  /** A running task takes a new title, description or gates when its iteration has ended. */
  async editTask(id: string, change: Omit<TaskChange, "id">): Promise<void> {
    await this.edit({ change: { ...change, id } });
  }

  async skipTask(id: string): Promise<void> {
    await this.edit({ skip: id });
  }

  async retryTask(id: string): Promise<void> {
    await this.edit({ retry: id });
  }

  /** Lowering it stops no task that is running. */
  async setMaxParallel(maxParallel: number): Promise<void> {
    await this.edit({ maxParallel });
  }

  /** Edits the goal, the gates or the budget, or adds a note for later briefs. */
  async steer(edit: EditInput): Promise<PlanSummary> {
    await this.row.steer(edit);
    return this.summary();
  }

  /** Lets running iterations finish. With `now`, kills their turns, keeps the work, and resolves when it has. */
  async pause({ now = false }: { now?: boolean } = {}): Promise<PlanSummary> {
    await this.send({ name: "pause", payload: { now } });
    return this.until(({ status }) => !now || status !== "running");
  }

  /** A plan whose budget is used up stays paused until `steer` raises it. */
  async resume(): Promise<PlanSummary> {
    await this.send({ name: "resume" });
    return this.summary();
  }

  /** Resolves when every loop has stopped. The branches stay. Of a plan that has ended, it ends the recurring tasks. */
  async cancel(): Promise<PlanSummary> {
    const plan = await this.context.store.plans.get(this.id);
    // Not by its status: a plan whose workflow was terminated reads as failed while its loops run on.
    const isOver = plan?.progress.end?.closed && !plan.tasks.some(({ dueAt }) => dueAt);
    if (!isOver) await this.send({ name: "cancel" });
    return this.until(hasEnded);
  }

  /** Answers the plan's own question, or else the only one that its loops have. */
  async decide(decision: Decision): Promise<PlanSummary> {
    const open = await this.questions();
    const [first] = open;
    if (!first) throw new RefusedError(`Plan ${this.id} is not waiting for a decision.`);
    if (first.id !== this.id && open.length > 1) {
      throw new RefusedError(`Several of its loops wait. Decide on each: ${open.map(({ id }) => id).join(", ")}.`);
    }
    const payload = { ...decision, requestId: decision.requestId ?? first.request.id };
    if (first.id === this.id) await this.send({ name: "decide", payload });
    else await new LoopHandle(this.context, first.id).decide(payload);
    return this.summary();
  }

  /** Tries an ended plan's push and pull request again. Throws RefusedError if there is still no pull request. */
  async publish(): Promise<PlanSummary> {
    await this.edit({ publish: true });
    const plan = await this.until(({ status }) => status !== "running");
    if (!plan.pullRequestUrl) throw new RefusedError(`Plan ${this.id} was not published. ${plan.reason}`);
    return plan;
  }

  private async send(message: OwnerMessage, gates?: Gate[]) {
    await this.summary();
    return (await import("./send.ts")).send(this.context, this.id, message, gates);
  }

  private async until(done: (plan: PlanSummary) => boolean, signal?: AbortSignal): Promise<PlanSummary> {
    for (; ; await sleep(POLL_MS, undefined, { signal })) {
      const plan = await this.summary();
      if (done(plan)) return plan;
    }
  }

  private notFound(): Error {
    return new LoopNotFoundError(`There is no plan "${this.id}". \`pawl plan list\` shows them all.`);
  }
}
