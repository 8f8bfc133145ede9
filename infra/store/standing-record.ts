import { InputError } from "../../domain/errors.ts";
import type { LoopStatus } from "../../domain/record.ts";
import { isSameRepo } from "../../domain/repo-url.ts";
import type { Terms } from "../../domain/spec.ts";
import { type LoopFacts, settle, takeAnswer } from "../../domain/standing/items.ts";
import { standingId } from "../../domain/standing/names.ts";
import { readinessOf } from "../../domain/standing/readiness.ts";
import type { StandingItem, StandingRules } from "../../domain/standing/record.ts";
import { oneLine } from "../../domain/text.ts";
import { readSettings } from "../settings.ts";
import type { StandingSetup } from "./standing.ts";
import type { Store } from "./store.ts";

export interface StoredStanding extends StandingSetup {
  id: string;
  status: LoopStatus;
  terms: Terms;
}

/** Null if there is none, or it has been removed. */
export async function findStanding(store: Store, id: string): Promise<StoredStanding | null> {
  const setup = await store.standing.setup(id);
  return setup && { ...setup, id, terms: await store.loops.terms(id) };
}

export async function readStanding(store: Store, nameOrId: string): Promise<StoredStanding> {
  const found = (await findStanding(store, standingId(nameOrId))) ?? (await findStanding(store, nameOrId));
  if (found) return found;
  throw new InputError(`There is no standing loop "${oneLine(nameOrId, 200)}". \`pawl standing list\` shows them all.`);
}

/** Of every loop that the items name. */
export async function readLoopFacts(store: Store, items: StandingItem[]): Promise<LoopFacts> {
  const facts: LoopFacts = new Map();
  for (const { loopId } of items.flatMap(({ attempts }) => attempts)) {
    const loop = await store.loops.summary(loopId);
    if (!loop) continue;
    const { baseSha, startSha = baseSha } = await store.loops.terms(loopId);
    const tips = [...(await store.standing.commits(loopId)), loop.sha ?? startSha];
    const commits = tips.filter((sha) => sha !== startSha);
    facts.set(loopId, { stopReason: loop.stopReason, reason: loop.reason, sha: loop.sha, commits });
  }
  return facts;
}

type Scored = Pick<StoredStanding, "terms" | "traits"> & { rules: Pick<StandingRules, "budgeted"> };

export async function readReadiness({ store, home }: { store: Store; home: string }, { terms, traits, rules }: Scored) {
  const verified = (await store.standing.verifiedRuns()).filter(({ repo }) => isSameRepo(repo, terms.repo));
  const verifiedRuns = verified.reduce((sum, { runs }) => sum + runs, 0);
  const channels = readSettings(home).notify.length;
  return readinessOf({ ...terms, ...traits, budgeted: rules.budgeted, channels, verifiedRuns });
}

/** The items as they are now, with the loops that have ended and the answers that were given since the last tick. */
export async function readItems(store: Store, id: string): Promise<StandingItem[]> {
  // First, so that an answer which a tick takes in meanwhile is not missed.
  const events = await store.standing.events(id);
  const stored = await store.standing.items(id);
  const working = stored.filter(({ state }) => state === "working");
  const loops = await readLoopFacts(store, working);
  const items = new Map(stored.map((item) => [item.key, settle(item, loops)]));
  for (const { event } of events) if (!("finding" in event)) takeAnswer(items, event);
  return [...items.values()];
}
