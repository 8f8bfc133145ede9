import { randomUUID } from "node:crypto";
import { Context } from "@temporalio/activity";
import type { Hold, StepInput, Stepped } from "../../domain/control/steps.ts";
import { messageOf } from "../../domain/errors.ts";
import { toMicroUsd } from "../../domain/money.ts";
import type { EventBody, Phase } from "../../domain/record.ts";
import type { Role, Terms } from "../../domain/spec.ts";
import { clip } from "../../domain/text.ts";
import { HOUR_MS } from "../../domain/time.ts";
import { unlessAborted } from "../../domain/unless-aborted.ts";
import { readSettings } from "../../infra/settings.ts";
import type { Store } from "../../infra/store/store.ts";
import { type Host, loopRedactor, redactorFor } from "../host.ts";
import { takeOver } from "../moving.ts";
import { askToInstall, UnapprovedInstall } from "../workspace/install-approval.ts";
import type { Run } from "../workspace/stages.ts";
import type { Workspace, Workspaces } from "../workspace/workspace.ts";
import { COMMIT_LOST, holdsGradedCommit } from "./branch.ts";
import { LedgerMeter } from "./meter.ts";

/** Each heartbeat is a write to Temporal's database. Stopping an agent does not wait for one: see `interrupt`. */
export const HEARTBEAT_MS = 3000;
const MAX_REASON_CHARS = 4000;

const INTERRUPTED: Hold = { hold: "interrupted" };
const TOLD_TO_STOP: Hold = { hold: "worker_lost", how: "told" };

const ROLE_OF: Record<Phase, Role> = {
  launch: "maker",
  make: "maker",
  gates: "verifier",
  verify: "verifier",
  replan: "replanner",
  plan: "planner",
  merge: "planner",
  publish: "verifier",
};

/** One activity's view of its loop. */
export interface Step extends Run, Workspace {
  host: Host;
  store: Store;
  loopId: string;
  n: number;
  role: Role;
  terms: Terms;
  meter: LedgerMeter;
  /** Adds to the timeline, redacted. */
  emit(event: EventBody, once?: string): Promise<void>;
}

interface Running {
  epoch: number;
  stop: AbortController;
  ended: Promise<unknown>;
}

/** Runs the activities that work on a loop's boxes: heartbeats, interruption, and failures turned into results. */
export class Steps {
  private readonly running = new Map<string, Running>();

  constructor(
    private readonly host: Host,
    private readonly workspaces: Workspaces,
  ) {}

  /** A step with a null phase overlaps the main one, and is not announced. So does a plan's merge, announced. */
  activity<Input extends StepInput, Value>(
    phase: Phase | null,
    body: (step: Step, input: Input) => Promise<Stepped<Value>>,
  ) {
    return (input: Input): Promise<Stepped<Value>> => {
      const lane = `${input.loopId} ${phase && phase !== "merge" ? "main" : "beside"}`;
      const stop = new AbortController();
      // Temporal may have given up on an earlier attempt that still runs here, as after a laptop's sleep.
      const earlier = this.running.get(lane);
      earlier?.stop.abort(TOLD_TO_STOP);
      const ended = this.run(phase, input, stop, earlier?.ended, body).finally(() => {
        if (this.running.get(lane)?.stop === stop) this.running.delete(lane);
      });
      this.running.set(lane, { epoch: input.epoch, stop, ended });
      return ended;
    };
  }

  /** Stops every step of the loop that began before `epoch`. Resolves when they have ended. */
  async interrupt(loopId: string, epoch: number): Promise<void> {
    const lanes = ["main", "beside"].flatMap((lane) => this.running.get(`${loopId} ${lane}`) ?? []);
    const older = lanes.filter((step) => step.epoch < epoch);
    for (const { stop } of older) stop.abort(INTERRUPTED);
    await Promise.all(older.map(({ ended }) => ended));
  }

