import { formatUsd } from "../../../../domain/money.ts";
import { formatDuration } from "../../../../domain/text.ts";
import type { IterationOutline } from "../../../../domain/views.ts";
import { caveatTexts } from "../../../words.ts";
import { call, type Output } from "../core/call.ts";
import { useLive, useReading } from "../core/live.ts";
import { href, pageOf, type Route } from "../core/route.ts";
import type { Home } from "../main.tsx";
import { SpendChart } from "../parts/chart.tsx";
import { Empty, Heading, Loaded } from "../parts/frames.tsx";
import { Gauge } from "../parts/meters.tsx";
import { Split } from "../parts/split.tsx";
import { Controls, PendingEdits } from "./controls.tsx";
import { IterationPanel } from "./iteration.tsx";
import { Goal, Reason, Whereabouts } from "./summary.tsx";
import { Timeline } from "./timeline.tsx";

export type Loop = Output<"loop">;

export interface PageProps {
  id: string;
  query: Route["query"];
  home: Home | undefined;
  revision: string;
}

/** An iteration that has ended stays as it is, so only the last one held and those after it are read again. */
function useOutline(id: string, revision: string) {
  const read = async (signal: AbortSignal, held: IterationOutline[] = []) => [
    ...held.slice(0, -1),
    ...(await call("outline", { id, from: held.at(-1)?.n ?? 1 }, signal)),
  ];
  return useReading(id, read, { revision });
}

export function LoopPage({ id, query, home, revision }: PageProps) {
  const outline = useOutline(id, revision);
  const iterations = outline.data ?? [];
  const shown = iterations.find(({ n }) => n === Number(query.n)) ?? iterations.at(-1);

  return (
    <Loaded from={useLive("loop", { id }, { revision })}>
      {(loop) => (
        <>
          <Heading title={loop.name} state={loop.stopReason ?? loop.status} above={<Crumbs loop={loop} />}>
            <Controls loop={loop} />
          </Heading>
          <Whereabouts loop={loop} home={home} />
          <Reason loop={loop} />
          <PendingEdits edits={loop.pendingEdits} />
          <div class="summary">
            <Goal terms={loop.terms} notices={loop.notices} />
            <Usage loop={loop} />
            <section class="card">
              <SpendChart
                title="Iterations"
                x={iterations.map(({ n }) => n)}
                nameOf={String}
                usd={iterations.map(({ costUsd }) => costUsd)}
                failing={iterations.map(({ failingGates }) => failingGates)}
                onPick={(n) => location.assign(href(["loops", id], { n, tab: query.tab }))}
              />
            </section>
          </div>
          <Loaded from={outline}>
            {() =>
              shown ? (
                <Split
                  label="Iterations"
                  rail={<Timeline loop={loop} iterations={iterations} shown={shown.n} tab={query.tab} />}
                >
                  <IterationPanel key={shown.n} loop={loop} outline={shown} query={query} revision={revision} />
                </Split>
              ) : (
                <Empty title="No iteration yet">
                  {loop.status !== "stopped" && "The first appears here as it starts."}
                </Empty>
              )
            }
          </Loaded>
        </>
      )}
    </Loaded>
  );
}

function Crumbs({ loop: { id, terms } }: { loop: Loop }) {
  const { parent } = terms;
  return (
    <>
      {parent ? <a href={pageOf(parent)}>{parent.id}</a> : <a href={href(["loops"])}>Loops</a>} / {id}
    </>
  );
}

function Usage({ loop }: { loop: Loop }) {
  const { budget } = loop.terms;
  return (
    <section class="card stack">
      <Gauge name="Spend" used={loop.costUsd} cap={budget.maxCostUsdTotal} as={formatUsd} />
      <Gauge name="Iteration" used={loop.iteration} cap={budget.maxIterations} />
      <small>
        Caps: {formatUsd(budget.maxCostUsdPerIteration)} and {formatDuration(budget.wallClockMsPerIteration)} an
        iteration, and {formatUsd(budget.maxCostUsdDaily)} a day.{" "}
        {caveatTexts(loop.costCaveats).map((text) => `${text}. `)}
      </small>
    </section>
  );
}
