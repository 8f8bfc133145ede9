import { setTimeout as sleep } from "node:timers/promises";
import { decisionProblem } from "../domain/control/decision.ts";
import { InputError, RefusedError, UnavailableError } from "../domain/errors.ts";
import type { EditInput } from "../domain/loop-file/edit.ts";
import type {
  Charge,
  Decision,
  DecisionRequest,
  Diff,
  IterationRecord,
  LoopEvent,
  LoopRecord,
  LoopSummary,
  TranscriptLine,
} from "../domain/record.ts";
import type { Terms } from "../domain/spec.ts";
import type { EventFilter, IterationOutline, LoopOverview, TranscriptPage, TranscriptWindow } from "../domain/views.ts";
import { readOpenRequest, readOverview, readRecord, readSummary } from "../infra/store/record.ts";
import type { Context } from "./context.ts";
import { rethrowTyped } from "./errors.ts";

const POLL_MS = 50;
/** Long enough for a loop to leave a dead host, and then to push its work. */
const EFFECT_PATIENCE_MS = 5 * 60_000;
const TRANSCRIPT_PAGE = 200;

export interface FollowOptions {
  /** The cursor of the last item seen. Default: from the start. */
  after?: number;
  /** False gives what is there now. Default: keep following until the loop has stopped. */
  follow?: boolean;
  signal?: AbortSignal;
}

/** One loop. Reading needs no worker and no Temporal; everything else starts the embedded stack if it is down. */
export class LoopHandle {
  constructor(
    private readonly context: Context,
    readonly id: string,
  ) {}

  summary(): Promise<LoopSummary> {
    return readSummary(this.context.store, this.id);
  }

  record(): Promise<LoopRecord> {
    return readRecord(this.context.store, this.id);
  }

  /** The record without its iterations and timeline. */
  overview(): Promise<LoopOverview> {
    return readOverview(this.context.store, this.id);
  }

  /** A line for each iteration from `from` on. */
  async outline({ from = 1 } = {}): Promise<IterationOutline[]> {
    return this.context.store.views.outline((await this.summary()).id, from);
  }

  /** Null when there is no such iteration yet. */
  async iteration(n: number): Promise<IterationRecord | null> {
    return (await this.context.store.iterations.range((await this.summary()).id, n, n))[0] ?? null;
  }

  /** Part of the timeline as it is now, oldest first. */
  async timeline(filter: EventFilter = {}): Promise<LoopEvent[]> {
    return this.context.store.views.events((await this.summary()).id, filter);
  }

  /** The last 100 lines of a window on one iteration's transcript, or fewer once they come to 512 KiB. */
  async transcriptPage(window: TranscriptWindow): Promise<TranscriptPage> {
    return this.context.store.views.transcriptPage((await this.summary()).id, window);
  }

  /** What the loop runs under now. */
  async terms(): Promise<Terms> {
    return this.context.store.loops.terms((await this.summary()).id);
  }

  /** The open question, when the loop waits for a person. */
  async waitingFor(): Promise<DecisionRequest | null> {
    return readOpenRequest(this.context.store, await this.summary());
  }

  /**
   * The whole change from the base, or with `iteration` what that one changed; with `fromBase` too, the whole change
   * as that one left it. Null until a turn has ended.
   */
  async diff({ iteration, fromBase }: { iteration?: number; fromBase?: boolean } = {}): Promise<Diff | null> {
    const { id } = await this.summary();
    return this.context.store.diffs.get(id, fromBase || iteration === undefined ? "whole" : "own", iteration);
  }

  /** Every priced call, oldest first. */
  async ledger(): Promise<Charge[]> {
    return this.context.store.ledger.charges((await this.summary()).id);
  }

  events(options?: FollowOptions): AsyncGenerator<LoopEvent> {
    return this.follow((after) => this.context.store.timeline.events(this.id, after), options);
  }

  transcript(options?: FollowOptions): AsyncGenerator<TranscriptLine> {
    return this.follow((after) => this.context.store.timeline.transcript(this.id, after, TRANSCRIPT_PAGE), options);
  }

  /** The record, once the loop has stopped. Every stop resolves; see `stopReason`. */
  async result({ signal }: { signal?: AbortSignal } = {}): Promise<LoopRecord> {
    if ((await this.summary()).status !== "stopped") await this.context.temporal();
    await this.until(({ status }) => status === "stopped", signal);
    return this.record();
  }

  /**
   * Edits the goal, gates or budget, or adds a note for the next brief. It applies when the running iteration has
   * ended. A loop that stopped over budget, stuck or broken carries on. Throws RefusedError with the reason.
   */
  async steer(edit: EditInput): Promise<LoopSummary> {
    await (await import("./steer.ts")).steerLoop(this.context, this.id, edit).catch(rethrowTyped);
    return this.summary();
  }

