import type { IterationResult } from "../domain/control/steps.ts";
import type { Decision, LoopStatus, StopReason } from "../domain/record.ts";
import { readSettings } from "../infra/settings.ts";
import { type Host, loopRedactor, redactorFor } from "./host.ts";
import { readSpend } from "./spend.ts";

const NO_SLOT = "The installation's limit on concurrent runs is full; carries on when a slot frees.";

export interface StatusChange {
  status: LoopStatus;
  reason: string | null;
  stopReason: StopReason | null;
}

/**
 * The controller's bookkeeping. These are local activities: quick, safe to repeat, and run by whichever worker has
 * the workflow. `once` keys come from the workflow, so that a repeat adds nothing to the timeline.
 */
export function controlActivities(host: Host) {
  const { store, home } = host;
  const limit = () => readSettings(home).maxConcurrentRuns;

  return {
    /**
     * The time, for any choice that depends on it. A workflow's own `Date.now()` can differ on replay: after a workflow
     * task has timed out, Temporal may record its result under a later attempt's time.
     */
    now: async (): Promise<number> => Date.now(),

    readSpend: (loopId: string, n: number) => readSpend(host, loopId, n),

    /** Null when the loop may run; otherwise what it waits for. Claims come first, so no slot is held up by them. */
    async takeSlot(loopId: string): Promise<string | null> {
      const claimed = await store.claims.take(loopId, await store.loops.terms(loopId));
      return claimed ?? ((await store.slots.take(loopId, limit())) ? null : NO_SLOT);
    },

    /** Returns the loops whose turn has now come. A loop keeps its claims until it is `stopping`. */
    async leaveSlot(loopId: string, stopping: boolean): Promise<string[]> {
      await store.slots.leave(loopId);
      if (stopping) await store.claims.leave(loopId);
      return [...(await store.slots.due(limit())), ...(stopping ? await store.claims.due() : [])];
    },

    /** Returns what the workflow must know in order to tell people. */
    async recordStatus(loopId: string, n: number, change: StatusChange, once: string) {
      await store.timeline.add(loopId, n, { type: "status", ...change }, once);
      await store.loops.setStatus(loopId, change.status, change.reason, change.stopReason);
      // No later write will carry this one, or the pull request's address, to the disk.
      if (change.status === "stopped") await store.sync();
      const { notify, remindAfterMs, restAfterMs } = readSettings(home);
      return { channels: notify.length, remindAfterMs, restAfterMs };
    },

    async recordIteration(
      loopId: string,
      n: number,
      { outcome, reason }: Pick<IterationResult, "outcome" | "reason">,
      repeat: boolean,
    ) {
      // An iteration that failed before its brief was written has no row yet.
      await store.iterations.open(loopId, n, {});
      await store.loops.setIteration(loopId, n);
      await store.ledger.settleReservations(loopId);
      await store.iterations.close(loopId, n, outcome, { reason, repeat });
      await store.timeline.add(loopId, n, { type: "iteration_ended", outcome, reason, repeat }, `ended-${n}`);
      return store.ledger.sums(loopId, n, Date.now());
    },

    async recordDecision(loopId: string, n: number, requestId: string, given: Decision): Promise<void> {
      const { decision, note = null } = (await loopRedactor(host, await store.loops.terms(loopId))).json(given);
      await store.timeline.add(loopId, n, { type: "decision", requestId, decision, note }, `decision-${requestId}`);
      await store.decisions.answer(loopId, requestId, { decision, note: note ?? undefined });
      await store.sync();
    },

    recordRemark: (loopId: string, n: number, message: string, once: string): Promise<void> =>
      store.timeline.add(loopId, n, { type: "controller", message: redactorFor(host).text(message) }, once),
  };
}

export type ControlActivities = ReturnType<typeof controlActivities>;
