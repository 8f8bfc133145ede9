import type { LoopRecord } from "../../domain/record.ts";
import { createRedactor } from "../../domain/redact.ts";
import { parseRepoUrl } from "../../domain/repo-url.ts";
import { commandText } from "../../domain/spec.ts";
import { withoutCredentials } from "../../infra/origin.ts";
import type { Env } from "../../infra/paths.ts";
import { secretValues } from "../../infra/secrets.ts";
import { describePullRequest } from "./description.ts";
import { forgeOfRemote, NAME_THE_FORGE } from "./forges.ts";
import { closingLine } from "./issue.ts";
import { openPullRequest } from "./open.ts";

const LOW_RISK_LABEL = "pawl:low-risk";

interface PublishInput {
  /** Already redacted. Its last iteration is the verified one, and its branch has been pushed. */
  record: LoopRecord;
  /** Inert Markdown in place of the description's first paragraph, which says that the loop was verified. */
  lead?: string;
  unfinished?: boolean;
  lowRisk: boolean;
  env: Env;
  signal?: AbortSignal;
}

/** Safe to repeat, and never throws. Without a `url`, `message` says why and how to carry on by hand. */
export async function publish({
  record,
  lead,
  unfinished,
  lowRisk,
  env,
  signal,
}: PublishInput): Promise<{ url: string | null; message: string }> {
  const { branch, terms } = record;
  const last = record.iterations.at(-1);
  if (!last || last.fileCount === 0) {
    return { url: null, message: `Nothing differs from ${terms.base}, so there is no pull request to open.` };
  }
  const forge = await forgeOfRemote(terms.repo, env, signal);
  if (!forge) return { url: null, message: withoutForge(record) };

  const { pullRequest, issue, base } = terms;
  const closing = issue && closingLine(issue, forge, env);
  const proposal = {
    ...pullRequest,
    ...describePullRequest(record, last, closing, lead),
    labels: [...pullRequest.labels, ...(lowRisk ? [LOW_RISK_LABEL] : [])],
    author: record.id,
    head: branch,
    base,
    sha: last.sha,
    unfinished,
  };
  const opening = await openPullRequest(forge, proposal, signal);
  const { text: redacted } = createRedactor(secretValues(env));
  if (!opening.ok) {
    const byHand = `Open it by hand: ${forge.compareUrl(base, branch)}`;
    return { url: null, message: redacted(`No pull request was opened. ${opening.problem} ${byHand}`) };
  }
  const unclosed = closing && !opening.own ? [`Its description is not Pawl's, so add this to it: ${closing}`] : [];
  const message = [`Pull request: ${opening.url}`, ...opening.remarks, ...unclosed].join(" ");
  return { url: opening.url, message: redacted(message) };
}

function withoutForge({ branch, terms }: LoopRecord): string {
  const fetch = commandText(["git", "fetch", withoutCredentials(terms.repo), branch]);
  return (
    `The remote is on no forge that Pawl knows, so no pull request was opened. The work is on the branch ${branch}. ` +
    (parseRepoUrl(terms.repo) ? `${NAME_THE_FORGE} ` : "") +
    `Review it with: ${fetch} && git diff ${terms.baseSha} FETCH_HEAD`
  );
}
