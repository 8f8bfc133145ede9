import { messageOf } from "../domain/errors.ts";
import { commandText, type Terms } from "../domain/spec.ts";
import { readSummary } from "../infra/store/record.ts";
import { isUncollectable } from "./git/collect.ts";
import { loopRef, Mirror } from "./git/mirror.ts";
import { type Host, loopRedactor } from "./host.ts";
import { rescue } from "./moving.ts";
import { accept } from "./steps/accept.ts";
import { storeDiffs } from "./steps/diffs.ts";
import type { Repository } from "./workspace/repository.ts";
import type { Workspace, Workspaces } from "./workspace/workspace.ts";

/** How long a push that fails is tried again, and how long it may take in all. */
const PUSH = { patienceMs: 90_000, limitMs: 30 * 60_000 };
const HURRIED_PUSH = { patienceMs: 2000, limitMs: 15_000 };

/** Saves the work of a loop that is not about to need its boxes, and leaves none running. The maker's keeps its files. */
export async function rest(host: Host, workspaces: Workspaces, loopId: string): Promise<void> {
  const { store, queue } = host;
  const position = await store.loops.position(loopId);
  if (position.host !== queue) return;
  const terms = await store.loops.terms(loopId);
  // This process may never have opened the box: an earlier one that was killed leaves its containers running.
  if (position.makerBox) {
    const workspace = await workspaces.get(loopId, terms);
    await save(workspace);
    if (position.sha) void workspace.repository.pusher.push(position.sha);
  }
  await removeBoxes(host, workspaces, loopId, terms, position.makerBox);
}

/**
 * The end of a loop on this host: saves what the maker's box still holds, pushes what may be pushed, and removes
 * the boxes. If the work cannot be saved it throws, and the box stays. Returns what the owner must know.
 */
export async function release(host: Host, workspaces: Workspaces, loopId: string, hurry: boolean): Promise<string[]> {
  const { store } = host;
  const terms = await store.loops.terms(loopId);
  const { makerBox, sha } = await store.loops.position(loopId);
  const redactor = await loopRedactor(host, terms);
  const remarks: string[] = [];
  await store.ledger.settleReservations(loopId);

  // A host that never had the loop's commits has nothing to push, and would first have to wait for the remote.
  if (makerBox || (sha && (!hurry || (await hasCommits(host, loopId, terms))))) {
    const workspace = await workspaces.get(loopId, terms);
    const { repository, maker } = workspace;
    const { mirror, pusher } = repository;
    const { iteration } = await readSummary(store, loopId);
    const [last] = await store.iterations.range(loopId, iteration, iteration);

    // Nothing may join a commit that has been verified.
    if (last?.outcome !== "verified") {
      remarks.push(...(await save(workspace)));
      const { accepted } = await accept({ ...workspace, store, loopId, terms, redactor });
      if (last) await storeDiffs({ repository, store, loopId, n: last.n, redactor });
      if (last) await store.iterations.update(loopId, last.n, { sha: repository.tips.head });
      const { work, uncommitted } = repository.tips;
      if (!accepted)
        remarks.push(`Commits that the policy holds back were not pushed. They are ${work} in ${mirror.dir}.`);
      if (uncommitted) remarks.push(`Uncommitted work is saved as commit ${uncommitted} in ${mirror.dir}.`);
    }
    const { patienceMs, limitMs } = hurry ? HURRIED_PUSH : PUSH;
    const pushed = await pusher.settle(repository.tips.head, patienceMs, AbortSignal.timeout(limitMs));
    if (pushed.push === "held") {
      const why = last?.outcome === "verified" ? "nobody approved it" : "it is not verified";
      remarks.push(`Nothing was pushed, since ${why}. The work is ${repository.tips.head} in ${mirror.dir}.`);
    } else if (pushed.push !== "pushed") {
      remarks.push(
        unpushed(repository, terms, pushed.push === "failed" ? pushed.reason : "someone else has pushed to it"),
      );
    }
    await maker.discard();
    void mirror.collectGarbage();
  }
  await removeBoxes(host, workspaces, loopId, terms, null);
  return redactor.json(remarks);
}

async function hasCommits({ home, env }: Host, loopId: string, { repo }: Terms): Promise<boolean> {
  return (await (await Mirror.open(home, repo, env)).commitOf(loopRef(loopId, "head"))) !== null;
}

/** Returns what the owner must know. */
async function save({ maker }: Workspace): Promise<string[]> {
  try {
    const left = await maker.save();
    const lost = left && !left.uncommitted && left.changed.length + left.untracked.length > 0;
    return lost ? ["Uncommitted work could not be saved: it is too large, or git refuses it."] : [];
  } catch (error) {
    if (!isUncollectable(error)) throw error;
    return [`The maker's checkout could not be read: ${messageOf(error)}`];
  }
}

async function removeBoxes(host: Host, workspaces: Workspaces, loopId: string, terms: Terms, spared: string | null) {
  await workspaces.close(loopId);
  for (const left of await host.store.hosts.leftOn(host.queue)) {
    if (left.loopId === loopId) await rescue(host, loopId, left.box);
  }
  await host.kinds[terms.devbox.kind].destroyAll((id, boxId) => id === loopId && boxId !== spared);
}

function unpushed(repository: Repository, terms: Terms, reason: string): string {
  const push = [
    "git",
    "-C",
    repository.mirror.dir,
    "push",
    terms.repo,
    `${repository.tips.head}:refs/heads/${terms.branch}`,
  ];
  return `The branch could not be pushed (${reason}). Its commits are safe; push them with: ${commandText(push)}`;
}
