import { type Part, paragraphs, quote, quoteList, section, share } from "../prompts/parts.ts";
import type { Terms } from "../spec.ts";
import { fence, oneLine } from "../text.ts";
import type { Plan, Requirement } from "./plan.ts";
import { roleOf } from "./roles.ts";
import { isFinished, isOpen, type Merge, type Task } from "./task.ts";

type Context = NonNullable<Terms["context"]>;

const MAX_LISTED = 40;
const MAX_ASSERTIONS = 200;
const MAX_NOTES = 20;

const titleOf = ({ spec }: Task) => oneLine(`${spec.id}: ${spec.title}`, 200);
const withSummary = (task: Task) => `${titleOf(task)}${task.summary ? `\n    ${task.summary}` : ""}`;

/** A later change may rightly outdate one, so the verifier weighs them and they are no gates here. */
function assertionsSection(tasks: Task[]): string {
  const assertions = tasks.flatMap(({ spec }) =>
    spec.gates.flatMap((gate) => ("assertion" in gate ? `${spec.id}: ${gate.assertion}` : [])),
  );
  return section(
    "What was confirmed of those tasks",
    assertions.length > 0 &&
      "Each held when its task was verified. Reject the change if one is broken for no good reason.",
    quoteList(assertions, MAX_ASSERTIONS, (assertion) => oneLine(assertion, 500)),
  );
}

export function failureSection(reason: string, ...details: Part[]): string {
  return paragraphs(section("How an earlier try at this task failed", quote(reason, 2000)), ...details);
}

export function requirementsSection(requirements: Requirement[], title = "Requirements"): string {
  return section(
    title,
    quoteList(requirements, 500, ({ id, level, text }) => oneLine(`${id} (${level}): ${text}`, 4000)),
  );
}

/** What the owner has said and supplied besides the goal. */
export function ownerSections({ settings, progress }: Plan): string {
  const notes = progress.notes.slice(-MAX_NOTES);
  return paragraphs(
    section("The owner's notes on the plan", ...notes.map((note) => quote(note, share(32_000, notes.length, 32_000)))),
    section("The owner's context files", ...settings.context.map(({ path, text }) => fence(`# ${path}\n\n${text}`))),
  );
}

function overallGoal({ terms, settings }: Plan): string {
  return paragraphs(
    section(
      "The overall goal",
      "The goal above is one task of a plan. The whole plan has this goal, whose constraints hold for every task:",
      fence(terms.goal),
    ),
    requirementsSection(settings.requirements, "Requirements of the whole plan"),
  );
}

export function taskContext(plan: Plan, task: Task): Context {
  const { spec, diagnosis, note } = task;
  const { prompt } = roleOf(plan.settings, spec.role);
  const rank = (other: Task) =>
    spec.dependsOn.includes(other.spec.id) ? Number.MAX_SAFE_INTEGER : (other.mergedAs ?? 0);
  const finished = plan.tasks.filter(isFinished).sort((a, b) => rank(b) - rank(a));
  const upcoming = plan.tasks.filter((other) => other !== task && isOpen(other));
  const shared = paragraphs(
    overallGoal(plan),
    spec.requirements.length > 0 && `This task serves: ${spec.requirements.join(", ")}.`,
    section(
      "Upcoming tasks: not part of this work",
      upcoming.length > 0 && "Other agents will do these. Leave them undone.",
      quoteList(upcoming, MAX_LISTED, titleOf),
    ),
  );
  return {
    maker: paragraphs(
      section("Your role", prompt),
      shared,
      section(
        "Finished tasks",
        finished.length > 0 && "Their work is on your branch.",
        quoteList(finished, MAX_LISTED, withSummary),
      ),
      ownerSections(plan),
      note && section("The owner's note on this task", quote(note, 20_000)),
      diagnosis && paragraphs(diagnosis, "That try's commits are not on your branch."),
      "If the repository already does all that this task asks, commit nothing and say so. The verifier will check.",
    ),
    verifier: paragraphs(
      shared,
      "Judge this one task, within the overall constraints. An empty change is a claim that the task is not needed: " +
        "pass it only if you confirm that the repository already does all that the task asks.",
    ),
  };
}

export function mergeContext(plan: Plan, { conflicts }: Merge, merged: Task[]): Context {
  const others = section("Tasks that were merged meanwhile", quoteList(merged, MAX_LISTED, withSummary));
  const problem =
    conflicts.length > 0
      ? `These files conflict, and are committed as git left them:\n${quoteList(conflicts, 200, (path) => oneLine(path, 300))}`
      : "Git merged them cleanly, but the result fails a gate that each side passed alone.";
  return {
    maker: paragraphs(
      section(
        "Your work: resolve a merge",
        "The task above is done and was verified. Your branch ends in its merge with the work of other tasks.",
        problem,
        "Mend the merge so that both sides keep working, leave no conflict marker, and commit. Do nothing else.",
      ),
      others,
      overallGoal(plan),
      ownerSections(plan),
    ),
    verifier: paragraphs(
      "The task was verified alone, and then merged with other tasks' work. Reject the merge if either side's work " +
        "was lost, or they do not work together. The change is empty if the task needed none.",
      others,
      assertionsSection(merged),
      overallGoal(plan),
    ),
  };
}

export function finalContext({ tasks, settings }: Plan): Context {
  return {
    verifier: paragraphs(
      requirementsSection(settings.requirements),
      settings.requirements.length > 0 && "Reject the change if a `must` requirement is not met.",
      section(
        "The plan",
        "Several agents made this change, a task each. Judge the whole against the goal, and how the parts fit.",
        quoteList(tasks, 200, (task) => `${titleOf(task)} (${task.status})`),
      ),
      assertionsSection(tasks.filter(isFinished)),
    ),
  };
}
