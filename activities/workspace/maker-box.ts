import { isCommandGate, type Terms } from "../../domain/spec.ts";
import type { Box, BoxRequest } from "../devbox/box.ts";
import { commitsIn, exclude, patternFor, sendCommits } from "../git/checkout.ts";
import { type Collected, collect } from "../git/collect.ts";
import type { BoxSource, Snapshots } from "./snapshots.ts";
import { ignoreLitter, type Run, runStage, StageError, trySetup } from "./stages.ts";

/** What common tools leave wherever they run, and nobody means to commit. */
const CACHES = [
  ...["node_modules/", ".nyc_output/", ".eslintcache", "*.tsbuildinfo"],
  ...["__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".coverage", "*.egg-info/"],
];

// The base is there to diff against. There is no remote to push to.
const START_BRANCH = `
git checkout -q -f -B "$1" "$2"
git update-ref "refs/remotes/origin/$3" "$4"`;

const RESTORE_UNCOMMITTED = `git read-tree -u --reset "$1"; git reset -q`;

/** The maker's box: warm while it lives, and rebuilt from the mirror when it does not. */
export class MakerBox {
  private box: Box | null = null;
  private opening: Promise<unknown> | undefined;

  constructor(
    private readonly source: BoxSource,
    private readonly snapshots: Snapshots,
    private readonly terms: Terms,
  ) {}

  /** The box that the loop has, reached again if its channel dropped. Null when it has none, or it is gone. */
  async find(): Promise<Box | null> {
    await this.opening;
    if (this.box?.alive) return this.box;
    const { makerBox } = await this.source.store.loops.position(this.source.loopId);
    this.box = makerBox ? await this.source.kind.attach(makerBox, this.request()) : null;
    return this.box;
  }

  /** Throws StageError when `install` fails on the base. */
  async open(run: Run): Promise<Box> {
    const found = await this.find();
    if (found) return found;
    const snapshot = await this.snapshots.nearest(this.source.repository.tips.work, run);
    return this.create(snapshot, this.needsStages ? (box) => this.runStages(box, run) : undefined);
  }

  /** Starts a new loop's first box before any step asks for it. `install` and `setup` are left to a step, which can be stopped. */
  openAhead(): void {
    if (this.needsStages) return;
    this.opening ??= this.snapshots
      .cached(this.source.repository.tips.work)
      .then((snapshot) => (snapshot ? this.create(snapshot) : null))
      .catch(() => {});
  }

  /**
   * Takes all that is in the checkout into the mirror. Null when the box is gone.
   * `onArrival` can start on the commits while the refs to them are written.
   */
  async save(onArrival?: (collected: Collected) => void): Promise<Collected | null> {
    const box = await this.find();
    if (!box) return null;
    const { repository } = this.source;
    const { head, work, uncommitted } = repository.tips;
    const collected = await collect(repository.mirror, box, this.terms.branch, [work, head, repository.baseSha]);
    onArrival?.(collected);
    if (collected.work !== work || collected.uncommitted !== uncommitted) {
      await repository.move({ work: collected.work, uncommitted: collected.uncommitted });
    }
    return collected;
  }

  async suspend(): Promise<void> {
    await this.opening;
    if (this.box) await this.source.kind.suspend(this.box);
    this.box = null;
  }

  /** The next `open` starts from the mirror. */
  async discard(): Promise<void> {
    const box = await this.find();
    this.box = null;
    await this.source.store.loops.setMakerBox(this.source.loopId, null);
    if (box) await this.source.kind.destroy(box);
  }

  private request(snapshot?: string): BoxRequest {
    const { devbox, loopId } = this.source;
    return { spec: devbox, loopId, purpose: "maker", snapshot, engines: [this.terms.maker.engine] };
  }

  private async create(snapshot: string, runStages?: (box: Box) => Promise<void>): Promise<Box> {
    const { kind, loopId, store } = this.source;
    const box = await kind.create(this.request(snapshot));
    try {
      await this.startBranch(box);
      await runStages?.(box);
      await this.excludeLitter(box);
      await this.restoreUncommitted(box);
      await store.loops.setMakerBox(loopId, box.id);
    } catch (error) {
      await kind.destroy(box);
      throw error;
    }
    this.box = box;
    return box;
  }

  private async startBranch(box: Box): Promise<void> {
    const { mirror, baseSha, tips } = this.source.repository;
    await sendCommits(mirror, box, {
      wanted: [tips.work, baseSha],
      has: await commitsIn(mirror, box),
      script: START_BRANCH,
      args: [this.terms.branch, tips.work, this.terms.base, baseSha],
    });
  }

  private excludeLitter(box: Box): Promise<void> {
    const reports = this.terms.gates.filter(isCommandGate).flatMap((gate) => (gate.holdout ? [] : (gate.report ?? [])));
    return exclude(box, [...CACHES, ...reports.map(patternFor)]);
  }

  private async restoreUncommitted(box: Box): Promise<void> {
    const { mirror, tips } = this.source.repository;
    if (!tips.uncommitted) return;
    const wanted = [tips.uncommitted];
    await sendCommits(mirror, box, { wanted, has: [tips.work], script: RESTORE_UNCOMMITTED, args: wanted });
  }

  /** A snapshot holds what `setup` made of the base alone, and the owner's container starts from none. */
  private get needsStages(): boolean {
    const { devbox, repository } = this.source;
    return Boolean(devbox.container || (devbox.setup && repository.tips.work !== repository.ownerSha));
  }

  private async runStages(box: Box, run: Run): Promise<void> {
    const { devbox } = this.source;
    if (devbox.container) await this.installInLent(box, run);
    await trySetup(box, devbox, run);
    await ignoreLitter(box);
  }

  /** The owner's container keeps what makers left in it, so it never gets `installEnv`. */
  private async installInLent(box: Box, run: Run): Promise<void> {
    const { devbox, repository } = this.source;
    await runStage(box, "install", devbox, run).catch((error) => {
      if (!(error instanceof StageError)) throw error;
      // Whoever mends the manifests needs a box.
      if (repository.tips.work !== repository.ownerSha) return;
      const where = `in devbox.container${devbox.installEnv.length > 0 ? ", which never gets devbox.installEnv," : ""}`;
      throw new StageError("install", { ...error.result, failure: `${error.result.failure} ${where}` });
    });
  }
}
