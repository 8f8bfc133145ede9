import { isLowRisk } from "../../domain/change/policy.ts";
import type { Stepped } from "../../domain/control/steps.ts";
import { formatUsd } from "../../domain/money.ts";
import { type JobResult, shortfalls } from "../../domain/plan/jobs.ts";
import type { Plan } from "../../domain/plan/plan.ts";
import { isMissing, type Task } from "../../domain/plan/task.ts";
import { bullets, paragraphs, section } from "../../domain/prompts/parts.ts";
import type { LoopRecord } from "../../domain/record.ts";
import { plural } from "../../domain/text.ts";
import { readRecord, readSummary } from "../../infra/store/record.ts";
import { forgeOfRemote } from "../forge/forges.ts";
import { inertSpan } from "../forge/inert.ts";
import { markUnfinished } from "../forge/open.ts";
import { publish } from "../forge/publish.ts";
import { takeInOthersCommits } from "../steps/branch.ts";
import { PUSH_PATIENCE_MS } from "../steps/publish.ts";
import type { Step } from "../steps/step.ts";

/** For each of the two lists, which leaves most of a description to the gates, the flags and the tamper list. */
const MAX_LIST_BYTES = 12_000;

/** Opens the plan's one pull request. `published` is null when the branch is no longer what was judged. */
export async function publishPlan(step: Step, plan: Plan): Promise<Stepped<JobResult>> {
  const { repository, store, signal, terms } = step;
  const { head } = repository.tips;
  const { judgement } = plan.progress;
  const end = (published: string | null) => ({
    done: { head: repository.tips.head, published },
    said: published ?? "moved",
  });
  if ((judgement?.sha ?? terms.baseSha) !== head) return end(null);
  const { patches } = await repository.diff(terms.baseSha, head);
  if (!judgement?.verdict || patches.length === 0) return end("The change is empty, so there is no pull request.");

  const pushed = await repository.pusher.confirm(head, PUSH_PATIENCE_MS, signal);
  signal.throwIfAborted();
  if (pushed.push === "failed") {
    return end(`No pull request was opened, because ${pushed.reason}\n\`pawl publish ${plan.id}\` tries again.`);
  }
  if (pushed.push === "moved") {
    const question = await takeInOthersCommits(step);
    return question ? { hold: "decision", question } : end(null);
  }

  const [own, judged] = await Promise.all([readRecord(store, plan.id), readRecord(store, judgement.verdict.loopId)]);
  const problems = shortfalls(plan);
  const complete = problems.length === 0;
  const record: LoopRecord = {
    ...own,
    iterations: judged.iterations.map((iteration) => ({ ...iteration, sha: head, fileCount: patches.length })),
    terms: {
      ...terms,
      gates: judged.terms.gates,
      // Merging unfinished work must not close the issue.
      issue: complete ? terms.issue : undefined,
    },
  };
  const paths = patches.map(({ path }) => path);
  const { url, message } = await publish({
    record: step.redactor.json(record),
    lead: step.redactor.text(describePlan(plan, own.costUsd, head, problems)),
    unfinished: !complete,
    lowRisk: complete && isLowRisk(paths, terms.policy.lowRisk),
    env: step.host.env,
    signal,
  });
  if (url) await store.loops.setPullRequest(plan.id, url);
  else signal.throwIfAborted();
  return end(message);
}

/** Before the branch of a plan that was published moves on: no ready pull request may hold work that is not judged. */
export async function unpublish({ store, loopId, terms, host, signal, emit }: Step): Promise<void> {
  const { pullRequestUrl } = await readSummary(store, loopId);
  const forge = pullRequestUrl && (await forgeOfRemote(terms.repo, host.env, signal));
  const marked = forge && (await markUnfinished(forge, { author: loopId, head: terms.branch }, signal));
  signal.throwIfAborted();
  if (!marked || marked.ok) return;
  await emit(
    { type: "controller", message: `${pullRequestUrl} could not be made a draft. ${marked.problem}` },
    "undrafted",
  );
}

function describePlan({ tasks }: Plan, costUsd: number, head: string, problems: string[]): string {
  const done = tasks.filter(({ status }) => status === "done");
  const commit = inertSpan(head, 100);
  return paragraphs(
    `${problems.length === 0 ? `Pawl verified ${commit} as a whole.` : `**This is unfinished: ${commit} is not verified.**`} ` +
      `${done.length} of ${plural(tasks.length, "task")} are done, each gated and verified on its own, at a cost of ` +
      `${formatUsd(costUsd)}. Pawl never merges: that is your call.`,
    section(
      "What is missing",
      bullets(...problems.map((problem) => inertSpan(problem, 1000))),
      listOf(tasks.filter(isMissing)),
    ),
    section("Tasks", listOf(tasks.filter((task) => !isMissing(task)))),
  );
}

function listOf(tasks: Task[]): string {
  let bytes = 0;
  const lines = tasks
    .map(
      ({ spec, status, reason }) =>
        `${inertSpan(`${spec.id}: ${spec.title}`, 150)} ${status}${reason ? `: ${inertSpan(reason, 300)}` : ""}`,
    )
    .filter((line) => {
      bytes += Buffer.byteLength(line) + 3;
      return bytes <= MAX_LIST_BYTES;
    });
  return bullets(
    ...lines,
    tasks.length > lines.length && `**And ${tasks.length - lines.length} more, in the record.**`,
  );
}
