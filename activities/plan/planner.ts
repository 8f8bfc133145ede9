import * as z from "zod";
import type { Stepped } from "../../domain/control/steps.ts";
import { InputError } from "../../domain/errors.ts";
import type { JobResult } from "../../domain/plan/jobs.ts";
import type { Plan, PlannerRequest } from "../../domain/plan/plan.ts";
import { conditionPrompt, correctionPrompt, duplicatesPrompt, plannerPrompt } from "../../domain/plan/prompts.ts";
import { readProposal, readReport, without } from "../../domain/plan/proposals.ts";
import type { TaskSpec } from "../../domain/plan/task.ts";
import { oneLine, plural, tail } from "../../domain/text.ts";
import type { Box } from "../devbox/box.ts";
import type { Conversation } from "../engines/turn-types.ts";
import { agentTurn, holdAfter } from "../steps/agent.ts";
import type { Step } from "../steps/step.ts";
import { runCommand } from "../workspace/command.ts";

const CONDITION_TIMEOUT_MS = 10 * 60_000;

const duplicatesSchema = z.object({ duplicates: z.array(z.int()).max(100) });
const conditionSchema = z.object({ yes: z.boolean(), reason: z.string().nullish() });

/** Each job gets a box of the integration branch that is thrown away, so all that comes of a turn is its answer. */
function inFreshBox<Result>(step: Step, use: (box: Box) => Promise<Result>): Promise<Result> {
  return step.graders
    .with("replanner", step.repository.tips.head, step, use)
    .finally(() => Promise.all([step.graders.close(), step.store.ledger.settleReservations(step.loopId)]));
}

export function propose(step: Step, plan: Plan, request: PlannerRequest): Promise<Stepped<JobResult>> {
  return inFreshBox(step, async (box) => {
    const proposed = await consult(step, box, plannerPrompt(plan, request), (answer) =>
      readProposal(plan, request, answer),
    );
    if (!("done" in proposed)) return proposed;
    let proposal = proposed.done;
    if (request.kind === "evolve" && proposal.tasks.length > 0) {
      const checked = await consult(step, box, duplicatesPrompt(plan, proposal), (answer) =>
        readReport("report_duplicates", answer, duplicatesSchema),
      );
      if ("done" in checked) proposal = without(proposal, checked.done.duplicates);
      else
        await step.emit({ type: "controller", message: "The check for duplicates failed, so every proposal is kept." });
    }
    return { done: { proposal }, said: plural(proposal.tasks.length, "task") };
  });
}

export function checkCondition(step: Step, condition: NonNullable<TaskSpec["condition"]>): Promise<Stepped<JobResult>> {
  const ruling = (met: boolean, why: string) => ({
    done: { met, why: oneLine(why, 500) },
    said: met ? "met" : "not met",
  });
  return inFreshBox(step, async (box) => {
    if ("command" in condition) {
      const { signal, redactor } = step;
      const run = await runCommand(box, condition.command, { signal, redactor, timeoutMs: CONDITION_TIMEOUT_MS });
      const said = `the command ${run.failure}. ${tail(run.output, 300)}`;
      // A command that could not run has not said no.
      const unanswered = run.exitCode === null || run.exitCode === 126 || run.exitCode === 127;
      return unanswered ? { outcome: "error", reason: said } : ruling(run.failure === null, said);
    }
    const asked = await consult(step, box, conditionPrompt(condition.question), (answer) =>
      readReport("report_condition", answer, conditionSchema),
    );
    return "done" in asked ? ruling(asked.done.yes, asked.done.reason ?? "the model said no.") : asked;
  });
}

/** One turn, and a corrective one if `read` throws an InputError. */
async function consult<Value>(
  step: Step,
  box: Box,
  question: string,
  read: (answer: string) => Value,
): Promise<Stepped<Value>> {
  let resume: Conversation | undefined;
  let problem: string | undefined;
  for (let attempt = 0; attempt < 2; attempt++) {
    const prompt = step.redactor.text(problem ? correctionPrompt(problem) : question);
    const turn = await agentTurn(step, box, { prompt, resume, wallClockMs: step.terms.budget.wallClockMsPerIteration });
    const hold = await holdAfter(step, turn);
    if (hold) return hold;
    if (turn.end !== "finished") {
      const why =
        turn.end === "over_budget" ? step.meter.reason : "reason" in turn ? turn.reason : turn.end.replace("_", " ");
      return { outcome: "error", reason: `The planner failed: ${why}` };
    }
    try {
      return { done: read(turn.answer), said: "" };
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      problem = error.message;
    }
    resume = turn.conversation ?? undefined;
  }
  return { outcome: "error", reason: `The planner gave no valid answer: ${problem}` };
}
