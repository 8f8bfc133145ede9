import { sql } from "kysely";
import { toUsd } from "../../domain/money.ts";
import type { Reply } from "../../domain/plan/messages.ts";
import { noNews, type Plan } from "../../domain/plan/plan.ts";
import type { PlanVersion } from "../../domain/plan/record.ts";
import type { LoopStatus } from "../../domain/record.ts";
import { plainText } from "../../domain/text.ts";
import { decisionsIn } from "./decisions.ts";
import { type Db, isoNow } from "./schema.ts";

/** Well within each database's limit on the parameters of one statement. */
const ROWS_AT_ONCE = 500;

/** A plan's parts as they are stored, to tell which have changed. */
interface Stored {
  terms: string;
  settings: string;
  progress: string;
  tasks: string[];
  /** Of its row, which the sweep sets when the workflow was ended from outside. */
  status?: LoopStatus;
}

export function plansIn(db: Db) {
  return {
    /** For a plan whose row of `loops` exists. Does nothing the second time. */
    create: (plan: Plan, source: string | null) =>
      db.transaction().execute(async (trx) => {
        const { numInsertedOrUpdatedRows } = await trx
          .insertInto("plans")
          .values({ loop_id: plan.id, source, settings: "", progress: "" })
          .onConflict((conflict) => conflict.doNothing())
          .executeTakeFirstOrThrow();
        if (numInsertedOrUpdatedRows) await write(trx, plan, { terms: "", settings: "", progress: "", tasks: [] });
      }),

    async get(id: string): Promise<Plan | null> {
      const stored = await read(db, id);
      return stored && toPlan(id, stored);
    },

    /**
     * Applies a rule and stores all that came of it, as one write. The rule is given the reply to the message `once`
     * if that was applied before, and may return one to be kept.
     */
    change: <Result extends { reply?: Reply }>(
      id: string,
      once: string,
      rule: (plan: Plan, earlier?: Reply) => Result,
    ) =>
      db.transaction().execute(async (trx) => {
        // Writing first takes the lock, on either database.
        await trx.updateTable("loops").set({ kind: "plan" }).where("id", "=", id).execute();
        const stored = await read(trx, id);
        if (!stored) throw new Error(`There is no plan ${id}.`);
        const earlier = await trx
          .selectFrom("plan_replies")
          .select("reply")
          .where("loop_id", "=", id)
          .where("id", "=", once)
          .executeTakeFirst();
        const plan = toPlan(id, stored);
        const result = rule(plan, earlier && JSON.parse(earlier.reply));
        await write(trx, plan, stored);
        if (result.reply && !earlier) {
          await trx
            .insertInto("plan_replies")
            .values({ loop_id: id, id: once, reply: JSON.stringify(result.reply) })
            .execute();
        }
        return { ...result, plan };
      }),

    /** The loops whose news the plan needs: the live ones, and those that it has at work. */
    async loops(id: string) {
      const { progress } = await db
        .selectFrom("plans")
        .select("progress")
        .where("loop_id", "=", id)
        .executeTakeFirstOrThrow();
      const { unheard }: Plan["progress"] = JSON.parse(progress);
      return db
        .selectFrom("loops")
        .select(["id", "status"])
        .where("parent_id", "=", id)
        .where((row) => row.or([row("status", "!=", "stopped"), row("id", "in", ["", ...unheard])]))
        .execute();
    },

    /** Dollars by loop. */
    async costs(id: string): Promise<Map<string, number>> {
      const rows = await db
        .selectFrom("ledger")
        .innerJoin("loops", "loops.id", "ledger.loop_id")
        .select(["loop_id", sql<number>`sum(micro_usd)`.as("microUsd")])
        .where("parent_id", "=", id)
        .where("reserved", "=", 0)
        .groupBy("loop_id")
        .execute();
      return new Map(rows.map(({ loop_id, microUsd }) => [loop_id, toUsd(microUsd)]));
    },

    async versions(id: string): Promise<PlanVersion[]> {
      const rows = await db
        .selectFrom("plan_versions")
        .selectAll()
        .where("loop_id", "=", id)
        .orderBy("version")
        .execute();
      return rows.map(({ version, at, why, tasks }) => ({ version, at, why, tasks: JSON.parse(tasks) }));
    },

    /** The newest plan that was run from this file, of those with the id `only` if that is given. */
    async latestFrom(source: string, only?: string): Promise<string | undefined> {
      const row = await db
        .selectFrom("plans")
        .innerJoin("loops", "loops.id", "plans.loop_id")
        .select("loop_id")
        .where("source", "=", source)
        .$if(only !== undefined, (query) => query.where("loop_id", "=", only ?? ""))
        .orderBy("created_at", "desc")
        .executeTakeFirst();
      return row?.loop_id;
    },
  };
}

