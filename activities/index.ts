import { Context } from "@temporalio/activity";
import type { StepInput } from "../domain/control/steps.ts";
import type { PreflightRequest } from "../domain/preflight.ts";
import { readSettings } from "../infra/settings.ts";
import { readOpenRequest, readSummary } from "../infra/store/record.ts";
import type { Host } from "./host.ts";
import { takeOver } from "./moving.ts";
import type { Notice } from "./notify/notice.ts";
import { sendNotice } from "./notify/notify.ts";
import { runJob } from "./plan/jobs.ts";
import { preflight } from "./preflight.ts";
import { release, rest } from "./release.ts";
import { gates, recheck } from "./steps/gates.ts";
import { launch } from "./steps/launch.ts";
import { make } from "./steps/make.ts";
import { publish } from "./steps/publish.ts";
import { replan } from "./steps/replan.ts";
import { HEARTBEAT_MS, Steps } from "./steps/step.ts";
import { verify } from "./steps/verify.ts";
import type { Workspaces } from "./workspace/workspace.ts";

/** Work on a loop's boxes and mirror. Served on the worker's own queue. */
export function hostActivities(host: Host, workspaces: Workspaces) {
  const steps = new Steps(host, workspaces);
  const stopAll = (loopId: string) => steps.interrupt(loopId, Number.POSITIVE_INFINITY);
  return {
    launch: steps.activity("launch", launch),
    makerTurn: steps.activity("make", make),
    runGates: steps.activity("gates", gates),
    recheckGates: steps.activity(null, recheck),
    verify: steps.activity<StepInput, never>("verify", verify),
    replan: steps.activity("replan", replan),
    planBoxJob: steps.activity("plan", runJob),
    planGitJob: steps.activity("merge", runJob),
    openPullRequest: steps.activity("publish", publish),

    /** Kills the work in flight, and then makes sure that no older step starts, even after a restart. */
    async interrupt(loopId: string, epoch: number): Promise<void> {
      void steps.interrupt(loopId, epoch);
      await host.store.loops.raiseEpoch(loopId, epoch);
      void steps.interrupt(loopId, epoch);
    },

    rest: (loopId: string): Promise<void> => beating(() => rest(host, workspaces, loopId)),

    release: (loopId: string, hurry: boolean, epoch: number): Promise<string[]> =>
      beating(async () => {
        await stopAll(loopId);
        const isHere = (await host.store.loops.position(loopId)).host === host.queue;
        if (!isHere && !(await takeOver(host, workspaces, loopId, epoch))) return [];
        return release(host, workspaces, loopId, hurry);
      }),
  };
}

/** Work that any worker can do. */
export function sharedActivities(host: Host, searchable: boolean) {
  return {
    preflight: (request: PreflightRequest) =>
      beating(async (report) => ({ ...(await preflight(host, request, report)), searchable })),

    async composeNotice(loopId: string, id: string, event: Notice["event"], text?: string): Promise<Notice> {
      const loop = await readSummary(host.store, loopId);
      if (text)
        return { id, event, loop: { ...loop, reason: text, updatedAt: new Date().toISOString() }, request: null };
      const request = await readOpenRequest(host.store, loop);
      return { id, event, loop, request: request && { ...request, diff: "", hits: request.hits.slice(0, 100) } };
    },

    async sendNotice(notice: Notice, position: number): Promise<void> {
      const channel = readSettings(host.home).notify[position];
      if (channel) await sendNotice(channel, notice, host.env);
    },
  };
}

export type HostActivities = ReturnType<typeof hostActivities>;
export type SharedActivities = ReturnType<typeof sharedActivities>;

/** Heartbeats while `work` runs, with the progress that it last reported. */
export async function beating<Result>(work: (report: (message: string) => void) => Promise<Result>): Promise<Result> {
  const context = Context.current();
  let progress: string | undefined;
  const beat = setInterval(() => context.heartbeat(progress), HEARTBEAT_MS);
  return work((message) => {
    progress = message;
    context.heartbeat(progress);
  }).finally(() => clearInterval(beat));
}
