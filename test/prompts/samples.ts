import { Parser } from "commonmark";
import * as fc from "fast-check";

export const BASE_SHA = "b".repeat(40);
export const SHA = "c".repeat(40);

export const commandGate = (fields = {}) => ({
  kind: "tests-pass",
  label: null,
  required: true,
  command: "npm test",
  timeoutMs: 600_000,
  ...fields,
});

export const TESTS = commandGate();
export const LINT = commandGate({ kind: "lint-clean", required: false, command: ["npx", "eslint", "my src"] });
export const HELD = commandGate({
  kind: "eval-script",
  label: "hidden",
  command: "node SECRET.js",
  holdout: "/SECRET",
});
export const CHECK = { kind: "agent-check", label: "errors", required: true, assertion: "Errors name the account." };
export const APPROVES = { kind: "verifier-approves", label: null, required: true };

export const terms = (fields = {}) => ({
  name: "retries",
  goal: "Retry failed payment calls.",
  repo: "/srv/shop",
  base: "main",
  baseSha: BASE_SHA,
  branch: "pawl/retries",
  pullRequest: { draft: false, labels: [], reviewers: [] },
  maker: { engine: "claude", model: "claude-sonnet-4-5" },
  verifier: { engine: "codex" },
  gates: [TESTS, LINT, HELD, CHECK, APPROVES],
  budget: { maxIterations: 10, maxCostUsdPerIteration: 10, maxCostUsdTotal: 100, wallClockMsPerIteration: 3_600_000 },
  devbox: { installEnv: [] },
  policy: { pinned: [], denylist: [], allow: [], maxFiles: 100, lowRisk: [] },
  ...fields,
});

export const passed = (gate, fields = {}) => ({
  kind: gate.kind,
  label: gate.label,
  required: gate.required,
  passed: true,
  exitCode: 0,
  reason: null,
  output: "",
  durationMs: 5,
  heldOut: Boolean(gate.holdout),
  resolved: [],
  reportFailures: null,
  evidence: null,
  fileLine: null,
  ...fields,
});

export const failed = (gate, fields = {}) =>
  passed(gate, { passed: false, exitCode: 1, reason: "It failed.", ...fields });

/** Everything that must stay hidden says SECRET, or is 77. */
export const HELD_FAILURE = failed(HELD, { exitCode: 77, reason: "SECRET", output: "SECRET", resolved: ["SECRET"] });

export const FILE = { path: "src/pay.js", status: "modified", added: 4, removed: 1 };

export const iteration = (fields = {}) => ({
  n: 1,
  outcome: "red",
  reason: "A gate failed.",
  sha: SHA,
  costUsd: 0.5,
  repeat: false,
  files: [FILE],
  fileCount: 1,
  tamper: [],
  flags: [],
  gates: [],
  recheck: [],
  verdict: null,
  ...fields,
});

export const loop = (fields = {}) => ({
  id: "retries-1a2b",
  name: "retries",
  repo: "/srv/shop",
  status: "stopped",
  stopReason: "verified",
  reason: "Every gate passed.",
  branch: "pawl/retries",
  sha: SHA,
  pullRequestUrl: null,
  costUsd: 1.25,
  iteration: 1,
  createdAt: "2026-01-01T00:00:00.000Z",
  updatedAt: "2026-01-01T01:00:00.000Z",
  terms: terms(),
  notices: [],
  iterations: [iteration({ outcome: "verified" })],
  ...fields,
});

export const block = (name, value) => `\`\`\`${name}\n${JSON.stringify(value, null, 2)}\n\`\`\``;

/** Every node of a document, as CommonMark's reference parser sees it. */
export function markdownNodes(markdown) {
  const nodes = [];
  const walker = new Parser().parse(markdown).walker();
  for (let step = walker.next(); step; step = walker.next()) if (step.entering) nodes.push(step.node);
  return nodes;
}

/** Arbitrary text made of the given pieces. */
export const textOf = (pieces, maxLength = 30) =>
  fc.array(fc.constantFrom(...pieces), { maxLength, size: "max" }).map((parts) => parts.join(""));
