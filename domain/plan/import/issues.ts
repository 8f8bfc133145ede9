import * as z from "zod";
import { parseOrThrow } from "../../loop-file/problems.ts";
import { type Imported, priorityOf, toTasks } from "./items.ts";

const BLOCKED_BY = /\b(?:depends on|blocked by):? {1,3}((?:#\d{1,15}(?:,|and| ){0,6})+)/gi;

const issuesSchema = z.array(
  z.object({
    number: z.int(),
    title: z.string().trim().min(1, "is empty"),
    body: z.string().nullish(),
    state: z.string().optional(),
    labels: z.array(z.union([z.string(), z.object({ name: z.string() }).transform(({ name }) => name)])).nullish(),
    pull_request: z.unknown().optional(),
  }),
);

/** Issues as GitHub's API or `gh issue list --json` gives them. Labels are tags, and may give the priority. */
export function readIssues(json: unknown): Imported {
  const issues = parseOrThrow(issuesSchema, json).filter(({ pull_request }) => !pull_request);
  return toTasks(
    issues
      .sort((a, b) => a.number - b.number)
      .map(({ number, title, body, state = "open", labels }) => ({
        id: String(number),
        title,
        description: body?.replaceAll("\r\n", "\n") ?? "",
        finished: /closed/i.test(state),
        priority: labels?.flatMap(priorityIn)[0],
        tags: labels ?? [],
        after: [...(body ?? "").matchAll(BLOCKED_BY)].flatMap(([, numbers]) => numbers?.match(/\d+/g) ?? []),
        before: [],
      })),
  );
}

function priorityIn(label: string): number[] {
  const typed = /^(?:priority|prio)\W{1,3}(.+)$/i.exec(label)?.[1] ?? /^p\d$/i.exec(label)?.[0] ?? "";
  const priority = priorityOf(typed);
  return priority === undefined ? [] : [priority];
}
