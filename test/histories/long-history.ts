import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { eventually } from "../support/patience.ts";
import { reaches } from "../support/pawl.ts";

/**
 * Fills a waiting loop's history until it has continued as new, with updates and signals all the way. Returns the edits' notes.
 * Temporal closes no run while signals keep coming, so they stop soon after the history is long enough.
 */
export async function steerAcrossContinueAsNew(loop, temporal) {
  await reaches(loop, "parked");
  const handle = temporal.workflow.getHandle(loop.id);
  const first = temporal.workflow.getHandle(loop.id, (await handle.describe()).runId);
  const notes = [];
  for (let isFull = false; !isFull;) {
    isFull = (await first.describe()).historyLength >= 1000;
    await Promise.all(Array.from({ length: 30 }, () => handle.signal("wake")));
    for (const send of [(edit) => loop.steer(edit), (edit) => handle.signal("steer", edit)]) {
      notes.push(`note ${notes.length}`);
      await send({ note: notes.at(-1) });
    }
  }
  await eventually(async () => {
    // A loop that is parked looks at its history only when it is woken.
    if ((await loop.record()).pendingEdits.length === 0) await handle.signal("wake");
    await sleep(1000);
    expect((await first.describe()).status.name).toBe("CONTINUED_AS_NEW");
  });
  return notes;
}
