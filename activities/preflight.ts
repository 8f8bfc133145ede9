import { InputError, messageOf } from "../domain/errors.ts";
import type { PreflightRequest, PreflightResult } from "../domain/preflight.ts";
import { goalWithIssue } from "../domain/prompts/issue.ts";
import { areOtherModels, chooseAgents } from "./engines/choose.ts";
import { readIssue } from "./forge/issue.ts";
import { Mirror } from "./git/mirror.ts";
import { Remote } from "./git/remote.ts";
import { findBranch, startOn } from "./git/start.ts";
import { type Machine, redactorFor } from "./host.ts";
import { INSTRUCTION_FILES } from "./steps/instructions.ts";

const MAX_NAMED_BRANCHES = 10;
const MIN_GIT = "2.34";

type Progress = (message: string) => void;

/** Finds what would keep a loop from running, before anything is spent, and makes the choices that its file left open. */
export async function preflight(
  machine: Machine,
  request: PreflightRequest,
  onProgress: Progress,
): Promise<PreflightResult> {
  const { env } = machine;
  const { devbox } = request;
  try {
    const { notices: aboutIssue, issue } = await checkIssue(machine, request);
    // The repository first: a mistake in the file is more to the point than a missing key.
    const { notices: aboutRepository, hasInstructions, ...base } = await checkRepository(machine, request, onProgress);
    checkVariables(devbox, env);
    const { notices: aboutAgents, maker, verifier } = chooseAgents(request, env);
    await machine.kinds[devbox.kind].prepare(devbox, [maker.engine, verifier.engine], onProgress);
    return {
      ok: true,
      chosen: { ...base, maker, verifier },
      traits: { hasInstructions, otherVerifier: areOtherModels(maker, verifier) },
      issue,
      notices: [...aboutAgents, ...aboutIssue, ...aboutRepository],
    };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { ok: false, problem: redactorFor(machine, devbox).text(error.message) };
  }
}

export function checkVariables(devbox: PreflightRequest["devbox"], env: Machine["env"]): void {
  const unset = [...devbox.env, ...devbox.installEnv].filter((name) => env[name] === undefined);
  if (unset.length > 0) {
    throw new InputError(
      `devbox names ${unset.join(", ")}, which the worker's environment lacks. Export it, or remove it.`,
    );
  }
}

async function checkIssue(machine: Machine, { issue: url, devbox }: PreflightRequest) {
  if (!url) return { notices: [] };
  const { title, body, open } = redactorFor(machine, devbox).json(await readIssue(url, machine.env));
  // The answer passes through Temporal, so a goal that is too large must not get that far.
  goalWithIssue("", url, { title, body });
  return { issue: { title, body }, notices: open ? [] : [`The issue ${url} is already closed.`] };
}

let isGitRecent = false;

/** An older `update-ref --stdin` keeps its answers in a buffer, so the mirror would wait for them for ever. */
async function checkGit(mirror: Mirror): Promise<void> {
  if (isGitRecent) return;
  const version = (await mirror.git(["--version"])).trim();
  isGitRecent = version.localeCompare(`git version ${MIN_GIT}`, "en", { numeric: true }) >= 0;
  if (isGitRecent) return;
  throw new InputError(
    `The worker has ${version}, and Pawl needs ${MIN_GIT} or later. Upgrade git, then run \`pawl up\`.`,
  );
}

export async function checkRepository({ home, env }: Machine, request: PreflightRequest, onProgress: Progress) {
  const { repo } = request;
  const mirror = await Mirror.open(home, repo, env);
  const remote = new Remote(mirror, request, env);
  const unreadable = (error: unknown): never => {
    if (error instanceof InputError) throw error;
    const mend =
      "Check `repo`, and that git on this machine can read it (over https, set GH_TOKEN, GITLAB_TOKEN or GITEA_TOKEN).";
    throw new InputError(`Cannot read the repository ${repo}: ${messageOf(error)}\n${mend}`);
  };

  const named = request.branch ? await findBranch(remote, request.branch, request, env).catch(unreadable) : null;
  const wanted = named?.base ?? request.base;
  const [{ defaultBranch, sha }] = await Promise.all([remote.lookUp(wanted).catch(unreadable), checkGit(mirror)]);
  const base = wanted ?? defaultBranch;
  if (!base || !sha) {
    const branches = (await remote.branches()).slice(0, MAX_NAMED_BRANCHES);
    if (branches.length === 0)
      throw new InputError(`${repo} has no commits. Commit something, and push it if it is a clone.`);
    const problem = wanted ? `has no branch "${wanted}"` : "has no default branch";
    throw new InputError(`${repo} ${problem}. Push it, or set \`base\` to one of: ${branches.join(", ")}.`);
  }

  const known = await mirror.commitOf(sha);
  if (!known) onProgress(`Fetching ${repo}`);
  const baseTip = known ?? (await remote.fetch(base).catch(unreadable));
  const start = named && (await startOn(mirror, named, base, baseTip));
  const startSha = start?.startSha ?? baseTip;

  const list = async (...paths: string[]) =>
    (await mirror.git(["ls-tree", "-z", "--name-only", startSha, "--", ...paths])).split("\0");
  const [topLevel, [instructions]] = await Promise.all([list(), list(...INSTRUCTION_FILES)]);
  const visible = request.holdoutNames.find((name) => topLevel.includes(name));
  if (visible) {
    throw new InputError(
      `The holdout "${visible}" has the name of something committed on ${named?.head ? named.name : base}, where the maker can read it. ` +
        "Keep held-out files out of the repository, under a name that it does not use.",
    );
  }
  const attributes = topLevel.includes(".gitattributes")
    ? await mirror.git(["show", `${startSha}:.gitattributes`])
    : "";
  const notices = [
    ...(named?.notices ?? []),
    topLevel.includes(".gitmodules") &&
      "Submodules are empty folders in every box. If the gates need them, fetch them in devbox.install.",
    attributes.includes("filter=lfs") && "Git LFS files are pointers in every box, and Pawl pushes no LFS content.",
  ];
  const hasInstructions = Boolean(instructions);
  return { base, baseSha: baseTip, ...start, hasInstructions, notices: notices.filter((notice) => notice !== false) };
}
