import {
  allHandlersFinished,
  CancellationScope,
  condition,
  continueAsNew,
  setHandler,
  startChild,
  workflowInfo,
} from "@temporalio/workflow";
import { CANCELLED, guard } from "../domain/control/guard.ts";
import { iterationWorkflowId } from "../domain/control/names.ts";
import { advance, type LoopState, RECENT_ITERATIONS, recentIteration, type Stop } from "../domain/control/state.ts";
import type { Hold, IterationResult, Place } from "../domain/control/steps.ts";
import { messageOf } from "../domain/errors.ts";
import { toUsd } from "../domain/money.ts";
import { choresOn, control, stepsOn } from "./activities.ts";
import { neverStarted, Stepper, settled } from "./carry-on.ts";
import { Controls } from "./controls.ts";
import { iteration } from "./iteration.ts";
import { heldSignal, proceedSignal } from "./messages.ts";
import { Status } from "./status.ts";
import { Steering } from "./steering.ts";
import { Waiting } from "./waiting.ts";

/** Well before Temporal suggests it, so that a worker that picks the loop up has little to replay. */
const MAX_HISTORY_EVENTS = 1000;

interface Loop {
  state: LoopState;
  status: Status;
  steering: Steering;
  waiting: Waiting;
}

/** Iterates a maker against a goal until the gates and a verifier pass, or a guardrail stops it. */
export async function loop(state: LoopState): Promise<Stop> {
  const status = new Status(state);
  const controls = new Controls(state, status);
  const steering = new Steering(state, status, controls);
  const self: Loop = { state, status, steering, waiting: new Waiting(state, status, controls) };
  // Cancelling the workflow is the `cancel` signal by another name: the loop still saves its work and cleans up.
  CancellationScope.current().cancelRequested.catch(() =>
    CancellationScope.nonCancellable(async () => controls.cancel()),
  );

  return CancellationScope.nonCancellable(async () => {
    const stop = await iterate(self).catch((error): Stop => ({ stopReason: "error", reason: messageOf(error) }));
    if (stop) {
      steering.closed ??= "The loop is stopping.";
      await finish(self, stop);
    }
    await condition(allHandlersFinished);
    return stop ?? continueAsNew<typeof loop>(state);
  });
}

/** Null when it is time to continue as new. */
async function iterate(self: Loop): Promise<Stop | null> {
  const { state, status, steering, waiting } = self;
  while (workflowInfo().historyLength < MAX_HISTORY_EVENTS && !workflowInfo().continueAsNewSuggested) {
    await steering.collect();
    const spend = await control.readSpend(state.id, state.n);
    if (steering.pending) continue;
    status.costUsd = toUsd(spend.total);
    status.describe();
    const next = guard(state, spend, spend.now);
    const place = waiting.clearance();

    if (next.do === "stop") {
      steering.closed = "The loop is stopping.";
      return next.stop;
    }
    if (next.do === "ask") {
      await waiting.ask(next.question);
      state.question = null;
    } else if (next.do === "park") {
      await waiting.park(next.until, next.reason);
    } else if (!place) {
      await waiting.seekClearance();
    } else if (next.do === "replan") {
      await replan(self, place, next.trigger);
    } else {
      const { result, endedAt } = await runIteration(self, place);
      await record(self, result);
      const stop = result.outcome === "verified" ? await publish(self, endedAt) : null;
      if (stop) return stop;
    }
  }
  return null;
}

