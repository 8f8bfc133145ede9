import { applyVerdict, readVerdict } from "../../domain/answers/verdict.ts";
import { distinctFlags, eachKindFirst } from "../../domain/change/flags.ts";
import type { Hold, IterationResult } from "../../domain/control/steps.ts";
import { buildCorrection, buildVerifierPrompt } from "../../domain/prompts/verifier.ts";
import type { IterationRecord, Verdict } from "../../domain/record.ts";
import { gateName } from "../../domain/spec.ts";
import { oneLine, tail } from "../../domain/text.ts";
import type { Box } from "../devbox/box.ts";
import type { Conversation } from "../engines/turn-types.ts";
import { undoDisturbance } from "../gates/disturbance.ts";
import { pinnedCommit, verifierDefinitionsOf } from "../gates/pinning.ts";
import { inBox } from "../git/checkout.ts";
import { diffText } from "../git/trees.ts";
import { StageError } from "../workspace/stages.ts";
import { agentTurn, holdAfter } from "./agent.ts";
import { red } from "./findings.ts";
import type { Step } from "./step.ts";

export const MAX_PROMPT_DIFF_BYTES = 200_000;

// An index of our own, so that staging, committing or hiding an edit makes no difference.
const WATCH = "export GIT_INDEX_FILE=.git/pawl-watch; git add -u; git write-tree";
const START_WATCH = `cp -p .git/index .git/pawl-watch; ${WATCH}`;
const UNDO = `git reset -q "$1"; GIT_INDEX_FILE=.git/pawl-watch git read-tree -u --reset "$2"`;

/** Asks an agent that did not write the code. Only a valid verdict of `pass` verifies. */
export async function verify(step: Step): Promise<Hold | IterationResult> {
  const { store, loopId, n, terms, repository } = step;
  const iteration = await store.iterations.get(loopId, n);
  // A verdict that was paid for before an interruption stands.
  if (iteration.verdict) return conclude(step, iteration.verdict);
  const definitions = await verifierDefinitionsOf(step);
  const pinned = await pinnedCommit(step, definitions, repository.tips.head);
  const checkedOut = pinned?.sha ?? repository.tips.head;
  try {
    const ruling = await step.graders.with("verifier", checkedOut, step, async (box) => {
      const { guarded } = definitions;
      // `setup` has run the maker's code here, which could have rewritten the verifier's own script.
      const exposed = terms.devbox.setup && guarded.length > 0;
      const disturbed = exposed ? await undoDisturbance(box, await repository.tree(checkedOut), guarded) : [];
      const raised = step.redactor.json([...(pinned?.flags ?? []), ...disturbed]);
      const flags = distinctFlags([...iteration.flags, ...raised]);
      if (raised.length > 0) await store.iterations.update(loopId, n, { flags });
      return obtainVerdict(step, box, checkedOut, { ...iteration, flags });
    });
    if (!("verdict" in ruling)) return ruling;
    const { verdict } = ruling;
    await store.iterations.update(loopId, n, { verdict, gates: applyVerdict(terms.gates, iteration.gates, verdict) });
    return conclude(step, verdict);
  } catch (error) {
    if (!(error instanceof StageError)) throw error;
    const { output, lines } = error.result;
    const reason = `${error.message} on your commit:\n${tail(output, 3000)}`;
    return red(step, { reason, failing: ["setup"], failures: { measure: "lines", count: lines }, texts: [output] });
  }
}

async function obtainVerdict(
  step: Step,
  box: Box,
  checkedOut: string,
  iteration: IterationRecord,
): Promise<{ verdict: Verdict } | Hold | IterationResult> {
  const { terms, repository } = step;
  const sha = repository.tips.head;
  const [diff, tracked] = await Promise.all([
    diffText(repository.mirror, terms.baseSha, sha, MAX_PROMPT_DIFF_BYTES),
    inBox(box, START_WATCH),
  ]);
  const first = step.redactor.text(
    buildVerifierPrompt({ ...iteration, flags: eachKindFirst(iteration.flags), terms, sha, diff }),
  );
  const context = {
    gates: terms.gates,
    results: iteration.gates,
    prompt: first,
    quoted: (text: string) => standsInChange(step, text),
    lineCount: (path: string) => lineCount(step, path),
  };

  let resume: Conversation | undefined;
  let problem: string | undefined;
  for (let attempt = 0; attempt < 2; attempt++) {
    if (problem) await step.emit({ type: "controller", message: `Asking the verifier again: ${problem}` });
    const prompt = problem ? buildCorrection(problem) : first;
    const turn = await agentTurn(step, box, { prompt, resume, wallClockMs: terms.budget.wallClockMsPerIteration });
    const hold = await holdAfter(step, turn);
    if (hold) return hold;
    if (turn.end === "over_budget")
      return { outcome: "halted", reason: `The verifier was stopped: ${step.meter.reason}.` };
    if (turn.end !== "finished") {
      return {
        outcome: "error",
        reason: `The verifier failed: ${"reason" in turn ? turn.reason : turn.end.replace("_", " ")}`,
      };
    }

    if ((await inBox(box, WATCH)) === tracked) {
      const read = await readVerdict(turn.answer, context);
      if (read.ok) return { verdict: read.verdict };
      problem = read.problem;
    } else {
      await inBox(box, UNDO, { args: [checkedOut, tracked.trim()] });
      problem =
        "You changed tracked files, so your verdict was not about the commit. They are restored. Judge it as it is.";
    }
    resume = turn.conversation ?? undefined;
  }
  return { outcome: "error", reason: `The verifier gave no valid verdict: ${problem}` };
}

function conclude(step: Step, verdict: Verdict): IterationResult | Promise<IterationResult> {
  if (verdict.overall === "pass") return { outcome: "verified", reason: "The gates passed and the verifier approved." };
  const rulings = verdict.per_gate.filter(({ passed }) => !passed);
  const files = (verdict.per_file ?? []).filter(({ legitimate }) => !legitimate);
  const texts = [...rulings.map((ruling) => ruling.failing_reason ?? ""), ...files.map(({ reason }) => reason)];
  return red(step, {
    reason: `The verifier rejected the change: ${oneLine(texts.join(" "), 500)}`,
    failing: [...new Set(["verifier-approves", ...rulings.map(gateName)])],
    failures: { measure: "verifier", count: rulings.reduce((sum, { failures = 1 }) => sum + failures, files.length) },
    texts,
  });
}

/** Whether the maker wrote this text, in a file or a commit message, for a verifier to repeat. */
async function standsInChange({ repository, terms }: Step, text: string): Promise<boolean> {
  const sha = repository.tips.head;
  const essence = (some: string) => some.replace(/[^\p{L}\p{N}]+/gu, "");
  const wanted = essence(text);
  const { patches } = await repository.diff(terms.baseSha, sha);
  const added = patches.map(({ lines }) => lines.filter((line) => line.startsWith("+")).join(""));
  return [...added, ...(await repository.messages(sha))].some((one) => essence(one).includes(wanted));
}

/** A deleted file is part of the change too, so it may be cited as it was. */
async function lineCount({ repository, terms }: Step, path: string): Promise<number | null> {
  const content =
    (await (await repository.tree(repository.tips.head)).read(path)) ??
    (await (await repository.tree(terms.baseSha)).read(path));
  return content === null ? null : content.replace(/\n$/, "").split("\n").length;
}
