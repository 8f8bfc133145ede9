import { branchOf } from "../../domain/control/names.ts";
import { InputError, messageOf, RefusedError } from "../../domain/errors.ts";
import { toMicroUsd, toUsd } from "../../domain/money.ts";
import type { EventBody } from "../../domain/record.ts";
import type { Terms } from "../../domain/spec.ts";
import { failed, queueOf, started, whyNoMoreLoops } from "../../domain/standing/items.ts";
import { itemLoopId } from "../../domain/standing/names.ts";
import { goalFor, ranked, rankingPrompt } from "../../domain/standing/prompts.ts";
import type { StandingItem } from "../../domain/standing/record.ts";
import { oneLine } from "../../domain/text.ts";
import { readSettings } from "../../infra/settings.ts";
import type { StoredStanding } from "../../infra/store/standing-record.ts";
import { startChildLoop } from "../child-loop.ts";
import type { Host } from "../host.ts";
import { agentTurn } from "../steps/agent.ts";
import { LedgerMeter } from "../steps/meter.ts";
import type { Run } from "../workspace/stages.ts";
import { currentTerms, inBaseBox } from "./base-box.ts";

const RANKING_MS = 5 * 60_000;

/** What is left of today's budget, over the standing loop and all its loops, in dollars. */
async function leftToday({ store, home }: Host, id: string): Promise<number> {
  const now = Date.now();
  const { used = 0, limit = 0 } = (await store.ledger.shared(id, now))?.today ?? {};
  const cap = readSettings(home).maxCostUsdDaily;
  return toUsd(Math.min(limit - used, cap ? toMicroUsd(cap) - (await store.ledger.installationToday(now)) : limit));
}

/** A short turn of the verifier's model. If it fails, the items keep triage's order. */
export async function rank(host: Host, standing: StoredStanding, n: number, run: Run): Promise<void> {
  const { store } = host;
  const { id: loopId, terms } = standing;
  await store.ledger.settleReservations(loopId);
  const left = await leftToday(host, loopId);
  if (left <= 0) return;
  const queue = queueOf(await store.standing.items(loopId));
  const role = "planner";
  // The total and the tokens are limits for each loop. A standing loop has no end, and so no total of its own.
  const maxCostUsdPerIteration = Math.min(left, terms.budget.maxCostUsdPerIteration);
  const budget = { ...terms.budget, maxCostUsdPerIteration, maxCostUsdTotal: Infinity, maxTokens: undefined };
  const meter = await LedgerMeter.open(store, { loopId, n, role }, budget);
  const emit = (event: EventBody, once?: string) => store.timeline.add(loopId, n, run.redactor.json(event), once);
  try {
    const turn = await inBaseBox(host, standing, run, (box, workspace) =>
      agentTurn({ ...workspace, ...run, host, store, loopId, n, role, terms, meter, emit }, box, {
        prompt: rankingPrompt(terms.goal, queue),
        wallClockMs: RANKING_MS,
      }),
    );
    if (turn.end !== "finished") throw new Error(`its turn ended as ${turn.end}`);
    await store.standing.changeItems(loopId, ranked(queue, turn.answer));
  } catch (error) {
    run.signal.throwIfAborted();
    await emit({ type: "controller", message: `The items were not ranked: ${messageOf(error)}` });
  }
}

export interface Starting {
  n: number;
  /** Without a triage that has just worked, its items may be gone. */
  broughtOnly: boolean;
  searchable: boolean;
}

/** Gives the items that wait a loop each, within the limits. Returns their keys. */
export async function startLoops(
  host: Host,
  standing: StoredStanding,
  starting: Starting,
  run: Run,
): Promise<string[]> {
  const { store } = host;
  const { id, rules, terms } = standing;
  // The file may have been replaced since the tick began.
  if (rules.autonomy === "report") return [];
  const { n, broughtOnly, searchable } = starting;
  const keys: string[] = [];
  const keep = (item: StandingItem) => store.standing.changeItems(id, [item]);
  const left = await leftToday(host, id);
  const busy = (await store.loops.list({ parentId: id, status: ["running", "parked"] })).length;

  for (const item of queueOf(await store.standing.items(id))) {
    run.signal.throwIfAborted();
    if (broughtOnly && item.origin !== "event") continue;
    const reason = whyNoMoreLoops(rules, terms.budget, { left, busy, started: keys.length });
    if (reason) {
      if (item.reason !== reason) await keep({ ...item, reason });
      continue;
    }
    const loopId = itemLoopId(terms.name, item.key, n);
    try {
      const own = await termsFor(host, standing, item, loopId);
      // First, so that no loop ever runs that its item does not know of.
      await keep(started(item, loopId));
      await startChildLoop(host, loopId, own, searchable);
      keys.push(item.key);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      const reason = oneLine(run.redactor.text(error.message), 500);
      // Another loop is on its branch, which is no fault of the item's.
      await keep(error instanceof RefusedError ? { ...item, reason } : failed(item, reason));
    }
  }
  return keys;
}

async function termsFor(host: Host, { id, terms, rules }: StoredStanding, item: StandingItem, loopId: string) {
  if (item.branch === terms.base)
    throw new InputError(`${terms.base} is the standing loop's base, which it never pushes to.`);
  // The base decides what the gates are, so an item may choose it only for a branch that the owner has listed.
  const current = await currentTerms(host, terms, item.branch ? item : {});
  if (item.branch && !current.foundBranch) {
    throw new InputError(`There is no branch ${item.branch}, and Pawl creates only branches of its own.`);
  }
  return {
    ...current,
    name: oneLine(`${terms.name}: ${item.key}`, 200),
    goal: goalFor(terms.goal, item),
    branch: item.branch ?? branchOf(loopId),
    parent: { kind: "standing", id, item: item.key },
    askBeforePush: rules.autonomy !== "unattended",
  } satisfies Terms;
}
