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
    const spare = this.spares.get("grader");
    const advance = async (fresh: Fresh | null) => {
      if (!fresh) return null;
      try {
        await advanceTo(this.source.repository.mirror, fresh.box, sha, fresh.has);
        return { ...fresh, has: [...fresh.has, sha], checkedOut: sha };
      } catch {
        this.used.push(fresh.box);
        return null;
      }
    };
    if (spare) this.spares.set("grader", spare.then(advance));
  }

  async close(): Promise<void> {
    const spares = [...this.spares.values()];
    this.spares.clear();
    for (const spare of await Promise.all(spares)) if (spare) this.used.push(spare.box);
    await this.removeUsed();
  }

  private async take(purpose: Purpose, snapshot: string, { signal }: Run): Promise<Fresh> {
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
