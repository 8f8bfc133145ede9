import { branchOf } from "../control/names.ts";
import { shortHash } from "../hash.ts";
import { type Gate, gateName, isCommandGate, type Terms } from "../spec.ts";
import { oneLine } from "../text.ts";
import { finalContext, mergeContext, taskContext } from "./context.ts";
import { withGates } from "./gates.ts";
import type { Judgement, Plan } from "./plan.ts";
import { roleOf } from "./roles.ts";
import { isFinished, type Merge, type Task, type Work } from "./task.ts";

type Target = Pick<Terms, "goal" | "gates">;

export function taskTarget({ terms }: Plan, { spec }: Task): Target {
  return { goal: `${spec.title}\n\n${spec.description}`.trim(), gates: withGates(terms.gates, spec.gates, spec.id) };
}

/** Equal for two loops that must meet the same goal and gates. */
export function targetOf({ goal, gates }: Target): string {
  return shortHash(
    goal,
    gates.map((gate) => Object.entries(gate).sort()),
  );
}

/** The task's gates, and the command gates of the tasks that were merged since it began. */
export function mergeGates(plan: Plan, task: Task): Gate[] {
  return mergedSince(plan, task).reduce(
    (gates, { spec }) => withGates(gates, spec.gates.filter(isCommandGate), spec.id),
    taskTarget(plan, task).gates,
  );
}

/**
 * The owner's final gates, and the command gates of every finished task. A later task may rightly outdate one of
 * those, so they are optional: the verifier and the pull request see one that no longer passes. The verifier cannot
 * see a held-out one, which therefore stays as it is.
 */
function finalGatesOf({ terms, settings, tasks }: Plan): Gate[] {
  const own = withGates(settings.finalGates ?? terms.gates, settings.gatesSteered ? terms.gates : [], "plan");
  const isOwn = (gate: Gate) => withGates(own, [gate], "").length === own.length;
  return tasks.filter(isFinished).reduce((gates, { spec }) => {
    const commands = spec.gates.filter(isCommandGate).filter((gate) => !isOwn(gate));
    return withGates(
      gates,
      commands.map((gate) => (gate.holdout ? gate : { ...gate, required: false })),
      spec.id,
    );
  }, own);
}

/** The gates that a merge must pass even when git makes it cleanly. The verifier's own approval is not among them. */
export function isCheck({ kind }: Gate): boolean {
  return kind !== "verifier-approves";
}

function mergedSince({ tasks }: Plan, { work }: Task): Task[] {
  return tasks.filter(({ mergedAs = 0 }) => mergedAs > (work?.mergesSeen ?? 0));
}

export function claimsOf({ terms }: Plan, { spec }: Task): string[] {
  return spec.claims ?? terms.claims ?? [];
}

export function taskWithLoop({ tasks }: Plan, loopId: string): Task | undefined {
  return tasks.find(({ work }) => work?.loop?.loopId === loopId);
}

/** What one of the plan's loops runs under. Null if the plan no longer wants it. */
export function termsOfLoop(plan: Plan, loopId: string): Terms | null {
  const { judgement } = plan.progress;
  const task = taskWithLoop(plan, loopId);
  const own = task?.work
    ? taskTerms(plan, task, task.work, loopId)
    : judgement?.loop?.loopId === loopId && finalTerms(plan, judgement);
  if (!own) return null;

  const { issue: _, startSha: __, claims: ___, ...inherited } = plan.terms;
  const terms = { ...inherited, adoptedSha: task?.work?.verified?.adoptedSha ?? plan.progress.adoptedSha, ...own };
  const heldOut = terms.gates.filter(isCommandGate).filter(({ holdout }) => holdout);
  return {
    ...terms,
    holdouts: Object.fromEntries(
      heldOut.map((gate) => [gateName(gate), plan.settings.holdouts[gate.holdout ?? ""] ?? ""]),
    ),
    parent: { kind: "plan", id: plan.id, task: task?.spec.id },
    ownerSha: plan.terms.baseSha,
    noPullRequest: true,
  };
}

function taskTerms(plan: Plan, task: Task, work: Work, loopId: string): Partial<Terms> {
  const { terms, settings } = plan;
  const baseSha = work.merge?.onto ?? work.baseSha;
  return {
    ...taskTarget(plan, task),
    name: oneLine(`${task.spec.id}: ${task.spec.title}`, 100),
    maker: roleOf(settings, task.spec.role).maker ?? terms.maker,
    base: baseSha === terms.baseSha ? terms.base : terms.branch,
    baseSha,
    branch: branchOf(loopId),
    ...(work.merge
      ? mergeTerms(plan, task, work.merge)
      : { context: taskContext(plan, task), claims: claimsOf(plan, task) }),
  };
}

/**
 * A clean merge is graded first, by a model only if it has assertions to rule on, and needs the resolver only if it
 * fails. Either way the resolver has one turn.
 */
function mergeTerms(plan: Plan, task: Task, merge: Merge): Partial<Terms> {
  const clean = merge.conflicts.length === 0;
  const gates = mergeGates(plan, task);
  const grading = gates.filter(isCheck).every(isCommandGate) ? "commands" : "all";
  return {
    name: oneLine(`Merge ${task.spec.id}: ${task.spec.title}`, 100),
    gates,
    context: mergeContext(plan, merge, mergedSince(plan, task)),
    branch: merge.branch,
    startSha: merge.sha,
    merging: task.work?.verified?.sha,
    gradeFirst: clean ? grading : undefined,
    budget: { ...plan.terms.budget, maxIterations: clean ? 2 : 1 },
  };
}

/** One grading of the whole change from the owner's base, so that its tamper list and flags are the whole change's. */
function finalTerms(plan: Plan, { sha }: Judgement): Partial<Terms> {
  const { terms } = plan;
  return {
    name: oneLine(`Final judgement: ${terms.name}`, 100),
    gates: finalGatesOf(plan),
    context: finalContext(plan),
    startSha: sha,
    gradeFirst: "all",
    budget: { ...terms.budget, maxIterations: 1 },
  };
}
