import type { LoopSummary, StopReason } from "../record.ts";
import type { Command, LoopSpec, Terms } from "../spec.ts";

export const AUTONOMY_LEVELS = ["report", "assisted", "unattended"] as const;
export type Autonomy = (typeof AUTONOMY_LEVELS)[number];

export const SOURCES = [
  "pull-requests",
  "base-checks",
  "issues",
  "npm-audit",
  "npm-outdated",
  "pip-outdated",
  "events",
] as const;
export type Source = (typeof SOURCES)[number];

/** Has `cron` or `everyMs`. */
export interface Schedule {
  cron?: string;
  everyMs?: number;
  timeZone: string;
  /** Days count from Sunday as 0. The hour `to` is outside; one below `from` is on the next morning. */
  workingHours?: { days: number[]; from: number; to: number };
}

/** What a standing file adds to a loop file. */
export interface StandingRules {
  schedule: Schedule;
  triage: { command: Command } | { sources: Source[] };
  triageTimeoutMs: number;
  autonomy: Autonomy;
  rank: boolean;
  maxLoopsPerTick: number;
  /** Globs of the branches that an item may name. */
  branches: string[];
  /** Globs of the keys of items that always go to a person. */
  escalate: string[];
  /** The budget's keys that the owner wrote, as opposed to defaults. */
  budgeted: string[];
}

export interface StandingSpec {
  name: string;
  loop: LoopSpec;
  rules: StandingRules;
}

/** Something that triage found, or that was brought. All of it is someone else's text. */
export interface Finding {
  key: string;
  version: string;
  goal: string;
  url?: string;
  /** The work goes on this branch, and is measured from `base`. */
  branch?: string;
  base?: string;
  /** Why only a person may deal with it. */
  escalate?: string;
  /** Only from a forge: the commit that its checks have found red. */
  redAt?: string;
  /** Only from a forge: the branch of Pawl's own open pull request for it, where the next attempt goes. */
  resumes?: string;
}

/** Something that still exists and needs no work: its checks are `pending`, or it is `fine`. */
export interface Quiet {
  key: string;
  version: string;
  quiet: "pending" | "fine";
}

export type Sighting = Finding | Quiet;

interface ItemAttempt {
  loopId: string;
  /** Null while the loop lives. */
  stopReason: StopReason | null;
  reason: string | null;
}

/** `reported` waits for autonomy or its turn; `escalated` waits for a person; `dismissed` was stopped by one. */
type ItemState = "reported" | "working" | "verified" | "escalated" | "dismissed";

export interface StandingItem extends Finding {
  /** Triage prunes only what triage found. */
  origin: "triage" | "event";
  state: ItemState;
  reason: string | null;
  /** The latest few, oldest first. */
  attempts: ItemAttempt[];
  /** Failed attempts at this version. */
  failures: number;
  /** Its place in the model's order, from 0. */
  rank: number | null;
  foundAt: string;
  /** A person has asked for this version to be worked. */
  released?: boolean;
  /** Its checks were running at the last look, so no attempt starts. */
  pending?: boolean;
  /** A later version that was brought while its loop worked. */
  next?: Finding;
}

export interface TickItem {
  key: string;
  action: "reported" | "started" | "unchanged" | "escalated";
  loopId: string | null;
  reason: string | null;
  /** The start of its goal. */
  summary: string;
}

export type TickCause = "schedule" | "manual" | "webhook" | "event";

/** `empty` had nothing new, `report` had findings, `action` started a loop. */
export type TickKind = "empty" | "report" | "action" | "failed";

export interface TickSummary {
  n: number;
  at: string;
  cause: TickCause;
  /** Null while it runs. */
  kind: TickKind | null;
  error: string | null;
}

export interface TickResult extends TickSummary {
  items: TickItem[];
  /** The keys of items that have gone. */
  pruned: string[];
  /** Of the tick itself. The loops that it starts have their own. */
  costUsd: number;
}

export interface ReadinessSignal {
  name: string;
  points: number;
  weight: number;
  /** What would earn the rest. */
  step: string;
}

export interface Readiness {
  score: number;
  /** The highest level that it may run at. */
  level: Autonomy;
  signals: ReadinessSignal[];
  nextSteps: string[];
  /** For each level, why it is refused. */
  obstacles: Record<Autonomy, string[]>;
}

export interface Estimate {
  basis: "record" | "assumptions";
  ticksPerDay: number;
  /** Shares of all ticks. */
  mix: Record<"empty" | "report" | "action", number>;
  runsPerDay: number;
  usdPerDay: number;
  dailyBudgetUsd: number;
  assumptions: string[];
}

export interface StandingSummary {
  /** Its row in the record, and the `parentId` of its loops. */
  id: string;
  name: string;
  repo: string;
  status: "active" | "paused";
  autonomy: Autonomy;
  schedule: Schedule;
  lastTick: TickSummary | null;
  nextTickAt: string | null;
  itemCounts: Record<ItemState, number>;
  /** Over all its loops. */
  costUsd: number;
  todayUsd: number;
  dailyBudgetUsd: number;
}

export const SHOWN_DAYS = 30;

export interface StandingRecord extends StandingSummary {
  rules: StandingRules;
  terms: Terms;
  items: StandingItem[];
  /** The latest, newest first. */
  ticks: TickSummary[];
  readiness: Readiness;
  estimate: Estimate;
  /** Those of the last `SHOWN_DAYS` in UTC that had spend, oldest first. */
  spendByDay: { day: string; costUsd: number }[];
}

/** A standing loop's entry in the inbox. It has no question: `retry` gives an item back. */
export interface Escalations extends LoopSummary {
  waitingFor: null;
  escalated: StandingItem[];
}

export interface DigestEntry {
  /** Null for an item that has had no loop. */
  loopId: string | null;
  name: string;
  url: string | null;
  detail: string;
}

export interface Digest {
  since: string;
  costUsd: number;
  verified: DigestEntry[];
  merged: DigestEntry[];
  stuck: DigestEntry[];
  waiting: DigestEntry[];
  /** Verified changes, those that most need a reader first. */
  toRead: DigestEntry[];
  /** What could not be found out, such as whether a pull request was merged. */
  notes: string[];
}
