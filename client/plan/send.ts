import { WithStartWorkflowOperation } from "@temporalio/client";
import { TASK_QUEUE } from "../../domain/control/names.ts";
import { RefusedError } from "../../domain/errors.ts";
import type { Attachments, OwnerMessage, Reply } from "../../domain/plan/messages.ts";
import { type Gate, gateName, isCommandGate } from "../../domain/spec.ts";
import { codeSpan } from "../../domain/text.ts";
import type { HoldoutFile } from "../../infra/store/grading.ts";
import type { Context } from "../context.ts";
import { refuseSecrets } from "../create.ts";
import { rethrowTyped } from "../errors.ts";
import { readHoldouts } from "../holdouts.ts";

/** Temporal refuses a payload of 2 MiB. */
const MAX_MESSAGE_BYTES = 1_900_000;

/**
 * Sends a message, with the held-out files of `gates`, and resolves when it has taken effect. It starts the plan's
 * workflow if none runs. Throws RefusedError with the reason.
 */
export async function send(context: Context, id: string, message: OwnerMessage, gates: Gate[] = []): Promise<Reply> {
  const { store } = context;
  const { name, devbox, maker } = await store.loops.terms(id);
  refuseSecrets(context, message, devbox, maker);
  if (Buffer.byteLength(JSON.stringify(message)) > MAX_MESSAGE_BYTES) {
    throw new RefusedError("That edit is larger than 1.9 MB. Send it in parts.");
  }
  const { files, holdouts } = await readPlanHoldouts(gates);
  await store.grading.addHoldouts(id, files);

  const { workflow } = await context.temporal();
  const reply: Reply = await workflow
    .executeUpdateWithStart<(run: { id: string }) => Promise<unknown>, Reply, [OwnerMessage]>("send", {
      args: [{ ...message, attached: { ...message.attached, holdouts } }],
      startWorkflowOperation: new WithStartWorkflowOperation("plan", {
        workflowId: id,
        taskQueue: TASK_QUEUE,
        args: [{ id }],
        workflowIdConflictPolicy: "USE_EXISTING",
        staticSummary: codeSpan(name, 60),
      }),
    })
    .catch(rethrowTyped);
  if (reply.problem !== null) throw new RefusedError(reply.problem);
  return reply;
}

/** By path, since the gates of different tasks may have one name. */
export async function readPlanHoldouts(gates: Gate[]) {
  const holdouts: NonNullable<Attachments["holdouts"]> = {};
  const files: HoldoutFile[] = [];
  for (const gate of gates.filter(isCommandGate)) {
    if (!gate.holdout || gate.holdout in holdouts) continue;
    const read = await readHoldouts([gate]);
    holdouts[gate.holdout] = read.ids[gateName(gate)] ?? "";
    files.push(...read.files);
  }
  return { files, holdouts };
}
