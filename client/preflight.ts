import { randomUUID } from "node:crypto";
import { TASK_QUEUE } from "../domain/control/names.ts";
import { InputError, messageOf, UnavailableError } from "../domain/errors.ts";
import type { PreflightRequest, PreflightResult } from "../domain/preflight.ts";
import { requireSameRecord } from "../infra/same-record.ts";
import { workerVariables } from "../infra/secrets.ts";
import { restartWorker, stackStatus, staleVariables } from "../infra/stack/stack.ts";
import { LIVE_STATUSES } from "../infra/store/loops.ts";
import { isEmbedded } from "../infra/temporal.ts";
import type { preflight as preflightWorkflow } from "../workflows/index.ts";
import { check } from "./check.ts";
import type { Context } from "./context.ts";

const PROGRESS_EVERY_MS = 1000;
const NO_WORKER = "no worker answered. Start one with `pawl worker`.";

type Checked = PreflightResult & { searchable: boolean };

/** Has the worker's side check a loop. Throws InputError, with nothing started, when it cannot run. */
export async function preflight(context: Context, request: PreflightRequest): Promise<Checked & { ok: true }> {
  const embedded = isEmbedded(context.env);
  const down = embedded && !(await stackStatus(context.home));
  const stale = embedded && !down ? await refreshIdleWorker(context, request) : [];
  const checked = down ? await inOwnProcess(context, request) : await onWorker(context, request);

  const advice = stale.map(
    (name) => `The running worker does not have this shell's ${name}. \`pawl up\` here restarts it with that.`,
  );
  if (!checked.ok) throw new InputError([checked.problem, ...advice].join("\n"));
  return { ...checked, notices: [...checked.notices, ...advice] };
}

/** A worker with no live loop can simply take this environment. Returns the variables in which it still differs. */
async function refreshIdleWorker(
  { home, env, store }: Context,
  { devbox, maker }: PreflightRequest,
): Promise<string[]> {
  const names = workerVariables(devbox, maker);
  const stale = await staleVariables(home, env, devbox.kind === "local" ? [...names, "PATH"] : names);
  if (stale.length === 0) return [];
  if ((await store.loops.list({ status: LIVE_STATUSES, limit: 1 })).length > 0)
    return stale.filter((name) => name !== "PATH");
  await restartWorker({ home, env });
  return [];
}

async function inOwnProcess(context: Context, request: PreflightRequest): Promise<Checked> {
  // The client is needed next, and slow to load.
  const [result] = await Promise.all([check("preflight", request, context), import("./connection.ts")]);
  return { ...result, searchable: true };
}

async function onWorker(context: Context, request: PreflightRequest): Promise<Checked> {
  const temporal = await context.temporal();
  const sameRecord = context.store.hosts.recordId().then((recordId) => requireSameRecord(temporal, recordId));
  const started = temporal.workflow.start<typeof preflightWorkflow>("preflight", {
    workflowId: `preflight.${randomUUID()}`,
    taskQueue: TASK_QUEUE,
    args: [request],
  });
  const [handle] = await Promise.all([started, sameRecord]);

  let last: string | undefined;
  let watcher: NodeJS.Timeout | undefined;
  const unserved = new Promise<never>((_, reject) => {
    const since = Date.now();
    watcher = setInterval(async () => {
      const description = await handle.describe().catch(() => null);
      const [payload] = description?.raw.pendingActivities?.[0]?.heartbeatDetails?.payloads ?? [];
      const progress = payload?.data?.length ? JSON.parse(Buffer.from(payload.data).toString()) : undefined;
      if (progress && progress !== last) context.onProgress(progress);
      last = progress;
      if (description?.historyLength === 2 && Date.now() - since > 30_000) {
        // The workflow's result may come first, and then fails with this reason.
        await handle.terminate(NO_WORKER).catch(() => {});
        reject(new Error(NO_WORKER));
      }
    }, PROGRESS_EVERY_MS);
  });
  try {
    return await Promise.race([handle.result(), unserved]);
  } catch (error) {
    throw new UnavailableError(`Checking the loop failed: ${messageOf(error)}`);
  } finally {
    clearInterval(watcher);
  }
}
