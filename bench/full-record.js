// Grows a real record by copying its rows. The stack must be down.
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";

/** Inserts `table`'s rows again for each `copy` from 1 to `count`. `changes` gives the SQL of columns that differ. */
function copyRows(home, tables, count, changes, where = "true") {
  const db = new DatabaseSync(join(home, "record.db"));
  const inserts = tables.map((table) => {
    const found = db.prepare(`select name from pragma_table_info('${table}') where name != 'cursor'`).all();
    const columns = found.map(({ name }) => name);
    const values = columns.map((column) => changes(table)[column] ?? `"${column}"`);
    return `with recursive copies(copy) as (select 1 union all select copy + 1 from copies where copy < ${count})
      insert into ${table} (${columns.map((column) => `"${column}"`)})
      select ${values} from copies cross join ${table} where ${where};`;
  });
  db.exec(`begin; ${inserts.join("\n")} commit; pragma wal_checkpoint(truncate);`);
  db.close();
}

const OF_ITERATIONS = ["iterations", "events", "transcripts", "ledger"];

/** Copies the only loop, with its rows in every table, until there are `loops`. */
export function copyLoops(home, loops) {
  const changes = (table) => ({ [table === "loops" ? "id" : "loop_id"]: "'copy-' || copy" });
  copyRows(home, ["loops", "terms", ...OF_ITERATIONS], loops - 1, changes);
}

/** Copies the second and last iteration of a loop until it has `iterations`. */
export function copyIterations(home, id, iterations) {
  const changes = () => ({ n: "n + copy", id: "id || '-' || copy", once: "null" });
  copyRows(home, OF_ITERATIONS, iterations - 2, changes, `loop_id = '${id}' and n = 2`);
}
