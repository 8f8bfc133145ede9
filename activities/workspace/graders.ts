import type { EngineName } from "../../domain/spec.ts";
import { unlessAborted } from "../../domain/unless-aborted.ts";
import type { Box } from "../devbox/box.ts";
import { advanceTo, checkOut, commitsIn } from "../git/checkout.ts";
import type { BoxSource, Snapshots } from "./snapshots.ts";
import { type Run, runStage, trySetup } from "./stages.ts";

type Purpose = "grader" | "verifier";

/** A box in which nothing has run yet. */
interface Fresh {
  box: Box;
  snapshot: string;
  has: string[];
  checkedOut?: string;
  /** Set while the box rests. */
  reopen?: () => Promise<Box>;
}

/** Boxes where the maker has never been. Each is used once. */
export class Graders {
  private readonly spares = new Map<Purpose, Promise<Fresh | null>>();
  private used: Box[] = [];

  constructor(
    private readonly source: BoxSource,
    private readonly snapshots: Snapshots,
    private readonly verifierEngine: EngineName,
  ) {}

  /**
   * Runs `use` in a fresh box with `sha` checked out and `setup` done. Throws StageError when a stage fails,
   * except for a replanner, to whom that may be the very problem.
   */
  async with<Result>(
    user: Purpose | "replanner",
    sha: string,
    run: Run,
    use: (box: Box) => Promise<Result>,
  ): Promise<Result> {
    const { devbox, repository } = this.source;
    const strict = user !== "replanner";
    const snapshot = await (strict ? this.snapshots.for(sha, run) : this.snapshots.nearest(sha, run));
    const { box, has, checkedOut } = await this.take(strict ? user : "verifier", snapshot, run);
    try {
      if (checkedOut !== sha) await checkOut(repository.mirror, box, sha, has);
      await (strict ? runStage(box, "setup", devbox, run) : trySetup(box, devbox, run));
      return await use(box);
    } finally {
      this.used.push(box);
    }
  }

  /** Starts a box ahead of need, and removes the used ones. For moments when nobody is waiting. */
  warm(purpose: Purpose, { redactor, closing }: Pick<Run, "redactor"> & { closing: AbortController }): void {
    void this.removeUsed().catch(() => {});
    this.wake(purpose);
    if (this.spares.has(purpose)) return;
    const { mirror, tips } = this.source.repository;
    // It outlives the step that asked for it.
    const run = { redactor, signal: closing.signal };
    const spare = async () => {
      const fresh = await this.create(purpose, await this.snapshots.for(tips.head, run));
      await checkOut(mirror, fresh.box, tips.head, fresh.has);
      return { ...fresh, has: [...fresh.has, tips.head], checkedOut: tips.head };
    };
    // Whatever went wrong will go wrong again, and be reported, when a box is really needed.
    this.spares.set(
      purpose,
      spare().catch(() => null),
    );
  }

  /** Has the waiting grader check out a commit that it will probably be asked for. No code of the commit's runs. */
  expect(sha: string): void {
    this.wake("grader");
    this.change("grader", async (fresh) => {
      await advanceTo(this.source.repository.mirror, fresh.box, sha, fresh.has);
      return { ...fresh, has: [...fresh.has, sha], checkedOut: sha };
    });
  }

  /** Frees the memory of the boxes that wait, and keeps their checkouts. For a long wait. */
  rest(): void {
    void this.removeUsed().catch(() => {});
    for (const purpose of this.spares.keys()) {
      this.change(purpose, async (fresh) => ({
        ...fresh,
        reopen: fresh.reopen ?? (await this.source.kind.rest(fresh.box)),
      }));
    }
  }

  /** Ends a rest ahead of need. */
  wake(purpose: Purpose): void {
    this.change(purpose, async ({ reopen, ...fresh }) => (reopen ? { ...fresh, box: await reopen() } : fresh));
  }

  async close(): Promise<void> {
    const spares = [...this.spares.values()];
    this.spares.clear();
    for (const spare of await Promise.all(spares)) if (spare) this.used.push(spare.box);
    await this.removeUsed();
  }

  /** Queues work on the box that waits, if one does. A box that it fails on is given up. */
  private change(purpose: Purpose, work: (fresh: Fresh) => Promise<Fresh>): void {
    const attempt = (fresh: Fresh) =>
      work(fresh).catch(() => {
        this.used.push(fresh.box);
        return null;
      });
    const changed = this.spares.get(purpose)?.then((fresh) => fresh && attempt(fresh));
    if (changed) this.spares.set(purpose, changed);
  }

  private async take(purpose: Purpose, snapshot: string, { signal }: Run): Promise<Fresh> {
    this.wake(purpose);
    const waiting = this.spares.get(purpose) ?? Promise.resolve(null);
    this.spares.delete(purpose);
    // The spare may still be installing for an earlier commit, and only the workspace's closing stops that.
    const spare = await unlessAborted(waiting, signal).catch((reason) => {
      void waiting.then((late) => late && this.used.push(late.box));
      throw reason;
    });
    if (spare?.snapshot === snapshot && spare.box.alive) return spare;
    if (spare) this.used.push(spare.box);
    void this.removeUsed().catch(() => {});
    return this.create(purpose, snapshot);
  }

  private async create(purpose: Purpose, snapshot: string): Promise<Fresh> {
    const { loopId, kind, devbox, repository } = this.source;
    const engines = purpose === "verifier" ? [this.verifierEngine] : [];
    const box = await kind.create({ spec: devbox, loopId, purpose, snapshot, engines });
    return { box, snapshot, has: await commitsIn(repository.mirror, box) };
  }

  private async removeUsed(): Promise<void> {
    await Promise.all(this.used.splice(0).map((box) => this.source.kind.destroy(box)));
  }
}
