import { extname } from "node:path";
import { InputError } from "../../domain/errors.ts";
import { readChecklist } from "../../domain/plan/import/checklist.ts";
import type { DateOrder } from "../../domain/plan/import/dates.ts";
import { readIssues } from "../../domain/plan/import/issues.ts";
import type { Imported } from "../../domain/plan/import/items.ts";
import { readTable } from "../../domain/plan/import/table.ts";
import { oneLine } from "../../domain/text.ts";
import { withoutCredentials } from "../../infra/origin.ts";
import type { Env } from "../../infra/paths.ts";
import { readText } from "../../infra/yaml-file.ts";
import { check } from "../check.ts";

/** Jira writes hundreds of columns. */
const MAX_FILE_MB = 32;

export interface ImportOptions {
  /** Of a repository's issues, only those with all these labels. */
  labels?: string[];
  /** How to read a date such as 01/02/2030, where the file does not tell. */
  dates?: DateOrder;
}

/** Reads a Markdown checklist, a CSV export, `gh issue list --json`, or a GitHub repository's URL. Throws InputError. */
export async function importTasks(source: string, { labels = [], dates }: ImportOptions, env: Env): Promise<Imported> {
  if (/^https?:\/\//i.test(source)) {
    const issues = await fetchIssues(source, labels, env);
    return from(withoutCredentials(source), () => readIssues(issues));
  }
  if (labels.length > 0)
    throw new InputError("Labels choose among a repository's issues. For a file, run the plan with --tag.");
  const kind = extname(source).toLowerCase();
  if (/^\.(xlsx?|ods|numbers)$/.test(kind)) throw new InputError(`${source}: is a workbook. Save it as CSV UTF-8.`);
  const text = readText(source, MAX_FILE_MB);
  return from(source, () => {
    if (kind === ".json") return readIssues(JSON.parse(text));
    return kind === ".csv" || kind === ".tsv" || (kind === ".txt" && !text.includes("[ ]"))
      ? readTable(text, dates)
      : readChecklist(text);
  });
}

function from(source: string, read: () => Imported): Imported {
  try {
    return read();
  } catch (error) {
    if (error instanceof SyntaxError) throw new InputError(`${source}: is not JSON: ${oneLine(error.message, 200)}`);
    throw error instanceof InputError ? new InputError(`${source}: ${error.message}`) : error;
  }
}

async function fetchIssues(url: string, labels: string[], env: Env): Promise<unknown[]> {
  if (/[?#]|\/issues\/\d/.test(url)) {
    throw new InputError("Give the repository's address, and choose among its open issues with --label.");
  }
  const read = await check("openIssues", { repo: url.replace(/(\/issues)?\/?$/, ""), labels }, { env });
  if (!read.ok) throw new InputError(`Cannot read the issues of ${withoutCredentials(url)}. ${read.problem}`);
  return read.value;
}
