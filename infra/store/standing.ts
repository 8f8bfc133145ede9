import { sql } from "kysely";
import { RefusedError } from "../../domain/errors.ts";
import { toUsd } from "../../domain/money.ts";
import type { Traits } from "../../domain/preflight.ts";
import type { LoopStatus, Outcome } from "../../domain/record.ts";
import type { Terms } from "../../domain/spec.ts";
import type { ItemEvent } from "../../domain/standing/items.ts";
import type { StandingItem, StandingRules, TickCause, TickKind, TickSummary } from "../../domain/standing/record.ts";
import { plainText } from "../../domain/text.ts";
import { type Db, isoNow } from "./schema.ts";

const MAX_PENDING_EVENTS = 1000;

export interface StandingSetup {
  rules: StandingRules;
  traits: Traits;
  addedAt: string;
}

/** Only a tick writes items, and no two ticks overlap. All others leave events for it. */
export function standingIn(db: Db) {
  const ticks = (id: string) => db.selectFrom("standing_ticks").where("loop_id", "=", id);
  const usd = sql<number>`coalesce(sum(micro_usd), 0)`;
  /** The charges of a standing loop and its loops, or with null of every loop. */
  const charges = (id: string | null, since: string) =>
    db
      .selectFrom("ledger")
      .where("reserved", "=", 0)
      .where("at", ">=", since)
      .$if(id !== null, (all) =>
        all.where("loop_id", "in", sql<string>`(select id from loops where id = ${id} or parent_id = ${id})`),
      );

  return {
    /** Its row in `loops` must exist. Replaces its terms and rules. */
    save(id: string, terms: Terms, setup: StandingSetup): Promise<void> {
      const body = JSON.stringify(setup);
      return db.transaction().execute(async (trx) => {
        await trx
          .updateTable("loops")
          .set({ repo: terms.repo, devbox: terms.devbox.kind })
          .where("id", "=", id)
          .execute();
        await trx
          .updateTable("terms")
          .set({ terms: JSON.stringify(terms) })
          .where("loop_id", "=", id)
          .execute();
        await trx
          .insertInto("standing")
          .values({ loop_id: id, body })
          .onConflict((conflict) => conflict.column("loop_id").doUpdateSet({ body }))
          .execute();
      });
    },

    /** Null once it is removed. */
    async setup(id: string): Promise<(StandingSetup & { status: LoopStatus }) | null> {
      const row = await db
        .selectFrom("standing")
        .innerJoin("loops", "loops.id", "standing.loop_id")
        .select(["body", "status"])
        .where("loop_id", "=", id)
        .executeTakeFirst();
      return row ? { ...JSON.parse(row.body), status: row.status } : null;
    },

    /** Its ticks, its loops and its spend stay in the record. */
    async forget(id: string): Promise<void> {
      for (const table of ["standing_events", "standing_items", "standing"] as const) {
        await db.deleteFrom(table).where("loop_id", "=", id).execute();
      }
    },

    /** In the order in which they were first found. */
    async items(id: string): Promise<StandingItem[]> {
      const rows = await db
        .selectFrom("standing_items")
        .select("body")
        .where("loop_id", "=", id)
        .orderBy("seq")
        .execute();
      return rows.map(({ body }) => JSON.parse(body));
    },

    /** Writes `items`, drops the keys in `gone`, and drops the events that are now taken in, all or none. */
    changeItems(id: string, items: StandingItem[], gone: string[] = [], taken: number[] = []): Promise<void> {
      return db.transaction().execute(async (trx) => {
        for (const item of items) {
          const body = JSON.stringify(item);
          await trx
            .insertInto("standing_items")
            .values({ loop_id: id, key: item.key, body })
            .onConflict((conflict) => conflict.columns(["loop_id", "key"]).doUpdateSet({ body }))
            .execute();
        }
        if (gone.length > 0)
          await trx.deleteFrom("standing_items").where("loop_id", "=", id).where("key", "in", gone).execute();
        if (taken.length > 0) await trx.deleteFrom("standing_events").where("seq", "in", taken).execute();
      });
    },

    /** Throws RefusedError when too many wait already. */
    async addEvent(id: string, event: ItemEvent): Promise<void> {
      const { pending } = await db
        .selectFrom("standing_events")
        .select(sql<number>`count(*)`.as("pending"))
        .where("loop_id", "=", id)
        .executeTakeFirstOrThrow();
      if (pending >= MAX_PENDING_EVENTS)
        throw new RefusedError(`${pending} items wait for a tick, which is the limit.`);
      await db
        .insertInto("standing_events")
        .values({ loop_id: id, body: JSON.stringify(event) })
        .execute();
    },

    async events(id: string): Promise<{ seq: number; event: ItemEvent }[]> {
      const rows = await db
        .selectFrom("standing_events")
        .selectAll()
        .where("loop_id", "=", id)
        .orderBy("seq")
        .execute();
      return rows.map(({ seq, body }) => ({ seq, event: JSON.parse(body) }));
    },

    /** Newest first. */
    ticks: (id: string, limit: number): Promise<TickSummary[]> =>
      ticks(id).select(["n", "at", "cause", "kind", "error"]).orderBy("n", "desc").limit(limit).execute(),

    async openTick(id: string, n: number, cause: TickCause): Promise<void> {
      await db
        .insertInto("standing_ticks")
        .values({ loop_id: id, n, at: isoNow(), cause })
        .onConflict((conflict) => conflict.doNothing())
        .execute();
    },

    async closeTick(id: string, n: number, kind: TickKind, error: string | null): Promise<void> {
      await db
        .updateTable("standing_ticks")
        .set({ kind, error: error && plainText(error) })
        .where("loop_id", "=", id)
        .where("n", "=", n)
        .execute();
    },

    async tickCounts(id: string): Promise<Record<TickKind, number>> {
      const rows = await ticks(id)
        .select(["kind", sql<number>`count(*)`.as("count")])
        .groupBy("kind")
        .execute();
      const of = (wanted: TickKind) => rows.find(({ kind }) => kind === wanted)?.count ?? 0;
      return { empty: of("empty"), report: of("report"), action: of("action"), failed: of("failed") };
    },

    async spendByDay(id: string | null, since: string): Promise<{ day: string; costUsd: number }[]> {
      const day = sql<string>`substr(at, 1, 10)`;
      const rows = await charges(id, since)
        .select([day.as("day"), usd.as("microUsd")])
        .groupBy(day)
        .orderBy(day)
        .execute();
      return rows.map((row) => ({ day: row.day, costUsd: toUsd(row.microUsd) }));
    },

    /** How many loops have stopped verified, for each spelling of a repository. */
    verifiedRuns: () =>
      db
        .selectFrom("loops")
        .select(["repo", sql<number>`count(*)`.as("runs")])
        .where("kind", "=", "loop")
        .where("stop_reason", "=", "verified")
        .groupBy("repo")
        .execute(),

    /** The commits that a loop's iterations ended on, or only those that ended with `wanted`. */
    async commits(loopId: string, wanted?: Outcome): Promise<string[]> {
      const rows = await db.selectFrom("iterations").select(["sha", "outcome"]).where("loop_id", "=", loopId).execute();
      return rows.filter(({ outcome }) => !wanted || outcome === wanted).flatMap(({ sha }) => JSON.parse(sha) ?? []);
    },
  };
}
