import type { FilePatch } from "../../domain/change/patch.ts";
import type { Terms } from "../../domain/spec.ts";
import { type Commit, readCommits, readMessages } from "../git/commits.ts";
import { keptRef, loopRef, Mirror } from "../git/mirror.ts";
import { Pusher } from "../git/pusher.ts";
import { Remote } from "../git/remote.ts";
import { patchTree, readPatches, readTree, type Tree } from "../git/trees.ts";
import type { Host } from "../host.ts";
import { mayPush } from "../steps/questions.ts";
import { Recent } from "./recent.ts";

/** A loop's commits on this host; `LoopRef` says what each is. */
type Tips = {
  head: string;
  work: string;
  uncommitted: string | null;
};

/** One loop's view of the mirror and the remote. */
export class Repository {
  private log = { sha: "", messages: [] as string[] };
  private readonly trees = new Recent<Tree>(3);
  private readonly diffs = new Recent<{ patches: FilePatch[]; whole: boolean }>(3);

  private constructor(
    private readonly loopId: string,
    readonly mirror: Mirror,
    readonly remote: Remote,
    readonly baseSha: string,
    /** The base, unless agents wrote that: then the owner's commit beneath it. */
    readonly ownerSha: string,
    public tips: Tips,
    readonly pusher: Pusher,
  ) {}

  /** Picks the loop up where this mirror left it, or from the pushed branch if it ran elsewhere since. */
  static async open(
    host: Pick<Host, "home" | "env" | "store">,
    loopId: string,
    terms: Terms,
    onPushFailure: (reason: string) => Promise<unknown>,
    signal: AbortSignal,
  ) {
    const mirror = await Mirror.open(host.home, terms.repo, host.env);
    const remote = new Remote(mirror, terms, host.env);
    const { sha: recorded } = await host.store.loops.position(loopId);
    const [head, work, uncommitted, base, known] = await Promise.all(
      [...(["head", "work", "uncommitted"] as const).map((name) => loopRef(loopId, name)), terms.baseSha, recorded].map(
        (name) => (name ? mirror.commitOf(name) : null),
      ),
    );
    let tips: Tips;
    if (head && work && (!recorded || (known && (await mirror.isAncestor(known, head))))) {
      tips = { head, work, uncommitted: uncommitted ?? null };
    } else {
      const pushed =
        recorded && (await remote.lookUp(terms.branch, signal)).sha ? await remote.fetch(terms.branch, signal) : null;
      if (!base && !pushed) await remote.fetch(terms.base, signal);
      const start = (recorded && (await mirror.commitOf(recorded))) || pushed || terms.baseSha;
      tips = { head: start, work: start, uncommitted: null };
      const left = uncommitted ?? work;
      await mirror.setRefs(loopId, { ...tips, ...(left && { [keptRef(left)]: left }) });
    }
    if (tips.head !== (recorded ?? terms.baseSha)) await host.store.loops.setSha(loopId, tips.head);
    return new Repository(
      loopId,
      mirror,
      remote,
      terms.baseSha,
      terms.ownerSha ?? terms.baseSha,
      tips,
      new Pusher(remote, terms.branch, onPushFailure, (sha) => mayPush({ store: host.store, loopId, terms }, sha)),
    );
  }

  async move(tips: Partial<Tips>): Promise<void> {
    await this.mirror.setRefs(this.loopId, tips);
    this.tips = { ...this.tips, ...tips };
  }

  /** Starts afresh from `tips`. What the maker had stays in the mirror under `kept/`; returns that ref. */
  async setAside(tips: Tips): Promise<string> {
    const sha = this.tips.uncommitted ?? this.tips.work;
    const kept = keptRef(sha);
    await this.mirror.setRefs(this.loopId, { [kept]: sha });
    await this.move(tips);
    return loopRef(this.loopId, kept);
  }

  tree(sha: string): Promise<Tree> {
    const { mirror, baseSha } = this;
    return this.trees.get(sha, async () =>
      sha === baseSha
        ? readTree(mirror, sha)
        : patchTree(mirror, sha, await this.tree(baseSha), (await this.diff(baseSha, sha)).patches),
    );
  }

  /** The commits that `to` adds to `from`. */
  async commits(from: string, to: string): Promise<Commit[]> {
    const commits = await readCommits(this.mirror, from, to);
    // So a long loop never reads its whole history again.
    if (this.log.sha === from && commits.some(({ parents }) => parents.includes(from))) {
      this.log = { sha: to, messages: [...new Set([...commits.map(({ message }) => message), ...this.log.messages])] };
    }
    return commits;
  }

  /** The distinct messages of the commits from the base to `sha`. */
  async messages(sha: string): Promise<string[]> {
    if (this.log.sha !== sha) this.log = { sha, messages: await readMessages(this.mirror, this.baseSha, sha) };
    return this.log.messages;
  }

  /** The change between two commits. `whole` is false when it was too large to read line by line. */
  diff(from: string, to: string): Promise<{ patches: FilePatch[]; whole: boolean }> {
    return this.diffs.get(`${from}..${to}`, () => readPatches(this.mirror, from, to));
  }
}
