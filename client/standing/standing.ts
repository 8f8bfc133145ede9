import { randomUUID } from "node:crypto";
import { TASK_QUEUE } from "../../domain/control/names.ts";
import { InputError, RefusedError } from "../../domain/errors.ts";
import type { StandingInput } from "../../domain/standing/file.ts";
import type { FindingInput } from "../../domain/standing/findings.ts";
import type { ItemEvent } from "../../domain/standing/items.ts";
import type {
  Digest,
  Escalations,
  Estimate,
  Readiness,
  StandingRecord,
  StandingSummary,
  TickCause,
  TickResult,
} from "../../domain/standing/record.ts";
import { askOptions, tickWorkflowId } from "../../domain/standing/requests.ts";
import { LIVE_STATUSES } from "../../infra/store/loops.ts";
import type { Context } from "../context.ts";
import { rethrowTyped } from "../errors.ts";
import { LoopHandle } from "../handle.ts";

const MAX_DIGEST_DAYS = 366;

// Loaded on first use, so that programs with no standing loop pay nothing for them.
const adding = () => import("./add.ts");
const reading = () => import("./read.ts");
const stored = () => import("../../infra/store/standing-record.ts");

/** `pawl.standing`. A `name` may also be a standing loop's id. `list` and `show` need no worker and no Temporal. */
export class StandingLoops {
  constructor(private readonly context: Context) {}

  /**
   * From a standing file's path, or its content. With a name that exists it replaces that file, and keeps the items.
   * Throws RefusedError for an autonomy that is not earned.
   */
  async add(source: string | StandingInput): Promise<StandingRecord> {
    const { addStanding, readStandingSpec } = await adding();
    return this.show(await addStanding(this.context, readStandingSpec(source)));
  }

  /** Newest first. */
  async list(): Promise<StandingSummary[]> {
    const { store } = this.context;
    const [{ findStanding }, { summaryOf }] = await Promise.all([stored(), reading()]);
    const rows = await store.loops.list({ kind: "standing", status: LIVE_STATUSES });
    const all = await Promise.all(rows.map(({ id }) => findStanding(store, id)));
    return Promise.all(all.filter((each) => each !== null).map((each) => summaryOf(this.context, each)));
  }

  /** The standing loops that have items which wait for a person. */
  async escalations(): Promise<Escalations[]> {
    const { store } = this.context;
    const { readItems } = await stored();
    const all: Escalations[] = [];
    for (const row of await store.loops.list({ kind: "standing", status: LIVE_STATUSES })) {
      const escalated = (await readItems(store, row.id)).filter(({ state }) => state === "escalated");
      if (escalated.length > 0) all.push({ ...row, waitingFor: null, escalated });
    }
    return all;
  }

  async show(name: string): Promise<StandingRecord> {
    return (await reading()).recordOf(this.context, await this.find(name));
  }

  /** Runs one tick, after any that is running. Waits for its triage, and not for its loops. Look at `error`. */
  async tick(name: string): Promise<TickResult> {
    const result = await this.ask((await this.find(name)).id, "manual");
    if (!result) throw new RefusedError(`The standing loop "${name}" has been removed.`);
    return result;
  }

  /** Brings an item, and resolves with it taken in. During a pause it is kept for the next tick. */
  async bring(name: string, item: FindingInput): Promise<StandingRecord> {
    const [{ id }, { parseFinding }] = await Promise.all([
      this.find(name),
      import("../../domain/standing/findings.ts"),
    ]);
    await this.context.store.standing.addEvent(id, { finding: parseFinding(item) });
    await this.ask(id, "event");
    return this.show(id);
  }

  /** Gives an item that was escalated, dismissed or verified three more attempts, and ticks. */
  async retry(name: string, key: string): Promise<TickResult> {
    return this.tick(await this.answer(name, key, { retry: key }));
  }

  /** Leaves an item alone until it changes, and so takes it out of the inbox. */
  async dismiss(name: string, key: string): Promise<StandingRecord> {
    return this.show(await this.answer(name, key, { dismiss: key }));
  }

  /** No more ticks, but for `tick` itself. Loops that have started carry on. */
  pause(name: string): Promise<StandingRecord> {
    return this.setPaused(name, true);
  }

