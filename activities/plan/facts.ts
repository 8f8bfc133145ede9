import { shareableReason } from "../../domain/answers/gate-roles.ts";
import { failureSection } from "../../domain/plan/context.ts";
import type { LoopEnd, LoopFacts } from "../../domain/plan/follow.ts";
import { dependsOnPullRequest } from "../../domain/plan/recurrence.ts";
import { targetOf } from "../../domain/plan/terms.ts";
import { failuresSection } from "../../domain/prompts/attempts.ts";
import { quote } from "../../domain/prompts/parts.ts";
import type { IterationRecord } from "../../domain/record.ts";
import { oneLine, someOf } from "../../domain/text.ts";
import { readSummary } from "../../infra/store/record.ts";
import type { Store } from "../../infra/store/store.ts";
import { forgeOfRemote } from "../forge/forges.ts";
import { withRetries } from "../forge/retry.ts";
import type { Host } from "../host.ts";
import { answers } from "../steps/questions.ts";

const ITERATIONS_READ = 5;
const FILES_NAMED = 8;

export async function readLoopFacts(store: Store, planId: string): Promise<LoopFacts> {
  const facts: LoopFacts = {};
  for (const { id, status } of await store.plans.loops(planId)) {
    facts[id] = { status, end: status === "stopped" ? await readEnd(store, id) : undefined };
  }
  return facts;
}

/** Asks the forge only when a recurring task depends on it. With no answer, the pull request counts as open. */
export async function isPullRequestClosed({ store, env }: Host, planId: string, now: number): Promise<boolean> {
  const { pullRequestUrl, repo, branch } = await readSummary(store, planId);
  const plan = pullRequestUrl && (await store.plans.get(planId));
  const forge = plan && dependsOnPullRequest(plan, now) && (await forgeOfRemote(repo, env));
  if (!forge) return false;
  const open = await withRetries(forge.site, () => forge.pulls(branch, "open"));
  return open.ok && open.value.length === 0;
}

async function readEnd(store: Store, loopId: string): Promise<LoopEnd> {
  const { stopReason, sha, iteration, ...loop } = await readSummary(store, loopId);
  const terms = await store.loops.terms(loopId);
  const iterations = await store.iterations.range(loopId, iteration - ITERATIONS_READ + 1);
  const last = iterations.at(-1);
  const lastRed = iterations.findLast(({ outcome }) => outcome === "red") ?? null;
  const replan = await store.iterations.latestReplan(loopId);

  // The later lines of a loop's reason are about its worker's disk. A merge or a judgement has no iterations to run out of.
  const stop = loop.reason?.split("\n", 1)[0] ?? "";
  const attempt = last && stopReason !== "circuit_broken" ? shareableReason(last, terms.gates) : "";
  const reason = oneLine(terms.startSha && attempt ? attempt : `${stop} ${attempt === stop ? "" : attempt}`, 800);
  return {
    stopReason,
    sha,
    lastOutcome: last?.outcome ?? null,
    reason,
    diagnosis: failureSection(
      reason,
      failuresSection(lastRed, terms.gates),
      replan && `An agent that studied it advised:\n${quote(replan.approach, 4000)}`,
    ),
    summary: last ? summaryOf(last) : "",
    target: targetOf(terms),
    adoptedSha: (await answers({ store, loopId }, "adopt-gates", "approve")).at(-1)?.request.sha ?? undefined,
  };
}

/** From the diff and the verifier, not from what the maker claimed. */
function summaryOf({ files, fileCount, verdict }: IterationRecord): string {
  const named = files.slice(0, FILES_NAMED).map(({ path }) => oneLine(path, 80));
  const found = verdict?.notes ?? verdict?.per_gate.find(({ kind }) => kind === "verifier-approves")?.evidence ?? "";
  return `${fileCount === 0 ? "Changed nothing" : `Changed ${someOf(named, fileCount)}`}. ${oneLine(found, 300)}`.trim();
}
