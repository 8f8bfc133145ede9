import { join } from "node:path";
import { sql } from "kysely";
import { messageOf, UnavailableError } from "../../domain/errors.ts";
import type { Env } from "../paths.ts";
import { claimsIn } from "./claims.ts";
import { decisionsIn } from "./decisions.ts";
import { diffsIn } from "./diffs.ts";
import { editsIn } from "./edits.ts";
import { gradingIn } from "./grading.ts";
import { groupSync } from "./group-sync.ts";
import { type Fence, fence, hostsIn } from "./hosts.ts";
import { iterationsIn } from "./iterations.ts";
import { ledgerIn } from "./ledger.ts";
import { loopsIn } from "./loops.ts";
import { type Dialect, migrations } from "./migrations.ts";
import { plansIn } from "./plans.ts";
import { openPostgres } from "./postgres.ts";
import type { Db } from "./schema.ts";
import { slotsIn } from "./slots.ts";
import { openSqlite } from "./sqlite.ts";
import { standingIn } from "./standing.ts";
import { timelineIn } from "./timeline.ts";
import { viewsIn } from "./views.ts";

/** The permanent record. Every write is safe to repeat, because Temporal may repeat the activity that made it. */
export type Store = ReturnType<typeof storeOver>;

/**
 * Opens Postgres when `PAWL_DATABASE_URL` is set, otherwise the home's SQLite file, and migrates it.
 * A worker gives its queue as `holder`, and can then record no work on a loop that another worker holds.
 *
 * SQLite waits for the disk on the calling thread, which would stall every stream of a worker. With `syncOnRequest`
 * a write survives a crash of the process at once, and a power cut after the next `sync()`, which waits off the thread.
 */
export async function openStore(
  home: string,
  env: Env,
  { syncOnRequest = false, holder }: { syncOnRequest?: boolean; holder?: string } = {},
): Promise<Store> {
  const url = env.PAWL_DATABASE_URL;
  const dialect: Dialect = url ? "postgres" : "sqlite";
  const db = url ? await openPostgres(url) : openSqlite(home);
  try {
    await migrate(db, dialect);
  } catch (error) {
    await db.destroy();
    throw new UnavailableError(`Cannot open the record${url ? " at PAWL_DATABASE_URL" : ""}: ${messageOf(error)}`);
  }
  if (dialect === "postgres" || !syncOnRequest) return storeOver(db, dialect, fence(holder), async () => {});
  await sql`pragma synchronous = normal`.execute(db);
  // Reading makes the log exist. SQLite keeps no lock on that file, so opening it here disturbs nothing.
  await sql`select 1 from loops limit 1`.execute(db);
  return storeOver(db, dialect, fence(holder), groupSync(join(home, "record.db-wal")));
}

function storeOver(db: Db, dialect: Dialect, fenced: Fence, sync: () => Promise<void>) {
  return {
    loops: loopsIn(db, dialect, fenced),
    hosts: hostsIn(db),
    iterations: iterationsIn(db, fenced),
    timeline: timelineIn(db, dialect),
    ledger: ledgerIn(db),
    decisions: decisionsIn(db),
    diffs: diffsIn(db),
    edits: editsIn(db),
    slots: slotsIn(db, dialect),
    claims: claimsIn(db, dialect),
    standing: standingIn(db),
    grading: gradingIn(db),
    plans: plansIn(db),
    views: viewsIn(db),
    /** Resolves when every write so far is on disk. */
    sync,
    close: () => db.destroy(),
  };
}

async function migrate(db: Db, dialect: Dialect): Promise<void> {
  const known = migrations(dialect);
  const applied = await sql<{ name: string }>`select name from kysely_migration`.execute(db).then(
    ({ rows }) => rows.map(({ name }) => name),
    (): string[] => [],
  );
  if (applied.some((name) => !(name in known))) throw new Error("a newer Pawl wrote it. Upgrade Pawl.");
  if (applied.length === Object.keys(known).length) return;

  const { Migrator } = await import("kysely/migration");
  const migrateToLatest = async () => {
    const { error } = await new Migrator({ db, provider: { getMigrations: async () => known } }).migrateToLatest();
    if (error) throw error;
  };
  if (dialect === "postgres") return migrateToLatest();
  // Kysely neither locks nor wraps SQLite migrations, and two processes may open a new home at once.
  await sql`pragma journal_mode = wal`.execute(db);
  await sql`begin immediate`.execute(db);
  await migrateToLatest();
  await sql`commit`.execute(db);
}
