import { branchOf } from "../../domain/control/names.ts";
import type { Question } from "../../domain/control/steps.ts";
import { shortHash } from "../../domain/hash.ts";
import type { DecisionRequest } from "../../domain/record.ts";
import { pushesUnasked } from "../../domain/standing/limits.ts";
import { clip } from "../../domain/text.ts";
import type { Step } from "./step.ts";

export const MAX_REQUEST_DIFF_BYTES = 200_000;
const MAX_SUMMARY_CHARS = 4000;

type Request = Pick<DecisionRequest, "kind" | "summary" | "choices"> &
  Partial<Pick<DecisionRequest, "hits" | "diff" | "sha">>;

/** Puts a question in the inbox. If the step has run before and asked it already, that is the question. */
export async function ask(step: Step, request: Request): Promise<Question> {
  const { store, loopId, n } = step;
  const answered = (await store.decisions.all(loopId)).filter(({ decision }) => decision !== null).length;
  // With the loop in it, an answer sent to a plan cannot land on another of its tasks.
  const id = `${n}-${request.kind}-${shortHash(loopId, answered, request.sha).slice(0, 8)}`;
  const summary = clip(step.redactor.text(request.summary), MAX_SUMMARY_CHARS);
  await store.decisions.ask(loopId, step.redactor.json({ hits: [], diff: "", sha: null, ...request, summary, id, n }));
  return { requestId: id, summary, rejectStops: ["credential", "branch-moved", "push"].includes(request.kind) };
}

/** The owner's answers of one kind, oldest first. */
export async function answers(
  step: Pick<Step, "store" | "loopId">,
  kind: DecisionRequest["kind"],
  decision: "approve" | "reject",
) {
  const all = await step.store.decisions.all(step.loopId);
  return all.filter((asked) => asked.request.kind === kind && asked.decision === decision);
}

/**
 * A standing loop's file counts as it is now, so that leave to push can be taken back from loops that have started.
 * Once the owner has been asked, only their answer counts. No person handed its loops a branch, so any but a loop's own
 * takes only a verified commit.
 */
export async function mayPush(step: Pick<Step, "store" | "loopId" | "terms">, sha: string): Promise<boolean> {
  const { store, loopId } = step;
  const { askBeforePush, parent, branch } = step.terms;
  if (parent?.kind !== "standing") return !askBeforePush;
  const asked = (await store.decisions.all(loopId)).filter(({ request }) => request.kind === "push");
  if (askBeforePush || asked.length > 0) {
    return asked.some(({ request, decision }) => request.sha === sha && decision === "approve");
  }
  if (branch !== branchOf(loopId) && !(await store.standing.commits(loopId, "verified")).includes(sha)) return false;
  const standing = await store.standing.setup(parent.id);
  return standing !== null && pushesUnasked(standing.rules, loopId, branch);
}
