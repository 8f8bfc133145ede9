import { type RawBuilder, sql } from "kysely";
import type { SharedSpend } from "../../domain/control/guard.ts";
import { toMicroUsd } from "../../domain/money.ts";
import type { Charge, CostCaveats } from "../../domain/record.ts";
import type { Role, Terms } from "../../domain/spec.ts";
import { startOfUtcDay } from "../../domain/time.ts";
import { type Db, isoNow } from "./schema.ts";

export interface Payer {
  loopId: string;
  n: number;
  role: Role;
}

export function ledgerIn(db: Db) {
  const settled = () => db.selectFrom("ledger").where("reserved", "=", 0);
  const dayStart = (now: number) => new Date(startOfUtcDay(now)).toISOString();

  /**
   * What the other loops of a parent may spend before they next look at its daily budget. A loop is `running` in the
   * record before it looks, so of two that look at once, at least one counts the other.
   */
  async function promisedBy(parentId: string, asking: string): Promise<number> {
    const others = await db
      .selectFrom("loops")
      .innerJoin("terms", "terms.loop_id", "loops.id")
      .leftJoin("iterations as open", (join) => join.onRef("open.loop_id", "=", "loops.id").on("outcome", "is", null))
      .select("terms.terms")
      .select(
        sql<number>`(select coalesce(sum(micro_usd), 0) from ledger
          where ledger.loop_id = loops.id and ledger.n = open.n and reserved = 0)`.as("spent"),
      )
      .where("parent_id", "=", parentId)
      .where("id", "!=", asking)
      .where("status", "=", "running")
      .execute();
    return others.reduce((sum, { terms, spent }) => {
      const { budget }: Terms = JSON.parse(terms);
      return sum + Math.max(toMicroUsd(Math.min(budget.maxCostUsdPerIteration, budget.maxCostUsdTotal)) - spent, 0);
    }, 0);
  }

  return {
    /** A reservation counts toward nothing until it is replaced or `settleReservations` finds it abandoned. */
    async write({ loopId, n, role }: Payer, charge: Charge, state: "reserved" | "settled"): Promise<void> {
      const values = {
        at: isoNow(),
        model: charge.model,
        micro_usd: charge.microUsd,
        input_tokens: charge.inputTokens,
        cache_read_tokens: charge.cacheReadTokens,
        cache_write_tokens: charge.cacheWriteTokens,
        output_tokens: charge.outputTokens,
        estimated: Number(charge.estimated),
        basis: charge.basis,
        reserved: Number(state === "reserved"),
      };
      await db
        .insertInto("ledger")
        .values({ id: charge.id, loop_id: loopId, n, role, ...values })
        .onConflict((conflict) => conflict.columns(["loop_id", "id"]).doUpdateSet(values))
        .execute();
    },

    async release(loopId: string, id: string): Promise<void> {
      await db.deleteFrom("ledger").where("loop_id", "=", loopId).where("id", "=", id).execute();
    },

    /** Call when no turn of the loop runs: what is still reserved was in flight on a worker that died. */
    async settleReservations(loopId: string): Promise<void> {
      await db
        .updateTable("ledger")
        .set({ reserved: 0 })
        .where("loop_id", "=", loopId)
        .where("reserved", "=", 1)
        .execute();
    },

    sums(loopId: string, n: number, now: number) {
      return settled()
        .select([
          sql<number>`coalesce(sum(micro_usd), 0)`.as("total"),
          sql<number>`coalesce(sum(case when at >= ${dayStart(now)} then micro_usd end), 0)`.as("today"),
          sql<number>`coalesce(sum(case when n = ${n} then micro_usd end), 0)`.as("iteration"),
          sql<number>`coalesce(sum(input_tokens + cache_read_tokens + cache_write_tokens + output_tokens), 0)`.as(
            "tokens",
          ),
        ])
        .where("loop_id", "=", loopId)
        .executeTakeFirstOrThrow();
    },

    /** The parts of a loop's cost that are not what a provider will bill to the cent. They can overlap. */
    async caveats(loopId: string): Promise<CostCaveats> {
      const usd = (when: RawBuilder<unknown>) =>
        sql<number>`coalesce(sum(case when ${when} then micro_usd end), 0) / 1e6`;
      return settled()
        .select(usd(sql`basis = 'subscription'`).as("subscriptionUsd"))
        .select(usd(sql`estimated = 1`).as("estimatedUsd"))
        .select(usd(sql`basis = 'fallback'`).as("unpricedUsd"))
        .where("loop_id", "=", loopId)
        .executeTakeFirstOrThrow();
    },

    /** Null for a loop that neither is a parent nor has one. */
    async shared(loopId: string, now: number): Promise<SharedSpend | null> {
      const parent = await db
        .selectFrom("loops")
        .innerJoin("terms", "terms.loop_id", "loops.id")
        .select(["id", "kind", "terms"])
        .where("id", "=", sql<string>`(select coalesce(parent_id, id) from loops where id = ${loopId})`)
        .where("kind", "!=", "loop")
        .executeTakeFirst();
      if (!parent) return null;
      const { budget }: Terms = JSON.parse(parent.terms);
      // First, so that what is spent between the two readings counts twice and is never missed.
      const promised = parent.kind === "standing" ? await promisedBy(parent.id, loopId) : undefined;
      const { total, today } = await settled()
        .select([
          sql<number>`coalesce(sum(micro_usd), 0)`.as("total"),
          sql<number>`coalesce(sum(case when at >= ${dayStart(now)} then micro_usd end), 0)`.as("today"),
        ])
        .where(
          parent.kind === "plan"
            ? sql<boolean>`loop_id in (select id from loops where id = ${parent.id} or parent_id = ${parent.id})`
            : // A standing loop's history has no end, so only the day's charges are read.
              sql<boolean>`at >= ${dayStart(now)}
                and (select coalesce(parent_id, id) from loops where id = ledger.loop_id) = ${parent.id}`,
        )
        .executeTakeFirstOrThrow();
      return {
        today: { used: today, limit: toMicroUsd(budget.maxCostUsdDaily) },
        total: parent.kind === "plan" ? { used: total, limit: toMicroUsd(budget.maxCostUsdTotal) } : null,
        promised,
      };
    },

    async installationToday(now: number): Promise<number> {
      const { today } = await settled()
        .select(sql<number>`coalesce(sum(micro_usd), 0)`.as("today"))
        .where("at", ">=", dayStart(now))
        .executeTakeFirstOrThrow();
      return today;
    },

    async charges(loopId: string): Promise<(Charge & { n: number; role: Role; at: string })[]> {
      const rows = await settled()
        .select(["id", "n", "role", "at", "model", "basis", "estimated", "micro_usd as microUsd"])
        .select(["input_tokens as inputTokens", "output_tokens as outputTokens"])
        .select(["cache_read_tokens as cacheReadTokens", "cache_write_tokens as cacheWriteTokens"])
        .where("loop_id", "=", loopId)
        .orderBy("at")
        .execute();
      return rows.map((row) => ({ ...row, estimated: row.estimated === 1 }));
    },
  };
}
