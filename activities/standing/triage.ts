import { InputError } from "../../domain/errors.ts";
import { MAX_ITEMS } from "../../domain/standing/findings.ts";
import { auditFindings, outdatedFindings } from "../../domain/standing/npm.ts";
import type { Finding, Sighting, Source } from "../../domain/standing/record.ts";
import { readItems, type StoredStanding } from "../../infra/store/standing-record.ts";
import { NAME_THE_FORGE } from "../forge/forges.ts";
import { pullNumber, watchFor } from "../forge/watches.ts";
import type { Host } from "../host.ts";
import type { Run } from "../workspace/stages.ts";
import { currentTerms, inBaseBox } from "./base-box.ts";
import { commandItems, npmItems, outputOf, pipItems, type Shell } from "./box-sources.ts";
import { BASE_KEY, baseItem, type Fix, issueItems, pullRequestItems } from "./forge-sources.ts";

/** All that needs looking at now, redacted. Throws unless the list is whole, since what it lacks is pruned. */
export async function find(host: Host, standing: StoredStanding, run: Run): Promise<Sighting[]> {
  const { triage, triageTimeoutMs } = standing.rules;
  const { id, terms, addedAt } = standing;

  const inBox = (use: (shell: Shell) => Promise<Finding[]>) =>
    inBaseBox(host, standing, run, (box) => use((command) => outputOf(box, command, triageTimeoutMs, run)));

  async function watch() {
    const found = await watchFor(terms.repo, host.env, run.signal);
    if (found) return found;
    throw new InputError(`This source needs a repository on GitHub, GitLab, Gitea or Forgejo. ${NAME_THE_FORGE}`);
  }
  const versions = async () => new Map((await host.store.standing.items(id)).map(({ key, version }) => [key, version]));
  const base = { name: terms.base, head: async () => (await currentTerms(host, terms)).baseSha };

  const sources: Record<Source, () => Promise<Sighting[]>> = {
    "pull-requests": async () => pullRequestItems(await watch(), Date.parse(addedAt), await versions()),
    "base-checks": async () => [await baseItem(await watch(), base, await fixOfBase(host, id))],
    issues: async () => issueItems(await watch()),
    "npm-audit": () => inBox((shell) => npmItems(shell, "audit", auditFindings)),
    "npm-outdated": () => inBox((shell) => npmItems(shell, "outdated", outdatedFindings)),
    "pip-outdated": () => inBox(pipItems),
    events: async () => [],
  };

  if ("command" in triage) return run.redactor.json(await inBox((shell) => commandItems(shell, triage.command)));
  const found: Sighting[] = [];
  for (const source of triage.sources) found.push(...(await sources[source]()));
  if (found.filter((each) => !("quiet" in each)).length > MAX_ITEMS) {
    throw new InputError(`It found more than the limit of ${MAX_ITEMS} items.`);
  }
  return run.redactor.json(found);
}

/** Null too for a change that never reached the forge, where no check can have judged it. */
async function fixOfBase({ store }: Host, id: string): Promise<Fix | null> {
  const item = (await readItems(store, id)).find(({ key, state }) => key === BASE_KEY && state === "verified");
  const loop = item && (await store.loops.summary(item.attempts.at(-1)?.loopId ?? ""));
  if (!item || !loop?.sha) return null;
  const [last] = await store.iterations.range(loop.id, loop.iteration, loop.iteration);
  const pull = pullNumber(loop.pullRequestUrl);
  return pull || !last?.fileCount ? { version: item.version, sha: loop.sha, pull } : null;
}
