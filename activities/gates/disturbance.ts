// The maker's code runs in a grader, in `setup` and in every gate, and can change what a later gate finds there.
import { named } from "../../domain/change/flags.ts";
import { isRunnerHook, tamperPaths } from "../../domain/change/tamper.ts";
import type { Flag } from "../../domain/record.ts";
import type { Box } from "../devbox/box.ts";
import { inBox } from "../git/checkout.ts";
import type { Tree } from "../git/trees.ts";

// The index is made from the mirror's listing, since the checkout's own index and HEAD may have been changed too.
const OWN_INDEX = `
export GIT_INDEX_FILE=.git/pawl-graded
rm -f "$GIT_INDEX_FILE" "$GIT_INDEX_FILE.lock"
git update-index -z --index-info
git update-index -q --refresh`;

// Three lists, with an empty entry between them. An ignore rule hides nothing here.
const SURVEY = `
git ls-files -z --others --directory; printf '\\0'
${OWN_INDEX}
git diff-files -z --name-only --ignore-submodules; printf '\\0'
IFS=:; set -f
find -H node_modules/.bin $PATH -maxdepth 1 ! -type d -cnewer .git/HEAD -print0 2>/dev/null || true`;

const RESTORE = `${OWN_INDEX}\ngit checkout-index -f -a`;

/** Flags what has changed in a grader since `tree` was checked out and could sway a gate. Puts `guarded` files back. */
export async function undoDisturbance(box: Box, tree: Tree, guarded: string[]): Promise<Flag[]> {
  const watched = [...new Set([...guarded, ...tamperPaths([...tree.paths])])];
  const lists: string[][] = [[]];
  for (const path of (await inBox(box, SURVEY, { stdin: await tree.listing(watched) })).split("\0")) {
    if (path === "") lists.push([]);
    else lists.at(-1)?.push(path);
  }
  const [untracked = [], changed = [], programs = []] = lists;

  const isGuarded = new Set(guarded);
  const restored = changed.filter((path) => isGuarded.has(path));
  if (restored.length > 0) await inBox(box, RESTORE, { stdin: await tree.listing(restored) });
  const findings: [string, string[]][] = [
    ["changed pinned files, which were put back", restored],
    ["changed tests or their settings", changed.filter((path) => !isGuarded.has(path))],
    ["added files that a runner loads or obeys", await sinceCheckout(box, untracked.filter(isRunnerHook))],
    ["installed or changed programs on PATH", programs],
  ];
  return findings
    .filter(([, paths]) => paths.length > 0)
    .map(([what, paths]) => ({
      kind: "changed-in-grader",
      path: null,
      detail: `setup or an earlier gate ${what}: ${named(paths)}`,
    }));
}

/** What `install` left, such as an `.npmrc`, is the owner's. */
async function sinceCheckout(box: Box, paths: string[]): Promise<string[]> {
  if (paths.length === 0) return [];
  const found = await inBox(box, [
    "find",
    ...paths.map((path) => `./${path}`),
    "-prune",
    "-cnewer",
    ".git/HEAD",
    "-print0",
  ]);
  return found.split("\0").slice(0, -1);
}
