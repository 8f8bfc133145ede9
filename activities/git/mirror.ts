import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { DIFF_ARGS } from "../../domain/change/patch.ts";
import { shortHash } from "../../domain/hash.ts";
import type { Env } from "../../infra/paths.ts";
import { type Answer, ResidentGit } from "./resident.ts";

const CONFIG = {
  // Collected when a loop stops, not in the middle of someone's push.
  "gc.auto": "0",
  "maintenance.auto": "false",
  // Unpushed work lives only here.
  "core.fsync": "committed",
  "core.fsyncMethod": "batch",
};

/** For a pack into or out of a box. Compressing new objects would take far longer than sending them. */
export const PACK_OBJECTS = ["pack-objects", "--stdout", "--quiet", "--compression=0"];

const opened = new Map<string, Mirror>();

/** What Pawl keeps for each loop, under `refs/pawl/<loop>/`. */
export type LoopRef =
  /** The accepted commit: what is graded and pushed. */
  | "head"
  /** The maker's latest commit, accepted or not. */
  | "work"
  /** A commit on top of `work` that holds what the maker had not committed. */
  | "uncommitted"
  /** Work that is on no branch any more. */
  | `kept/${string}`;

export class GitError extends Error {
  override readonly name = "GitError";
}

/** Whether the mirror turned a pack down for what it holds, which trying again cannot mend. */
export function isRefusedPack(error: unknown): error is GitError {
  return error instanceof GitError && /fsck|maximum allowed size/.test(error.message);
}

export interface GitProcess {
  child: ChildProcessWithoutNullStreams;
  /** Rejects with GitError unless git exits 0. */
  exited: Promise<void>;
}

/** The worker's bare copy of one repository: the only git directory that the host trusts or runs git in. */
export class Mirror {
  private readonly env: Env;
  private readonly objects = new ResidentGit(() => this.start(["cat-file", "--batch-check"]));
  private readonly refs = new ResidentGit(() => this.start(["update-ref", "--stdin"]));
  private readonly diffs = {
    raw: new ResidentGit(() => this.start(["diff-tree", "--stdin", "--always", ...DIFF_ARGS])),
    text: new ResidentGit(() => this.start(["diff-tree", "--stdin", "--always", "-r", "-p", "-M", "--no-ext-diff"])),
  };

  private constructor(
    readonly dir: string,
    path: string | undefined,
  ) {
    // The user's own configuration must not change what a diff or a log looks like.
    this.env = {
      PATH: path,
      LC_ALL: "C",
      GIT_DIR: dir,
      GIT_CONFIG_GLOBAL: "/dev/null",
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_NO_REPLACE_OBJECTS: "1",
      GIT_AUTHOR_NAME: "Pawl",
      GIT_AUTHOR_EMAIL: "pawl@localhost",
      GIT_COMMITTER_NAME: "Pawl",
      GIT_COMMITTER_EMAIL: "pawl@localhost",
    };
  }

  static async open(home: string, repo: string, env: Env): Promise<Mirror> {
    const dir = join(home, "mirrors", `${shortHash(repo)}.git`);
    if (!existsSync(dir)) {
      await mkdir(dirname(dir), { recursive: true, mode: 0o700 });
      const draft = new Mirror(`${dir}.${randomUUID()}`, env.PATH);
      await draft.git(["init", "--quiet", "--bare", "--template="]);
      for (const [key, value] of Object.entries(CONFIG)) await draft.git(["config", key, value]);
      // Another loop may have made it meanwhile.
      await rename(draft.dir, dir).catch(() => rm(draft.dir, { recursive: true }));
    }
    const mirror = opened.get(dir) ?? new Mirror(dir, env.PATH);
    opened.set(dir, mirror);
    return mirror;
  }

  start(args: string[], env: Env = {}): GitProcess {
    const child = spawn("git", args, { env: { ...this.env, ...env } });
    // Git may exit before it has read everything; its exit status tells why.
    child.stdin.on("error", () => {});
    const stderr = text(child.stderr);
    const exited = new Promise<number | null>((resolve, reject) => child.on("close", resolve).on("error", reject)).then(
      async (code) => {
        if (code !== 0) throw new GitError(`git ${args[0]} failed: ${(await stderr).trim() || `exit ${code}`}`);
      },
    );
    exited.catch(() => {});
    return { child, exited };
  }

