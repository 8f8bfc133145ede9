import { ActivityFailure, TimeoutFailure } from "@temporalio/workflow";
import { CANCELLED } from "../domain/control/guard.ts";
import { weighLosses } from "../domain/control/losses.ts";
import type { Hold, Place, Stepped } from "../domain/control/steps.ts";
import { control } from "./activities.ts";

/** A step that takes its worker down every time must not be paid for without end. */
export const MAX_WORKERS_LOST = 5;

/** A host that froze or lost its network has polls still open, and each of them swallows a step. */
const MAX_UNHEARD = 2;

/** Waits as a hold asks. Gives the place to carry on at, or null when the loop was cancelled. */
export type WaitOut = (hold: Hold) => Promise<Place | null>;

/** Whether an activity failed because nobody serves its host's queue. */
export function neverStarted({ cause }: Error): boolean {
  return cause instanceof TimeoutFailure && cause.timeoutType === "SCHEDULE_TO_START";
}

/** Turns the loss of a step's worker into a hold. Steps report every other failure as a result. */
export async function settled<Value>(step: Promise<Stepped<Value>>): Promise<Stepped<Value>> {
  try {
    return await step;
  } catch (error) {
    if (!(error instanceof ActivityFailure)) throw error;
    if (neverStarted(error)) return { hold: "worker_lost", how: "host_gone" };
    const unheard = error.cause instanceof TimeoutFailure && error.cause.lastHeartbeatDetails === undefined;
    return { hold: "worker_lost", how: unheard ? "unheard" : "died" };
  }
}

/** Runs the steps of one iteration, each of them again after every hold, until it is done or ends the iteration. */
export class Stepper {
  constructor(
    public place: Place,
    private readonly waitOut: WaitOut,
  ) {}

  async run<Value>(step: (place: Place) => Promise<Stepped<Value>>): Promise<Exclude<Stepped<Value>, Hold>> {
    const lostAt: number[] = [];
    for (let unheardInARow = 0; ;) {
      const result = await settled(step(this.place));
      if (!("hold" in result)) return result;
      const how = result.hold === "worker_lost" ? result.how : null;
      unheardInARow = how === "unheard" ? unheardInARow + 1 : 0;
      if (how === "died" || how === "unheard") {
        lostAt.push(await control.now());
        if (weighLosses(lostAt) >= MAX_WORKERS_LOST)
          return { outcome: "error", reason: "The worker was lost again and again during one step." };
      }
      const place = await this.waitOut(
        unheardInARow >= MAX_UNHEARD ? { hold: "worker_lost", how: "host_gone" } : result,
      );
      if (!place) return { outcome: "halted", reason: CANCELLED.reason };
      this.place = place;
    }
  }
}
