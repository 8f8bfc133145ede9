import { simpleGit } from "simple-git";
import { shortHash } from "../../domain/hash.ts";
import type { Terms } from "../../domain/spec.ts";
import { unlessAborted } from "../../domain/unless-aborted.ts";
import { loginOf, originUrl, withoutCredentials, withoutGitLocators } from "../../infra/origin.ts";
import type { Env } from "../../infra/paths.ts";
import { gitAuthHeader } from "../forge/forges.ts";
import { fetchWithinOrigin } from "../forge/http.ts";
import { GitError, type Mirror } from "./mirror.ts";

/** Transfers report progress, so this much silence means a dead connection. */
const SILENCE_MS = 120_000;

/** Nobody is there to answer, so whatever would ask on a terminal or in a window fails at once. */
const NO_PROMPTS: Env = {
  GIT_TERMINAL_PROMPT: "0",
  GIT_ASKPASS: "",
  GCM_INTERACTIVE: "never",
  SSH_ASKPASS: "false",
  SSH_ASKPASS_REQUIRE: "force",
  LC_ALL: "C",
};

const MENDS: [sign: RegExp, mend: string][] = [
  [/Host key verification failed/, "Pawl answers no prompt: connect once with ssh, and check the host's key."],
  [/Permission denied \(.*publickey/, "Pawl types no passphrase: add the key to ssh-agent, then run `pawl up`."],
];

type Auth = NonNullable<ReturnType<typeof gitAuthHeader>>;

/** Fetches into one ref must not overlap. Keyed by mirror. */
const fetches = new Map<string, Promise<unknown>>();

/** The repository that a loop works for. Only the worker talks to it, with the worker's own git credentials. */
export class Remote {
  constructor(
    private readonly mirror: Mirror,
    private readonly terms: Pick<Terms, "repo" | "credentialsFrom" | "foundBranch" | "startSha">,
    private readonly env: Env,
  ) {}

  /** The default branch, and the commit of `branch` (or of the default one); each null if there is none. */
  async lookUp(branch?: string, signal?: AbortSignal): Promise<{ defaultBranch: string | null; sha: string | null }> {
    const wanted = branch === undefined ? "HEAD" : `refs/heads/${branch}`;
    const lines = (await this.run(["ls-remote", "--symref"], ["HEAD", wanted], signal))
      .split("\n")
      .map((line) => line.split("\t"));
    const pick = (ref: string, form: RegExp) =>
      lines.flatMap(([value = "", name]) => (name === ref ? (form.exec(value)?.[1] ?? []) : []))[0] ?? null;
    return { defaultBranch: pick("HEAD", /^ref: refs\/heads\/(.+)/), sha: pick(wanted, /^([0-9a-f]{40,})$/) };
  }

  async branches(): Promise<string[]> {
    return [...(await this.run(["ls-remote", "--heads"], [])).matchAll(/\trefs\/heads\/(.+)/g)].map(
      (match) => `${match[1]}`,
    );
  }

  /** Brings a branch into the mirror and returns its commit. */
  fetch(branch: string, signal: AbortSignal = new AbortController().signal): Promise<string> {
    const ref = `refs/fetched/${shortHash(branch)}`;
    const fetched = (fetches.get(this.mirror.dir) ?? Promise.resolve()).then(async () => {
      const options = ["--progress", "--verbose", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
      await this.run(["fetch", ...options], [`+refs/heads/${branch}:${ref}`], signal);
      const sha = await this.mirror.commitOf(ref);
      if (!sha) throw new GitError(`${this.terms.repo} is a shallow clone. Run \`git fetch --unshallow\` there.`);
      return sha;
    });
    fetches.set(
      this.mirror.dir,
      fetched.catch(() => {}),
    );
    return unlessAborted(fetched, signal);
  }

  /** Never overwrites. `moved` means that the branch holds commits that `sha` lacks, or was rewritten. */
  async push(sha: string, branch: string, signal?: AbortSignal): Promise<"pushed" | "moved"> {
    const options = ["--porcelain", "--progress", "--no-verify", "--no-follow-tags", "--no-signed"];
    if (branch === this.terms.foundBranch) {
      const { sha: theirs } = await this.lookUp(branch, signal);
      if (!theirs) throw new GitError(`${branch} has been deleted, and Pawl does not create it again.`);
      if (!(await this.holds(sha, theirs)) || (await this.wouldRestore(branch, sha, theirs))) return "moved";
      // A fast-forward all the same. A lease is git's only way to refuse a branch that was deleted a moment ago.
      options.push(`--force-with-lease=refs/heads/${branch}:${theirs}`);
    }
    try {
      await this.run(["push", ...options], [`${sha}:refs/heads/${branch}`], signal);
      await this.noteTip(branch, sha);
      return "pushed";
    } catch (error) {
      if (/\[rejected\] \((fetch first|non-fast-forward)\)/.test(String(error))) return "moved";
      throw error;
    }
  }

  /** Whether `ours` would bring back commits that someone has since dropped from their branch, as a rebase does. */
  async wouldRestore(branch: string, ours: string, theirs: string): Promise<boolean> {
    const { foundBranch, startSha } = this.terms;
    if (branch !== foundBranch || !startSha) return false;
    for (const tip of [startSha, this.tipRef]) {
      if ((await this.holds(ours, tip)) && !(await this.holds(theirs, tip))) return true;
    }
    return false;
  }

  /** Remembers, for `wouldRestore`, a commit that was the branch's tip and that the loop's work now builds on. */
  async noteTip(branch: string, sha: string): Promise<void> {
    if (branch === this.terms.foundBranch) await this.mirror.git(["update-ref", this.tipRef, sha]);
  }

  /** Throws unless the remote would take a push. It sends nothing, so rules that judge a push's content are not tried. */
  async tryPush(sha: string, branch: string): Promise<void> {
    await this.run(["push", "--dry-run", "--no-verify", "--no-signed"], [`${sha}:refs/heads/${branch}`]);
  }

  private get tipRef(): string {
    return `refs/tips/${shortHash(this.terms.foundBranch, this.terms.startSha)}`;
  }

  /** False too for a commit that the mirror has never seen. */
  private async holds(tip: string, sha: string): Promise<boolean> {
    return (await this.mirror.commitOf(sha)) !== null && this.mirror.isAncestor(sha, tip);
  }

  private async run(command: string[], refs: string[], abort?: AbortSignal): Promise<string> {
    const { repo } = this.terms;
    const auth = (await this.cloneCredentials()) ?? gitAuthHeader(repo, this.env);
    const at = (url: string, given: Auth | null) => this.git([...command, "--", url, ...refs], given, abort);
    try {
      return await at(repo, auth);
    } catch (error) {
      if (!auth || !/returned error: 30\d/.test(String(error))) throw error;
      const moved = await movedWithinOrigin(repo, auth, abort);
      // Anywhere else, git is left to the owner's own credentials for that place.
      return moved ? at(moved, { ...auth, urlPrefix: moved }) : at(repo, null);
    }
  }

  private async git(args: string[], auth: Auth | null, abort?: AbortSignal): Promise<string> {
    const env = { ...withoutGitLocators(this.env), ...NO_PROMPTS, ...this.configFor(auth), GIT_DIR: this.mirror.dir };
    const git = simpleGit({
      baseDir: this.mirror.dir,
      abort,
      timeout: { block: SILENCE_MS },
      // simple-git refuses settings that it is not told to trust. These are the owner's own, or ours.
      allowEnvironment: Object.keys(env),
      allowConfig: Object.entries(env).flatMap(([name, key]) => (name.startsWith("GIT_CONFIG_KEY_") && key) || []),
      // By default a failure that prints nothing on stderr counts as success.
      errors: (error, { exitCode, stdOut, stdErr }) =>
        exitCode === 0 ? undefined : error instanceof Error ? error : Buffer.concat([...stdOut, ...stdErr]),
    }).env(env);
    try {
      return await git.raw(args);
    } catch (error) {
      const lines = String((error as Error).message).split(/[\r\n]+/);
      const cause = lines.filter((line) => !/^(remote: )?(\w+ objects|Total|Delta|Resolving|Done|hint:)/.test(line));
      const said = cause.join(" ").trim();
      const mend = MENDS.find(([sign]) => sign.test(said))?.[1];
      throw new GitError(`git ${args[0]} failed: ${said}${mend ? ` ${mend}` : ""}`);
    }
  }

  /** Credentials go in the environment, where no other user can read them, and only for their own host. */
  private configFor(auth: Auth | null): Env {
    if (!auth) return {};
    const index = Number(this.env.GIT_CONFIG_COUNT ?? 0);
    return {
      GIT_CONFIG_COUNT: String(index + 2),
      [`GIT_CONFIG_KEY_${index}`]: `http.${auth.urlPrefix}.extraHeader`,
      [`GIT_CONFIG_VALUE_${index}`]: auth.header,
      // After a redirect, git would send the header with every request to the new host.
      [`GIT_CONFIG_KEY_${index + 1}`]: `http.${auth.urlPrefix}.followRedirects`,
      [`GIT_CONFIG_VALUE_${index + 1}`]: "false",
    };
  }

  private async cloneCredentials(): Promise<Auth | null> {
    const { repo, credentialsFrom } = this.terms;
    const origin = credentialsFrom && (await originUrl(credentialsFrom, this.env));
    const login = origin && withoutCredentials(origin) === repo && loginOf(origin);
    if (!login) return null;
    const basic = Buffer.from(`${login.username}:${login.password}`).toString("base64");
    return { urlPrefix: repo, header: `Authorization: Basic ${basic}` };
  }
}

/** Where a repository that redirects is now, as after a rename. Null if that is on another scheme, host or port. */
async function movedWithinOrigin(repo: string, { header }: Auth, signal?: AbortSignal): Promise<string | null> {
  const discovery = "/info/refs?service=git-upload-pack";
  const headers = { authorization: header.replace("Authorization: ", "") };
  const { ok, url, body } = await fetchWithinOrigin(repo.replace(/\/$/, "") + discovery, { headers, signal });
  await body?.cancel();
  return ok && url.endsWith(discovery) ? url.slice(0, -discovery.length) : null;
}