  async bytes(args: string[], input: string | Buffer = "", env?: Env): Promise<Buffer> {
    const { child, exited } = this.start(args, env);
    child.stdin.end(input);
    const [output] = await Promise.all([buffer(child.stdout), exited]);
    return output;
  }

  async git(args: string[], input?: string | Buffer, env?: Env): Promise<string> {
    return (await this.bytes(args, input, env)).toString();
  }

  /** At most `maxBytes` of git's output. */
  async gitWithin(args: string[], maxBytes: number): Promise<Answer> {
    const { child, exited } = this.start(args);
    child.stdin.end();
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of child.stdout) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > maxBytes) {
        child.kill();
        return { output: Buffer.concat(chunks, maxBytes).toString(), whole: false };
      }
    }
    await exited;
    return { output: Buffer.concat(chunks).toString(), whole: true };
  }

  /** The commit that a ref or id names, or null. */
  async commitOf(name: string): Promise<string | null> {
    const [id, type] = (await this.objects.ask(`${name}^{commit}\n`, "\n")).output.split(" ");
    return type === "commit" && id ? id : null;
  }

  /** The change between two commits: `raw` for `parseDiff`, `text` for reading. */
  async diff(form: "raw" | "text", from: string, to: string, maxBytes: number): Promise<Answer> {
    // Git repeats a line that names no object, and nobody can put this one in a file.
    const end = `#${randomUUID()}\n`;
    const { output, whole } = await this.diffs[form].ask(`${to} ${from}\n${end}`, end, maxBytes);
    // For a commit that it lacks, git prints nothing, which must not pass for no change.
    if (!output.startsWith(to)) throw new GitError(`The mirror has no commit ${to}.`);
    return { output: output.slice(to.length + 1), whole };
  }

  async isAncestor(older: string, newer: string): Promise<boolean> {
    return (await this.git(["rev-list", "-1", older, `^${newer}`])) === "";
  }

  async commitTree(tree: string, parents: string[], message: string): Promise<string> {
    return (await this.git(["commit-tree", tree, ...parents.flatMap((parent) => ["-p", parent])], message)).trim();
  }

  /** Moves a loop's refs together; null deletes one. */
  async setRefs(loopId: string, refs: Partial<Record<LoopRef, string | null>>): Promise<void> {
    const lines = Object.entries(refs).map(([name, sha]) =>
      sha ? `update ${loopRef(loopId, name as LoopRef)} ${sha}\n` : `delete ${loopRef(loopId, name as LoopRef)}\n`,
    );
    await this.refs.ask(`start\n${lines.join("")}commit\n`, "commit: ok\n");
  }

  /** Streams a pack of `wanted` for a reader that has `has`. */
  pack(wanted: string[], has: string[]): GitProcess {
    const git = this.start([...PACK_OBJECTS, "--revs", "--delta-base-offset"]);
    git.child.stdin.end([...wanted, ...has.map((sha) => `^${sha}`), ""].join("\n"));
    return git;
  }

  /** Packs the loose objects. Never rejects: without it the mirror is only slower. */
  async repack(): Promise<void> {
    await this.git(["repack", "-d", "-n", "-q"]).catch(() => {});
  }

  /** Git's own upkeep, at its usual threshold. Never rejects: without it the mirror is only larger. */
  async collectGarbage(): Promise<void> {
    await this.git(["-c", "gc.auto=6700", "-c", "gc.autoDetach=false", "gc", "--auto", "--quiet"]).catch(() => {});
  }
}

export function keptRef(sha: string): LoopRef {
  return `kept/${sha.slice(0, 12)}`;
}

export function loopRef(loopId: string, name: LoopRef): string {
  return `refs/pawl/${loopId}/${name}`;
}

/** Git's output for someone to read, saying so where it is cut. */
export function excerpt({ output, whole }: Answer): string {
  // A last line that is not whole could end in the start of a secret, which redaction would not know.
  return whole ? output : `${output.slice(0, output.lastIndexOf("\n") + 1)}[The rest is cut.]`;
}
