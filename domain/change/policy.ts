import type { PolicyHit } from "../record.ts";
import type { Policy } from "../spec.ts";
import { globMatcher } from "./glob.ts";
import { CI_WORKFLOWS } from "./path-kinds.ts";

interface Rule {
  rule: PolicyHit["rule"];
  detail: string;
  globs: string[];
}

const TEMPLATES = "{example,sample,template,dist,defaults}";

/** The first that matches decides, so the rules whose approval covers only one content come first. */
const DEFAULT_RULES: Rule[] = [
  {
    rule: "ci-workflow",
    detail: "a CI workflow, which a push runs with the repository's secrets",
    globs: CI_WORKFLOWS,
  },
  { rule: "secret-file", detail: "in a secrets folder", globs: ["secrets/", ".secrets/"] },
  {
    rule: "secret-file",
    detail: "an env file",
    globs: [".env", ".env.*", "*.env", ".envrc", `!.env*.${TEMPLATES}`, `!${TEMPLATES}.env`],
  },
  {
    rule: "secret-file",
    detail: "a private key",
    globs: ["*.{pem,key,p12,pfx,jks,keystore,ppk}", "id_{rsa,dsa,ecdsa,ed25519}"],
  },
  ...["auth", "deploy", "migrations"].map(
    (name): Rule => ({ rule: "denylist", detail: `in a folder named ${name}`, globs: [`${name}/`] }),
  ),
];

/** Matched without regard to case. A `!` entry is an exception to the env files before it. */
export const DEFAULT_DENYLIST: readonly string[] = DEFAULT_RULES.flatMap((rule) => rule.globs);

const DEFAULT_MATCHERS = DEFAULT_RULES.map((rule) => ({
  ...rule,
  matches: globMatcher(rule.globs, { ignoreCase: true }),
}));

/** Stands for the content of a deleted file, so that approving a deletion approves no later content. */
const DELETED = "deleted";

interface PolicyCheck {
  /** Every version of every path in the commits to be pushed. The blob of a deletion is null. */
  touched: { path: string; blob: string | null }[];
  /** Distinct paths of the whole change from the base. */
  fileCount: number;
  policy: Policy;
  /** Hits that a person has approved in this loop. */
  approved: PolicyHit[];
}

/** What a person must approve before a push: denylisted paths, then the size of the change. */
export function checkPolicy({ touched, fileCount, policy, approved }: PolicyCheck): PolicyHit[] {
  const allowed = globMatcher(policy.allow);
  const ownersRule = ownersRuleFinder(policy.denylist);
  const settled = new Set(approved.map(hitKey));
  const hits: PolicyHit[] = [];
  const add = (hit: PolicyHit) => {
    if (!settled.has(hitKey(hit))) hits.push(hit);
    settled.add(hitKey(hit));
  };

  for (const { path, blob } of touched) {
    const match = DEFAULT_MATCHERS.find((rule) => rule.matches(path)) ?? ownersRule(path);
    if (!match || allowed(path)) continue;
    const { rule, detail } = match;
    add(rule === "denylist" ? { rule, path, detail } : { rule, path, detail, blob: blob ?? DELETED });
  }
  if (fileCount > policy.maxFiles) {
    add({
      rule: "max-files",
      path: null,
      detail: `${fileCount} files changed, and policy.maxFiles is ${policy.maxFiles}`,
    });
  }
  return hits;
}

export function isLowRisk(paths: string[], globs: string[]): boolean {
  return paths.length > 0 && paths.every(globMatcher(globs));
}

function ownersRuleFinder(denylist: string[]): (path: string) => Omit<Rule, "globs"> | undefined {
  const denied = globMatcher(denylist, { ignoreCase: true });
  const entries = denylist.map((glob) => ({ glob, matches: globMatcher([glob], { ignoreCase: true }) }));
  return (path) => {
    const entry = denied(path) ? entries.findLast(({ matches }) => matches(path)) : undefined;
    return entry && { rule: "denylist", detail: `matches ${entry.glob} in policy.denylist` };
  };
}

function hitKey({ rule, path, blob }: PolicyHit): string {
  return JSON.stringify([rule, path, blob]);
}
