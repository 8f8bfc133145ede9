import { isLowRisk } from "../../domain/change/policy.ts";
import type { Stepped } from "../../domain/control/steps.ts";
import { unlessAborted } from "../../domain/unless-aborted.ts";
import { readRecord } from "../../infra/store/record.ts";
import { MAX_LISTED_ITERATIONS } from "../forge/description.ts";
import { forgeFor } from "../forge/forges.ts";
import { publish as openPullRequest } from "../forge/publish.ts";
import { diffText } from "../git/trees.ts";
import { COMMIT_LOST, holdsGradedCommit } from "./branch.ts";
import { ask, MAX_REQUEST_DIFF_BYTES } from "./questions.ts";
import type { Step } from "./step.ts";

/** A remote that is down for a minute or two must not cost a verified change its pull request. */
export const PUSH_PATIENCE_MS = 3 * 60_000;

/** `moved`: the branch holds commits that were not graded, so no pull request may vouch for it. */
type Published = "published" | "failed" | "moved";

export async function publish(step: Step): Promise<Stepped<Published>> {
  const { repository, terms, store, loopId, signal, host } = step;
  if (terms.noPullRequest) return { done: "published", said: "The change is verified." };
  const { pusher } = repository;
  if (!(await holdsGradedCommit(step))) return { done: "moved", said: COMMIT_LOST };
  const sha = repository.tips.head;
  const { patches } = await repository.diff(terms.baseSha, sha);
  if (patches.length === 0) return { done: "published", said: "The change is empty, so there is no pull request." };

  const [pushed] = await Promise.all([pusher.confirm(sha, PUSH_PATIENCE_MS, signal), noteRewrittenBase(step)]);
  signal.throwIfAborted();
  if (pushed.push === "held") return { hold: "decision", question: await askToPush(step, sha) };
  const retry = `\`pawl publish ${loopId}\` tries again.`;
  if (pushed.push === "failed")
    return { done: "failed", said: `No pull request was opened, because ${pushed.reason}\n${retry}` };
  if (pushed.push === "moved")
    return { done: "moved", said: "Someone else has pushed to the branch since it was verified." };

  const paths = patches.map(({ path }) => path);
  const record = step.redactor.json(await readRecord(store, loopId, MAX_LISTED_ITERATIONS));
  const { url, message } = await openPullRequest({
    record,
    lowRisk: isLowRisk(paths, terms.policy.lowRisk),
    env: host.env,
    signal,
  });
  if (url) await store.loops.setPullRequest(loopId, url);
  else signal.throwIfAborted();
  const failed = !url && forgeFor(terms.repo, host.env);
  return failed ? { done: "failed", said: `${message}\n${retry}` } : { done: "published", said: message };
}

/** If the base was force-pushed, the pull request would bring back what was dropped from it, and must say so. */
async function noteRewrittenBase({ repository: { remote, mirror }, terms: { base, baseSha }, emit, signal }: Step) {
  const isKept = async () =>
    (await remote.lookUp(base)).sha === baseSha || mirror.isAncestor(baseSha, await remote.fetch(base));
  // A remote that cannot be read is reported by the push.
  if (await unlessAborted(isKept(), signal).catch(() => true)) return;
  const message = `${base} was rewritten while the loop ran. This branch still holds the commits that were dropped from it.`;
  await emit({ type: "notice", message }, "base-rewritten");
}

async function askToPush(step: Step, sha: string) {
  const { branch, baseSha, startSha = baseSha } = step.terms;
  return ask(step, {
    kind: "push",
    sha,
    summary: `Commit ${sha.slice(0, 12)} is verified, and needs approval before it is pushed to ${branch}.`,
    diff: await diffText(step.repository.mirror, startSha, sha, MAX_REQUEST_DIFF_BYTES),
    choices: {
      approve: "Push it, and open or update its pull request.",
      reject: "Stop the loop, and push nothing. Its item is left alone until it changes.",
    },
  });
}
