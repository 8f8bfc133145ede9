import type { StepInput, Stepped } from "../../domain/control/steps.ts";
import { type Job, type JobResult, taskOfJob } from "../../domain/plan/jobs.ts";
import type { Step } from "../steps/step.ts";
import { merge } from "./merge.ts";
import { checkCondition, propose } from "./planner.ts";
import { publishPlan } from "./publish.ts";

type JobInput = StepInput & { job: Job };

const OVERTAKEN = { hold: "interrupted" } as const;

/** One of a plan's own jobs, as a step of the plan's row. It may run again after any hold. */
export async function runJob(step: Step, { job }: JobInput): Promise<Stepped<JobResult>> {
  const plan = await step.store.plans.get(step.loopId);
  if (!plan) throw new Error(`There is no plan ${step.loopId}.`);
  if (job.job === "planner") return propose(step, plan, job.request);
  if (job.job === "publish") return publishPlan(step, plan);

  // An edit may have come between the decision and this step.
  const task = taskOfJob(plan, job);
  if (job.job === "condition") return task?.spec.condition ? checkCondition(step, task.spec.condition) : OVERTAKEN;
  return task?.work?.verified ? merge(step, plan, task, task.work.verified.sha) : OVERTAKEN;
}
