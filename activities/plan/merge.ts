import { text } from "node:stream/consumers";
import { branchOf } from "../../domain/control/names.ts";
import type { Stepped } from "../../domain/control/steps.ts";
import type { JobResult } from "../../domain/plan/jobs.ts";
import type { Plan } from "../../domain/plan/plan.ts";
import type { Task } from "../../domain/plan/task.ts";
import { isCheck, mergeGates } from "../../domain/plan/terms.ts";
import { oneLine } from "../../domain/text.ts";
import { GitError, type Mirror } from "../git/mirror.ts";
import { setHead, takeInOthersCommits } from "../steps/branch.ts";
import type { Step } from "../steps/step.ts";
import { unpublish } from "./publish.ts";

const PUSH_PATIENCE_MS = 60_000;
const MAX_NAMED_CONFLICTS = 200;

/**
 * Moves the integration branch to a commit that holds the task's, if the gates have passed on those very files.
 * Otherwise it prepares the merge, for a loop to grade or resolve.
 */
export async function merge(step: Step, plan: Plan, task: Task, sha: string): Promise<Stepped<JobResult>> {
  const { repository, signal } = step;
  const { mirror, remote, pusher } = repository;
  const question = (await pusher.hasMoved(repository.tips.head, signal)) ? await takeInOthersCommits(step) : null;
  if (question) return { hold: "decision", question };

  const { head } = repository.tips;
  const branch = branchOf(task.loopId ?? "");
  const earlier = task.work?.merge;
  const message = `Merge task ${oneLine(`${task.spec.id}: ${task.spec.title}`, 100)}`;
  const accept = async (commit: string) => {
    if (commit !== head) await unpublish(step);
    await repository.move({ head: commit, work: commit });
    await setHead(step, commit);
    // Tasks on other workers start from the remote. The merge's own branch has served its purpose.
    await Promise.all([
      pusher.settle(commit, PUSH_PATIENCE_MS, signal),
      earlier && remote.push("", earlier.branch, signal).catch(() => {}),
    ]);
    return { done: { head: commit, merged: sha }, said: `accepted as ${commit.slice(0, 7)}` };
  };

  await obtain(step, sha, branch);
  // A task that changed nothing passed its own gates before the branch moved, so they must run again.
  const outdated = sha === task.work?.baseSha && task.spec.gates.some(isCheck);
  if (!outdated && (await mirror.isAncestor(sha, head))) return accept(head);
  if (await mirror.isAncestor(head, sha)) return accept(sha);
  if (earlier?.passed && earlier.onto === head) {
    const { passed } = earlier;
    await obtain(step, passed, earlier.branch);
    // One merge commit with the resolved files, so that no commit of the branch holds conflict markers.
    return accept(passed === earlier.sha ? passed : await mirror.commitTree(`${passed}^{tree}`, [head, sha], message));
  }

  const { tree, conflicts } = await mergeTrees(mirror, head, sha);
  const merged = await mirror.commitTree(tree, [head, sha], message);
  if (conflicts.length === 0 && !mergeGates(plan, task).some(isCheck)) return accept(merged);
  const prepared = { onto: head, sha: merged, branch: `${branch}-merge-${merged.slice(0, 7)}`, conflicts };
  // On this worker the mirror is enough, and the loop pushes it again.
  await remote.push(merged, prepared.branch, signal).catch(() => signal.throwIfAborted());
  return { done: { head, merged: sha, prepared }, said: conflicts.length > 0 ? "conflicts" : "to be graded" };
}

/** The loop that made the commit may have run on another worker. */
async function obtain({ repository: { mirror, remote }, signal }: Step, sha: string, branch: string): Promise<void> {
  if (await mirror.commitOf(sha)) return;
  await remote.fetch(branch, signal);
  if (!(await mirror.commitOf(sha))) throw new GitError(`${branch} does not hold the verified commit ${sha}.`);
}

/** Conflicts are left in the tree as git marks them. Git exits 1 for them, and still prints the tree. */
async function mergeTrees(mirror: Mirror, ours: string, theirs: string) {
  const { child, exited } = mirror.start([
    "merge-tree",
    "--write-tree",
    "--name-only",
    "--no-messages",
    "-z",
    ours,
    theirs,
  ]);
  child.stdin.end();
  const [printed, failure] = await Promise.all([text(child.stdout), exited.catch((error: Error) => error)]);
  const [tree = "", ...paths] = printed.split("\0").filter(Boolean);
  if (!/^[0-9a-f]{40,}$/.test(tree)) throw new GitError(`${failure?.message} (merging needs git 2.38 or later)`);
  return { tree, conflicts: failure && paths.length === 0 ? ["."] : paths.slice(0, MAX_NAMED_CONFLICTS) };
}
