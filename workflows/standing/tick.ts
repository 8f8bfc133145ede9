import { WorkflowExecutionAlreadyStartedError } from "@temporalio/common";
import {
  ActivityCancellationType,
  CancellationScope,
  executeChild,
  proxyActivities,
  sleep,
} from "@temporalio/workflow";
import type { StandingActivities, TickWork } from "../../activities/standing/index.ts";
import { messageOf } from "../../domain/errors.ts";
import type { Digest, TickResult } from "../../domain/standing/record.ts";
import { type TickRequest, tickWorkflowId } from "../../domain/standing/requests.ts";
import { HEARTBEAT_TIMEOUT } from "../activities.ts";
import { startNotice } from "../notice.ts";

/** A ranking spends money, and the next tick does whatever this one left undone, so Temporal repeats none of these. */
const { triage, rankItems, startLoops } = proxyActivities<StandingActivities>({
  heartbeatTimeout: HEARTBEAT_TIMEOUT,
  // Triage keeps its own clock, which is at most a day.
  startToCloseTimeout: "2d",
  retry: { maximumAttempts: 1 },
  // Whoever removes a standing loop must know that its tick starts nothing more.
  cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
});

/** Reads and writes of the record, which are safe to repeat. */
const { openTick, closeTick, compileDigest, digestNotice } = proxyActivities<StandingActivities>({
  startToCloseTimeout: "10m",
  heartbeatTimeout: HEARTBEAT_TIMEOUT,
  retry: { maximumAttempts: 10, maximumInterval: "30s" },
});

const { outlastTick } = proxyActivities<StandingActivities>({
  startToCloseTimeout: "2d",
  heartbeatTimeout: HEARTBEAT_TIMEOUT,
});

/** Runs a tick once no other runs. A scheduled one gives up instead. Null when there was no tick. */
export async function askForTick(request: TickRequest): Promise<TickResult | null> {
  for (let pauseMs = 200; ; pauseMs = Math.min(pauseMs * 1.5, 30_000)) {
    try {
      return await executeChild(tick, { workflowId: tickWorkflowId(request.id), args: [request] });
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      if (request.cause === "schedule") return null;
      // A busy schedule would keep a person waiting who only looked now and then. Any tick takes in an event.
      await (request.cause === "manual" ? outlastTick(request.id) : sleep(pauseMs));
    }
  }
}

/** Looks, and starts loops for what needs one. The items themselves stay in the store. */
export async function tick(request: TickRequest): Promise<TickResult | null> {
  const n = await openTick(request);
  if (n === null) return null;
  const at = { ...request, n };
  const work: TickWork = { fresh: [], moved: [], pruned: [], tried: [], error: null };
  try {
    const { worthRanking, worthStarting, ...seen } = await triage(at);
    Object.assign(work, seen);
    if (worthRanking) await rankItems(at);
    if (worthStarting) work.tried = await startLoops(at, work.error !== null || request.cause === "event");
  } catch (error) {
    work.error = messageOf(error);
  }
  return CancellationScope.nonCancellable(async () => {
    const { result, news } = await closeTick(at, work);
    if (news) await startNotice(request.id, "tick", news.channels, news.text);
    return result;
  });
}

/** On a worker, because only that can ask the forge what was merged. `id` is a standing loop's, or null for all. */
export function digest(id: string | null, days: number): Promise<Digest> {
  return compileDigest(id, days);
}

export async function weeklyDigest(id: string): Promise<void> {
  const news = await digestNotice(id);
  if (news) await startNotice(id, "digest", news.channels, news.text);
}
