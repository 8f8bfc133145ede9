import { closingAnother } from "../../domain/change/closing.ts";
import { checkPolicy } from "../../domain/change/policy.ts";
import type { PolicyHit } from "../../domain/record.ts";
import { codeSpan } from "../../domain/text.ts";
import { findSecret, readMessages } from "../git/commits.ts";
import { setHead } from "./branch.ts";
import { answers } from "./questions.ts";
import type { Step } from "./step.ts";

export const REWRITE_MESSAGE = "Carry on from a rewritten history";

/** `forbidden` names what the commits hold that no approval can let through. */
type Acceptance = { accepted: true } | { accepted: false; forbidden: string } | { accepted: false; hits: PolicyHit[] };

type Accepting = Pick<Step, "repository" | "maker" | "store" | "loopId" | "terms" | "redactor">;

/** The only way from the maker's commits to the remote. Every commit to be pushed is checked, not just their sum. */
export async function accept(step: Accepting): Promise<Acceptance> {
  const { repository, terms } = step;
  const { mirror } = repository;
  const { head, work, uncommitted } = repository.tips;
  const [made, secretIn, { patches }] = await Promise.all([
    repository.commits(head, work),
    findSecret(mirror, head, work, step.redactor),
    repository.diff(terms.baseSha, work),
  ]);
  if (secretIn) return { accepted: false, forbidden: `a secret, in ${secretIn}` };
  const closing = terms.issue && closingAnother(await readMessages(mirror, head, work), terms.issue, terms.repo);
  if (closing) return { accepted: false, forbidden: `a message that closes another issue: ${codeSpan(closing, 200)}` };

  // Pushed commits are never overwritten. After an amend, a rebase or a reset, one more commit joins the two histories.
  const rewritten = work !== head && !made.some(({ parents }) => parents.includes(head));
  const parents = made.length > 0 ? [head, work] : [head];
  const sha = rewritten ? await mirror.commitTree(`${work}^{tree}`, parents, REWRITE_MESSAGE) : work;
  const commits = rewritten ? await repository.commits(head, sha) : made;

  if (commits.length > 0) {
    const hits = checkPolicy({
      touched: commits.flatMap(({ touched }) => touched),
      fileCount: patches.length,
      policy: terms.policy,
      approved: (await answers(step, "policy", "approve")).flatMap(({ request }) => request.hits),
    });
    if (hits.length > 0) return { accepted: false, hits };
  }

  if (rewritten) {
    await step.maker.discard();
    await repository.move({ work: sha, uncommitted: uncommitted && (await uncommittedOn(step, sha, uncommitted)) });
  }
  await setHead(step, sha);
  return { accepted: true };
}

/** The files of `commit`, as uncommitted work on top of `parent`. */
export function uncommittedOn({ repository }: Accepting, parent: string, commit: string): Promise<string> {
  return repository.mirror.commitTree(`${commit}^{tree}`, [parent], "Uncommitted work");
}
