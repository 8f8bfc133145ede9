import { basename } from "node:path";
import { activityInfo } from "@temporalio/activity";
import { goalExcerpt } from "../domain/control/state.ts";
import { type AcceptedEdit, applyEdit, movesTarget, type Steered } from "../domain/control/steering.ts";
import { InputError } from "../domain/errors.ts";
import { type Edit, parseEdit } from "../domain/loop-file/edit.ts";
import { gateName, isCommandGate, type Terms } from "../domain/spec.ts";
import { type Host, loopRedactor } from "./host.ts";

export interface Incoming {
  id: string;
  /** As it was sent: nothing about it is known yet. */
  payload: unknown;
  /** From the SDK: the held-out files that it has stored for the edit's gates. */
  holdouts?: Terms["holdouts"];
  /** For a raw signal: how many `steer` signals this run had before it. */
  signalIndex?: number;
  /** Why no edit can be taken now. */
  closed: string | null;
}

/**
 * Edits are checked and applied in local activities, not in workflow code, so that a release which accepts
 * different edits still replays the history of a running loop as it happened.
 */
export function steeringActivities(host: Host) {
  const { store } = host;
  return {
    /** Returns why the edit is refused, or null when it is stored as pending. */
    async receiveEdit(loopId: string, n: number, incoming: Incoming): Promise<string | null> {
      const terms = await store.loops.terms(loopId);
      const redactor = await loopRedactor(host, terms);
      const named = (incoming.payload as { sender?: unknown } | null)?.sender;
      const sender = typeof named === "string" ? named.slice(0, 200) : await signalSender(host, incoming.signalIndex);
      const event = { type: "edit", sender: redactor.text(sender), note: null, changes: [], problem: null } as const;
      try {
        if (incoming.closed) throw new InputError(incoming.closed);
        // Before it is parsed, since a complaint about a value would quote the start of it.
        if (redactor.finds(JSON.stringify(incoming.payload ?? null)))
          throw new InputError("The edit holds the value of a key. Take it out.");
        const edit = parseEdit(incoming.payload);
        const accepted = { ...edit, sender, holdouts: holdoutsOf(edit, terms, incoming.holdouts) };
        await store.edits.add(loopId, incoming.id, accepted);
        await store.timeline.add(loopId, n, { ...event, changes: [], state: "pending" }, `edit-${incoming.id}`);
        // Temporal is about to remember the edit, so a power cut must not take it from the record.
        await store.sync();
        return null;
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        const problem = redactor.text(error.message);
        await store.timeline.add(
          loopId,
          n,
          { ...event, changes: [], state: "rejected", problem },
          `edit-${incoming.id}`,
        );
        return problem;
      }
    },

    /** Applies the edits in order, at the boundary after iteration `n`. */
    async applyEdits(loopId: string, n: number, ids: string[]): Promise<Steered> {
      let newTarget = false;
      for (const id of ids) {
        let { edit, changes } = await store.edits.get(loopId, id);
        if (!changes) {
          const applied = applyEdit(await store.loops.terms(loopId), edit);
          await store.edits.apply(loopId, id, n, applied);
          changes = applied.changes;
        }
        newTarget ||= movesTarget(changes);
        const { sender, note = null } = edit;
        await store.timeline.add(
          loopId,
          n,
          { type: "edit", state: "applied", sender, note, changes, problem: null },
          `applied-${id}`,
        );
      }
      await store.sync();
      const { budget, goal } = await store.loops.terms(loopId);
      return { budget, newTarget, goal: goalExcerpt(goal) };
    },
  };
}

export type SteeringActivities = ReturnType<typeof steeringActivities>;

/** A signal carries no files, so it can only keep the held-out files that the loop has. */
function holdoutsOf({ gates }: Edit, terms: Terms, stored: Terms["holdouts"] = {}): AcceptedEdit["holdouts"] {
  if (!gates) return undefined;
  const holdouts: Terms["holdouts"] = {};
  for (const gate of gates.filter(isCommandGate)) {
    if (!gate.holdout) continue;
    const folder = basename(gate.holdout);
    const having = terms.gates.filter(isCommandGate).filter(({ holdout }) => holdout && basename(holdout) === folder);
    const source = having.find((other) => gateName(other) === gateName(gate)) ?? having[0];
    const id = stored[gateName(gate)] ?? (source && terms.holdouts[gateName(source)]);
    if (!id)
      throw new InputError(
        `${gateName(gate)} names held-out files that the loop does not have. Send it with \`pawl steer\`.`,
      );
    holdouts[gateName(gate)] = id;
  }
  return holdouts;
}

/** Temporal records who sent a signal, but does not tell the workflow. */
async function signalSender({ temporal }: Host, signalIndex: number | undefined): Promise<string> {
  const { workflowId = "", runId } = activityInfo().workflowExecution ?? {};
  const history =
    signalIndex === undefined ? null : await temporal.workflow.getHandle(workflowId, runId).fetchHistory();
  const signals = history?.events?.flatMap((event) => event.workflowExecutionSignaledEventAttributes ?? []) ?? [];
  return signals.filter(({ signalName }) => signalName === "steer")[signalIndex ?? 0]?.identity || "unknown";
}
