import { setTimeout as sleep } from "node:timers/promises";
import { isInstallInput } from "../../domain/change/tamper.ts";
import { shortHash } from "../../domain/hash.ts";
import { commandText, type DevBoxSpec } from "../../domain/spec.ts";
import { oneLine } from "../../domain/text.ts";
import { unlessAborted } from "../../domain/unless-aborted.ts";
import type { Env } from "../../infra/paths.ts";
import { secretValues } from "../../infra/secrets.ts";
import type { Store } from "../../infra/store/store.ts";
import type { Box, DevBoxKind } from "../devbox/box.ts";
import { pick } from "../devbox/open-box.ts";
import { checkOut, commitsIn, inBox } from "../git/checkout.ts";
import { commitWithFilesOf, type Tree } from "../git/trees.ts";
import { RejectedInstall, requireApproval, UnapprovedInstall } from "./install-approval.ts";
import type { Repository } from "./repository.ts";
import { ignoreLitter, type Run, runStage, StageError, trySetup } from "./stages.ts";

/** Snapshots being built, so that loops which need the same one build it once. */
const building = new Map<string, Promise<unknown>>();

// A snapshot keeps sizes and times but not inodes. Without this, git would read every file again in each new box.
const TRUST_SIZE_AND_TIME = "git config core.checkStat minimal; git config core.trustCtime false";

export interface BoxSource {
  loopId: string;
  kind: DevBoxKind;
  devbox: DevBoxSpec;
  env: Env;
  store: Store;
  /** What identifies the image's content. */
  image: string;
  repository: Repository;
}

/** One snapshot: a stage's result on a commit. */
interface Layer {
  key: string;
  stage: "install" | "setup";
  /** What a `setup` layer stands on. */
  parent?: Layer;
  /** Asked for only when the snapshot must be built. */
  commit(): Promise<string>;
}

/** The images that a loop's boxes start from: dependencies in one layer, and the built base on top. */
export class Snapshots {
  constructor(private readonly source: BoxSource) {}

  /** The key of the snapshot for a commit, built if need be. Throws StageError, or UnapprovedInstall. */
  async for(sha: string, run: Run): Promise<string> {
    const manifests = await this.changedManifests(sha);
    try {
      return await this.ensure(await this.layerFor(sha, manifests), run);
    } catch (error) {
      if (manifests.length === 0 || !(error instanceof StageError) || error instanceof RejectedInstall) throw error;
      // A change that needs more than its manifests, such as a new workspace package, gets a snapshot of its own.
      return this.ensure(
        this.installLayer(sha, async () => sha),
        run,
      );
    }
  }

  /** The commit's snapshot, or the base's when its manifests cannot be installed: whoever mends them needs a box. */
  nearest(sha: string, run: Run): Promise<string> {
    const { ownerSha } = this.source.repository;
    return this.for(sha, run).catch((error) => {
      if (sha === ownerSha || !(error instanceof StageError || error instanceof UnapprovedInstall)) throw error;
      return this.for(ownerSha, run);
    });
  }

  /** The key of the commit's snapshot if it is there already. Builds nothing. */
  async cached(sha: string): Promise<string | null> {
    const { key } = await this.layerFor(sha, await this.changedManifests(sha));
    return (await this.source.kind.hasSnapshot(key)) ? key : null;
  }

  private async changedManifests(sha: string): Promise<string[]> {
    const { devbox, repository } = this.source;
    if (!devbox.install) return [];
    return (await repository.diff(repository.ownerSha, sha)).patches.map(({ path }) => path).filter(isInstallInput);
  }

  private async layerFor(sha: string, manifests: string[]): Promise<Layer> {
    const { devbox, repository } = this.source;
    const { mirror, ownerSha } = repository;
    if (manifests.length > 0) {
      // On the base, so that none of the maker's other files can leave anything in a snapshot that later commits share.
      return this.installLayer(installInputs(await repository.tree(sha)), () =>
        commitWithFilesOf(mirror, { parent: ownerSha, source: sha, paths: manifests, message: "Manifests" }),
      );
    }
    const commit = async () => ownerSha;
    const parent = this.installLayer(devbox.install ? installInputs(await repository.tree(ownerSha)) : null, commit);
    if (!devbox.setup) return parent;
    return { key: shortHash(parent.key, ownerSha, devbox.setup), stage: "setup", parent, commit };
  }

  private installLayer(inputs: string | null, commit: Layer["commit"]): Layer {
    const { devbox, env, image, repository } = this.source;
    const values = devbox.env.map((name) => [name, env[name]]);
    const key = shortHash(repository.mirror.dir, devbox.kind, image, devbox.install, devbox.installEnv, values, inputs);
    return { key, stage: "install", commit };
  }

  private async ensure(layer: Layer, run: Run): Promise<string> {
    const { key, parent } = layer;
    if (parent) await this.ensure(parent, run);
    for (let other = building.get(key); other; other = building.get(key)) await unlessAborted(other, run.signal);
    const built = this.build(layer, run);
    building.set(
      key,
      built.catch(() => {}).finally(() => building.delete(key)),
    );
    await built;
    return key;
  }

  private async build({ key, stage, parent, commit }: Layer, run: Run): Promise<void> {
    const { loopId, kind, devbox, env, repository } = this.source;
    if (await kind.hasSnapshot(key)) return;
    run.signal.throwIfAborted();
    const sha = await commit();
    await requireApproval(this.source, sha);
    const command = devbox[stage];
    if (command) await run.onProgress?.(`running devbox.${stage}: ${oneLine(commandText(command), 200)}`);
    const box = await kind.create({ spec: devbox, loopId, purpose: stage, snapshot: parent?.key, engines: [] });
    try {
      await checkOut(repository.mirror, box, sha, await commitsIn(repository.mirror, box));
      await (stage === "install" ? this.install(box, run) : trySetup(box, devbox, run));
      if (command) {
        await ignoreLitter(box);
        // Some build tools compare times in whole seconds. What is checked out later must look newer than this.
        await sleep(1010 - (Date.now() % 1000));
      }
      await kind.snapshot(box, key, secretValues(env, { env: [], installEnv: devbox.installEnv }));
    } finally {
      await kind.destroy(box);
    }
  }

  /** The only place where a box is given `installEnv`. */
  private async install(box: Box, run: Run): Promise<void> {
    const { devbox, env } = this.source;
    await inBox(box, TRUST_SIZE_AND_TIME);
    await runStage(box, "install", devbox, run, pick(env, devbox.installEnv));
  }
}

const inputsOfTree = new WeakMap<Tree, string>();

function installInputs(tree: Tree): string {
  const inputs = inputsOfTree.get(tree) ?? shortHash([...tree.entries].filter(([path]) => isInstallInput(path)).sort());
  inputsOfTree.set(tree, inputs);
  return inputs;
}
