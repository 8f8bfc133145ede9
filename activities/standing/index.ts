import { Context } from "@temporalio/activity";
import { toUsd } from "../../domain/money.ts";
import { digestLines } from "../../domain/standing/digest.ts";
import { actionOn } from "../../domain/standing/items.ts";
import type { StandingItem, TickResult } from "../../domain/standing/record.ts";
import { type TickRequest, tickWorkflowId } from "../../domain/standing/requests.ts";
import { oneLine } from "../../domain/text.ts";
import { unlessAborted } from "../../domain/unless-aborted.ts";
import { readSettings } from "../../infra/settings.ts";
import { findStanding, readStanding, type StoredStanding } from "../../infra/store/standing-record.ts";
import { type Host, loopRedactor } from "../host.ts";
import { beating } from "../index.ts";
import type { Run } from "../workspace/stages.ts";
import { startLoops } from "./act.ts";
import { compileDigest } from "./digest.ts";
import { look } from "./look.ts";
import { rank } from "./rank.ts";

const ITEMS_IN_NOTICE = 20;

type Tick = TickRequest & { n: number };

/** What a tick has done so far. The lists hold items' keys. */
export type TickWork = Record<"fresh" | "moved" | "pruned" | "tried", string[]> & { error: string | null };

/** Any worker can do these: a tick's box lasts for one activity. */
export function standingActivities(host: Host, searchable: boolean) {
  const { store, home } = host;
  const news = (lines: string[]) => {
    const channels = readSettings(home).notify.length;
    return channels > 0 && lines.length > 0 ? { channels, text: lines.join("\n") } : null;
  };
  const on = <Result>(id: string, work: (standing: StoredStanding, run: Run) => Promise<Result>) =>
    beating(async () => {
      const standing = await readStanding(store, id);
      const redactor = await loopRedactor(host, standing.terms);
      return work(standing, { redactor, signal: Context.current().cancellationSignal });
    });

  return {
    /** The tick's number, or null when there is to be none. A person's own tick runs even during a pause. */
    async openTick({ id, cause }: TickRequest): Promise<number | null> {
      const standing = await findStanding(store, id);
      const status = standing?.status;
      if (!standing || status === "stopped" || (status === "paused" && cause !== "manual")) return null;
      if (cause === "event" && (await store.standing.events(id)).length === 0) return null;
      const [last] = await store.standing.ticks(id, 1);
      if (last?.kind === null) await store.standing.closeTick(id, last.n, "failed", "The tick was cut off.");
      const n = (last?.n ?? 0) + 1;
      await store.standing.openTick(id, n, cause);
      return n;
    },

    /** Resolves when the tick that is running has ended, however it ends. */
    outlastTick: (id: string): Promise<void> =>
      beating(async () => {
        const running = host.temporal.workflow.getHandle(tickWorkflowId(id));
        const { cancellationSignal } = Context.current();
        await unlessAborted(Promise.allSettled([running.result()]), cancellationSignal);
      }),

    triage: ({ id, cause }: Tick) => on(id, (standing, run) => look(host, standing, cause, run)),

    rankItems: ({ id, n }: Tick) => on(id, (standing, run) => rank(host, standing, n, run)),

    startLoops: ({ id, n }: Tick, broughtOnly: boolean) =>
      on(id, (standing, run) => startLoops(host, standing, { n, broughtOnly, searchable }, run)),

    async closeTick({ id, n, cause }: Tick, { error, pruned, ...work }: TickWork) {
      const [fresh, tried] = [new Set(work.fresh), new Set(work.tried)];
      const moved = new Set([...work.moved, ...tried]);
      const stored = await store.standing.items(id);
      const started = ({ key, state }: StandingItem) => tried.has(key) && state === "working";
      const quiet = fresh.size > 0 ? "report" : "empty";
      const kind = error ? "failed" : stored.some(started) ? "action" : quiet;
      await store.standing.closeTick(id, n, kind, error);
      await store.ledger.settleReservations(id);
      const [[tick, previous], spend] = await Promise.all([
        store.standing.ticks(id, 2),
        store.ledger.sums(id, n, Date.now()),
      ]);
      const items = stored.map((item) => actionOn(item, { started: started(item), fresh: fresh.has(item.key) }));
      const costUsd = toUsd(spend.iteration);
      const result: TickResult = { items, costUsd, pruned, n, at: `${tick?.at}`, cause, kind, error };
      const told = stored.filter(
        ({ key, state }) => (fresh.has(key) && state !== "working") || (moved.has(key) && NEWS.includes(state)),
      );
      // A triage that keeps failing is told of once.
      return { result, news: news([...(error && previous?.kind !== "failed" ? [error] : []), ...itemLines(told)]) };
    },

    compileDigest: (id: string | null, days: number) => beating(() => compileDigest(host, id, days)),

    digestNotice: (id: string) => beating(async () => news(digestLines(await compileDigest(host, id, 7), 5))),
  };
}

export type StandingActivities = ReturnType<typeof standingActivities>;

const NEWS: StandingItem["state"][] = ["escalated", "verified"];

function itemLines(items: StandingItem[]): string[] {
  const escalatedFirst = items.toSorted((a, b) => Number(b.state === "escalated") - Number(a.state === "escalated"));
  const lines = escalatedFirst
    .slice(0, ITEMS_IN_NOTICE)
    .map(({ key, state, reason, goal }) =>
      oneLine(`${state} ${key}: ${(state !== "reported" && reason) || goal}`, 130),
    );
  return items.length > lines.length ? [...lines, `And ${items.length - lines.length} more.`] : lines;
}
