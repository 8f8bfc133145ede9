import type { Edit } from "./loop-file/edit.ts";
import type { Gate, LoopKind, Role, Terms } from "./spec.ts";

export type LoopStatus = "running" | "parked" | "paused" | "waiting" | "stopped";

export type StopReason =
  "verified" | "budget_exhausted" | "no_progress" | "circuit_broken" | "error" | "user_cancelled";

export type Outcome = "verified" | "red" | "error" | "halted" | "blocked";

export type TaskStatus = "pending" | "in_progress" | "done" | "skipped" | "failed" | "timed_out";

export type Phase = "launch" | "make" | "gates" | "verify" | "replan" | "plan" | "merge" | "publish";

export interface GateResult {
  kind: Gate["kind"];
  label: string | null;
  required: boolean;
  passed: boolean;
  /** Null after a signal or a timeout, and for gates that only the verifier rules on. */
  exitCode: number | null;
  /** Why it failed; null if it passed. */
  reason: string | null;
  /** A bounded tail of stdout and stderr. */
  output: string;
  durationMs: number;
  /** For the owner alone: its reason, output and command never reach an agent or the pull request. */
  heldOut: boolean;
  /** What the command resolved to on the base commit, a line for each script or file. */
  resolved: string[];
  /** Failed tests in its JUnit report; null without one. */
  reportFailures: number | null;
  /** The verifier's evidence and citation, once it has ruled. */
  evidence: string | null;
  fileLine: string | null;
}

export interface Ruling {
  kind: string;
  label?: string | null;
  passed: boolean;
  evidence?: string;
  failing_reason?: string;
  /** How many separate faults remain, so that mending some of them counts as progress. */
  failures?: number;
  file_line?: string;
}

export interface Verdict {
  per_gate: Ruling[];
  /** Rulings on the tamper list. */
  per_file?: { path: string; legitimate: boolean; reason: string }[];
  overall: "pass" | "fail";
  notes?: string;
}

export interface Replan {
  approach: string;
  hypotheses: string[];
}

/** Something about a change that both the verifier and the reader of the pull request must see. */
export interface Flag {
  /** A short stable name, such as `suppression`, `pinned` or `test-missing`. */
  kind: string;
  path: string | null;
  detail: string;
}

export interface ChangedFile {
  path: string;
  status: "added" | "modified" | "deleted";
  /** Lines; both null for a binary file. */
  added: number | null;
  removed: number | null;
}

/** A change as iteration `n` left it. */
export interface Diff {
  n: number;
  /** Commits. */
  from: string;
  to: string;
  /** In git's unified form, redacted. Past 1 MiB it is cut, and its last line says so. */
  text: string;
}

export interface Fingerprint {
  /** The normalised change from the base. */
  diff: string;
  /** The normalised change of this attempt alone. */
  step: string;
  /** The set of failing gates. */
  gates: string;
}

export interface IterationRecord {
  n: number;
  /** Null while it runs. */
  outcome: Outcome | null;
  reason: string | null;
  sha: string | null;
  costUsd: number;
  brief: string;
  fingerprint: Fingerprint | null;
  repeat: boolean;
  /** The whole change from the base; cut short when it is huge, unlike `fileCount`. */
  files: ChangedFile[];
  fileCount: number;
  /** Paths of the whole change that match the tamper set. */
  tamper: string[];
  flags: Flag[];
  gates: GateResult[];
  /** The second run of the command gates, on a green iteration. */
  recheck: GateResult[];
  verdict: Verdict | null;
  replan: Replan | null;
  startedAt: string;
  endedAt: string | null;
}

/** What a waiting loop wants from a person. */
export interface DecisionRequest {
  /** Unique within the loop, so that a decision cannot land on a later request. */
  id: string;
  kind:
    | "policy"
    | "blocked"
    | "adopt-gates"
    | "install"
    | "credential"
    | "branch-moved"
    | "push"
    | "clarify"
    | "review-plan"
    | "approve-task";
  n: number;
  /** The commit that it is about, if any. */
  sha: string | null;
  summary: string;
  hits: PolicyHit[];
  /** What approving and rejecting would each do. */
  choices: { approve: string; reject: string };
  /** Cut short when it is huge. */
  diff: string;
}

