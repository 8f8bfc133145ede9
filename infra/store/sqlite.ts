import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync, type SQLInputValue } from "node:sqlite";
import { Kysely, type SqliteDatabase, SqliteDialect } from "kysely";
import type { Db } from "./schema.ts";

export function openSqlite(home: string): Db {
  mkdirSync(home, { recursive: true, mode: 0o700 });
  const file = new DatabaseSync(join(home, "record.db"), { timeout: 30_000 });
  file.exec("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON");
  return new Kysely({ dialect: new SqliteDialect({ database: forKysely(file) }) });
}

/** Kysely expects the interface of better-sqlite3. */
function forKysely(file: DatabaseSync): SqliteDatabase {
  return {
    close: () => file.close(),
    get inTransaction() {
      return file.isTransaction;
    },
    prepare(text) {
      const statement = file.prepare(text);
      return {
        reader: statement.columns().length > 0,
        all: (values) => statement.all(...(values as SQLInputValue[])),
        run: (values) => statement.run(...(values as SQLInputValue[])),
        iterate: (values) => statement.iterate(...(values as SQLInputValue[])),
      };
    },
  };
}
