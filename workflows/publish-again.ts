import { uuid4 } from "@temporalio/workflow";
import type { Place } from "../domain/control/steps.ts";
import { choresOn, control, stepsOn } from "./activities.ts";
import { Stepper } from "./carry-on.ts";

interface PublishAgainInput {
  loopId: string;
  /** The verified iteration. */
  n: number;
  /** Where the loop ended, and so where its commit is if it was never pushed. */
  place: Place;
}

/** Only the push and the pull request of a loop that stopped verified. `problem` says why nothing was published. */
export async function publishAgain({ loopId, n, place }: PublishAgainInput): Promise<{ problem: string | null }> {
  const stepper: Stepper = new Stepper(place, async (hold) => {
    // The loop has stopped, so nobody would hear an answer or a resume.
    if (hold.hold !== "worker_lost") return null;
    return hold.how === "host_gone"
      ? { host: await control.claimHost(), epoch: stepper.place.epoch + 1 }
      : stepper.place;
  });
  const result = await stepper.run(({ host, epoch }) =>
    stepsOn(host, "Open the pull request").openPullRequest({ loopId, n, epoch }),
  );
  await choresOn(stepper.place.host)
    .rest(loopId)
    .catch(() => {});
  if ("outcome" in result) return { problem: result.reason };
  if (result.done !== "published") return { problem: result.said };
  const change = { status: "stopped", stopReason: "verified", reason: result.said } as const;
  await control.recordStatus(loopId, n, change, uuid4());
  return { problem: null };
}