/** Runs the iteration as a child, and does its waiting for it. */
async function runIteration(
  { state, status, waiting }: Loop,
  place: Place,
): Promise<{ result: IterationResult; endedAt: Place }> {
  const n = state.n + 1;
  const from: { hold?: Hold; result?: IterationResult } = {};
  status.iteration = n;
  status.describe();
  setHandler(heldSignal, (hold) => {
    from.hold = hold;
  });
  const child = await startChild(iteration, {
    workflowId: iterationWorkflowId(state.id, n),
    args: [{ loopId: state.id, n, place, regrade: state.regradeDue }],
    staticSummary: `Iteration ${n}`,
  });
  void child
    .result()
    .catch(
      (error): IterationResult => ({
        outcome: "error",
        reason: `The iteration was ended from outside: ${messageOf(error)}`,
      }),
    )
    .then((result) => Object.assign(from, { result }));

  for (let endedAt = place; ;) {
    await condition(() => from.result !== undefined || from.hold !== undefined);
    const { result, hold } = from;
    if (result) return { result, endedAt };
    from.hold = undefined;
    const next = await waiting.out(hold as Hold, { toSpend: true });
    endedAt = next ?? endedAt;
    await child.signal(proceedSignal, next).catch(() => {});
  }
}

/** Feeds the ladder and the breaker, and closes the iteration in the store. */
async function record({ state, status }: Loop, result: IterationResult): Promise<void> {
  const { outcome, reason } = result;
  // Only the back-off needs the time.
  const now = outcome === "error" ? await control.now() : 0;
  Object.assign(state, advance(state, result, now));
  const repeat = outcome === "red" && state.ladder.repeatsInARow > 0;
  const spend = await control.recordIteration(state.id, state.n, { outcome, reason }, repeat);
  state.recent = [...state.recent, recentIteration(state.n, outcome, toUsd(spend.iteration), reason)].slice(
    -RECENT_ITERATIONS,
  );
  status.costUsd = toUsd(spend.total);
  status.describe();
}

/** Its failure is ignored. Only a pause keeps it due. */
async function replan({ state }: Loop, { host, epoch }: Place, trigger: string): Promise<void> {
  const result = await settled(stepsOn(host, "Replan").replan({ loopId: state.id, n: state.n, epoch, trigger }));
  if (!("hold" in result && result.hold === "interrupted")) state.replanDue = null;
}

/** Null when the terms or the branch have changed, so the loop goes on. A pull request that fails unverifies nothing. */
async function publish({ state, status, steering, waiting }: Loop, place: Place): Promise<Stop | null> {
  if (await steering.collect()) {
    await status.remark("The goal or the gates have changed, so the loop goes on under the new terms.");
    return null;
  }
  steering.closed = "The loop is verified, and is opening its pull request.";
  if (state.cancelled) return CANCELLED;
  const published = await new Stepper(place, (hold) => waiting.out(hold)).run(({ host, epoch }) =>
    stepsOn(host, "Open the pull request").openPullRequest({ loopId: state.id, n: state.n, epoch }),
  );
  if ("outcome" in published) {
    return state.cancelled
      ? CANCELLED
      : { stopReason: "verified", reason: `No pull request was opened: ${published.reason}` };
  }
  if (published.done !== "moved") return { stopReason: "verified", reason: published.said };
  steering.closed = null;
  state.regradeDue = true;
  await status.remark(`${published.said} The branch is graded again as it is now.`);
  return null;
}

/** Saves the work, pushes it and removes the boxes, on the loop's host or, if that is gone, on another. */
async function finish({ state, status, waiting }: Loop, { stopReason, reason }: Stop): Promise<void> {
  // After a publish the remote has had its time, and after a cancel a person is waiting.
  const hurry = stopReason === "verified" || stopReason === "user_cancelled";
  const release = (host: string) => choresOn(host).release(state.id, hurry, state.epoch);
  const elsewhere = async () => {
    await waiting.leaveHost();
    return release(await control.claimHost());
  };
  const remarks = state.host
    ? await release(state.host)
        .catch((error) => (neverStarted(error) ? elsewhere() : Promise.reject(error)))
        .catch((error) => [`The loop's boxes are still there, because cleaning up failed: ${messageOf(error)}`])
    : [];
  await waiting.leaveSlot({ stopping: true });
  await status.set("stopped", [reason, ...remarks].join("\n"), stopReason);
}
