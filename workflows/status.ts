import { defineSearchAttributeKey } from "@temporalio/common";
import {
  getExternalWorkflowHandle,
  setCurrentDetails,
  setHandler,
  upsertSearchAttributes,
  uuid4,
} from "@temporalio/workflow";
import type { Notice } from "../activities/notify/notice.ts";
import { type LoopState, REST_AFTER_MS, stopReasonOf } from "../domain/control/state.ts";
import type { LoopStatus, StopReason } from "../domain/record.ts";
import { control } from "./activities.ts";
import { loopDetails } from "./details.ts";
import { statusQuery, wakeSignal } from "./messages.ts";
import { startNotice } from "./notice.ts";

const STATUS = defineSearchAttributeKey("PawlStatus", "KEYWORD");
const STOP_REASON = defineSearchAttributeKey("PawlStopReason", "KEYWORD");

/** The one place where a loop's status changes: in its state, the record, the Web UI, and notices to people. */
export class Status {
  /** The iteration that runs, or else the last one. */
  iteration: number;
  costUsd = 0;
  remindAfterMs = 0;
  restAfterMs = REST_AFTER_MS;
  private stopReason: StopReason | null;
  private channels = 0;

  constructor(private readonly state: LoopState) {
    this.iteration = state.n;
    this.stopReason = stopReasonOf(state);
    setHandler(statusQuery, () => {
      const { id, status, reason } = state;
      return { id, status, stopReason: this.stopReason, reason, iteration: this.iteration, costUsd: this.costUsd };
    });
  }

  /** Brings the loop's page in the Temporal Web UI up to date. */
  describe(): void {
    const { state, iteration, costUsd } = this;
    setCurrentDetails(loopDetails(state, { state: this.stopReason ?? state.status, iteration, costUsd }));
  }

  is(status: LoopStatus, reason: string | null = null): boolean {
    return this.state.status === status && this.state.reason === reason;
  }

  async set(status: LoopStatus, reason: string | null = null, stopReason: StopReason | null = null): Promise<void> {
    if (this.is(status, reason)) return;
    const { state } = this;
    Object.assign(state, { status, reason });
    this.stopReason = stopReason;
    this.describe();
    if (state.searchable) {
      upsertSearchAttributes([
        { key: STATUS, value: status },
        { key: STOP_REASON, value: stopReason },
      ]);
    }
    const notices = await control.recordStatus(state.id, this.iteration, { status, reason, stopReason }, uuid4());
    this.channels = notices.channels;
    this.remindAfterMs = notices.remindAfterMs;
    this.restAfterMs = notices.restAfterMs;
    // A parent reads the record, and reports its loops' stops itself. One that has ended needs no waking.
    if (state.parentId) await Promise.allSettled([getExternalWorkflowHandle(state.parentId).signal(wakeSignal)]);
    if (status === "waiting" || (status === "stopped" && !state.parentId)) await this.tell(status);
  }

  tell(event: Notice["event"]): Promise<void> {
    return startNotice(this.state.id, event, this.channels);
  }

  /** Puts one of the controller's choices on the timeline. */
  remark(message: string): Promise<void> {
    return control.recordRemark(this.state.id, this.iteration, message, uuid4());
  }
}
