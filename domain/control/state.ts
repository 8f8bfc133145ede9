import type { LoopStatus, Outcome, StopReason } from "../record.ts";
import type { Budget, LoopSpec, Terms } from "../spec.ts";
import { clip, oneLine } from "../text.ts";
import { climb, emptyLadder, type Ladder, TRIGGER_TEXT } from "./ladder.ts";
import type { IterationResult, Question } from "./steps.ts";

export interface Stop {
  stopReason: StopReason;
  reason: string;
}

export interface RecentIteration {
  n: number;
  outcome: Outcome;
  costUsd: number;
  reason: string;
}

export const RECENT_ITERATIONS = 25;

/** A wait this short keeps its boxes warm, unless the settings say otherwise. */
export const REST_AFTER_MS = 60_000;

export function recentIteration(n: number, outcome: Outcome, costUsd: number, reason: string): RecentIteration {
  return { n, outcome, costUsd, reason: oneLine(reason, 160) };
}

export function goalExcerpt(goal: string): string {
  return clip(goal, 2000);
}

/** All that the controller knows. JSON-safe: it is the workflow's argument, at the start and at each continue-as-new. */
export interface LoopState {
  id: string;
  parentId: string | null;
  budget: Budget;
  stuck: LoopSpec["stuck"];
  /** The start of the goal, and the last few iterations, for the Temporal Web UI. The whole of both is in the store. */
  goal: string;
  recent: RecentIteration[];
  /** Whether the cluster knows Pawl's search attributes. */
  searchable: boolean;

  /** Iterations that have ended. */
  n: number;
  lastOutcome: Outcome | null;
  lastReason: string | null;
  errorsInARow: number;
  /** After an error, the time before which nothing starts. */
  retryAt: number;
  ladder: Ladder;
  /** Why a replanning turn is due. */
  replanDue: string | null;
  /** The branch is no longer at the verified commit, so the next iteration only grades it. */
  regradeDue: boolean;
  /** The maker's open question. */
  question: Question | null;
  /** A stop that the last iteration decided on, or the one that an edit must lift. */
  stop: Stop | null;

  /** The ids of the edits that wait for the next boundary, in order. */
  edits: string[];
  status: LoopStatus;
  reason: string | null;
  paused: boolean;
  cancelled: boolean;
  hasSlot: boolean;
  host: string | null;
  epoch: number;
}

export function initialState(
  id: string,
  spec: Pick<Terms, "goal" | "budget" | "stuck" | "parent">,
  searchable: boolean,
): LoopState {
  return {
    id,
    parentId: spec.parent?.id ?? null,
    budget: spec.budget,
    stuck: spec.stuck,
    goal: goalExcerpt(spec.goal),
    recent: [],
    searchable,
    n: 0,
    lastOutcome: null,
    lastReason: null,
    errorsInARow: 0,
    retryAt: 0,
    ladder: emptyLadder(),
    replanDue: null,
    regradeDue: false,
    question: null,
    stop: null,
    edits: [],
    status: "running",
    reason: null,
    paused: false,
    cancelled: false,
    hasSlot: false,
    host: null,
    epoch: 0,
  };
}

/** Not null only for a loop whose workflow was started again, to hear an edit that may continue it. */
export function stopReasonOf({ status, stop }: Pick<LoopState, "status" | "stop">): StopReason | null {
  return status === "stopped" && stop ? stop.stopReason : null;
}

/** The state after an iteration has ended: the ladder and the breaker. */
export function advance(state: LoopState, result: IterationResult, now: number): LoopState {
  const { outcome, reason } = result;
  const next: LoopState = { ...state, n: state.n + 1, lastOutcome: outcome, lastReason: reason, regradeDue: false };
  switch (result.outcome) {
    case "verified":
      return { ...next, errorsInARow: 0, ladder: emptyLadder() };
    case "halted":
      return { ...next, stop: { stopReason: "budget_exhausted", reason } };
    case "blocked":
      return { ...next, question: result.question ?? null };
    case "error":
      if (result.fatal) return { ...next, stop: { stopReason: "error", reason } };
      return { ...next, errorsInARow: state.errorsInARow + 1, retryAt: now + state.budget.errorBackoffMs };
    case "red": {
      const { ladder, repeat, trigger } = climb(state.ladder, result.attempt, (name) => state.stuck[name] === "stop");
      const symptom = trigger && TRIGGER_TEXT[trigger];
      const stops = trigger !== null && state.stuck[trigger] === "stop";
      return {
        ...next,
        errorsInARow: 0,
        ladder,
        replanDue: repeat ? "the last attempt repeated an earlier one" : symptom,
        stop: stops ? { stopReason: "no_progress", reason: `Stuck (${trigger}): ${symptom}.` } : null,
      };
    }
  }
}
