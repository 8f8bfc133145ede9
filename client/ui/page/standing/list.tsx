import type { TickSummary } from "../../../../domain/standing/record.ts";
import { useLive } from "../core/live.ts";
import { pageOf } from "../core/route.ts";
import { Empty, Heading, Loaded } from "../parts/frames.tsx";
import { Spend } from "../parts/meters.tsx";
import { State, Tag, wordsOf } from "../parts/state.tsx";
import { Table } from "../parts/table.tsx";
import { Message, repoName } from "../parts/text.tsx";
import { When } from "../parts/time.tsx";

const TICK_TEXT = { empty: "nothing new", report: "found items", action: "started work", failed: "failed" };

export function useStandings() {
  return useLive("standings", {}, { everyMs: 2000 });
}

export function LastTick({ tick }: { tick: TickSummary | null }) {
  if (!tick) return <span class="muted">None yet</span>;
  return (
    <>
      <When at={tick.at} />{" "}
      <span class={tick.error ? "bad" : "muted"}>· {tick.kind ? TICK_TEXT[tick.kind] : "running"}</span>
    </>
  );
}

export function StandingsPage() {
  return (
    <>
      <Heading title="Standing loops" />
      <Loaded from={useStandings()}>
        {(all) =>
          all.length === 0 ? (
            <Empty title="No standing loops yet">
              <Message text="One watches a repository, and starts loops for what it finds. Add one with `pawl standing add FILE`." />
            </Empty>
          ) : (
            <Table
              rows={all}
              name="Standing loop"
              lead={({ id, name, repo, cadence, itemCounts }) => {
                const items = Object.entries(itemCounts).flatMap(([state, count]) =>
                  count ? `${count} ${state}` : [],
                );
                const detail = [items.join(", ") || "no items", repoName(repo), cadence].join(" · ");
                return {
                  key: id,
                  title: name,
                  link: pageOf({ kind: "standing", id }),
                  detail,
                  waits: itemCounts.escalated > 0,
                };
              }}
              columns={{
                State: ["small", ({ status }) => <State of={status} />],
                Level: ["small", ({ autonomy }) => <Tag>{wordsOf(autonomy)}</Tag>],
                "Last tick": ["medium", ({ lastTick }) => <LastTick tick={lastTick} />],
                "Next tick": ["small", ({ nextTickAt }) => nextTickAt && <When at={nextTickAt} />],
                Today: ["medium", ({ todayUsd, dailyBudgetUsd }) => <Spend usd={todayUsd} cap={dailyBudgetUsd} />],
              }}
            />
          )
        }
      </Loaded>
    </>
  );
}
