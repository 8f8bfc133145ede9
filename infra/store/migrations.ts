import { randomUUID } from "node:crypto";
import { type Kysely, sql } from "kysely";
import type { Migration } from "kysely/migration";
import { createPlanTables } from "./plan-tables.ts";
import { createStandingTables } from "./standing-tables.ts";
import { type Dialect, required, tableParts } from "./table-parts.ts";

export type { Dialect };

/** Applied in the order of their names. A released migration is never edited: add another. */
export function migrations(dialect: Dialect): Record<string, Migration> {
  return {
    "0001-record": { up: (db) => createRecord(db, dialect) },
    "0002-plans": { up: createPlanTables },
    "0003-standing": { up: (db) => createStandingTables(db, dialect) },
  };
}

async function createRecord(db: Kysely<unknown>, dialect: Dialect): Promise<void> {
  const { columns, counted, ofLoop } = tableParts(db, dialect);
  const index = (table: string, ...names: string[]) =>
    db.schema
      .createIndex(`${table}_by_${names.join("_")}`)
      .on(table)
      .columns(names);

  const loops = db.schema.createTable("loops").addColumn("id", "text", (column) => column.primaryKey());
  await columns(
    columns(loops, "text", ["kind", "name", "repo", "branch", "devbox", "status", "created_at", "updated_at"]),
    "integer",
    ["iteration", "epoch"],
  )
    .addColumn("parent_id", "text")
    .addColumn("stop_reason", "text")
    .addColumn("reason", "text")
    .addColumn("sha", "text")
    .addColumn("pull_request_url", "text")
    .addColumn("host", "text")
    .addColumn("maker_box", "text")
    .execute();
  await index("loops", "created_at", "id").execute();
  await index("loops", "status").execute();
  await index("loops", "parent_id").execute();

  await columns(ofLoop("terms"), "text", ["terms"]).addPrimaryKeyConstraint("terms_key", ["loop_id"]).execute();

  const iterations = ofLoop("iterations")
    .addColumn("n", "integer", required)
    .addColumn("outcome", "text")
    .addColumn("ended_at", "text")
    .addPrimaryKeyConstraint("iterations_key", ["loop_id", "n"]);
  await columns(iterations, "text", [
    ...["started_at", "reason", "sha", "repeat", "fingerprint", "turn", "replan", "verdict"],
    ...["file_count", "files", "tamper", "flags", "gates", "recheck", "brief"],
  ]).execute();

  await columns(counted(ofLoop("events"), "cursor"), "text", ["at", "body"])
    .addColumn("n", "integer", required)
    .addColumn("once", "text")
    .addUniqueConstraint("events_once", ["loop_id", "once"])
    .execute();
  await index("events", "loop_id", "cursor").execute();

  await columns(counted(ofLoop("transcripts"), "cursor"), "text", ["role", "entry"])
    .addColumn("n", "integer", required)
    .execute();
  await index("transcripts", "loop_id", "cursor").execute();
  await index("transcripts", "loop_id", "n", "cursor").execute();

  const ledger = columns(ofLoop("ledger"), "text", ["id", "role", "at", "basis"]).addColumn("model", "text");
  await columns(columns(ledger, "integer", ["n", "estimated", "reserved"]), "bigint", [
    ...["micro_usd", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"],
  ])
    .addPrimaryKeyConstraint("ledger_key", ["loop_id", "id"])
    .execute();
  await index("ledger", "at").execute();

  await columns(counted(ofLoop("decisions"), "seq"), "text", ["id", "request", "note"])
    .addColumn("decision", "text")
    .addUniqueConstraint("decisions_once", ["loop_id", "id"])
    .execute();

  await columns(counted(ofLoop("edits"), "seq"), "text", ["id", "edit", "changes"])
    .addColumn("applied_after", "integer")
    .addUniqueConstraint("edits_once", ["loop_id", "id"])
    .execute();

  await columns(ofLoop("left_boxes"), "text", ["host", "box"]).execute();

  await db.schema.createTable("record").addColumn("id", "text", required).execute();
  await sql`insert into record (id) values (${randomUUID()})`.execute(db);

  await counted(ofLoop("slots"), "ticket").addUniqueConstraint("slots_once", ["loop_id"]).execute();

  await columns(ofLoop("holdouts"), "text", ["id", "path", "base64"])
    .addColumn("executable", "integer", required)
    .addPrimaryKeyConstraint("holdouts_key", ["loop_id", "id", "path"])
    .execute();

  await columns(columns(ofLoop("diffs"), "integer", ["n"]), "text", ["scope", "body"])
    .addPrimaryKeyConstraint("diffs_key", ["loop_id", "n", "scope"])
    .execute();

  await columns(ofLoop("baselines"), "text", ["key", "tests"])
    .addPrimaryKeyConstraint("baselines_key", ["loop_id", "key"])
    .execute();
}