  private async run<Input extends StepInput, Value>(
    phase: Phase | null,
    input: Input,
    stop: AbortController,
    earlier: Promise<unknown> | undefined,
    body: (step: Step, input: Input) => Promise<Stepped<Value>>,
  ): Promise<Stepped<Value>> {
    const context = Context.current();
    context.cancellationSignal.addEventListener("abort", () => stop.abort(TOLD_TO_STOP));
    let step: Step | undefined;
    const chargeTime = this.boxClock();
    const beat = setInterval(() => {
      context.heartbeat({ phase, iterationUsd: step?.meter.iterationUsd });
      if (step) chargeTime(step).catch(() => {});
      // A worker that is cut off from Temporal learns only from the record that its loop has gone on without it.
      this.host.store.loops.position(input.loopId).then(
        ({ epoch }) => epoch > input.epoch && stop.abort(INTERRUPTED),
        () => {},
      );
    }, HEARTBEAT_MS);

    try {
      await earlier;
      step = await this.begin(phase, input, stop);
      const grades = phase === null || phase === "gates" || phase === "verify";
      if (grades && !(await holdsGradedCommit(step))) return { outcome: "error", reason: COMMIT_LOST };
      const result = await orQuestion(step, body(step, input));
      await chargeTime(step);
      return step.redactor.json(result);
    } catch (error) {
      if (stop.signal.aborted) return stop.signal.reason as Hold;
      const reason = clip((step?.redactor ?? redactorFor(this.host)).text(messageOf(error)), MAX_REASON_CHARS);
      this.host.log.warn({ loopId: input.loopId, n: input.n, phase, reason }, "step failed");
      return { outcome: "error", reason };
    } finally {
      clearInterval(beat);
    }
  }

  private async begin(phase: Phase | null, { loopId, n, epoch }: StepInput, stop: AbortController): Promise<Step> {
    const { host } = this;
    const { store } = host;
    const position = await store.loops.position(loopId);
    // The interrupt may have come before this step did, or before this process did.
    const isCurrent =
      position.epoch <= epoch &&
      (position.host === host.queue || (await takeOver(host, this.workspaces, loopId, epoch)));
    if (!isCurrent) stop.abort(INTERRUPTED);
    stop.signal.throwIfAborted();

    const terms = await store.loops.terms(loopId);
    const redactor = await loopRedactor(host, terms);
    const emit = (event: EventBody, once?: string) => store.timeline.add(loopId, n, redactor.json(event), once);
    if (phase) await emit({ type: "phase", phase });
    if (phase === "launch" || phase === "verify") await store.ledger.settleReservations(loopId);
    const role = ROLE_OF[phase ?? "gates"];
    const meter = await LedgerMeter.open(store, { loopId, n, role }, terms.budget);
    const workspace = await unlessAborted(this.workspaces.get(loopId, terms), stop.signal);
    const onProgress = (message: string) => emit({ type: "progress", message });
    return {
      ...workspace,
      onProgress,
      host,
      store,
      loopId,
      n,
      role,
      terms,
      meter,
      emit,
      redactor,
      signal: stop.signal,
    };
  }

  /** Returns a function that brings one step's charge for box time up to date, if the owner has set a rate. */
  private boxClock(): (step: Step) => Promise<void> {
    const id = randomUUID();
    const started = Date.now();
    return async ({ meter }) => {
      const rate = readSettings(this.host.home).computeUsdPerHour;
      if (!rate) return;
      const microUsd = toMicroUsd((rate * (Date.now() - started)) / HOUR_MS);
      const tokens = { inputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0, outputTokens: 0 };
      await meter.charge({ id, model: null, microUsd, ...tokens, estimated: false, basis: "compute" });
    };
  }
}

/** Any step that grades may come upon an `install` that a person must approve first. */
function orQuestion<Value>(step: Step, result: Promise<Stepped<Value>>): Promise<Stepped<Value>> {
  return result.catch((error) =>
    error instanceof UnapprovedInstall ? askToInstall(step, error) : Promise.reject(error),
  );
}