  /** Lets the running iteration finish. With `now`, kills its turn, keeps the work, and resolves when it has. */
  async pause({ now = false }: { now?: boolean } = {}): Promise<LoopSummary> {
    await this.signal("pause", { now });
    return this.takesEffect(({ status }) => status !== "parked" && (!now || status !== "running"));
  }

  async resume(): Promise<LoopSummary> {
    await this.signal("resume");
    return this.takesEffect(({ status }) => status !== "paused");
  }

  /** Resolves when the loop has stopped, with its work pushed and its boxes gone. */
  async cancel(): Promise<LoopSummary> {
    if ((await this.summary()).status !== "stopped") {
      await this.signal("cancel").catch((error) => {
        if (!(error instanceof RefusedError)) throw error;
      });
    }
    return this.takesEffect(({ status }) => status === "stopped");
  }

  /**
   * Tries a verified loop's push and pull request again, and nothing else. Throws RefusedError when they fail again,
   * or when the branch is no longer at the verified commit.
   */
  async publish(): Promise<LoopSummary> {
    await (await import("./publish.ts")).publishLoop(this.context, this.id).catch(rethrowTyped);
    return this.summary();
  }

  /** Answers the open question. Throws RefusedError when there is none, or someone else answered it first. */
  async decide({ decision, note, requestId }: Decision): Promise<LoopSummary> {
    const problem = decisionProblem({ decision, note });
    if (problem) throw new RefusedError(`That is no decision: ${problem}.`);
    const { devbox, maker } = await this.terms();
    if (note) (await import("./create.ts")).refuseSecrets(this.context, { note }, devbox, maker);
    const open = await this.waitingFor();
    if (!open || (requestId ?? open.id) !== open.id)
      throw new RefusedError(`Loop ${this.id} is not waiting for that decision.`);
    await this.signal("decide", { decision, note, requestId: open.id });

    const loop = await this.takesEffect(async ({ status, kind }) => {
      const asked = (await this.waitingFor())?.id;
      return asked !== open.id && (asked !== undefined || status !== "waiting" || kind !== "loop");
    });
    const taken = (await this.context.store.decisions.all(this.id)).find(({ request }) => request.id === open.id);
    if (taken?.decision !== decision)
      throw new RefusedError(`Loop ${this.id} was decided or cancelled by someone else first.`);
    return loop;
  }

  private async signal(name: string, ...args: unknown[]): Promise<void> {
    const stopped = new RefusedError(`Loop ${this.id} has stopped.`);
    const { kind, status } = await this.summary();
    if (kind === "standing") throw new InputError(`${this.id} is a standing loop. See \`pawl standing --help\`.`);
    if (status === "stopped") throw stopped;
    const { workflow } = await this.context.temporal();
    await workflow
      .getHandle(this.id)
      .signal(name, ...args)
      .catch((error) => {
        throw error.name === "WorkflowNotFoundError" ? stopped : rethrowTyped(error);
      });
  }

  /** Temporal keeps a signal until a worker takes it, so waiting for its effect must not be without end. */
  private takesEffect(done: (loop: LoopSummary) => boolean | Promise<boolean>): Promise<LoopSummary> {
    const patience = AbortSignal.timeout(EFFECT_PATIENCE_MS);
    return this.until(done, patience).catch((error) => {
      if (!patience.aborted) throw error;
      throw new UnavailableError(
        `Loop ${this.id} has not answered. The request is kept, and takes effect once a worker runs.`,
      );
    });
  }

  private async until(
    done: (loop: LoopSummary) => boolean | Promise<boolean>,
    signal?: AbortSignal,
  ): Promise<LoopSummary> {
    for (; ; await sleep(POLL_MS, undefined, { signal })) {
      const loop = await this.summary();
      if (await done(loop)) return loop;
    }
  }

  private async *follow<Item extends { cursor: number }>(
    read: (after: number) => Promise<Item[]>,
    { after = 0, follow = true, signal }: FollowOptions = {},
  ): AsyncGenerator<Item> {
    for (let cursor = after; ;) {
      signal?.throwIfAborted();
      // Asked first: whatever was written before the loop stopped is then in the read below.
      const last = (await this.summary()).status === "stopped" || !follow;
      const items = await read(cursor);
      for (const item of items) {
        signal?.throwIfAborted();
        cursor = item.cursor;
        yield item;
      }
      if (items.length > 0) continue;
      if (last) return;
      await sleep(POLL_MS, undefined, { signal });
    }
  }
}
