import { readBlocked } from "../../domain/answers/blocked.ts";
import type { Hold, IterationResult, Stepped } from "../../domain/control/steps.ts";
import { formatUsd } from "../../domain/money.ts";
import { RESUME_PROMPT } from "../../domain/prompts/brief.ts";
import { isCommandGate } from "../../domain/spec.ts";
import { formatDuration } from "../../domain/text.ts";
import { BoxDiedError } from "../devbox/box.ts";
import type { TurnEnd, TurnResult } from "../engines/turn-types.ts";
import { definitionsOf } from "../gates/pinning.ts";
import { baselineOf } from "../gates/reports.ts";
import { CheckoutError } from "../git/checkout.ts";
import { isRefusedPack } from "../git/mirror.ts";
import { agentTurn, holdAfter } from "./agent.ts";
import { askOwner } from "./blocked.ts";
import { dirtyTree } from "./dirt.ts";
import { describeChange, red } from "./findings.ts";
import { unresolvedPaths } from "./given-commit.ts";
import { reviewEnding } from "./hand-back.ts";
import { instructionsOf } from "./instructions.ts";
import { acceptOrStop } from "./policy.ts";
import type { Step } from "./step.ts";
import { type Ending, readTurn, type TurnState, writeTurn } from "./turn-state.ts";

/** Long enough for the agent to have started, so that the next grader does not compete with it. */
const WARM_AFTER_MS = 100;
/** A turn that has run this long is worth the start of a helper at its end. */
const REST_AFTER_MS = 5000;
/** Each fresh box is sent the whole branch, and git reads loose objects some 30 times slower than packed ones. */
const REPACK_EVERY_ITERATIONS = 25;
const MAX_DIRTY_PATHS = 1000;

/** The maker's turn, then its commits into the mirror and past the policy. Done means that there is a commit to grade. */
export async function make(step: Step): Promise<Stepped<null>> {
  const earlier = await readTurn(step);
  const ending = earlier?.ending ?? (await takeTurn(step, earlier));
  if ("hold" in ending) return ending;

  const stopped = await acceptOrStop(step);
  if (stopped && "hold" in stopped) return stopped;
  await describeChange(step);

  const { how } = ending;
  if (how.end === "over_budget") return { outcome: "halted", reason: `The maker was stopped: ${step.meter.reason}.` };
  if (stopped) return "outcome" in stopped ? stopped : ungraded(step, "forbidden-commits", stopped.reason);
  if (how.end === "crashed") return { outcome: "error", reason: `The maker failed: ${how.reason}` };
  if (ending.refused) return ungraded(step, "refused-commits", ending.refused);
  if (ending.blocked) return askOwner(step, ending.blocked);
  const [marked] = await unresolvedPaths(step);
  if (marked) return ungraded(step, "conflict-markers", `Conflict markers are left in ${marked}.`);
  // Untracked files alone may be what the gates leave behind, which only running them can tell.
  const litterPossible = step.terms.gates.some(isCommandGate) && ending.changed.length === 0;
  const said = `commit ${step.repository.tips.head.slice(0, 7)}, ${formatUsd(step.meter.iterationUsd)}`;
  const dirt = [...ending.changed, ...ending.untracked];
  return dirt.length > 0 && !litterPossible ? dirtyTree(step, dirt) : { done: null, said };
}

async function takeTurn(step: Step, earlier: TurnState | null): Promise<Ending | Hold> {
  const box = await step.maker.open(step);
  const sameBox = earlier?.boxId === box.id;
  const turn: TurnState = {
    state: "running",
    boxId: box.id,
    startedFrom: earlier?.startedFrom ?? step.repository.tips.head,
    conversation: sameBox ? earlier.conversation : null,
    elapsedMs: earlier?.elapsedMs ?? 0,
    reminders: earlier?.reminders,
  };
  await writeTurn(step, turn);

  const started = Date.now();
  const result: TurnResult =
    earlier?.state === "running" && !sameBox
      ? { end: "crashed", reason: "its box was lost along with its worker", answer: "", conversation: null }
      : await runMaker(step, turn);
  const progress = {
    conversation: result.conversation ?? turn.conversation,
    elapsedMs: turn.elapsedMs + Date.now() - started,
  };

  const ending = reviewEnding(step, turn, await collectAfter(step, result), result.answer);
  if (typeof ending === "string") {
    await step.emit({ type: "controller", message: `Handing the turn back: ${ending}` });
    return takeTurn(step, { ...turn, ...progress, state: "held", reminders: [...(turn.reminders ?? []), ending] });
  }
  const hold = await holdAfter(step, result);
  await writeTurn(
    step,
    hold ? { ...turn, ...progress, state: "held" } : { ...turn, ...progress, state: "ended", ending },
  );
  return hold ?? ending;
}

