import * as z from "zod";
import { budgetSchema } from "../../domain/loop-file/budget.ts";
import { scheduleText } from "../../domain/standing/schedule.ts";
import { oneLine } from "../../domain/text.ts";
import { decideEscalated, findEscalated } from "../escalated.ts";
import type {
  EditInput,
  InboxEntry,
  LoopInput,
  LoopStatus,
  Pawl,
  PlanEditInput,
  ShownState,
  StopReason,
} from "../index.ts";
import { InputError } from "../index.ts";
import { isLive, STATES } from "../words.ts";
import { type GraphPlace, layOut } from "./graph-layout.ts";
import { forSdk, id, procedure, whole } from "./procedure.ts";

const PAGE_LOOPS = 50;
const PAGE_EVENTS = 500;

const decision = z.enum(["approve", "reject"]);
const key = z.string();

export type Api = ReturnType<typeof apiOver>;

/** Everything that the page can read or do. What it asks again and again is small whatever the record's size. */
export function apiOver(pawl: Pawl) {
  return { ...lists(pawl), ...readings(pawl), ...actions(pawl), ...plans(pawl), ...standing(pawl) };
}

function lists(pawl: Pawl) {
  const filterOf = (state?: ShownState) =>
    state && (isLive(state) ? { status: [state as LoopStatus] } : { stopReason: state as StopReason });

  return {
    home: procedure({}, async () => ({
      ...(await pawl.installation()),
      counts: await pawl.counts(),
      inbox: (await pawl.inbox()).flatMap(inboxLines).sort((a, b) => a.at.localeCompare(b.at)),
    })),

    /** Unless one state is asked for, the loops that wait head the first page, however old they are. */
    loops: procedure(
      { search: z.string().max(200).optional(), state: z.enum(STATES).optional(), after: id.optional() },
      async ({ search, state, after }) => {
        const { page, next } = paged(await pawl.list({ search, after, ...filterOf(state), limit: PAGE_LOOPS + 1 }));
        const waiting = state || after ? [] : await pawl.list({ search, status: ["waiting"], limit: PAGE_LOOPS });
        const loops = [...waiting, ...page.filter((loop) => !waiting.some(({ id }) => id === loop.id))];
        return { loops: await withBudgets(pawl, loops), next };
      },
    ),
  };
}

/** A line for each thing to answer. `request` names it within its loop: a question's id, or an item's key. */
function inboxLines(entry: InboxEntry) {
  const { id, kind, parentId, name, repo, iteration, costUsd, updatedAt } = entry;
  const line = (request: string, title: string, summary: string, at: string) => {
    return { id, kind, parentId, name, repo, iteration, costUsd, request, title, summary: oneLine(summary, 200), at };
  };
  return entry.waitingFor
    ? [line(entry.waitingFor.id, name, entry.waitingFor.summary, updatedAt)]
    : entry.escalated.map(({ key, goal, foundAt }) => line(key, `${name}: ${key}`, goal, foundAt));
}

function readings(pawl: Pawl) {
  return {
    /** The page reads the rest of a loop again only when this has changed. */
    revision: procedure({ id }, async ({ id }) => {
      const { updatedAt, costUsd } = await pawl.loop(id).summary();
      const [latest] = await pawl.loop(id).timeline({ last: 1 });
      const [child] = await pawl.list({ parentId: id, limit: 1 });
      return [updatedAt, costUsd, latest?.cursor, child?.id].join();
    }),

    loop: procedure({ id }, async ({ id }) => {
      const loop = pawl.loop(id);
      const [doing] = await loop.timeline({ types: ["phase", "progress"], last: 1 });
      const interventions = await loop.timeline({ types: ["edit", "decision"], last: PAGE_EVENTS });
      return { ...(await loop.overview()), doing, interventions };
    }),

    question: procedure({ id }, ({ id }) => pawl.loop(id).waitingFor()),
    outline: procedure({ id, from: whole }, ({ id, from }) => pawl.loop(id).outline({ from })),
    iteration: procedure({ id, n: whole }, ({ id, n }) => pawl.loop(id).iteration(n)),
    events: procedure({ id, n: whole.optional() }, ({ id, n }) =>
      pawl.loop(id).timeline({ iteration: n, last: PAGE_EVENTS }),
    ),
    diff: procedure({ id, n: whole, fromBase: z.boolean() }, ({ id, n, fromBase }) =>
      pawl.loop(id).diff({ iteration: n, fromBase }),
    ),
    transcript: procedure({ id, iteration: whole, before: whole.optional(), after: whole.optional() }, (asked) =>
      pawl.loop(asked.id).transcriptPage(asked),
    ),
  };
}

