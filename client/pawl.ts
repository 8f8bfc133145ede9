import { InputError } from "../domain/errors.ts";
import type { LoopInput } from "../domain/loop-file/parse.ts";
import type { LoopSummary } from "../domain/record.ts";
import type { Budget, LoopSpec } from "../domain/spec.ts";
import type { InboxEntry, ShownState } from "../domain/views.ts";
import { type Env, homeDir } from "../infra/paths.ts";
import { LIVE_STATUSES, type LoopFilter } from "../infra/store/loops.ts";
import { readOpenRequest, readSummary } from "../infra/store/record.ts";
import { openStore } from "../infra/store/store.ts";
import { Context, type Progress } from "./context.ts";
import type { CreateOptions } from "./create.ts";
import { LoopHandle } from "./handle.ts";
import type { Installation } from "./installation.ts";
import { Plans } from "./plan/plans.ts";
import { StandingLoops } from "./standing/standing.ts";

export interface ConnectOptions {
  /** Default: `PAWL_HOME`, or `~/.pawl`. */
  home?: string;
  /** Default: `process.env`. An embedded worker that this starts gets it, keys included. */
  env?: Env;
  /** Told of slow steps, such as pulling an image, and of notices about a new loop. */
  onProgress?: Progress;
}

export type ListOptions = Omit<LoopFilter, "idPrefix">;

/** Opens the record. Nothing is started until something needs it. */
export async function connect(options: ConnectOptions = {}): Promise<Pawl> {
  const given = options.env ?? process.env;
  const home = homeDir({ PAWL_HOME: options.home ?? given.PAWL_HOME });
  const env = { ...given, PAWL_HOME: home };
  return new Pawl(new Context(home, env, await openStore(home, env), options.onProgress ?? (() => {})));
}

export class Pawl {
  readonly plans: Plans;
  readonly standing: StandingLoops;

  constructor(private readonly context: Context) {
    this.plans = new Plans(context);
    this.standing = new StandingLoops(context);
  }

  /** Starts a loop. Relative paths start at the current folder. Throws InputError before anything is spent. */
  async create(input: LoopInput, options: CreateOptions = {}): Promise<LoopHandle> {
    const [{ parseLoop }, { resolvePaths }, { createLoop }] = await Promise.all([
      import("../domain/loop-file/parse.ts"),
      import("../infra/loop-file.ts"),
      import("./create.ts"),
    ]);
    return this.loop(await createLoop(this.context, resolvePaths(parseLoop(input), process.cwd()), options));
  }

  async createFromFile(path: string, options: CreateOptions = {}): Promise<LoopHandle> {
    const [{ readLoopFile }, { createLoop }] = await Promise.all([
      import("../infra/loop-file.ts"),
      import("./create.ts"),
    ]);
    return this.loop(await createLoop(this.context, await readLoopFile(path), options));
  }

  /** @internal For the CLI, which has parsed the loop itself. */
  async createFromSpec(spec: LoopSpec, options: CreateOptions): Promise<LoopHandle> {
    return this.loop(await (await import("./create.ts")).createLoop(this.context, spec, options));
  }

  /** Looks nothing up: the handle's methods throw LoopNotFoundError. */
  loop(id: string): LoopHandle {
    return new LoopHandle(this.context, id);
  }

  /** The loop with this id, or the only one whose id starts with it. */
  async find(idOrPrefix: string): Promise<LoopHandle> {
    const { store } = this.context;
    if (await store.loops.summary(idOrPrefix)) return this.loop(idOrPrefix);
    const ids = idOrPrefix ? (await store.loops.list({ idPrefix: idOrPrefix, limit: 6 })).map(({ id }) => id) : [];
    if (ids.length > 1)
      throw new InputError(
        `"${idOrPrefix}" could be ${ids.slice(0, 5).join(", ")}${ids.length > 5 ? " and more" : ""}.`,
      );
    return this.loop(ids[0] ?? (await readSummary(store, idOrPrefix)).id);
  }

  /** Newest first. For the next page, pass the last id as `after`. */
  async list(options: ListOptions = {}): Promise<LoopSummary[]> {
    const { store } = this.context;
    const { limit = 1, after } = options;
    if (!Number.isSafeInteger(limit) || limit < 1) throw new InputError("`limit` must be a whole number above 0.");
    if (after !== undefined) await readSummary(store, after);
    return store.loops.list({ kind: "loop", ...options });
  }

  /** How many loops have each status or, among the stopped, each stop reason. */
  counts(): Promise<Partial<Record<ShownState, number>>> {
    return this.context.store.views.counts();
  }

  /** The budgets of a page of loops, by id. */
  budgets(ids: string[]): Promise<Record<string, Budget>> {
    return this.context.store.views.budgets(ids);
  }

  /** Starts nothing. */
  async installation(): Promise<Installation> {
    return (await import("./installation.ts")).readInstallation(this.context);
  }

  /** Everything that waits for a person: the questions of loops and plans, then the escalated items of standing loops. */
  async inbox(): Promise<InboxEntry[]> {
    const asking = [];
    for (const loop of await this.context.store.loops.list({ status: LIVE_STATUSES })) {
      const waitingFor = await readOpenRequest(this.context.store, loop);
      if (waitingFor) asking.push({ ...loop, waitingFor });
    }
    return [...asking, ...(await this.standing.escalations())];
  }

  /** Makes sure that loops are being served: starts the embedded stack, or reaches the cluster. */
  async up(): Promise<void> {
    await this.context.temporal();
  }

  /** Loops carry on without it. */
  close(): Promise<void> {
    return this.context.close();
  }
}
