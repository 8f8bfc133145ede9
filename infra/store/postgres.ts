import { setTimeout as sleep } from "node:timers/promises";
import { Kysely, PostgresDialect } from "kysely";
import type { Db } from "./schema.ts";

/** Shorter than a bookkeeping activity may take, so that none that Temporal gave up on can write later. */
const OUTAGE_PATIENCE_MS = 3 * 60_000;
const RETRY_MS = 500;

/** Once the server has answered, queries wait out its outages. Only one that is under way when it drops fails. */
export async function openPostgres(connectionString: string): Promise<Db> {
  const { default: pg } = await import("pg");
  const types = new pg.TypeOverrides();
  // Sums of micro-dollars and cursors stay far below 2^53.
  types.setTypeParser(pg.types.builtins.INT8, Number);
  types.setTypeParser(pg.types.builtins.NUMERIC, Number);
  const pool = new pg.Pool({ connectionString, types, connectionTimeoutMillis: 10_000, keepAlive: true });
  let hasAnswered = false;
  // A connection that drops is replaced on the next query; unheard, its error would end the process.
  pool
    .on("error", () => {})
    .on("connect", (client) => {
      hasAnswered = true;
      client.on("error", () => {});
    });

  async function connect() {
    for (const deadline = performance.now() + OUTAGE_PATIENCE_MS; ; await sleep(RETRY_MS)) {
      try {
        return await pool.connect();
      } catch (error) {
        if (!hasAnswered || pool.ending || performance.now() > deadline) throw error;
      }
    }
  }
  return new Kysely({
    dialect: new PostgresDialect({ pool: { connect, end: () => pool.end(), options: pool.options } }),
  });
}
