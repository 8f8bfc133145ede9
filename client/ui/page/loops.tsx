import { useRef } from "preact/hooks";
import { STATES } from "../../words.ts";
import { call, type Output } from "./core/call.ts";
import { useReading } from "./core/live.ts";
import { href, type Route } from "./core/route.ts";
import { AlsoWaiting } from "./inbox.tsx";
import type { Home } from "./main.tsx";
import { Empty, Heading, Loaded } from "./parts/frames.tsx";
import { Spend } from "./parts/meters.tsx";
import { Pages } from "./parts/pages.tsx";
import { State, wordsOf } from "./parts/state.tsx";
import { leadOf, Table } from "./parts/table.tsx";
import { Message, repoName } from "./parts/text.tsx";
import { When } from "./parts/time.tsx";

export function LoopsPage({ query, home }: { query: Route["query"]; home: Home | undefined }) {
  const { search, after } = query;
  const state = STATES.find((known) => known === query.state);
  const asked = { search, state, after };
  // One key for every filter, so that the rows stay while the next ones are fetched.
  const page = useReading("loops", (signal) => call("loops", asked, signal), {
    everyMs: 2000,
    revision: JSON.stringify(asked),
  });
  const counts = home?.counts ?? {};
  const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const box = useRef<HTMLInputElement>(null);
  const typing = document.activeElement === box.current;

  return (
    <>
      <Heading title="Loops">
        <a class="button primary" href={href(["new"])}>
          New loop
        </a>
      </Heading>
      <AlsoWaiting items={home?.inbox.filter(({ kind }) => kind !== "loop") ?? []} />
      <div class="filters">
        <nav class="chips" aria-label="Filter by state">
          {[undefined, ...STATES.filter((each) => counts[each] || each === state)].map((each) => (
            <a key={each} href={href(["loops"], { search, state: each })} aria-current={each === state}>
              {each ? wordsOf(each) : "All"}
              <span class="muted">{home && (each ? (counts[each] ?? 0) : total).toLocaleString("en")}</span>
            </a>
          ))}
        </nav>
        <input
          ref={box}
          type="search"
          aria-label="Search loops"
          placeholder="Search name, repository or branch"
          maxLength={200}
          value={typing ? box.current?.value : (search ?? "")}
          onInput={({ currentTarget }) => location.replace(href(["loops"], { search: currentTarget.value, state }))}
        />
      </div>
      <Loaded from={page}>
        {({ loops, next }) => (
          <>
            {loops.length > 0 ? (
              <LoopTable loops={loops} />
            ) : search || state || after ? (
              <Empty title="No loop matches">
                <a href={href(["loops"])}>Clear the filters</a>
              </Empty>
            ) : (
              <Empty title="No loops yet">
                <Message text="Start one with New loop, or with `pawl run` in a repository." />
              </Empty>
            )}
            <Pages section="loops" query={asked} next={next} />
          </>
        )}
      </Loaded>
    </>
  );
}

function LoopTable({ loops }: Pick<Output<"loops">, "loops">) {
  return (
    <Table
      rows={loops}
      name="Loop"
      lead={leadOf}
      columns={{
        State: ["medium", ({ status, stopReason }) => <State of={stopReason ?? status} />],
        Repository: ["optional", ({ repo }) => <span title={repo}>{repoName(repo)}</span>],
        Iteration: [
          "small",
          ({ iteration, budget }) => (
            <>
              {iteration} <span class="muted">of {budget?.maxIterations}</span>
            </>
          ),
        ],
        Spend: ["medium", ({ costUsd, budget }) => <Spend usd={costUsd} cap={budget?.maxCostUsdTotal} />],
        Updated: ["small", ({ updatedAt }) => <When at={updatedAt} />],
      }}
    />
  );
}