async function runMaker(step: Step, turn: TurnState): Promise<TurnResult> {
  const { store, loopId, n, terms } = step;
  const [box, { brief }] = await Promise.all([step.maker.open(step), store.iterations.get(loopId, n)]);
  if (n % REPACK_EVERY_ITERATIONS === 0) void step.repository.mirror.repack();
  const warming = setTimeout(() => prepareGrading(step), WARM_AFTER_MS);
  const resting = setTimeout(() => step.graders.rest(), REST_AFTER_MS);
  try {
    return await agentTurn(step, box, {
      prompt: turn.conversation ? (turn.reminders?.at(-1) ?? RESUME_PROMPT) : brief,
      resume: turn.conversation ?? undefined,
      instructions: await instructionsOf(step, box),
      wallClockMs: Math.max(terms.budget.wallClockMsPerIteration - turn.elapsedMs, 1),
      onConversation(conversation) {
        turn.conversation = conversation;
        return writeTurn(step, turn);
      },
    });
  } catch (error) {
    if (!(error instanceof BoxDiedError)) throw error;
    return { end: "crashed", reason: `its box died (${error.message})`, answer: "", conversation: null };
  } finally {
    clearTimeout(warming);
    clearTimeout(resting);
    if (!step.signal.aborted) step.graders.wake(firstToGrade(step));
  }
}

function firstToGrade({ terms }: Step) {
  return terms.gates.some(isCommandGate) ? "grader" : "verifier";
}

/** Work that grading would otherwise wait for. Its failures show when grading asks for the same again. */
function prepareGrading(step: Step): void {
  step.graders.warm(firstToGrade(step), step);
  definitionsOf(step)
    .then(({ sha }) => baselineOf(step, sha))
    .catch(() => {});
}

async function collectAfter(step: Step, { answer, conversation: _, ...how }: TurnResult): Promise<Ending> {
  const clean: Ending = {
    how,
    blocked: how.end === "finished" ? readBlocked(answer) : null,
    changed: [],
    untracked: [],
  };
  // Going over budget stops the loop, whatever else went wrong.
  const crashed = (reason: string): Ending =>
    how.end === "over_budget" || how.end === "crashed" ? clean : { ...clean, how: { end: "crashed", reason } };
  try {
    const collected = await step.maker.save(({ work }) => step.graders.expect(work));
    if (!collected) return crashed("its box is gone");
    if (how.end === "finished") {
      const { changed, untracked } = collected;
      return { ...clean, changed: changed.slice(0, MAX_DIRTY_PATHS), untracked: untracked.slice(0, MAX_DIRTY_PATHS) };
    }
    await reportCutShort(step, how);
    return clean;
  } catch (error) {
    if (error instanceof CheckoutError) {
      await step.maker.discard();
      return crashed(`it left its checkout unusable: ${error.message}`);
    }
    if (!isRefusedPack(error)) throw error;
    return { ...clean, refused: `Git refused your commits, so none was graded. Redo them.\n${error.message}` };
  }
}

/** An agent that is killed leaves edits half made. They are saved, and do not keep its commits from being graded. */
async function reportCutShort({ emit, terms: { budget } }: Step, { end }: TurnEnd): Promise<void> {
  const why = {
    timed_out: `ran for its ${formatDuration(budget.wallClockMsPerIteration)}`,
    stalled: `was silent for ${formatDuration(budget.silenceMs)}`,
  }[end as string];
  if (why) await emit({ type: "controller", message: `The maker ${why} and was stopped. Its commits are graded.` });
}

function ungraded(step: Step, name: string, reason: string): Promise<IterationResult> {
  return red(step, { reason, failing: [name], failures: { measure: "dirt", count: 1 }, texts: [reason], dirty: true });
}
