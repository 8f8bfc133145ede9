import { setHandler, uuid4 } from "@temporalio/workflow";
import type { Incoming } from "../activities/steering.ts";
import type { LoopState } from "../domain/control/state.ts";
import { steer } from "../domain/control/steering.ts";
import { control } from "./activities.ts";
import type { Controls } from "./controls.ts";
import { type SteerReply, steerSignal, steerUpdate } from "./messages.ts";
import type { Status } from "./status.ts";

/** Far more than a person sends in one iteration, and far fewer than would fill the workflow's history. */
const MAX_PENDING = 200;

/** Edits queue here, in the order they came, and the loop collects them between iterations. */
export class Steering {
  /** Why no edit can be taken any more. Set it only while `pending` is false, with no await in between. */
  closed: string | null = null;
  private arriving = 0;
  private signals = 0;
  private received: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly state: LoopState,
    private readonly status: Status,
    private readonly controls: Controls,
  ) {
    setHandler(steerSignal, async (payload) => void (await this.receive({ payload, signalIndex: this.signals++ })));
    // It answers once the edit is stored. Waiting for the boundary would fail at a continue-as-new.
    setHandler(steerUpdate, (payload, holdouts) => this.receive({ payload, holdouts }));
  }

  get pending(): boolean {
    return this.arriving > 0 || this.state.edits.length > 0;
  }

  /** Applies every edit that has come. True when the goal or a gate has changed. */
  async collect(): Promise<boolean> {
    const { state } = this;
    let newTarget = false;
    while (this.pending) {
      await this.received;
      const ids = state.edits.splice(0);
      if (ids.length === 0) continue;
      const steered = await control.applyEdits(state.id, state.n, ids);
      Object.assign(state, steer(state, steered));
      newTarget ||= steered.newTarget;
      this.status.describe();
    }
    return newTarget;
  }

  private receive(message: Pick<Incoming, "payload" | "holdouts" | "signalIndex">): Promise<SteerReply> {
    const { state, status, closed } = this;
    this.arriving++;
    const reply = this.received.then(async () => {
      const id = uuid4();
      const full =
        state.edits.length >= MAX_PENDING ? `${MAX_PENDING} edits are waiting for this iteration to end.` : null;
      const problem = await control.receiveEdit(state.id, status.iteration, { ...message, id, closed: closed ?? full });
      if (problem === null) {
        state.edits.push(id);
        this.controls.wakes++;
        if (state.status === "stopped") {
          state.stop = null;
          await status.set("running");
        }
      }
      return { problem, ending: closed !== null };
    });
    this.received = reply.catch(() => {}).finally(() => this.arriving--);
    return reply;
  }
}
