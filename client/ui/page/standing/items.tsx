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

export function Items({ id, items }: { id: string; items: StandingItem[] }) {
  const action = useAction();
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
                {(state === "escalated" || state === "dismissed") && (
                  <Do action={action} class="plain" label={`Retry ${key}`} work={() => call("retryItem", { id, key })}>
                    Retry
                  </Do>
                )}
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
              <Do action={action} label="Retry" class="primary" work={() => call("retryItem", { id, key })} />
              <p class="muted">{ITEM_CHOICES.approve}</p>
            </div>
          </section>
        )
      }
    </Loaded>
  );
}
