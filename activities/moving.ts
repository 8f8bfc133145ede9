// What a worker does when a loop comes to it from another, or leaves it for one.
import { messageOf } from "../domain/errors.ts";
import { collect, isUncollectable } from "./git/collect.ts";
import { keptRef, Mirror } from "./git/mirror.ts";
import type { Host } from "./host.ts";
import type { Workspaces } from "./workspace/workspace.ts";

export function claimActivities(host: Host, workspaces: Workspaces) {
  return {
    /** A local activity, so it names the worker that runs the workflow. A new loop's first box starts here at once. */
    async claimHost(newLoopId?: string | null, epoch = 0): Promise<string> {
      if (newLoopId && (await takeOver(host, workspaces, newLoopId, epoch))) await workspaces.begin(newLoopId);
      return host.queue;
    },
  };
}

export type ClaimActivities = ReturnType<typeof claimActivities>;

/** Makes this worker the loop's host, as the workflow decided at `epoch`. False when it has decided otherwise since. */
export async function takeOver(host: Host, workspaces: Workspaces, loopId: string, epoch: number): Promise<boolean> {
  // Whatever is still open here is from before the loop moved away.
  await workspaces.close(loopId);
  return host.store.hosts.takeOver(loopId, host.queue, epoch);
}

/** Saves what is in a maker's box that its loop left here, where the owner can find it, and removes the box. */
export async function rescue({ store, kinds, home, env, log }: Host, loopId: string, boxId: string): Promise<void> {
  const { devbox, repo, branch, baseSha } = await store.loops.terms(loopId);
  const kind = kinds[devbox.kind];
  const box = await kind.attach(boxId, { spec: devbox, loopId, purpose: "maker", engines: [] });
  if (box) {
    const mirror = await Mirror.open(home, repo, env);
    try {
      const { work, uncommitted } = await collect(mirror, box, branch, [baseSha]);
      const sha = uncommitted ?? work;
      await mirror.setRefs(loopId, { [keptRef(sha)]: sha });
      const message = `A worker that the loop had left is back. What its box held is commit ${sha} in its ${mirror.dir}.`;
      await store.timeline.add(loopId, 0, { type: "controller", message }, `rescued-${boxId}`);
    } catch (error) {
      if (!isUncollectable(error)) throw error;
      log.warn({ loopId, error: messageOf(error) }, "a box that was left behind could not be read");
    }
    await kind.destroy(box);
  }
  await store.hosts.forgetLeft(loopId, boxId);
}