export interface PolicyHit {
  rule: "denylist" | "secret-file" | "ci-workflow" | "max-files" | "install-env";
  /** Null for `max-files` and `install-env`. */
  path: string | null;
  /** The matching rule, in words. */
  detail: string;
  /** Set where an approval covers only this content: the id of a git blob or tree. */
  blob?: string;
}

export interface Decision {
  decision: "approve" | "reject";
  note?: string;
  /** The request that this answers. Without it, whichever is open. */
  requestId?: string;
}

export interface LoopSummary {
  id: string;
  kind: LoopKind;
  /** The plan or standing loop that started it. */
  parentId: string | null;
  name: string;
  repo: string;
  status: LoopStatus;
  stopReason: StopReason | null;
  /** Why it is parked, paused, waiting or stopped. */
  reason: string | null;
  branch: string;
  sha: string | null;
  pullRequestUrl: string | null;
  costUsd: number;
  /** The number of the latest iteration. */
  iteration: number;
  createdAt: string;
  updatedAt: string;
}

/** How much of `costUsd` is not a provider's own count at a known price. */
export interface CostCaveats {
  /** Used under a subscription, and counted at list prices. */
  subscriptionUsd: number;
  /** For calls that were cut off or reported no usage. */
  estimatedUsd: number;
  /** At the high rate for models with no known price. */
  unpricedUsd: number;
}

export interface LoopRecord extends LoopSummary {
  costCaveats: CostCaveats;
  terms: Terms;
  /** What the owner should know about how this loop runs, such as a verifier of the maker's family. */
  notices: string[];
  waitingFor: DecisionRequest | null;
  /** Edits that apply when the running iteration has ended. */
  pendingEdits: Edit[];
  iterations: IterationRecord[];
  timeline: LoopEvent[];
}

export interface TermsChange {
  /** `goal`, `gates`, `holdouts`, or one key such as `budget.maxIterations`. */
  field: string;
  before: unknown;
  after: unknown;
}

export type EventBody =
  | { type: "status"; status: LoopStatus; stopReason: StopReason | null; reason: string | null }
  | { type: "phase"; phase: Phase }
  /** A slow part of a phase has begun, such as installing dependencies. */
  | { type: "progress"; message: string }
  | { type: "gate"; gate: string; passed: boolean; required: boolean; reason: string | null; durationMs: number }
  | { type: "iteration_ended"; outcome: Outcome; reason: string; repeat: boolean }
  /** A choice that the controller made, in words. */
  | { type: "controller"; message: string }
  | { type: "decision"; requestId: string; decision: Decision["decision"]; note: string | null }
  | {
      type: "edit";
      /** An accepted edit is on the timeline twice: when it came, and with its changes when it was applied. */
      state: "pending" | "applied" | "rejected";
      sender: string;
      changes: TermsChange[];
      note: string | null;
      problem: string | null;
    }
  /** Only on a plan's timeline. */
  | { type: "task"; task: string; status: TaskStatus; reason: string | null }
  | { type: "notice"; message: string };

/** One entry of a loop's timeline. `cursor` grows with each; `n` is its iteration, or 0 before the first. */
export type LoopEvent = EventBody & { cursor: number; at: string; n: number };

/** One step of an agent's turn, in the same form for every engine. */
export interface TranscriptEntry {
  kind: "prompt" | "text" | "tool_call" | "tool_result" | "stderr" | "error";
  text: string;
}

export type TranscriptLine = TranscriptEntry & { cursor: number; n: number; role: Role };

/** One priced model call, or one usage line of a `command` engine. */
export interface Charge {
  /** Recording the same id again replaces the charge. */
  id: string;
  model: string | null;
  microUsd: number;
  /** Not counting cached tokens. */
  inputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  /** Reasoning included. */
  outputTokens: number;
  /** The provider reported no usage, or only part of it. */
  estimated: boolean;
  /**
   * Where the rate came from. `subscription` is a list-price equivalent; `fallback` is the rate for unknown models;
   * `cli-records` is a call that the gateway did not see, priced from the CLI's own records.
   */
  basis: "list" | "owner" | "subscription" | "fallback" | "reported" | "cli-records" | "compute";
}
