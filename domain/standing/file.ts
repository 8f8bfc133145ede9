import * as z from "zod";
import { isFields } from "../json.ts";
import { budgetEditSchema, budgetSchema } from "../loop-file/budget.ts";
import { loopKeys, toLoopSpec } from "../loop-file/parse.ts";
import { command, count, duration, flag, line, list, section } from "../loop-file/values.ts";
import { AUTONOMY_LEVELS, SOURCES, type StandingSpec } from "./record.ts";
import { cadenceSchema, nextTick, timeZoneSchema, workingHoursSchema } from "./schedule.ts";

const sources = section({ source: list(z.enum(SOURCES)).refine((given) => given.length > 0, "is empty") });

const triage = z.custom<z.input<typeof command> | z.input<typeof sources>>().transform((given, context) => {
  const read = isFields(given)
    ? sources.transform(({ source }) => ({ sources: [...new Set(source)] })).safeParse(given)
    : command.transform((words) => ({ command: words })).safeParse(given);
  if (read.success) return read.data;
  context.addIssue(
    isFields(given)
      ? `must be a command, or { source: NAME } with one or more of ${SOURCES.join(", ")}`
      : `${read.error.issues[0]?.message}`,
  );
  return z.NEVER;
});

const forOneLoop = (mend: string) => z.never({ error: `is for a single loop. ${mend}` }).optional();

export const standingSchema = section({
  ...loopKeys,
  name: line(200),
  issue: forOneLoop("Use triage: { source: issues }"),
  branch: forOneLoop("Items name their own branch: list those that they may name in `branches`"),
  budget: budgetEditSchema.prefault({}),
  schedule: cadenceSchema,
  timeZone: timeZoneSchema.default("UTC"),
  workingHours: workingHoursSchema.optional(),
  triage,
  triageTimeout: duration({ maxDays: 1 }).default(10 * 60_000),
  autonomy: z.enum(AUTONOMY_LEVELS).default("report"),
  rank: flag.default(false),
  maxLoopsPerTick: count.default(3),
  branches: list(line(255), 100).prefault([]),
  escalate: list(line(255)).prefault([]),
}).transform((given, context): StandingSpec => {
  const { schedule: cadence, timeZone, workingHours, triageTimeout: triageTimeoutMs, budget, ...others } = given;
  const { triage, autonomy, rank, maxLoopsPerTick, branches, escalate, ...loop } = others;
  const schedule = { ...cadence, timeZone, workingHours };
  if (nextTick(schedule, Date.UTC(2024, 0, 1)) === null) {
    context.addIssue({ code: "custom", path: ["schedule"], message: "never comes round within the working hours" });
  }
  const budgeted = Object.keys(budget);
  return {
    name: loop.name,
    loop: toLoopSpec({ ...loop, budget: budgetSchema.parse(budget) }, context),
    rules: { schedule, triage, triageTimeoutMs, autonomy, rank, maxLoopsPerTick, branches, escalate, budgeted },
  };
});

/** A standing file as its owner writes it. */
export type StandingInput = z.input<typeof standingSchema>;
