import { formatUsd } from "../../../../domain/money.ts";
import { type Readiness, SHOWN_DAYS, type StandingRecord } from "../../../../domain/standing/record.ts";
import { DAY_MS } from "../../../../domain/time.ts";
import { call } from "../core/call.ts";
import { useAction, useLive } from "../core/live.ts";
import { href } from "../core/route.ts";
import { Do } from "../parts/buttons.tsx";
import { SpendChart } from "../parts/chart.tsx";
import { Empty, Facts, Heading, Loaded, Problem } from "../parts/frames.tsx";
import { Gauge } from "../parts/meters.tsx";
import { Tag, wordsOf } from "../parts/state.tsx";
import { Message, repoName } from "../parts/text.tsx";
import { When } from "../parts/time.tsx";
import { Items } from "./items.tsx";
import { LastTick, useStandings } from "./list.tsx";

const DAY_NAME = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });

export function StandingPage({ id }: { id: string }) {
  const summary = useStandings().data?.find((each) => each.id === id);
  const action = useAction();
  const run = (name: "tick" | "pause" | "resume") => () => call("runStanding", { id, action: name });

  return (
    <Loaded from={useLive("standing", { id }, { revision: JSON.stringify(summary) })}>
      {(record) => {
        const { status, lastTick, nextTickAt, estimate, items } = record;
        return (
          <>
            <Heading title={record.name} state={status} above={<a href={href(["standing"])}>Standing loops</a>}>
              <Do action={action} label="Tick now" class="primary" work={run("tick")} />
              <Do
                action={action}
                label={status === "paused" ? "Resume" : "Pause"}
                work={run(status === "paused" ? "resume" : "pause")}
              />
            </Heading>
            <Problem text={action.problem} />
            <Problem text={lastTick?.error && `The last tick failed: ${lastTick.error}`} />
            <div class="summary even">
              <section class="card stack">
                <Gauge name="Spend today" used={record.todayUsd} cap={record.dailyBudgetUsd} as={formatUsd} />
                <Facts
                  of={{
                    Level: <Tag>{wordsOf(record.autonomy)}</Tag>,
                    Repository: repoName(record.repo),
                    Schedule: summary?.cadence,
                    "Last tick": <LastTick tick={lastTick} />,
                    "Next tick": nextTickAt ? <When at={nextTickAt} /> : "None while it is paused",
                    Estimate: `${formatUsd(estimate.usdPerDay)} a day, from ${estimate.basis === "record" ? "its record" : "assumptions"}`,
                  }}
                />
              </section>
              <ReadinessCard {...record.readiness} />
              <SpendByDay spent={record.spendByDay} />
            </div>
            {items.length > 0 ? (
              <Items id={id} items={items} />
            ) : (
              <Empty title="No items">What triage finds is listed here.</Empty>
            )}
          </>
        );
      }}
    </Loaded>
  );
}

function ReadinessCard({ score, level, nextSteps }: Readiness) {
  return (
    <section class="card stack">
      <Gauge name="Readiness" progress used={score} cap={100} />
      <p>
        The highest level that it has earned is <strong>{level}</strong>.
      </p>
      <ol class="queue">
        {nextSteps.map((step) => (
          <li key={step}>
            <small>
              <Message text={step} />
            </small>
          </li>
        ))}
      </ol>
    </section>
  );
}

function SpendByDay({ spent }: { spent: StandingRecord["spendByDay"] }) {
  const usdOn = new Map(spent.map(({ day, costUsd }) => [Date.parse(day) / DAY_MS, costUsd]));
  const days = Array.from({ length: SHOWN_DAYS }, (_, at) => Math.floor(Date.now() / DAY_MS) - SHOWN_DAYS + 1 + at);
  return (
    <section class="card">
      <SpendChart
        title="By day (UTC)"
        x={days}
        nameOf={(day) => DAY_NAME.format(day * DAY_MS)}
        usd={days.map((day) => usdOn.get(day) ?? 0)}
      />
    </section>
  );
}
