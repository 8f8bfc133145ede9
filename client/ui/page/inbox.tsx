import { useEffect } from "preact/hooks";
import { formatUsd } from "../../../domain/money.ts";
import { oneLine } from "../../../domain/text.ts";
import { type Live, useLive } from "./core/live.ts";
import { href, pageOf, type Route } from "./core/route.ts";
import type { Home } from "./main.tsx";
import { Decision } from "./parts/decision.tsx";
import { Empty, Heading, Loaded } from "./parts/frames.tsx";
import { repoName } from "./parts/text.tsx";
import { When } from "./parts/time.tsx";

type Item = Home["inbox"][number];

export function InboxPage({ query, home }: { query: Route["query"]; home: Live<Home> }) {
  const items = home.data?.inbox.toSorted((a, b) => a.updatedAt.localeCompare(b.updatedAt)) ?? [];
  const link = (item?: Item) => href(["inbox"], { id: item?.id, request: item?.waitingFor.id });
  const chosen = items.find(
    ({ id, waitingFor }) => id === (query.id ?? id) && waitingFor.id === (query.request ?? waitingFor.id),
  );
  // The choice is pinned, so that another question never slides in under a hand that is about to approve.
  useEffect(() => {
    if (chosen && !query.request) location.replace(link(chosen));
  }, [link(chosen), query.request]);

  return (
    <>
      <Heading title="Inbox" />
      <Loaded from={home}>
        {() =>
          items.length === 0 ? (
            <Empty title="Nothing waits for you">
              A loop asks here before it changes a protected path, and when its maker is blocked.
            </Empty>
          ) : (
            <div class="split">
              <nav class="card rail" aria-label="Questions">
                {items.map((item) => (
                  <a key={item.id} href={link(item)} aria-current={item === chosen}>
                    <span class="row">
                      <strong>{oneLine(item.name, 100)}</strong>
                      <small class="end">
                        <When at={item.updatedAt} />
                      </small>
                    </span>
                    <small class="clamp">{oneLine(item.waitingFor.summary, 200)}</small>
                  </a>
                ))}
              </nav>
              {chosen ? (
                <Question key={`${chosen.id} ${chosen.waitingFor.id}`} item={chosen} />
              ) : (
                <Empty title="That question is closed">
                  <a href={link(items[0])}>Go to the next one</a>
                </Empty>
              )}
            </div>
          )
        }
      </Loaded>
    </>
  );
}

function Question({ item }: { item: Item }) {
  const { id } = item;
  return (
    <div class="stack">
      <p class="row">
        <a href={pageOf(item)}>
          <strong>{oneLine(item.name, 200)}</strong>
        </a>
        <span class="muted">
          {repoName(item.repo)} · {item.iteration > 0 && `iteration ${item.iteration} · `}
          {formatUsd(item.costUsd)} so far
        </span>
      </p>
      <Loaded from={useLive("question", { id })}>
        {(request) => request && <Decision id={id} request={request} />}
      </Loaded>
    </div>
  );
}
