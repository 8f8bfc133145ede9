import type { StandingItem } from "../../../../domain/standing/record.ts";
import { ITEM_CHOICES } from "../../../words.ts";
import { call } from "../core/call.ts";
import { useAction, useLive } from "../core/live.ts";
import { pageOf } from "../core/route.ts";
import { Do } from "../parts/buttons.tsx";
import { Facts, Loaded, Problem } from "../parts/frames.tsx";
import { State, Tag, wordsOf } from "../parts/state.tsx";
import { Table } from "../parts/table.tsx";
import { Message, Outside, Prose } from "../parts/text.tsx";
import { When } from "../parts/time.tsx";

const needsPerson = ({ state }: StandingItem) => state === "escalated";
const decide = (id: string, key: string, decision: "approve" | "reject") => () =>
  call("decideItem", { id, key, decision });

export function Items({ id, items }: { id: string; items: StandingItem[] }) {
  const action = useAction();
  const button = (text: string, key: string, work: () => Promise<unknown>) => (
    <Do action={action} class="plain" label={`${text} ${key}`} work={work}>
      {text}
    </Do>
  );
  return (
    <>
      <Problem text={action.problem} />
      <Table
        rows={items.toSorted((a, b) => Number(needsPerson(b)) - Number(needsPerson(a)))}
        name="Item"
        lead={(item) => ({
          key: item.key,
          title: item.goal,
          detail: [item.key, item.reason].filter(Boolean).join(" · "),
          waits: needsPerson(item),
        })}
        columns={{
          State: ["medium", ({ state }) => <State of={state} />],
          Attempts: ["small", (item) => <Attempts {...item} />],
          Found: ["small", ({ foundAt }) => <When at={foundAt} />],
          More: [
            "large",
            ({ key, url, state }) => (
              <span class="row">
                {state === "escalated" && button("Retry", key, decide(id, key, "approve"))}
                {state === "escalated" && button("Dismiss", key, decide(id, key, "reject"))}
                {state === "dismissed" && button("Retry", key, () => call("retryItem", { id, key }))}
                <Outside url={url}>Source</Outside>
              </span>
            ),
          ],
        }}
      />
    </>
  );
}

function Attempts({ attempts }: Pick<StandingItem, "attempts">) {
  return (
    <span class="row">
      {attempts.map(({ loopId, stopReason }, at) => (
        <a key={loopId} href={pageOf({ kind: "loop", id: loopId })} title={wordsOf(stopReason ?? "running")}>
          #{at + 1}
        </a>
      ))}
    </span>
  );
}

/** An item as the inbox shows it. */
export function Escalated({ id, itemKey: key }: { id: string; itemKey: string }) {
  const action = useAction();
  return (
    <Loaded from={useLive("escalated", { id, key }, { everyMs: 2000 })}>
      {(item) =>
        item && (
          <section class="card decision stack" aria-label="Decision">
            <h2 class="row">
              Waiting for you <Tag tone="warn">Escalated</Tag>
            </h2>
            <Prose class="scrolls" text={item.goal} />
            <Facts
              of={{
                Item: (
                  <>
                    {key} <Outside url={item.url}>Source</Outside>
                  </>
                ),
                Why: item.reason && <Message text={item.reason} />,
                Attempts: item.attempts.length > 0 && <Attempts {...item} />,
              }}
            />
            <Problem text={action.problem} />
            <div class="choices">
              <Do action={action} label="Retry" class="primary" work={decide(id, key, "approve")} />
              <p class="muted">{ITEM_CHOICES.approve}</p>
              <Do action={action} label="Dismiss" work={decide(id, key, "reject")} />
              <p class="muted">{ITEM_CHOICES.reject}</p>
            </div>
          </section>
        )
      }
    </Loaded>
  );
}
