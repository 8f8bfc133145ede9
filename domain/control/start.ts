import type { Terms } from "../spec.ts";
import { clip, codeSpan } from "../text.ts";
import { TASK_QUEUE } from "./names.ts";
import { type LoopState, stopReasonOf } from "./state.ts";

/** How a loop's workflow is started, from a client or from a worker. */
export function startOptions(terms: Terms, state: Pick<LoopState, "id" | "searchable" | "status" | "stop">) {
  const stopReason = stopReasonOf(state);
  const searchAttributes = {
    PawlRepo: [clip(terms.repo, 250)],
    PawlStatus: [state.status],
    ...(stopReason && { PawlStopReason: [stopReason] }),
  };
  return {
    workflowId: state.id,
    taskQueue: TASK_QUEUE,
    args: [state],
    workflowIdConflictPolicy: "USE_EXISTING" as const,
    staticSummary: codeSpan(terms.name, 60),
    // What no edit changes. The Web UI shows it even with no worker running.
    staticDetails: [
      `**Repository** ${codeSpan(terms.repo, 250)}`,
      `**Branch** ${codeSpan(terms.branch, 250)} into ${codeSpan(terms.base, 250)}`,
      `**Agents** ${terms.maker.engine} makes, ${terms.verifier.engine} verifies`,
    ].join("\n\n"),
    searchAttributes: state.searchable ? searchAttributes : undefined,
  };
}
