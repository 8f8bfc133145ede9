import { messageOf } from "../../domain/errors.ts";
import { queueOf, reconcile } from "../../domain/standing/items.ts";
import type { TickCause } from "../../domain/standing/record.ts";
import { tail } from "../../domain/text.ts";
import { readLoopFacts, type StoredStanding } from "../../infra/store/standing-record.ts";
import type { Host } from "../host.ts";
import { ignoreMissing } from "../ignore-missing.ts";
import { type Run, StageError } from "../workspace/stages.ts";
import { find } from "./triage.ts";

/** Triage, and the items brought up to date with it. An event's tick takes in only what was brought. */
export async function look(host: Host, standing: StoredStanding, cause: TickCause, run: Run) {
  const { store, temporal } = host;
  const { id, rules } = standing;
  let error: string | null = null;
  const failed = (thrown: unknown) => {
    run.signal.throwIfAborted();
    const output = thrown instanceof StageError ? `\n${tail(thrown.result.output, 2000)}` : "";
    error = run.redactor.text(`Triage failed, so nothing was pruned. ${messageOf(thrown)}${output}`);
    return null;
  };
  const found = cause === "event" ? null : await find(host, standing, run).catch(failed);

  const [stored, brought] = await Promise.all([store.standing.items(id), store.standing.events(id)]);
  const events = run.redactor.json(brought.map(({ event }) => event));
  const loops = await readLoopFacts(store, stored);
  const { items, pruned, fresh } = reconcile(stored, { found, events, loops, now: Date.now() }, rules);

  // Before the item is forgotten, or a tick that died in between would leave its loop running.
  for (const { state, attempts } of pruned) {
    const loopId = attempts.at(-1)?.loopId;
    if (state !== "working" || !loopId) continue;
    await store.timeline.add(
      loopId,
      0,
      { type: "controller", message: "Its item has gone, so it is cancelled." },
      "gone",
    );
    await temporal.workflow.getHandle(loopId).signal("cancel").catch(ignoreMissing);
  }
  const before = new Map(stored.map((item) => [item.key, item]));
  const changed = items.filter((item) => JSON.stringify(item) !== JSON.stringify(before.get(item.key)));
  const gone = pruned.map(({ key }) => key);
  await store.standing.changeItems(
    id,
    changed,
    gone,
    brought.map(({ seq }) => seq),
  );

  const queue = queueOf(items);
  return {
    error: error as string | null,
    fresh,
    pruned: gone,
    /** Items whose state is news to the owner. */
    moved: changed.filter(({ key, state }) => state !== before.get(key)?.state).map(({ key }) => key),
    worthRanking: rules.rank && queue.length > 1 && queue.some(({ key }) => fresh.includes(key)),
    worthStarting: rules.autonomy !== "report" && queue.length > 0,
  };
}
