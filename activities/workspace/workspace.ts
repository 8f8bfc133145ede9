import type { Terms } from "../../domain/spec.ts";
import { type Host, type Machine, redactorFor } from "../host.ts";
import { Graders } from "./graders.ts";
import { MakerBox } from "./maker-box.ts";
import { Recent } from "./recent.ts";
import { Repository } from "./repository.ts";
import { Snapshots } from "./snapshots.ts";

/** What this worker holds for one loop. All of it can be rebuilt from the store, the mirror and the remote. */
export interface Workspace {
  repository: Repository;
  maker: MakerBox;
  graders: Graders;
  /** Results that depend only on their key, such as what a gate resolves to. */
  memo: Recent<unknown>;
  /** Aborts the work that runs in the background, between steps. */
  closing: AbortController;
}

export class Workspaces {
  private readonly open = new Map<string, Promise<Workspace>>();
  private readonly opening = new Map<string, AbortController>();

  constructor(private readonly host: Machine & Pick<Host, "store">) {}

  get(loopId: string, terms: Terms): Promise<Workspace> {
    const current = this.open.get(loopId)?.catch(() => null);
    const next = (async () => {
      const held = await current;
      const { sha } = await this.host.store.loops.position(loopId);
      if (held && (sha ?? terms.baseSha) === held.repository.tips.head) return held;
      // The record's commit is not ours, so the loop has run on another host meanwhile.
      if (held) await shut(held);
      return this.create(loopId, terms);
    })();
    this.open.set(loopId, next);
    return next;
  }

  /** Has a new loop's first box start while Temporal starts its first iteration. Any failure shows in the launch. */
  async begin(loopId: string): Promise<void> {
    const { host } = this;
    const [terms, { makerBox, sha }] = await Promise.all([
      host.store.loops.terms(loopId),
      host.store.loops.position(loopId),
    ]);
    if (makerBox || sha || terms.devbox.container) return;
    this.get(loopId, terms).then(
      ({ maker }) => maker.openAhead(),
      () => {},
    );
  }

  /** Frees the loop's memory and running boxes. The maker's box keeps its files, and the conversation in them. */
  async close(loopId: string): Promise<void> {
    const current = this.open.get(loopId)?.catch(() => null);
    this.open.delete(loopId);
    this.opening.get(loopId)?.abort();
    this.opening.delete(loopId);
    const workspace = await current;
    if (workspace) await shut(workspace);
  }

  async closeAll(): Promise<void> {
    await Promise.allSettled([...this.open.keys()].map((loopId) => this.close(loopId)));
  }

  private async create(loopId: string, terms: Terms): Promise<Workspace> {
    const { host } = this;
    const { devbox } = terms;
    const kind = host.kinds[devbox.kind];
    const onPushFailure = (reason: string) => {
      const message = redactorFor(host, devbox).text(`A push failed, and will be tried again: ${reason}`);
      return host.store.timeline.add(loopId, 0, { type: "controller", message }, "push-failed");
    };
    const opening = new AbortController();
    this.opening.set(loopId, opening);
    const [repository, image] = await Promise.all([
      Repository.open(host, loopId, terms, onPushFailure, opening.signal),
      kind.prepare(devbox, [terms.maker.engine, terms.verifier.engine]),
    ]);
    const source = { loopId, kind, devbox, env: host.env, store: host.store, image, repository };
    const snapshots = new Snapshots(source);
    return {
      repository,
      maker: new MakerBox(source, snapshots, terms),
      graders: new Graders(source, snapshots, terms.verifier.engine),
      memo: new Recent(8),
      closing: new AbortController(),
    };
  }
}

async function shut({ closing, graders, maker }: Workspace): Promise<void> {
  closing.abort();
  await Promise.all([graders.close(), maker.suspend()]);
}
