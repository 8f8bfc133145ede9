import * as z from "zod";
import { blocksNamed, parseBlock } from "../answers/blocks.ts";
import { InputError } from "../errors.ts";
import type { Gate } from "../spec.ts";
import { clip, oneLine, plural } from "../text.ts";
import { addImprovements } from "./evolve.ts";
import { askForReplan } from "./failure.ts";
import { idSchema, MAX_TITLE_CHARS, plainTask } from "./file.ts";
import { replan, split } from "./healing.ts";
import { findTask, type Plan, type PlannerRequest, remark, revise } from "./plan.ts";
import { askToClarify } from "./questions.ts";
import { knownRoles } from "./roles.ts";
import { DEFAULT_PRIORITY, hasFailed, type NewTask } from "./task.ts";
import { addTasks, idsOf } from "./tasks.ts";

const words = (maxChars: number) => z.string().trim().min(1).max(maxChars);
const orNone = <Item extends z.ZodType>(item: Item, max: number) =>
  z
    .array(item)
    .max(max)
    .nullish()
    .transform((items) => items ?? []);

// Other keys are dropped, so a planner can give no command, engine or budget.
const proposedTask = z.object({
  id: idSchema.nullish(),
  title: words(MAX_TITLE_CHARS),
  description: z.string().max(8000).nullish(),
  priority: z.int().min(0).max(1000).nullish(),
  role: z.string().max(60).nullish(),
  dependsOn: orNone(idSchema, 100),
  estimateMinutes: z.number().positive().max(500_000).nullish(),
  checks: orNone(words(1000), 10),
  requirements: orNone(idSchema, 100),
});

const proposalSchema = z.object({ tasks: orNone(proposedTask, 30), questions: orNone(words(500), 5) });

export type Proposal = z.output<typeof proposalSchema>;
type Proposed = Proposal["tasks"][number];

const HOW_MANY = {
  clarify: [0, 30],
  draft: [1, 30],
  structure: [1, 1],
  split: [2, 5],
  replan: [0, 30],
  evolve: [0, 5],
};

/** The answer's one block called `name`. Throws an InputError that its author can act on. */
export function readReport<Value>(name: string, answer: string, schema: z.ZodType<Value>): Value {
  const [block, another] = blocksNamed(name, answer);
  if (block === undefined || another !== undefined) throw new InputError(`Give exactly one ${name} block.`);
  const parsed = parseBlock(block, schema);
  if (!parsed.ok) throw new InputError(parsed.problem);
  return parsed.value;
}

/** Throws an InputError unless the plan could adopt it. */
export function readProposal(plan: Plan, request: PlannerRequest, answer: string): Proposal {
  const proposal = readReport("report_plan", answer, proposalSchema);
  const { tasks } = proposal;
  const [least = 0, most = 0] = HOW_MANY[request.kind];
  if (tasks.length < least || tasks.length > most) throw new InputError(`Give from ${least} to ${most} tasks.`);
  const ids = tasks.flatMap(({ id }) => id ?? []);
  if (new Set(ids).size < ids.length) throw new InputError("Give each task an id of its own.");
  const mustServe = request.kind === "evolve" && plan.settings.requirements.length > 0;
  if (mustServe && tasks.some(({ requirements }) => requirements.length === 0)) {
    throw new InputError("Each task must name the requirements that it serves.");
  }
  adopt(structuredClone(plan), request, proposal);
  return proposal;
}

/** Throws InputError, with the plan half changed, if the proposal does not fit it. */
export function adopt(plan: Plan, request: PlannerRequest, { tasks: proposed, questions }: Proposal): void {
  const { progress } = plan;
  const tasks = proposed.map((task) => toTask(plan, task));
  const failed = "task" in request ? findTask(plan, request.task) : undefined;
  switch (request.kind) {
    case "clarify":
      if (questions.length > 0) askToClarify(plan, questions);
      else progress.requests.unshift({ kind: "draft" });
      return;
    case "draft":
      plan.tasks = plan.tasks.filter(({ origin }) => origin === "owner");
      progress.unreviewed = plan.settings.review;
      revise(plan, `The planner made ${plural(addTasks(plan, tasks, "planner").length, "task")}.`);
      return;
    case "structure": {
      const inOwnWords = (task: NewTask) => ({
        ...task,
        description: `${request.sentence}\n\n${task.description}`.trim(),
      });
      revise(plan, `Added task ${idsOf(addTasks(plan, tasks.map(inOwnWords), "owner"))}.`);
      return;
    }
    case "evolve":
      addImprovements(plan, tasks);
      return;
    default:
      // The owner may have retried or skipped it meanwhile.
      if (!failed || !hasFailed(failed)) return;
      if (request.kind === "split") split(plan, failed, tasks);
      else replan(plan, failed, tasks);
  }
}

/** The planner's turn came to nothing. */
export function doWithout(plan: Plan, request: PlannerRequest, problem: string): void {
  const { progress } = plan;
  remark(plan, `The planner's turn (${request.kind}) came to nothing: ${clip(problem, 1000)}`);
  if (request.kind === "clarify") progress.requests.unshift({ kind: "draft" });
  if (request.kind === "draft") {
    progress.end = { stopReason: "error", reason: `No plan was made. ${problem}` };
    // What is left of an earlier draft is what the owner rejected.
    progress.unreviewed = plan.tasks.some(({ origin }) => origin === "planner");
  }
  if (request.kind === "evolve") progress.emptyRounds++;
  if (request.kind === "split") askForReplan(plan, request.task);
  if (request.kind === "structure") {
    const task = { ...plainTask(oneLine(request.sentence, MAX_TITLE_CHARS)), description: request.sentence };
    revise(plan, `Added task ${idsOf(addTasks(plan, [task], "owner"))}, as it was written.`);
  }
}

function toTask({ settings }: Plan, { id, title, role, estimateMinutes, checks, ...given }: Proposed): NewTask {
  return {
    ...plainTask(oneLine(title, MAX_TITLE_CHARS)),
    id: id ?? undefined,
    description: given.description ?? "",
    priority: given.priority ?? DEFAULT_PRIORITY,
    dependsOn: given.dependsOn,
    requirements: given.requirements,
    role: role && knownRoles(settings).includes(role) ? role : undefined,
    estimateMs: estimateMinutes ? Math.ceil(estimateMinutes * 60_000) : undefined,
    gates: checks.map(
      (assertion, at): Gate => ({ kind: "agent-check", label: `check-${at + 1}`, required: true, assertion }),
    ),
    // Work that the planner adds to a filtered plan is meant to run.
    tags: [...settings.tags],
  };
}

/** The proposal less the tasks at these places, counted from 1, and less what refers to them. */
export function without(proposal: Proposal, places: number[]): Proposal {
  const dropped = new Set(places.map((place) => proposal.tasks[place - 1]?.id));
  const kept = proposal.tasks.filter((_, at) => !places.includes(at + 1));
  return {
    ...proposal,
    tasks: kept.map((task) => ({ ...task, dependsOn: task.dependsOn.filter((id) => !dropped.has(id)) })),
  };
}
