import { condition, getExternalWorkflowHandle } from "@temporalio/workflow";
import { dailyWait } from "../domain/control/guard.ts";
import type { LoopState } from "../domain/control/state.ts";
import type { Hold, Place, Question } from "../domain/control/steps.ts";
import type { LoopStatus } from "../domain/record.ts";
import { choresOn, control } from "./activities.ts";
import type { Controls } from "./controls.ts";
import { wakeSignal } from "./messages.ts";
import type { Status } from "./status.ts";

/** Every way in which a loop waits. While it does, it holds no slot, and soon no running box. */
export class Waiting {
  private rested = false;

  constructor(
    private readonly state: LoopState,
    private readonly status: Status,
    private readonly controls: Controls,
  ) {}

  /** The place to work at, if work may start this instant. Start it with no await in between. */
  clearance(): Place | null {
    const { paused, cancelled, hasSlot, host, epoch } = this.state;
    return !paused && !cancelled && hasSlot && host && this.status.is("running") ? { host, epoch } : null;
  }

  /** Removes one obstacle to `clearance`, or waits for it to go. Look again afterwards. */
  async seekClearance(): Promise<void> {
    const { state, controls } = this;
    const seen = controls.wakes;
    if (state.paused) return this.wait("paused", "Paused by the owner.", () => controls.wakes !== seen);
    if (!state.hasSlot) {
      const obstacle = await control.takeSlot(state.id);
      state.hasSlot = obstacle === null;
      if (state.hasSlot) return;
      // A slot freed before the record says `parked` wakes nobody, so look once more after saying so.
      if (!this.status.is("parked", obstacle)) return this.status.set("parked", obstacle);
      return this.idle(() => controls.wakes !== seen);
    }
    state.host ??= await control.claimHost(this.status.iteration === 0 ? state.id : null, state.epoch);
    this.rested = false;
    await this.status.set("running");
  }

  /** Until the time comes, or until a message gives reason to look again. */
  park(until: number, reason: string): Promise<void> {
    const seen = this.controls.wakes;
    if (this.state.paused) return this.seekClearance();
    return this.wait("parked", reason, () => this.controls.wakes !== seen, until);
  }

  async ask({ requestId, summary, rejectStops }: Question): Promise<void> {
    const { controls, status, state } = this;
    const decided = () => controls.decision !== undefined;
    const since = await control.now();
    controls.expect(requestId);
    await this.leaveSlot();
    await status.set("waiting", summary);
    await this.idle(decided, since + status.remindAfterMs);
    if (!decided() && !state.cancelled) await status.tell("reminder");
    await this.idle(decided);

    const { decision } = controls;
    controls.expect(null);
    if (!decision) return;
    await control.recordDecision(state.id, status.iteration, requestId, decision);
    // The same words may open the next question, which must still count as a change of status.
    state.reason = null;
    if (decision.decision === "reject" && rejectStops) state.cancelled = true;
  }

  /** Waits as a step's hold asks. Gives the place to carry on at, or null when the loop was cancelled. */
  async out(hold: Hold, { toSpend = false } = {}): Promise<Place | null> {
    const { state } = this;
    if (state.cancelled) return null;
    if (hold.hold === "decision") await this.ask(hold.question);
    if (hold.hold === "usage_limit")
      await this.park(hold.until, `${hold.reason} Carries on at ${new Date(hold.until).toISOString()}.`);
    if (hold.hold === "worker_lost") {
      if (hold.how === "host_gone") await this.leaveHost();
      else await this.status.remark("The worker stopped in the middle of a step. Carrying on from there.");
    }
    while (!state.cancelled) {
      const wait = toSpend && state.parentId ? await this.sharedDayWait() : null;
      const place = this.clearance();
      if (wait) await this.park(wait.until, wait.reason);
      else if (place) return place;
      else await this.seekClearance();
    }
    return null;
  }

  /** A standing loop keeps none of its day's budget for a loop that waits, so that must ask again before it spends. */
  private async sharedDayWait() {
    const spend = await control.readSpend(this.state.id, this.state.n);
    return spend.shared?.promised === undefined ? null : dailyWait(this.state, spend, spend.now);
  }

  /** The new epoch shuts the old host out, should it only have been asleep. */
  async leaveHost(): Promise<void> {
    this.state.host = null;
    this.state.epoch++;
    await this.status.remark("The loop's worker does not answer. Carrying on with whichever does.");
  }

  async leaveSlot({ stopping = false } = {}): Promise<void> {
    this.state.hasSlot = false;
    const due = await control.leaveSlot(this.state.id, stopping);
    // A loop that has just ended cannot be signalled, and no longer needs to be.
    await Promise.allSettled(due.map((id) => getExternalWorkflowHandle(id).signal(wakeSignal)));
  }

  private async wait(status: LoopStatus, reason: string, over: () => boolean, until?: number): Promise<void> {
    if (!this.status.is(status, reason)) await this.leaveSlot();
    await this.status.set(status, reason);
    await this.idle(over, until);
  }

  private async idle(over: () => boolean, until = Number.POSITIVE_INFINITY): Promise<void> {
    const { id, host } = this.state;
    const { restAfterMs } = this.status;
    const ended = () => over() || this.state.cancelled;
    const timeLeft = async () => (until === Number.POSITIVE_INFINITY ? until : until - (await control.now()));
    let left = await timeLeft();
    if (host && !this.rested && left > restAfterMs) {
      if (await condition(ended, restAfterMs)) return;
      this.rested = true;
      // Boxes that cannot be reached now are removed when the loop stops, or swept.
      await choresOn(host)
        .rest(id)
        .catch(() => {});
      left = await timeLeft();
    }
    if (left === Number.POSITIVE_INFINITY) await condition(ended);
    else if (left > 0) await condition(ended, left);
  }
}
