import * as z from "zod";
import { isFields } from "../json.ts";
import { parseIssueUrl } from "../repo-url.ts";
import type { LoopSpec } from "../spec.ts";
import { makerSchema, variableNames, verifierSchema } from "./agent.ts";
import { budgetSchema } from "./budget.ts";
import { branchSchema, issueSchema, pullRequestSchema } from "./forge.ts";
import { gatesSchema } from "./gates.ts";
import { parseOrThrow } from "./problems.ts";
import { command, count, flag, line, list, operand, section, text, utf8Bytes } from "./values.ts";

const MAX_GOAL_BYTES = 256 * 1024;
/** The spec travels in Temporal payloads, which end at 2 MiB, beside the rest of a loop's state. */
const MAX_SPEC_BYTES = 1_000_000;

/** The goal is kept word for word. */
export const goalSchema = text.refine(
  (goal) => goal.length <= MAX_GOAL_BYTES && utf8Bytes(goal) <= MAX_GOAL_BYTES,
  "is larger than the limit of 256 KiB. Commit the details as a file, and name that file in the goal",
);

const repo = operand
  .refine(
    (url) => !/^(https?:\/\/([^/]*@|.*\?)|[a-z][\w+.-]*:\/\/[^/:@]*:(?!\d+\/)[^@]*@)/i.test(url),
    "holds a login or token, which would be stored with the loop. Give the URL without it, and set GH_TOKEN or use a git credential helper",
  )
  .refine((url) => !/^[\w+.-]+::/.test(url), "names a git remote helper. Give a git URL or a path");

const host = line(300).regex(
  /^[\w[:][\w.:[\]-]*$/,
  "must be one host name or address, such as registry.internal:8443, with no wildcard, scheme or path",
);

const devbox = section({
  kind: z.enum(["docker", "local"]).default("docker"),
  image: operand.default("node:22"),
  install: command.optional(),
  setup: command.optional(),
  installEnv: variableNames.prefault([]),
  env: variableNames.prefault([]),
  allowHosts: list(host).prefault([]),
  memoryMb: count.default(8192),
  maxProcesses: count.default(4096),
  container: operand.optional(),
  runtime: operand.optional(),
  network: operand.optional(),
  unsafeAllowHostRoute: flag.default(false),
}).superRefine((given, context) => {
  for (const key of ["container", "runtime", "network"] as const) {
    if (given.kind !== "local" || given[key] === undefined) continue;
    context.addIssue({ code: "custom", path: [key], message: "needs Docker. Remove it, or set kind: docker" });
  }
});

// Several patterns typed as one would match nothing, and so protect nothing.
const glob = line(1024).refine(
  (pattern) => !/,\s/.test(pattern),
  'holds a comma and a space. Write several patterns as a list: ["a/**", "b/**"]',
);
const globs = list(glob).prefault([]);

export const claimsSchema = list(
  glob.refine(
    (claim) => !/^!|(^|\/)\.\.(\/|$)/.test(claim),
    'must be a path from the top of the repository, with no "!" or ".."',
  ),
  100,
);

const whenStuck = z.enum(["replan", "stop"]).default("replan");

/** The keys of a loop file, which other files extend. */
export const loopKeys = {
  $schema: z.string().optional(),
  name: line(200).optional(),
  goal: goalSchema.optional(),
  issue: issueSchema.optional(),
  repo: repo.optional(),
  base: operand.optional(),
  branch: branchSchema.optional(),
  pullRequest: pullRequestSchema.prefault({}),
  maker: makerSchema.optional(),
  verifier: verifierSchema.optional(),
  devbox: devbox.prefault({}),
  gates: gatesSchema.prefault([]),
  budget: budgetSchema.prefault({}),
  policy: section({
    pinned: globs,
    denylist: globs,
    allow: globs,
    maxFiles: count.default(100),
    lowRisk: globs,
  }).prefault({}),
  stuck: section({ stagnation: whenStuck, frustration: whenStuck, reds: whenStuck }).prefault({}),
  handBack: flag.optional(),
  claims: claimsSchema.optional(),
};

export const needsGoal = z.refine<{ goal?: string; issue?: string }>(
  ({ goal, issue }) => goal !== undefined || issue !== undefined,
  {
    path: ["goal"],
    error: "is required. Write one, or name an issue",
    // Listed along with any other problem.
    when: ({ value }) => isFields(value),
  },
);

export function toLoopSpec(
  { $schema: _, goal = "", ...given }: z.output<z.ZodObject<typeof loopKeys>>,
  context: z.RefinementCtx,
): LoopSpec {
  const spec = { ...given, goal, repo: given.repo ?? parseIssueUrl(given.issue ?? "")?.repo ?? "." };
  if (utf8Bytes(JSON.stringify(spec)) > MAX_SPEC_BYTES) {
    context.addIssue("the loop is larger than 1 MB as JSON. Shorten its goal, gates or lists");
  }
  return spec;
}

export const loopSchema = section(loopKeys).check(needsGoal).transform(toLoopSpec);

/** A loop as its owner writes it. Only `goal`, or `issue`, is required. */
export type LoopInput = z.input<typeof loopSchema>;

/** Fills in every default, and leaves paths as given. Throws an `InputError` that lists each problem. */
export function parseLoop(input: unknown): LoopSpec {
  return parseOrThrow(loopSchema, input);
}
