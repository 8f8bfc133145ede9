import { shortHash } from "../../domain/hash.ts";
import { MAX_ITEM_GOAL_CHARS } from "../../domain/standing/findings.ts";
import type { Finding, Quiet, Sighting } from "../../domain/standing/record.ts";
import { clip, oneLine } from "../../domain/text.ts";
import type { Check, ReviewComment, Watch } from "../forge/watch.ts";

const MAX_COMMENTS = 10;
const MAX_COMMENT_CHARS = 3000;
export const BASE_KEY = "base/checks";

/** The verified loop of a red base. */
export interface Fix {
  /** Of the item that it was for. */
  version: string;
  sha: string;
  /** Null if it found nothing to change. */
  pull: number | null;
}

const goalOf = (...lines: string[]) => clip(lines.join("\n"), MAX_ITEM_GOAL_CHARS);
const isRed = ({ state }: Check) => state === "red";
const isFine = ({ state }: Check) => state === "fine";

function toMend(what: string, checks: Check[]): string {
  const failures = checks.filter(isRed).map(({ name, detail }) => `- ${oneLine(`${name}: ${detail}`, 1000)}`);
  return goalOf(`Make the checks of ${what} pass. These fail:`, ...failures.slice(0, 20));
}

function quiet(key: string, version: string, checks: Check[]): Quiet {
  return { key, version, quiet: checks.length > 0 && checks.every(isFine) ? "fine" : "pending" };
}

/**
 * Two items a pull request: its red checks, and what its writers' reviews have asked for `since`. `known` has the
 * version of each item so far.
 */
export async function pullRequestItems(watch: Watch, since: number, known: Map<string, string>): Promise<Sighting[]> {
  const items: Sighting[] = [];
  const writers = new Map<string, boolean>();
  // Forges count in whole seconds.
  const isNew = (at: number) => at >= since - (since % 1000);

  async function askedOf(number: number): Promise<ReviewComment[]> {
    const comments = (await watch.reviewComments(number)).filter(({ at }) => isNew(at));
    for (const { authorId } of comments) {
      if (!writers.has(authorId)) writers.set(authorId, await watch.mayWrite(authorId));
    }
    return comments.filter(({ authorId }) => writers.get(authorId)).sort((one, other) => one.at - other.at);
  }

  for (const { number, title, sha, updatedAt, ...place } of await watch.openPulls()) {
    const name = `pull request ${number}, "${oneLine(title, 200)}"`;
    const checks = await watch.checks(sha);
    const key = `pull/${number}/checks`;
    items.push(
      checks.some(isRed)
        ? { key, version: sha, redAt: sha, goal: toMend(name, checks), ...place }
        : quiet(key, sha, checks),
    );
    const asked = isNew(updatedAt) ? await askedOf(number) : [];
    items.push(...reviewItem(`pull/${number}/review`, name, asked, known).map((item) => ({ ...item, ...place })));
  }
  return items;
}

function reviewItem(key: string, name: string, asked: ReviewComment[], known: Map<string, string>): Finding[] {
  const latest = asked.at(-1);
  if (!latest) return [];
  const before = known.get(key) ?? "";
  // An earlier comment is no news when the latest has been resolved or deleted.
  const version =
    latest.at < Number.parseInt(before, 10) ? before : `${latest.at} ${shortHash(latest.author, latest.body)}`;
  const comments = asked
    .slice(-MAX_COMMENTS)
    .map(({ author, path, body }) => `\n${author}${path ? ` on ${path}` : ""}:\n${clip(body, MAX_COMMENT_CHARS)}`);
  const goal = goalOf(`Address the review of ${name}. Earlier comments may be dealt with already.`, ...comments);
  return [{ key, version, goal }];
}

/** Its version is the set of red checks, so that more commits on a base that stays red open no second pull request. */
export async function baseItem(
  watch: Watch,
  base: { name: string; head(): Promise<string> },
  fix: Fix | null,
): Promise<Sighting> {
  // Before the base is read, so that a fix that counts as merged is in the commit whose checks are read.
  const awaitsMerge = fix?.pull && !(await watch.mergedAt(fix.pull));
  const checks = await watch.checks(await base.head());
  if (!checks.some(isRed)) return quiet(BASE_KEY, "", checks);
  // The first job of a matrix to fail cancels the others, and which one that is varies.
  const version = shortHash(checks.flatMap((check) => (isFine(check) ? [] : check.name)).sort());
  // While others run, the set is not yet known.
  if (checks.some(({ state }) => state === "pending")) return quiet(BASE_KEY, version, checks);
  const item = { key: BASE_KEY, version, goal: toMend(base.name, checks) };
  if (fix?.version !== version) return item;
  if (!awaitsMerge) return { ...item, redAt: fix.sha };

  // One that a person has closed or pushed to is theirs.
  const pull = (await watch.openPulls()).find(({ number, sha }) => number === fix.pull && sha === fix.sha);
  const own = pull ? await watch.checks(pull.sha) : [];
  return own.some(isRed) ? { ...item, goal: toMend(base.name, own), redAt: fix.sha, resumes: pull?.branch } : item;
}

export async function issueItems(watch: Watch): Promise<Finding[]> {
  return (await watch.openIssues()).map(({ number, title, body, url }) => ({
    key: `issue/${number}`,
    version: shortHash(title, body),
    goal: goalOf(`Resolve issue ${number}, "${oneLine(title, 200)}".`, "", body),
    url,
  }));
}
