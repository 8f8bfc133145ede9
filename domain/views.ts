import type {
  DecisionRequest,
  IterationRecord,
  LoopEvent,
  LoopRecord,
  LoopStatus,
  LoopSummary,
  StopReason,
  TranscriptLine,
} from "./record.ts";
import type { Escalations } from "./standing/record.ts";

/** A loop's status or, once it has stopped, why. */
export type ShownState = Exclude<LoopStatus, "stopped"> | StopReason;

/** A loop or a plan with its question, or a standing loop with its escalated items. `waitingFor` tells which. */
export type InboxEntry = (LoopSummary & { waitingFor: DecisionRequest }) | Escalations;

/** The record without the two parts that grow with each iteration. */
export type LoopOverview = Omit<LoopRecord, "iterations" | "timeline">;

/** An iteration without its brief, files, gate output or verdict. */
export interface IterationOutline
  extends Pick<IterationRecord, "n" | "outcome" | "reason" | "costUsd" | "repeat" | "startedAt" | "endedAt"> {
  /** Null until it has been graded. */
  failingGates: number | null;
  /** Whether it touches the tamper set or has a flag. */
  flagged: boolean;
  replanned: boolean;
  /** For a repeat, the latest earlier iteration that made the same change and failed the same gates. */
  repeatOf: number | null;
}

export interface EventFilter {
  iteration?: number;
  types?: LoopEvent["type"][];
  /** The newest this many. */
  last?: number;
}

/** Both bounds are cursors, and exclusive. */
export interface TranscriptWindow {
  iteration: number;
  before?: number;
  after?: number;
}

export interface TranscriptPage {
  /** Oldest first. */
  lines: TranscriptLine[];
  /** Whether the window has more lines before these. */
  earlier: boolean;
}
