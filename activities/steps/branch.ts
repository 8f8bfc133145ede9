import type { Question } from "../../domain/control/steps.ts";
import { unlessAborted } from "../../domain/unless-aborted.ts";
import { GitError } from "../git/mirror.ts";
import { diffText } from "../git/trees.ts";
import { answers, ask, MAX_REQUEST_DIFF_BYTES } from "./questions.ts";
import type { Step } from "./step.ts";

/** Makes a commit the loop's own: in the mirror, in the record, and soon on the remote. */
export async function setHead(
  { repository, store, loopId }: Pick<Step, "repository" | "store" | "loopId">,
  sha: string,
) {
  if (sha !== repository.tips.head) await repository.move({ head: sha });
  await store.loops.setSha(loopId, sha);
  repository.pusher.pushSoon(sha);
}

export const COMMIT_LOST = "The commit was never pushed, and the worker that has it is gone.";

/** False after a move to another host that came before the push: what was found so far is about another commit. */
export async function holdsGradedCommit({ store, loopId, n, repository }: Step): Promise<boolean> {
  return (await store.iterations.sha(loopId, n)) === repository.tips.head;
}

/** Someone else has pushed to the loop's branch. Joins their commits to ours, or asks the owner if that cannot be done. */
export async function takeInOthersCommits(step: Step): Promise<Question | null> {
  const { repository, terms } = step;
  const { mirror, remote } = repository;
  const ours = repository.tips.head;
  const theirs = await remote.fetch(terms.branch, step.signal);
  const rewritten = await remote.wouldRestore(terms.branch, ours, theirs);
  if (!rewritten && (await mirror.isAncestor(theirs, ours))) {
    await unlessAborted(repository.pusher.push(ours), step.signal);
    return null;
  }

  const giveWay = (await answers(step, "branch-moved", "approve")).some(({ request }) => request.sha === theirs);
  const joined =
    giveWay || (await mirror.isAncestor(ours, theirs)) ? theirs : !rewritten && (await merge(step, ours, theirs));
  if (!joined) {
    const clash = rewritten ? "drops commits that the loop's work builds on" : "conflicts with the loop's work";
    return ask(step, {
      kind: "branch-moved",
      sha: theirs,
      summary: `Someone else pushed ${theirs.slice(0, 12)} to ${terms.branch}, and it ${clash}.`,
      diff: await diffText(mirror, ours, theirs, MAX_REQUEST_DIFF_BYTES),
      choices: {
        approve: "Carry on from their commit. The loop's unpushed commits are set aside in the mirror.",
        reject: "Stop the loop.",
      },
    });
  }
  await step.maker.discard();
  const kept = await repository.setAside({ head: joined, work: joined, uncommitted: null });
  await remote.noteTip(terms.branch, theirs);
  await setHead(step, joined);
  const message = `Took in ${theirs.slice(0, 12)}, which someone else pushed. What the maker had is kept as ${kept}.`;
  await step.emit({ type: "controller", message });
  return null;
}

/** Null on a conflict, and with a git too old to merge in a bare repository (before 2.38). */
async function merge({ repository: { mirror } }: Step, ours: string, theirs: string): Promise<string | null> {
  try {
    const tree = (await mirror.git(["merge-tree", "--write-tree", ours, theirs])).trim();
    return await mirror.commitTree(tree, [theirs, ours], "Merge what was pushed to the loop's branch");
  } catch (error) {
    if (error instanceof GitError) return null;
    throw error;
  }
}
