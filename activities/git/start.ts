import { InputError } from "../../domain/errors.ts";
import type { Env } from "../../infra/paths.ts";
import { forgeOfRemote } from "../forge/forges.ts";
import { withRetries } from "../forge/retry.ts";
import { GitError, type Mirror } from "./mirror.ts";
import type { Remote } from "./remote.ts";

/** A branch that the owner named, as it is on the remote. */
export interface NamedBranch {
  name: string;
  /** Null if it does not exist yet. */
  head: string | null;
  /** The owner's `base`, or else that of the branch's open pull request. */
  base: string | undefined;
  notices: string[];
}

/** Fetches the branch and finds its base. Throws InputError for one that a loop must not, or cannot, push to. */
export async function findBranch(
  remote: Remote,
  name: string,
  { repo, base }: { repo: string; base?: string },
  env: Env,
): Promise<NamedBranch> {
  const { defaultBranch, sha } = await remote.lookUp(name);
  // Some file systems ignore case, and with them some remotes.
  const isNamed = (other?: string | null) => other?.toLowerCase() === name.toLowerCase();
  if (isNamed(base) || isNamed(defaultBranch)) {
    const what = isNamed(base) ? "the base" : `the default branch of ${repo}, or is checked out there`;
    throw new InputError(`The branch "${name}" is ${what}. A loop pushes unverified work to \`branch\`: name another.`);
  }
  if (sha) return { name, head: await remote.fetch(name), ...(await baseOf(name, repo, base, env)) };

  const inTheWay = (await remote.branches()).find((each) => each.startsWith(`${name}/`) || name.startsWith(`${each}/`));
  if (inTheWay) throw new InputError(`Git cannot have a branch "${name}" beside "${inTheWay}". Name another.`);
  return { name, head: null, base, notices: [] };
}

async function baseOf(name: string, repo: string, given: string | undefined, env: Env) {
  const forge = await forgeOfRemote(repo, env);
  if (!forge) return { base: given, notices: [] };
  const found = await withRetries(forge.site, () => forge.pulls(name, "open"));
  if (!found.ok) {
    if (given) return { base: given, notices: [] };
    throw new InputError(`Cannot look for the pull request of "${name}". ${found.problem} Or set \`base\`.`);
  }
  const bases = found.value.map(({ base }) => base);
  if (!given && bases.length > 1) {
    throw new InputError(`"${name}" has pull requests into ${bases.join(" and ")}. Set \`base\` to one of them.`);
  }
  const differs = given && bases.length > 0 && !bases.includes(given);
  const notice = `The pull request of ${name} goes into ${bases[0]}, but this loop checks the change from ${given}.`;
  return { base: given ?? bases[0], notices: differs ? [notice] : [] };
}

/** Where a loop on the branch starts, and where its change is measured from, so that what is there is screened too. */
export async function startOn(mirror: Mirror, { name, head }: NamedBranch, base: string, baseTip: string) {
  if (!head) return { baseSha: baseTip, startSha: baseTip };
  try {
    return { baseSha: (await mirror.git(["merge-base", baseTip, head])).trim(), startSha: head, foundBranch: name };
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    throw new InputError(`The branch "${name}" shares no history with ${base}. Set \`base\` to where it began.`);
  }
}
