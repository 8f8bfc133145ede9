import { realpathSync } from "node:fs";
import { LOOP_ID } from "../../domain/control/names.ts";
import { InputError, RefusedError } from "../../domain/errors.ts";
import { shortHash } from "../../domain/hash.ts";
import { newPlan, type PlanSettings, revise } from "../../domain/plan/plan.ts";
import type { NewTask } from "../../domain/plan/task.ts";
import { addTasks } from "../../domain/plan/tasks.ts";
import type { PreflightRequest } from "../../domain/preflight.ts";
import { plural } from "../../domain/text.ts";
import { unlessAborted } from "../../domain/unless-aborted.ts";
import { type ResolvedPlan, readPlanFile } from "../../infra/plan-file.ts";
import type { Context } from "../context.ts";
import { type CreateOptions, draftLoop, preflightRequest, refuseSecrets } from "../create.ts";
import { rethrowTyped } from "../errors.ts";
import { preflight } from "../preflight.ts";
import { PlanHandle } from "./handle.ts";
import { readPlanHoldouts, send } from "./send.ts";

/** Its loops' ids start with it. */
const MAX_ID_CHARS = 50;

export interface CreatePlanOptions
  extends CreateOptions,
    Partial<Pick<PlanSettings, "maxParallel" | "tags" | "evolve">> {
  /** Tasks to follow the plan's own, as `importTasks` gives them. */
  imported?: NewTask[];
  /** The planner first asks its questions in the inbox. Default: false. */
  clarify?: boolean;
  /** The planner's tasks wait in the inbox before they run. Default: true. */
  review?: boolean;
}

export interface RunPlanOptions extends CreatePlanOptions {
  /** Cancels the file's earlier plan, if it is live, and starts over. */
  replan?: boolean;
}

interface Source {
  key: string;
  read: NonNullable<PlanSettings["source"]>;
  /** Called once the new plan is known to be good. */
  makeWay(): Promise<unknown>;
}

/** Checks a plan, stores it and starts its workflow. With an id that exists, it is that plan. */
export async function createPlan(context: Context, given: ResolvedPlan, options: CreatePlanOptions, source?: Source) {
  const { store } = context;
  const { id: wantedId, signal = new AbortController().signal, imported = [], clarify, review = true } = options;
  if (wantedId !== undefined && !(LOOP_ID.test(wantedId) && wantedId.length <= MAX_ID_CHARS)) {
    throw new InputError(`A plan's id is up to ${MAX_ID_CHARS} letters, digits, dashes and underscores.`);
  }
  const existing = wantedId === undefined ? null : await store.loops.summary(wantedId);
  if (existing && existing.kind !== "plan") throw new InputError(`${wantedId} is the id of a loop. Choose another.`);
  if (existing && (await store.plans.get(existing.id))) return existing.id;

  const { loop, tasks, context: files } = given;
  const { maxParallel = given.options.maxParallel, tags = [], evolve = "off" } = options;
  refuseSecrets(context, [given, imported], loop.devbox, loop.maker);
  const gates = [...loop.gates, ...(given.options.finalGates ?? []), ...tasks.flatMap((task) => task.gates)];
  const { holdouts, files: heldOut } = await readPlanHoldouts(gates);
  const { holdoutNames } = preflightRequest({ ...loop, gates });
  const check = async (request: PreflightRequest) => {
    const checkOnWorker = (asked: PreflightRequest) =>
      unlessAborted(preflight(context, asked).catch(rethrowTyped), signal);
    for (const { maker } of Object.values(given.options.roles)) if (maker) await checkOnWorker({ ...request, maker });
    return checkOnWorker({ ...request, holdoutNames });
  };
  const { id, terms, notices, checked } = await draftLoop(context, loop, wantedId, check);

  const { searchable } = checked;
  const settings = { ...given.options, maxParallel, tags, evolve, context: files, holdouts, review, searchable };
  const plan = newPlan(id, terms, { ...settings, source: source?.read });
  addTasks(plan, tasks, "owner");
  addTasks(plan, imported, "owner");
  refuseIdleTags(plan);
  if (plan.tasks.length > 0) revise(plan, `The owner gave ${plural(plan.tasks.length, "task")}.`);
  else plan.progress.requests.push({ kind: clarify ? "clarify" : "draft" });
  for (const message of notices) {
    plan.news.events.push({ type: "notice", message });
    context.onProgress(message);
  }

  await unlessAborted(context.temporal(), signal);
  await options.onChecked?.(terms);
  signal.throwIfAborted();
  await source?.makeWay();
  await store.loops.create(id, terms, heldOut, "plan");
  await store.plans.create(plan, source?.key ?? null);
  await send(context, id, { name: "resume" });
  return id;
}

function refuseIdleTags({ tasks, settings: { tags } }: ReturnType<typeof newPlan>): void {
  if (tags.length === 0 || tasks.length === 0 || tasks.some(({ spec }) => spec.tags.some((tag) => tags.includes(tag))))
    return;
  throw new InputError(`No task has any of the tags ${tags.join(", ")}.`);
}

/** Starts the file's plan, or carries on the one that it started before. */
export async function runPlanFile(context: Context, path: string, options: RunPlanOptions): Promise<string> {
  const { store } = context;
  const given = readPlanFile(path);
  const { budget, ...loop } = given.loop;
  const { maxParallel, ...rest } = given.options;
  const key = shortHash(realpathSync(path), loop.repo);
  const files = given.context.map((file) => file.path);
  const read = { fingerprint: shortHash(loop, rest, files, given.tasks, options.imported ?? []), budget, maxParallel };
  const earlier = await store.plans.get((await store.plans.latestFrom(key, options.id)) ?? "");
  const { stopReason } = earlier?.progress.end ?? {};
  const before = earlier?.settings.source;
  const same = before?.fingerprint === read.fingerprint;

  if (
    !earlier ||
    !before ||
    options.replan ||
    stopReason === "user_cancelled" ||
    (stopReason === "verified" && !same)
  ) {
    if (earlier && options.id)
      throw new RefusedError(`The id ${earlier.id} is taken by this file's earlier plan. Choose another.`);
    const makeWay = async () => earlier && new PlanHandle(context, earlier.id).cancel();
    return createPlan(context, given, options, { key, read, makeWay });
  }
  const { id } = earlier;
  if (!same) {
    throw new RefusedError(
      `The plan has changed since ${id} started from ${path}. Start over with --replan. To keep its work, change it ` +
        `with \`pawl plan add|edit|retry ${id}\` or \`pawl steer ${id}\`, and follow it with \`pawl wait ${id}\`.`,
    );
  }

  context.onProgress(`Carrying on with ${id}. --replan starts over.`);
  // Only what changed in the file, so that a cap that was raised by steering stays raised.
  const changed = Object.entries(budget).filter(
    ([name, value]) => before.budget[name as keyof typeof budget] !== value,
  );
  if (changed.length > 0)
    await send(context, id, { name: "steer", payload: { budget: Object.fromEntries(changed), sender: path } });
  const slots = options.maxParallel ?? (maxParallel === before.maxParallel ? undefined : maxParallel);
  const { tags = [], evolve } = options;
  refuseIdleTags({ ...earlier, settings: { ...earlier.settings, tags } });
  await send(context, id, {
    name: "edit",
    payload: { carryOn: true, maxParallel: slots, tags, evolve },
    attached: { source: read, review: options.review },
  });
  const { question } = earlier.progress;
  if (options.review === false && (question?.kind === "review-plan" || question?.kind === "clarify")) {
    await send(context, id, { name: "decide", payload: { decision: "approve", requestId: question.id } });
  }
  return id;
}
