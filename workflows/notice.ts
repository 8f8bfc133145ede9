import { ParentClosePolicy, startChild, uuid4, workflowInfo } from "@temporalio/workflow";
import type { Notice } from "../activities/notify/notice.ts";
import { composeNotice, sendNotice } from "./activities.ts";

/** A workflow of its own, so that a channel that is down never holds a loop up and is still tried after it has ended. */
export async function notice(loopId: string, event: Notice["event"], channels: number, text?: string): Promise<void> {
  const composed = await composeNotice(loopId, workflowInfo().workflowId, event, text);
  const sent = await Promise.allSettled(
    Array.from({ length: channels }, (_, channel) => sendNotice(composed, channel)),
  );
  for (const result of sent) if (result.status === "rejected") throw result.reason;
}

export async function startNotice(
  loopId: string,
  event: Notice["event"],
  channels: number,
  text?: string,
): Promise<void> {
  if (channels === 0) return;
  await startChild(notice, {
    workflowId: `${loopId}.notice.${uuid4()}`,
    args: [loopId, event, channels, text],
    parentClosePolicy: ParentClosePolicy.ABANDON,
  });
}
