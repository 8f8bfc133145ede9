import { hostname, userInfo } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { WithStartWorkflowOperation, WorkflowNotFoundError } from "@temporalio/client";
import { guard } from "../domain/control/guard.ts";
import { startOptions } from "../domain/control/start.ts";
import { initialState, type LoopState, RECENT_ITERATIONS, recentIteration } from "../domain/control/state.ts";
import { applyEdit } from "../domain/control/steering.ts";
import { InputError, RefusedError } from "../domain/errors.ts";
import { type Edit, type EditInput, parseEdit } from "../domain/loop-file/edit.ts";
import type { LoopSummary } from "../domain/record.ts";
import { resolvePaths } from "../infra/loop-file.ts";
import { readSummary } from "../infra/store/record.ts";
import { isEmbedded, registerSearchAttributes } from "../infra/temporal.ts";
import type { SteerReply } from "../workflows/messages.ts";
import type { Context } from "./context.ts";
import { refuseSecrets } from "./create.ts";
import { readHoldouts } from "./holdouts.ts";
import { send } from "./plan/send.ts";

const ENDING_PATIENCE_MS = 10_000;
const ENDED: SteerReply = { problem: "The loop has ended.", ending: true };

/** Sends an edit, continuing the loop if it has stopped short of its goal. Throws RefusedError with the reason. */
export async function steerLoop(context: Context, id: string, input: EditInput): Promise<void> {
  const { store } = context;
  const { kind } = await readSummary(store, id);
  if (kind === "standing") throw new RefusedError(`${id} is a standing loop. Edit its file, and add that again.`);
  const edit = { sender: `${userInfo().username}@${hostname()}`, ...resolvePaths(checked(input), process.cwd()) };
  if (kind === "plan") return void (await send(context, id, { name: "steer", payload: edit }, edit.gates));
  const { devbox, maker } = await store.loops.terms(id);
  refuseSecrets(context, edit, devbox, maker);
  const holdouts = await readHoldouts(edit.gates ?? []);
  await store.grading.addHoldouts(id, holdouts.files);
  const args: [Edit, typeof holdouts.ids] = [edit, holdouts.ids];

  for (const deadline = Date.now() + ENDING_PATIENCE_MS; ; await sleep(100)) {
    const loop = await readSummary(store, id);
    const state = loop.status === "stopped" ? await continuedState(context, loop, edit) : null;
    const { workflow } = await context.temporal();
    const reply: SteerReply = state
      ? await workflow.executeUpdateWithStart("steer", {
          args,
          startWorkflowOperation: new WithStartWorkflowOperation(
            "loop",
            startOptions(await store.loops.terms(id), state),
          ),
        })
      : await workflow
          .getHandle(id)
          .executeUpdate<SteerReply, typeof args>("steer", { args })
          .catch((error) => (error instanceof WorkflowNotFoundError ? ENDED : Promise.reject(error)));
    if (reply.problem === null) return;
    // A loop that is just ending may be one that an edit can continue in a moment.
    if (!reply.ending || Date.now() > deadline) throw new RefusedError(reply.problem);
    while ((await readSummary(store, id)).status !== "stopped" && Date.now() < deadline) await sleep(50);
  }
}

/** The worker checks it too, and knows keys that this process may not. */
function checked(input: EditInput): Edit {
  try {
    return parseEdit(input);
  } catch (error) {
    throw error instanceof InputError ? new RefusedError(error.message) : error;
  }
}

/** The branch, the iterations and the spend carry on; the ladder and the breaker start over. */
async function continuedState(context: Context, loop: LoopSummary, edit: Edit): Promise<LoopState> {
  const { store, env } = context;
  const { id, iteration: n, stopReason } = loop;
  if (stopReason === "verified" || stopReason === "user_cancelled") {
    throw new RefusedError(`Loop ${id} stopped ${stopReason}, so it cannot be continued. Start a new loop.`);
  }
  await store.loops.refuseBusyBranch(id, loop);
  const terms = await store.loops.terms(id);
  const spend = { ...(await store.ledger.sums(id, n, Date.now())), installation: null };
  const next = guard({ ...initialState(id, applyEdit(terms, edit).terms, false), n }, spend, Date.now());
  if (next.do === "stop")
    throw new RefusedError(`The loop would stop again at once. ${next.stop.reason} Raise that too.`);

  const { connection, options } = await context.temporal();
  const searchable = isEmbedded(env) || (await registerSearchAttributes(connection, options.namespace));
  const recent = await store.iterations.range(id, n - RECENT_ITERATIONS + 1);
  return {
    ...initialState(id, terms, searchable),
    n,
    // It stands as it stopped until the worker has accepted an edit.
    status: "stopped",
    reason: loop.reason,
    stop: { stopReason: stopReason ?? "error", reason: loop.reason ?? "" },
    epoch: (await store.loops.position(id)).epoch,
    recent: recent.map(({ n, outcome, costUsd, reason }) =>
      recentIteration(n, outcome ?? "error", costUsd, reason ?? ""),
    ),
  };
}
