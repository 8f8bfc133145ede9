import { distinctFlags } from "../../domain/change/flags.ts";
import type { IterationResult, Stepped } from "../../domain/control/steps.ts";
import type { GateResult } from "../../domain/record.ts";
import { gateName } from "../../domain/spec.ts";
import { failedRequired, type Grade, grade } from "../gates/grade.ts";
import { dirtyTree, withoutLitter } from "./dirt.ts";
import { red } from "./findings.ts";
import type { Step } from "./step.ts";
import { readTurn } from "./turn-state.ts";

/** Gates that are still running by now take long enough to hide the start of the boxes that green needs. */
const WARM_AFTER_MS = 400;

/** The command gates. Done means that every required one passed; `overlap`, that boxes cannot disturb each other. */
export async function gates(step: Step): Promise<Stepped<{ overlap: boolean }>> {
  const { store, loopId, n, terms, graders } = step;
  const turn = await readTurn(step);
  const untracked = turn?.ending?.untracked ?? [];
  const suffice = turn?.skipped && terms.gradeFirst === "commands" && step.repository.tips.head === terms.startSha;
  let dirt = untracked;
  const announce = ({ passed, required, reason, durationMs, ...gate }: GateResult) =>
    step.emit({ type: "gate", gate: gateName(gate), passed, required, reason, durationMs });

  const warming = setTimeout(() => {
    if (suffice) return;
    graders.warm("verifier", step);
    graders.warm("grader", step);
  }, WARM_AFTER_MS);
  const graded = await grade(
    step,
    step.repository.tips.head,
    untracked.length > 0 ? { onLitter: (litter) => (dirt = withoutLitter(untracked, litter)) } : { onResult: announce },
  ).finally(() => clearTimeout(warming));
  if (dirt.length > 0) return dirtyTree(step, dirt);
  if (untracked.length > 0) for (const result of graded.results) await announce(result);

  const { flags } = await store.iterations.get(loopId, n);
  await store.iterations.update(loopId, n, {
    gates: graded.results,
    flags: distinctFlags([...flags, ...graded.flags]),
  });
  if (failedRequired(graded.results).length > 0) return redGates(step, graded, "Failed");
  if (suffice) return { outcome: "verified", reason: "The command gates passed on the commit as it was given." };

  // Without a network of its own, a gate's server or database could be in the verifier's way.
  return { done: { overlap: terms.devbox.kind === "docker" && !terms.devbox.network }, said: summaryOf(graded) };
}

/** The command gates once more, in another fresh grader, so that one lucky run cannot verify a change. */
export async function recheck(step: Step): Promise<Stepped<null>> {
  const graded = await grade(step, step.repository.tips.head);
  await step.store.iterations.update(step.loopId, step.n, { recheck: graded.results });
  if (failedRequired(graded.results).length === 0) return { done: null, said: summaryOf(graded) };
  return redGates(step, graded, "Passed once, then failed when run again");
}

function summaryOf({ results }: Grade): string {
  return results.map((result) => `${gateName(result)} ${result.passed ? "passed" : "failed"}`).join(", ") || "none";
}

function redGates(step: Step, { results, failingLines }: Grade, what: string): Promise<IterationResult> {
  const failed = failedRequired(results);
  const failing = failed.map(gateName);
  const reported = failed.reduce((sum, { reportFailures }) => sum + (reportFailures ?? 0), 0);
  return red(step, {
    reason: `${what}: ${failing.join(", ")}.`,
    failing,
    failures: reported > 0 ? { measure: "report", count: reported } : { measure: "lines", count: failingLines },
    texts: failed.map(({ output }) => output),
  });
}
