import type { PullRequestOptions } from "../../domain/spec.ts";
import type { Forge, NewPull, Pull } from "./forge.ts";
import { type Tried, withRetries } from "./retry.ts";

/** The title and the body go out as they are: pass untrusted text through `inert.ts` first. */
export interface Proposal extends NewPull, PullRequestOptions {
  /** The id of the loop or plan that speaks. Only a body that it wrote is ever replaced. */
  author: string;
  /** The commit at `head`. */
  sha: string | null;
  /** Its work is unfinished, so it is a draft for as long as that lasts, whatever `draft` says. */
  unfinished?: boolean;
}

/** `remarks` and `problem` are sentences for the owner. `own` is false for someone else's pull request. */
type Opening = { ok: true; url: string; own: boolean; remarks: string[] } | { ok: false; problem: string };

// Marks come first in a text, where neither an agent's words nor a quoting reply can put one.
const REPORT_MARK = "<!-- pawl report -->";
const markOf = ({ author }: Pick<Proposal, "author">) => `<!-- pawl: ${author} -->`;
/** Says that Pawl made it a draft. It is on the first line, because a browser's edit changes the line ends. */
const UNFINISHED_MARK = "<!-- pawl: unfinished -->";
const isOwn = (pull: Pull, proposal: Proposal) => pull.body.startsWith(markOf(proposal));
const isUnfinished = (pull: Pull, by: Pick<Proposal, "author">) => pull.body.startsWith(markOf(by) + UNFINISHED_MARK);

/** Opens the branch's pull request or updates it. On someone else's, the body is a comment. Safe to repeat; never throws. */
export async function openPullRequest(forge: Forge, proposal: Proposal, signal?: AbortSignal): Promise<Opening> {
  const { site } = forge;
  if (!site.token) return { ok: false, problem: `The worker has no token for ${site.web}: set ${site.tokenFrom}.` };
  const { labels, reviewers, unfinished = false } = proposal;
  const draft = proposal.draft || unfinished;
  const bodyWith = (marked: boolean) => `${markOf(proposal)}${marked ? UNFINISHED_MARK : ""}\n\n${proposal.body}`;
  const remarks: string[] = [];

  const findOrCreate = async () => {
    const found = await find(forge, proposal);
    return {
      pull: found ?? (await create(forge, { ...proposal, body: bodyWith(unfinished), draft }, remarks)),
      existed: found !== undefined,
    };
  };
  const opened = await withRetries(site, findOrCreate, signal);
  if (!opened.ok) return opened;
  const { pull, existed } = opened.value;
  const own = !existed || isOwn(pull, proposal);
  if (!pull.open) return { ok: true, url: pull.url, own, remarks: ["It is already closed."] };

  const orRemark = async (failure: string, attempt: () => Promise<unknown>) => {
    const tried = await withRetries(site, attempt, signal);
    if (!tried.ok) remarks.push(`${failure}. ${tried.problem}`);
    return tried.ok;
  };
  if (!own) await orRemark("The report could not be added as a comment", () => report(forge, pull, proposal.body));
  else if (existed) {
    // Otherwise a draft, or its end, is a person's choice.
    const followsWork = pull.draft ? isUnfinished(pull, proposal) : unfinished;
    const isSet =
      !followsWork ||
      pull.draft === draft ||
      (await orRemark(`It could not be marked as ${draft ? "a draft" : "ready"}`, () => forge.setDraft(pull, draft)));
    const body = bodyWith(followsWork && (unfinished || !isSet));
    await orRemark("Its description could not be updated", () => forge.setBody(pull, body));
  }
  if (labels.length > 0) {
    await orRemark(`It could not be labelled ${labels.join(", ")}`, () => forge.addLabels(pull, labels));
  }
  // One at a time: a forge refuses the whole request over one name, such as that of the author.
  for (const name of reviewers) {
    await orRemark(`${name} could not be asked for a review`, () => forge.addReviewers(pull, [name]));
  }
  return { ok: true, url: pull.url, own, remarks };
}

/** Makes the author's own pull request a draft, if it is ready, until it is next opened with finished work. */
export function markUnfinished(
  forge: Forge,
  proposal: Pick<Proposal, "author" | "head">,
  signal: AbortSignal,
): Promise<Tried<void>> {
  const mark = markOf(proposal);
  const attempt = async () => {
    const pull = (await forge.pulls(proposal.head, "open")).find(({ body }) => body.startsWith(mark));
    if (!pull || pull.draft) return;
    const warning = `${mark}${UNFINISHED_MARK}\n\n**Pawl is adding to this. What follows is about an earlier commit.**`;
    if (!isUnfinished(pull, proposal)) await forge.setBody(pull, warning + pull.body.slice(mark.length));
    await forge.setDraft(pull, true);
  };
  return withRetries(forge.site, attempt, signal);
}

/** The branch's open pull request, or else our own that a person closed or merged at this very commit. */
async function find(forge: Forge, proposal: Proposal): Promise<Pull | undefined> {
  const pulls = await forge.pulls(proposal.head, "any");
  const open = pulls.filter((pull) => pull.open);
  return (
    open.find((pull) => isOwn(pull, proposal)) ??
    open.find((pull) => pull.base === proposal.base) ??
    open[0] ??
    pulls.find((pull) => isOwn(pull, proposal) && pull.sha === proposal.sha)
  );
}

async function create(forge: Forge, { head, base, title, body, draft }: NewPull, remarks: string[]): Promise<Pull> {
  try {
    return await forge.create({ head, base, title, body, draft });
  } catch (error) {
    if (!draft || !/draft pull requests are not supported/i.test(String(error))) throw error;
    const pull = await forge.create({ head, base, title, body, draft: false });
    remarks.push("It is not a draft, because the repository has no drafts.");
    return pull;
  }
}

async function report(forge: Forge, pull: Pull, text: string): Promise<void> {
  const earlier = (await forge.ownComments(pull)).find(({ body }) => body.startsWith(REPORT_MARK));
  await forge.comment(pull, `${REPORT_MARK}\n\n${text}`, earlier?.id);
}
