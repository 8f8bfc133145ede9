import { useLive } from "../core/live.ts";
import type { Route } from "../core/route.ts";
import { AlsoWaiting } from "../inbox.tsx";
import type { Home } from "../main.tsx";
import { Empty, Heading, Loaded } from "../parts/frames.tsx";
import { Spend } from "../parts/meters.tsx";
import { Pages } from "../parts/pages.tsx";
import { State } from "../parts/state.tsx";
import { leadOf, Table } from "../parts/table.tsx";
import { Message, repoName } from "../parts/text.tsx";
import { When } from "../parts/time.tsx";

export function PlansPage({ query: { after }, home }: { query: Route["query"]; home: Home | undefined }) {
  return (
    <>
      <Heading title="Plans" />
      <AlsoWaiting items={home?.inbox.filter(({ kind }) => kind === "plan") ?? []} />
      <Loaded from={useLive("plans", { after }, { everyMs: 2000 })}>
        {({ plans, next }) =>
          plans.length === 0 ? (
            <Empty title="No plans yet">
              <Message text="A plan splits a large goal into verified loops. Start one with `pawl plan run FILE`." />
            </Empty>
          ) : (
            <>
              <Table
                rows={plans}
                name="Plan"
                lead={leadOf}
                columns={{
                  State: ["medium", ({ status }) => <State of={status} />],
                  Repository: ["optional", ({ repo }) => repoName(repo)],
                  Spend: ["medium", ({ costUsd, budget }) => <Spend usd={costUsd} cap={budget?.maxCostUsdTotal} />],
                  Updated: ["small", ({ updatedAt }) => <When at={updatedAt} />],
                }}
              />
              <Pages section="plans" query={{ after }} next={next} />
            </>
          )
        }
      </Loaded>
    </>
  );
}
