import { messageOf } from "../../domain/errors.ts";
import type { EventBody } from "../../domain/record.ts";
import { queueOf } from "../../domain/standing/items.ts";
import { ranked, rankingPrompt } from "../../domain/standing/prompts.ts";
import type { StoredStanding } from "../../infra/store/standing-record.ts";
import type { Host } from "../host.ts";
import { agentTurn } from "../steps/agent.ts";
import { LedgerMeter } from "../steps/meter.ts";
import type { Run } from "../workspace/stages.ts";
import { leftToday } from "./act.ts";
import { inBaseBox } from "./base-box.ts";

const RANKING_MS = 5 * 60_000;

/** A short turn of the verifier's model. If it fails, the items keep triage's order. */
export async function rank(host: Host, standing: StoredStanding, n: number, run: Run): Promise<void> {
  const { store } = host;
  const { id: loopId, terms } = standing;
  await store.ledger.settleReservations(loopId);
  const today = await leftToday(host, loopId);
  const left = today.left - today.promised;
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
