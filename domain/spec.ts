import { shellQuote } from "./text.ts";

/** An argv list, or a string for `sh -c`. */
export type Command = string | string[];

export const ENGINE_NAMES = ["claude", "codex", "copilot", "gemini", "opencode", "command"] as const;

export type EngineName = (typeof ENGINE_NAMES)[number];

export type Role = "maker" | "verifier" | "replanner" | "planner";

export interface Agent {
  engine: EngineName;
  model?: string;
  /** Present exactly when the engine is `command`. */
  command?: Command;
  /** By name. Only for a maker that is an agent CLI. */
  mcp?: Record<string, McpServer>;
}

/** Has a `command` or a `url`. The other keys name variables in the worker's environment. */
export interface McpServer {
  command?: Command;
  env?: string[];
  url?: string;
  /** Sent as a bearer token. */
  tokenEnv?: string;
  /** By header. */
  headerEnv?: Record<string, string>;
}

/** The variables that an agent's MCP servers name. */
export function mcpVariables(agent?: Agent): string[] {
  return Object.values(agent?.mcp ?? {}).flatMap(({ env = [], tokenEnv, headerEnv = {} }) =>
    env.concat(tokenEnv ?? [], Object.values(headerEnv)),
  );
}

export interface DevBoxSpec {
  kind: "docker" | "local";
  image: string;
  install?: Command;
  setup?: Command;
  installEnv: string[];
  env: string[];
  allowHosts: string[];
  memoryMb: number;
  maxProcesses: number;
  /** The owner's existing container, for the maker only. */
  container?: string;
  runtime?: string;
  network?: string;
  unsafeAllowHostRoute: boolean;
}

export interface CommandGate {
  kind: "tests-pass" | "build-succeeds" | "lint-clean" | "eval-script";
  label: string | null;
  required: boolean;
  command: Command;
  timeoutMs: number;
  /** A JUnit XML path, relative to the checkout. */
  report?: string;
  /** An absolute path on the machine that created the loop. Graders see it under its last segment. */
  holdout?: string;
}

export interface AgentCheckGate {
  kind: "agent-check";
  label: string | null;
  required: boolean;
  assertion: string;
}

export interface VerifierGate {
  kind: "verifier-approves";
  label: null;
  required: true;
}

export type Gate = CommandGate | AgentCheckGate | VerifierGate;

export interface Budget {
  maxIterations: number;
  maxCostUsdPerIteration: number;
  maxCostUsdDaily: number;
  maxCostUsdTotal: number;
  /** Tokens of every kind, over the whole loop. */
  maxTokens?: number;
  wallClockMsPerIteration: number;
  /** How long an agent may be silent with no tool running. */
  silenceMs: number;
  errorBackoffMs: number;
}

export interface Policy {
  pinned: string[];
  denylist: string[];
  allow: string[];
  maxFiles: number;
  lowRisk: string[];
}

export interface PullRequestOptions {
  draft: boolean;
  labels: string[];
  /** Users' names, and teams as `org/team`. */
  reviewers: string[];
}

export type StuckTrigger = "stagnation" | "frustration" | "reds";

/** A loop file after validation, with every default filled in. */
export interface LoopSpec {
  name?: string;
  /** Empty only with `issue`, until the loop is created: the issue's text is added then. */
  goal: string;
  /** The address of the issue that the pull request closes. */
  issue?: string;
  /** A git URL or an absolute path. */
  repo: string;
  base?: string;
  branch?: string;
  pullRequest: PullRequestOptions;
  maker?: Agent;
  verifier?: Agent;
  devbox: DevBoxSpec;
  /** Names are unique, and `verifier-approves` is always last. */
  gates: Gate[];
  budget: Budget;
  policy: Policy;
  stuck: Record<StuckTrigger, "replan" | "stop">;
  /** A turn that ends on a question, a background job or uncommitted work goes back to its conversation. */
  handBack?: boolean;
  /** Globs of the paths that it will work on. A loop whose claims overlap another's waits for that one to stop. */
  claims?: string[];
}

/** What a loop runs under: its spec, with everything that the worker chose for it. */
export interface Terms extends LoopSpec {
  name: string;
  base: string;
  baseSha: string;
  branch: string;
  /** Only where the owner or a parent named the branch: its head when the loop was created, or `baseSha` if it is new. */
  startSha?: string;
  /** The named branch, if the remote had it already. It is someone else's, so once deleted it is never created again. */
  foundBranch?: string;
  /** For each held-out gate by name, the id of its files in the store. */
  holdouts: Record<string, string>;
  /** A clone whose origin URL holds a password. It is read from there when needed, and never stored. */
  credentialsFrom?: string;
  maker: Agent;
  verifier: Agent;

  /** What started the loop. It is woken at each change of status, and its budget and held-out files are shared. */
  parent?: Parent;
  /** The owner's own commit, where agents wrote `baseSha`. Gates, pins, instructions and snapshots come from it. */
  ownerSha?: string;
  /** A commit whose gate definitions the owner adopted in an earlier loop. */
  adoptedSha?: string;
  /** `startSha` is graded before any maker is paid: by `all` the gates, or by the `commands`, which then suffice. */
  gradeFirst?: "all" | "commands";
  /** The commit that `startSha` merges into `baseSha`. The maker is then a resolver, and must leave no conflict marker. */
  merging?: string;
  /** Sections of Markdown to follow the goal. Whatever Pawl did not write is fenced already. */
  context?: { maker?: string; verifier?: string };
  noPullRequest?: boolean;
  /** Nothing is pushed but a verified commit that a person has approved. */
  askBeforePush?: boolean;
}

/** Plans and standing loops are in the record as loops are, with terms, a timeline, a ledger and questions. */
export type LoopKind = "loop" | "plan" | "standing";

export interface Parent {
  kind: Exclude<LoopKind, "loop">;
  id: string;
  /** Agents get it as `PAWL_TASK`. */
  task?: string;
  /** The key of a standing loop's item. Gates get it as `PAWL_ITEM`. */
  item?: string;
}

/** Identifies a gate within a loop, in briefs, verdicts and fingerprints alike. */
export function gateName(gate: { kind: string; label?: string | null }): string {
  return gate.label ? `${gate.kind}:${gate.label}` : gate.kind;
}

export function isCommandGate(gate: Gate): gate is CommandGate {
  return "command" in gate;
}

export function argvOf(command: Command): string[] {
  return typeof command === "string" ? ["sh", "-c", command] : command;
}

/** A command as a person would type it. */
export function commandText(command: Command): string {
  if (typeof command === "string") return command;
  return command.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : shellQuote(word))).join(" ");
}
