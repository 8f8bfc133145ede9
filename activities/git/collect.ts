import type { Box } from "../devbox/box.ts";
import { CheckoutError, inBox, objectId, receivePack } from "./checkout.ts";
import { isRefusedPack, type Mirror, PACK_OBJECTS } from "./mirror.ts";

/** The state in which a maker left its checkout. Both commits are in the mirror. */
export interface Collected {
  work: string;
  /** A commit on top of `work` with everything else in the tree; null when the tree is clean, or could not be taken. */
  uncommitted: string | null;
  changed: string[];
  untracked: string[];
}

const STATUS = ["git", "status", "--porcelain=v2", "--branch", "-z", "--no-renames", "--untracked-files=normal"];

/** The number of space-separated fields before the path, for each kind of status line. */
const FIELDS_BEFORE_PATH: Record<string, number> = { "1": 8, u: 10, "?": 1 };

// Work done on another branch is the work. A maker that only went back to look at an older commit has lost nothing,
// and a rebase left half done has produced nothing yet. Whatever cannot be sorted out stays in the tree, as dirt.
const RETURN_TO_BRANCH = `
rm -f .git/index.lock .git/HEAD.lock
if [ -d .git/rebase-merge ] || [ -d .git/rebase-apply ]; then git rebase --abort || true
elif git merge-base --is-ancestor HEAD "refs/heads/$1" 2>/dev/null; then git checkout -q -m "$1" -- || true
else git update-ref "refs/heads/$1" HEAD
fi
git symbolic-ref HEAD "refs/heads/$1"`;

// A copy of the index leaves the maker's own staging as it was. A killed agent may have left git's lock behind.
const COMMIT_THE_REST = `
rm -f .git/index.lock .git/pawl-index.lock
cp -p .git/index .git/pawl-index
export GIT_INDEX_FILE=.git/pawl-index
git add -A --ignore-errors . >/dev/null 2>&1 || true
git commit-tree "$(git write-tree)" -p "$1" -m "Uncommitted work"`;

/** Brings all that is in a maker's checkout into the mirror. Nothing of the maker's may still be running. */
export async function collect(mirror: Mirror, box: Box, branch: string, has: string[]): Promise<Collected> {
  // Nearly always HEAD is all there is, so it is fetched while git is asked whether that is so.
  let [status, headCame] = await Promise.all([readStatus(box), receiveHead(mirror, box, has)]);
  const head = headCame ? status.commit : undefined;
  if (status.branch !== branch) {
    await inBox(box, RETURN_TO_BRANCH, { args: [branch] });
    status = await readStatus(box);
  }
  const { changed, untracked } = status;
  const work = objectId(status.commit);
  const clean = changed.length === 0 && untracked.length === 0;
  if (work !== head && !has.includes(work)) await receiveCommit(mirror, box, work, has);
  const uncommitted = clean ? null : await receiveTheRest(mirror, box, work);
  return { work, uncommitted, changed, untracked };
}

/** A broken checkout, or commits that git refuses. Trying again mends neither. */
export function isUncollectable(error: unknown): boolean {
  return error instanceof CheckoutError || isRefusedPack(error);
}

/** Null when it is too large or git refuses it, which must not cost the maker its commits. */
async function receiveTheRest(mirror: Mirror, box: Box, work: string): Promise<string | null> {
  try {
    const sha = objectId(await inBox(box, COMMIT_THE_REST, { args: [work] }));
    await receiveCommit(mirror, box, sha, [work]);
    return sha;
  } catch (error) {
    if (isUncollectable(error)) return null;
    throw error;
  }
}

function receiveCommit(mirror: Mirror, box: Box, sha: string, has: string[]): Promise<void> {
  // Unlike `pack-objects`, this copes with a checkout that has lost one of `has`.
  const script = `git rev-list --objects --ignore-missing "$@" -- | git ${PACK_OBJECTS.join(" ")}`;
  return receivePack(mirror, box, script, { args: [sha, ...has.map((had) => `^${had}`)] });
}

function receiveHead(mirror: Mirror, box: Box, has: string[]): Promise<boolean> {
  const stdin = ["HEAD", ...has.map((sha) => `^${sha}`), ""].join("\n");
  return receivePack(mirror, box, ["git", ...PACK_OBJECTS, "--revs"], { stdin }).then(
    () => true,
    () => false,
  );
}

async function readStatus(box: Box) {
  const headers = new Map<string | undefined, string | undefined>();
  const changed: string[] = [];
  const untracked: string[] = [];
  for (const line of (await inBox(box, STATUS)).split("\0")) {
    const [kind = "", ...fields] = line.split(" ");
    const before = FIELDS_BEFORE_PATH[kind];
    if (kind === "#") headers.set(fields[0], fields[1]);
    else if (before) (kind === "?" ? untracked : changed).push(fields.slice(before - 1).join(" "));
  }
  return { commit: headers.get("branch.oid"), branch: headers.get("branch.head"), changed, untracked };
}
