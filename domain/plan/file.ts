import * as z from "zod";
import { InputError } from "../errors.ts";
import { makerSchema } from "../loop-file/agent.ts";
import { gatesSchema } from "../loop-file/gates.ts";
import { claimsSchema, loopKeys, needsGoal, toLoopSpec } from "../loop-file/parse.ts";
import { parseOrThrow } from "../loop-file/problems.ts";
import { command, count, duration, flag, line, list, quoted, section, text } from "../loop-file/values.ts";
import type { LoopSpec } from "../spec.ts";
import { nextFiring } from "./cron.ts";
import { checkTasks, MAX_TASKS } from "./graph.ts";
import type { PlanOptions } from "./plan.ts";
import { DEFAULT_PRIORITY, type NewTask, type TaskSpec } from "./task.ts";
import { numbered } from "./tasks.ts";

export const MAX_DESCRIPTION_CHARS = 64_000;
export const MAX_TITLE_CHARS = 300;

const orNumber = <Schema extends z.ZodType>(schema: Schema) =>
  z.preprocess((value: string | number) => (typeof value === "number" ? String(value) : value), schema);

export const idSchema = orNumber(
  line(64).regex(
    /^[\p{L}\p{N}][\p{L}\p{N}_.:/#-]*$/u,
    "must be one id, such as api or 12. Write several as a list: [a, b]",
  ),
);

const ids = list(idSchema, MAX_TASKS);
const prose = (maxChars: number) => text.max(maxChars, `is longer than ${maxChars} characters`);
export const tagsSchema = list(line(100), 100);
export const maxParallelSchema = count.refine((slots) => slots <= 256, "must be at most 256");
export const evolveSchema = z.enum(["off", "evolve", "innovate"]);

const priority = orNumber(
  z.string().regex(/^\s*P?-?\d{1,6}\s*$/i, "must be a whole number, such as 1. The lowest goes first"),
).transform((typed) => Number(typed.replace(/p/i, "")));

const deadline = line(40)
  .transform((typed) =>
    typed.length === 10
      ? `${typed}T23:59:59Z`
      : typed.replace(/[ T](\d\d:\d\d)(:\d\d)?/, (_, time, seconds = ":00") => `T${time}${seconds}`),
  )
  .pipe(z.iso.datetime({ offset: true, local: true, error: "must be a date such as 2030-01-31, or 2030-01-31T17:00Z" }))
  .transform((time) => new Date(/Z$|[+-]\d\d:\d\d$/.test(time) ? time : `${time}Z`).toISOString());

const conditionKeys = section({ command: command.optional(), question: prose(4000).optional() })
  .refine((given) => (given.command === undefined) !== (given.question === undefined), "needs a command or a question")
  .transform((given) => given as NonNullable<TaskSpec["condition"]>);

const condition = z.preprocess(
  (value: z.input<typeof conditionKeys> | string) => (typeof value === "string" ? { command: value } : value),
  conditionKeys,
);

const optionalKeys = {
  description: z.string().max(MAX_DESCRIPTION_CHARS, `is longer than ${MAX_DESCRIPTION_CHARS} characters`).optional(),
  priority: priority.optional(),
  dependsOn: ids.optional(),
  gates: gatesSchema.transform((gates) => gates.slice(0, -1)).optional(),
  tags: tagsSchema.optional(),
  requirements: ids.optional(),
  onSuccess: ids.optional(),
  onFailure: ids.optional(),
  role: line(60).optional(),
  claims: claimsSchema.optional(),
  estimate: duration({ maxDays: 365 }).optional(),
  timeLimit: duration().optional(),
  condition: condition.optional(),
  approval: flag.optional(),
  deadline: deadline.optional(),
  repeat: line(100)
    .refine((cron) => cron.includes(" ") || cron.startsWith("@"), {
      error: "must be cron, such as 0 9 * * 1",
      abort: true,
    })
    .refine((cron) => nextFiring(cron, 0) !== null, "must be cron, such as 0 9 * * 1")
    .optional(),
};

function inMs<Given extends { estimate?: number; timeLimit?: number }>({ estimate, timeLimit, ...given }: Given) {
  return { ...given, ...(estimate && { estimateMs: estimate }), ...(timeLimit && { timeLimitMs: timeLimit }) };
}

/** A task with nothing but a title. */
export function plainTask(title: string): NewTask {
  const lists = { dependsOn: [], gates: [], tags: [], requirements: [], onSuccess: [], onFailure: [] };
  return { title, description: "", priority: DEFAULT_PRIORITY, ...lists };
}

export const taskSchema = section({ id: idSchema.optional(), title: line(MAX_TITLE_CHARS), ...optionalKeys }).transform(
  (given): NewTask => ({ ...plainTask(given.title), ...inMs(given) }),
);

/** The output has only the keys that were given. */
export const taskChangeSchema = section({
  id: idSchema,
  title: line(MAX_TITLE_CHARS).optional(),
  ...optionalKeys,
}).transform(inMs);

export type TaskInput = z.input<typeof taskSchema>;
export type TaskChange = z.input<typeof taskChangeSchema>;

const uniqueIds = (items: { id?: string }[], context: z.RefinementCtx) => {
  const seen = new Set<string | undefined>();
  for (const [at, { id }] of items.entries()) {
    if (id && seen.has(id))
      context.addIssue({ code: "custom", path: [at, "id"], message: `${quoted(id)} is used twice` });
    seen.add(id);
  }
};

const requirement = section({ id: idSchema, text: prose(4000), level: z.enum(["must", "should"]).default("must") });

/** A plan file after validation. `context` still holds paths. */
export interface PlanSpec {
  loop: LoopSpec;
  options: PlanOptions;
  context: string[];
  tasks: TaskSpec[];
}

export const planSchema = section({
  ...loopKeys,
  tasks: list(taskSchema, MAX_TASKS).superRefine(uniqueIds).prefault([]),
  maxParallel: maxParallelSchema.default(1),
  finalGates: gatesSchema.optional(),
  requirements: list(requirement, 500).superRefine(uniqueIds).prefault([]),
  roles: z.record(line(60), section({ prompt: prose(16_000).optional(), maker: makerSchema.optional() })).default({}),
  context: list(line(), 50).prefault([]),
  approval: z.enum(["none", "urgent"]).default("none"),
  splitFailed: flag.default(false),
  replanOnFailure: flag.default(false),
})
  .check(needsGoal)
  .transform((given, problems): PlanSpec => {
    const { tasks, context, maxParallel, finalGates, requirements, roles, approval, ...more } = given;
    const { splitFailed, replanOnFailure, ...loop } = more;
    const options = { maxParallel, finalGates, requirements, roles, approval, splitFailed, replanOnFailure };
    const specs = numbered(tasks, []);
    try {
      checkTasks(specs, options);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      for (const message of error.message.split("\n")) problems.addIssue({ code: "custom", path: ["tasks"], message });
    }
    return {
      loop: toLoopSpec({ handBack: true, ...loop }, problems),
      options: { ...options, tags: [], evolve: "off" },
      context,
      tasks: specs,
    };
  });

/** A plan as its owner writes it: a loop, and optionally its tasks. */
export type PlanInput = z.input<typeof planSchema>;

/** Throws an `InputError` that lists each problem. */
export function parsePlan(input: unknown): PlanSpec {
  return parseOrThrow(planSchema, input);
}