  resume(name: string): Promise<StandingRecord> {
    return this.setPaused(name, false);
  }

  /** Cancels its loops and forgets its items. The loops and their spend stay in the record. */
  async remove(name: string): Promise<{ name: string; cancelled: string[] }> {
    const { store } = this.context;
    const { id, terms } = await this.find(name);
    const temporal = await this.context.temporal();
    await (await import("./schedules.ts")).deleteSchedules(temporal, id).catch(rethrowTyped);
    await store.loops.setStatus(id, "stopped", "Removed by the owner.", "user_cancelled");
    const running = temporal.workflow.getHandle(tickWorkflowId(id));
    await running
      .cancel()
      .then(() => running.result())
      .catch((error) => (/^Workflow(NotFound|Failed)Error$/.test(error.name) ? null : rethrowTyped(error)));

    const cancelled = (await store.loops.list({ parentId: id, status: LIVE_STATUSES })).map((loop) => loop.id);
    await Promise.all(cancelled.map((loopId) => new LoopHandle(this.context, loopId).cancel()));
    await store.standing.forget(id);
    return { name: terms.name, cancelled };
  }

  /** Of a standing file, or a plain loop file, that need not have been added. `show` has it for one that has. */
  async readiness(source: string | Partial<StandingInput>): Promise<Readiness> {
    const [{ draftStanding, readStandingSpec }, { readReadiness }] = await Promise.all([adding(), stored()]);
    const asStanding = (written: unknown) => ({ name: "-", schedule: "1d", triage: "true", ...(written as object) });
    const { loop, rules } = readStandingSpec(source, asStanding);
    const { terms, checked } = await draftStanding(this.context, loop, "readiness", false);
    for (const message of checked.notices) this.context.onProgress(message);
    return readReadiness(this.context, { terms, traits: checked.traits, rules });
  }

  /** For a standing loop by its name, or for a standing file; at another cadence with `schedule`. */
  async estimate(
    source: { name: string } | { file: string },
    { schedule }: { schedule?: string } = {},
  ): Promise<Estimate> {
    return (await import("./estimate.ts")).estimate(this.context, source, schedule);
  }

  /** Of one standing loop, or of every loop. */
  async digest({ name, days = 7 }: { name?: string; days?: number } = {}): Promise<Digest> {
    if (!(days > 0 && days <= MAX_DIGEST_DAYS)) throw new InputError(`\`days\` must be from 1 to ${MAX_DIGEST_DAYS}.`);
    const args = [name === undefined ? null : (await this.find(name)).id, days];
    const { workflow } = await this.context.temporal();
    return workflow
      .execute("digest", { workflowId: `digest.${randomUUID()}`, taskQueue: TASK_QUEUE, args })
      .catch(rethrowTyped);
  }

  private async find(name: string) {
    return (await stored()).readStanding(this.context.store, name);
  }

  /** Gives the standing loop's id. */
  private async answer(name: string, key: string, event: ItemEvent): Promise<string> {
    const { id } = await this.find(name);
    const items = await (await stored()).readItems(this.context.store, id);
    const item = items.find((each) => each.key === key);
    if (!item) throw new InputError(`"${name}" has no item "${key}". \`pawl standing show\` lists them.`);
    if (item.state === "working") throw new RefusedError(`Loop ${item.attempts.at(-1)?.loopId} is working on it.`);
    await this.context.store.standing.addEvent(id, event);
    return id;
  }

  private async ask(id: string, cause: TickCause): Promise<TickResult | null> {
    const { workflow } = await this.context.temporal();
    return workflow.execute("askForTick", askOptions({ id, cause }, randomUUID())).catch(rethrowTyped);
  }

  private async setPaused(name: string, paused: boolean): Promise<StandingRecord> {
    const { id } = await this.find(name);
    const schedule = (await this.context.temporal()).schedule.getHandle(id);
    await (paused ? schedule.pause() : schedule.unpause()).catch(rethrowTyped);
    await this.context.store.loops.setStatus(id, paused ? "paused" : "running", null, null);
    return this.show(id);
  }
}