function actions(pawl: Pawl) {
  const handleOf = async (id: string) =>
    (await pawl.loop(id).summary()).kind === "plan" ? pawl.plans.get(id) : pawl.loop(id);
  const simply = (action: "resume" | "cancel" | "publish") =>
    procedure({ id }, async ({ id }) => (await handleOf(id))[action]());

  return {
    up: procedure({}, () => pawl.up()),
    defaultBudget: procedure({}, async () => budgetSchema.parse({})),
    create: procedure({ loop: forSdk<LoopInput>() }, async ({ loop }) => (await pawl.create(loop)).id),
    createFromFile: procedure({ path: z.string() }, async ({ path }) => (await pawl.createFromFile(path)).id),
    steer: procedure({ id, edit: forSdk<EditInput>() }, async ({ id, edit }) => (await handleOf(id)).steer(edit)),
    pause: procedure({ id, now: z.boolean() }, async ({ id, now }) => (await handleOf(id)).pause({ now })),
    resume: simply("resume"),
    cancel: simply("cancel"),
    publish: simply("publish"),
    decide: procedure(
      { id, requestId: z.string(), decision, note: z.string().optional() },
      async ({ id, ...decision }) => (await handleOf(id)).decide(decision),
    ),
  };
}

function plans(pawl: Pawl) {
  return {
    plans: procedure({ after: id.optional() }, async ({ after }) => {
      const { page, next } = paged(await pawl.plans.list({ after, limit: PAGE_LOOPS + 1 }));
      return { plans: await withBudgets(pawl, page), next };
    }),

    plan: procedure({ id }, async ({ id }) => {
      const { status, maxParallel, mergeQueue, finalLoopId, nextRunAt, tasks } = await pawl.plans.get(id).overview();
      const places = layOut(tasks);
      const lines = tasks.map(({ id, title, status, reason, priority, loopId, costUsd }) => {
        return { id, title, status, reason, priority, loopId, costUsd, ...(places.get(id) as GraphPlace) };
      });
      return { status, maxParallel, mergeQueue, finalLoopId, nextRunAt, tasks: lines };
    }),

    task: procedure({ id, task: z.string() }, async ({ id, task }) => {
      const found = (await pawl.plans.get(id).overview()).tasks.find((each) => each.id === task);
      if (!found) throw new InputError("The plan no longer has that task.");
      return found;
    }),

    editPlan: procedure({ id, edit: forSdk<PlanEditInput>() }, ({ id, edit }) => pawl.plans.get(id).edit(edit)),
  };
}

function standing(pawl: Pawl) {
  return {
    standings: procedure({}, async () =>
      (await pawl.standing.list()).map((each) => ({ ...each, cadence: scheduleText(each.schedule) })),
    ),
    standing: procedure({ id }, ({ id }) => pawl.standing.show(id)),
    runStanding: procedure({ id, action: z.enum(["tick", "pause", "resume"]) }, async ({ id, action }) => {
      await pawl.standing[action](id);
    }),
    escalated: procedure({ id, key }, ({ id, key }) => findEscalated(pawl, id, key)),
    decideItem: procedure({ id, key, decision }, ({ id, key, decision }) => decideEscalated(pawl, id, key, decision)),
    retryItem: procedure({ id, key }, ({ id, key }) => pawl.standing.retry(id, key)),
  };
}

/** Takes one more than a page, which shows whether there is a next. */
function paged<Row extends { id: string }>(found: Row[]) {
  const page = found.slice(0, PAGE_LOOPS);
  return { page, next: found.length > PAGE_LOOPS ? page.at(-1)?.id : undefined };
}

async function withBudgets<Row extends { id: string }>(pawl: Pawl, rows: Row[]) {
  const budgets = await pawl.budgets(rows.map(({ id }) => id));
  return rows.map((row) => ({ ...row, budget: budgets[row.id] }));
}
