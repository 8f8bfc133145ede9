import { sql } from "kysely";
import { toUsd } from "../../domain/money.ts";
import type { Fingerprint, GateResult, LoopEvent } from "../../domain/record.ts";
import type { Budget } from "../../domain/spec.ts";
import { clip } from "../../domain/text.ts";
import type {
  EventFilter,
  IterationOutline,
  ShownState,
  TranscriptPage,
  TranscriptWindow,
} from "../../domain/views.ts";
import type { Db } from "./schema.ts";

const PAGE = { lines: 100, bytes: 512 * 1024 };
const OUTLINE_REASON_CHARS = 300;

/** For each repeat, the iteration that it repeats: the latest with its whole change, or else with its own step. */
async function originalsIn(db: Db, loopId: string): Promise<Map<number, number | undefined>> {
  const rows = await db
    .selectFrom("iterations")
    .select(["n", "repeat", "fingerprint"])
    .where("loop_id", "=", loopId)
    .where("outcome", "=", "red")
    .where("fingerprint", "!=", "null")
    .orderBy("n")
    .execute();
  const latest = new Map<string, number>();
  const originals = new Map<number, number | undefined>();
  for (const { n, repeat, fingerprint } of rows) {
    const { diff, step, gates }: Fingerprint = JSON.parse(fingerprint);
    const [whole, own] = [`whole ${diff} ${gates}`, `own ${step} ${gates}`];
    if (JSON.parse(repeat)) originals.set(n, latest.get(whole) ?? latest.get(own));
    latest.set(whole, n).set(own, n);
  }
  return originals;
}

/** Reads of a screenful, which leave the bulk of a large record on disk. */
export function viewsIn(db: Db) {
  return {
    async counts(): Promise<Partial<Record<ShownState, number>>> {
      const state = sql<ShownState>`coalesce(stop_reason, status)`;
      const rows = await db
        .selectFrom("loops")
        .select(({ fn }) => [state.as("state"), fn.countAll<number>().as("count")])
        .where("kind", "=", "loop")
        .groupBy(state)
        .execute();
      return Object.fromEntries(rows.map(({ state, count }) => [state, count]));
    },

    async budgets(ids: string[]): Promise<Record<string, Budget>> {
      if (ids.length === 0) return {};
      const rows = await db.selectFrom("terms").selectAll().where("loop_id", "in", ids).execute();
      return Object.fromEntries(rows.map(({ loop_id, terms }) => [loop_id, JSON.parse(terms).budget]));
    },

    async outline(loopId: string, from: number): Promise<IterationOutline[]> {
      const costs = db
        .selectFrom("ledger")
        .select(({ fn }) => ["n", fn.sum<number>("micro_usd").as("microUsd")])
        .where("loop_id", "=", loopId)
        .where("reserved", "=", 0)
        .groupBy("n");
      const rows = await db
        .selectFrom("iterations")
        .leftJoin(costs.as("costs"), "costs.n", "iterations.n")
        .select(["iterations.n", "outcome", "started_at as startedAt", "ended_at as endedAt"])
        .select(["microUsd", "reason", "repeat", "gates"])
        .select(sql<number>`case when tamper = '[]' and flags = '[]' then 0 else 1 end`.as("flagged"))
        .select(sql<number>`case when replan = 'null' then 0 else 1 end`.as("replanned"))
        .where("loop_id", "=", loopId)
        .where("iterations.n", ">=", from)
        .orderBy("iterations.n")
        .execute();
      const originals = rows.some(({ repeat }) => JSON.parse(repeat)) ? await originalsIn(db, loopId) : undefined;
      return rows.map(({ microUsd, gates, ...row }) => {
        const results: GateResult[] = JSON.parse(gates);
        const reason: string | null = JSON.parse(row.reason);
        return {
          ...row,
          costUsd: toUsd(microUsd ?? 0),
          reason: reason && clip(reason, OUTLINE_REASON_CHARS),
          repeat: JSON.parse(row.repeat),
          repeatOf: originals?.get(row.n) ?? null,
          failingGates: results.length > 0 ? results.filter(({ passed }) => !passed).length : null,
          flagged: row.flagged === 1,
          replanned: row.replanned === 1,
        };
      });
    },

    async events(loopId: string, { iteration, types, last }: EventFilter): Promise<LoopEvent[]> {
      let query = db.selectFrom("events").select(["cursor", "at", "n", "body"]).where("loop_id", "=", loopId);
      if (iteration !== undefined) query = query.where("n", "=", iteration);
      // Quotes within JSON strings are escaped, so no event's text can match.
      if (types) query = query.where((eb) => eb.or(types.map((type) => eb("body", "like", `%"type":"${type}"%`))));
      if (last !== undefined) query = query.limit(last);
      const rows = await query.orderBy("cursor", "desc").execute();
      return rows.reverse().map(({ body, ...row }) => ({ ...row, ...JSON.parse(body) }));
    },

    async transcriptPage(loopId: string, { iteration, before, after = 0 }: TranscriptWindow): Promise<TranscriptPage> {
      const turn = db.selectFrom("transcripts").where("loop_id", "=", loopId).where("n", "=", iteration);
      // Both databases know a value's size without reading it.
      const sizes = await (before === undefined ? turn : turn.where("cursor", "<", before))
        .where("cursor", ">", after)
        .select(["cursor", sql<number>`octet_length(entry)`.as("bytes")])
        .orderBy("cursor", "desc")
        .limit(PAGE.lines + 1)
        .execute();
      const cursors: number[] = [];
      let room = PAGE.bytes;
      for (const { cursor, bytes } of sizes.slice(0, PAGE.lines)) {
        if (room <= 0) break;
        cursors.push(cursor);
        room -= bytes;
      }
      if (cursors.length === 0) return { lines: [], earlier: false };
      const rows = await db
        .selectFrom("transcripts")
        .select(["cursor", "n", "role", "entry"])
        .where("cursor", "in", cursors)
        .orderBy("cursor")
        .execute();
      const lines = rows.map(({ entry, ...row }) => ({ ...row, ...JSON.parse(entry) }));
      return { lines, earlier: sizes.length > lines.length };
    },
  };
}