async function read(db: Db, id: string): Promise<Stored | null> {
  const row = await db
    .selectFrom("plans")
    .innerJoin("terms", "terms.loop_id", "plans.loop_id")
    .innerJoin("loops", "loops.id", "plans.loop_id")
    .select(["terms", "settings", "progress", "status"])
    .where("plans.loop_id", "=", id)
    .executeTakeFirst();
  const tasks = await db
    .selectFrom("plan_tasks")
    .select("task")
    .where("loop_id", "=", id)
    .orderBy("position")
    .execute();
  return row ? { ...row, tasks: tasks.map(({ task }) => task) } : null;
}

function toPlan(id: string, stored: Stored): Plan {
  const [terms, settings, progress, ...tasks] = [stored.terms, stored.settings, stored.progress, ...stored.tasks].map(
    (json) => JSON.parse(json),
  );
  return { id, terms, settings, progress: { ...progress, status: stored.status }, tasks, news: noNews() };
}

async function write(db: Db, plan: Plan, before: Stored): Promise<void> {
  const { id } = plan;
  const terms = JSON.stringify(plan.terms);
  if (terms !== before.terms) await db.updateTable("terms").set({ terms }).where("loop_id", "=", id).execute();
  for (const part of ["settings", "progress"] as const) {
    const json = JSON.stringify(plan[part]);
    if (json !== before[part]) await db.updateTable("plans").set(part, json).where("loop_id", "=", id).execute();
  }

  const changed = plan.tasks
    .map((task, position) => ({ loop_id: id, position, task: JSON.stringify(task) }))
    .filter(({ task, position }) => task !== before.tasks[position]);
  for (const rows of batches(changed)) {
    await db
      .insertInto("plan_tasks")
      .values(rows)
      .onConflict((conflict) => conflict.columns(["loop_id", "position"]).doUpdateSet({ task: sql`excluded.task` }))
      .execute();
  }
  if (plan.tasks.length < before.tasks.length) {
    await db.deleteFrom("plan_tasks").where("loop_id", "=", id).where("position", ">=", plan.tasks.length).execute();
  }
  await writeNews(db, plan);
}

async function writeNews(db: Db, { id, news, tasks, progress }: Plan): Promise<void> {
  const at = isoNow();
  if (news.revision) {
    const specs = JSON.stringify(tasks.map(({ spec }) => spec));
    await db
      .insertInto("plan_versions")
      .values({ loop_id: id, version: progress.count.versions, at, why: news.revision, tasks: specs })
      .execute();
  }
  for (const events of batches(news.events)) {
    await db
      .insertInto("events")
      .values(events.map((body) => ({ loop_id: id, n: 0, at, body: JSON.stringify(body) })))
      .execute();
  }
  const decisions = decisionsIn(db);
  for (const request of news.questions) await decisions.ask(id, request);
  for (const event of news.events) {
    if (event.type === "decision")
      await decisions.answer(id, event.requestId, { ...event, note: event.note ?? undefined });
    if (event.type !== "status") continue;
    const { status, stopReason, reason } = event;
    const values = { status, stop_reason: stopReason, reason: reason && plainText(reason), updated_at: at };
    await db.updateTable("loops").set(values).where("id", "=", id).execute();
  }
}

function* batches<Item>(items: Item[]): Generator<Item[]> {
  for (let at = 0; at < items.length; at += ROWS_AT_ONCE) yield items.slice(at, at + ROWS_AT_ONCE);
}
