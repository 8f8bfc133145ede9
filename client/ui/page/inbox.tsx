import { useLayoutEffect } from "preact/hooks";
import { formatUsd } from "../../../domain/money.ts";
import { oneLine } from "../../../domain/text.ts";
import { type Live, useLive } from "./core/live.ts";
import { href, pageOf, type Route } from "./core/route.ts";
import type { Home } from "./main.tsx";
import { Decision } from "./parts/decision.tsx";
import { Empty, Heading, Loaded, Note } from "./parts/frames.tsx";
import { Split } from "./parts/split.tsx";
import { repoName } from "./parts/text.tsx";
import { When } from "./parts/time.tsx";
import { ProposedTasks } from "./plan/proposed.tsx";
import { Escalated } from "./standing/items.tsx";

type Item = Home["inbox"][number];

const linkTo = (item?: Item) => href(["inbox"], { id: item?.id, request: item?.request });

export function InboxPage({ query, home }: { query: Route["query"]; home: Live<Home> }) {
  const items = home.data?.inbox ?? [];
  const chosen = items.find(({ id, request }) => id === (query.id ?? id) && request === (query.request ?? request));
  // The choice is pinned, so that another question never slides in under a hand that is about to approve.
  useLayoutEffect(() => {
    if (chosen && !query.request) location.replace(linkTo(chosen));
  }, [linkTo(chosen), query.request]);

  const rail = items.map((item) => (
    <a key={linkTo(item)} href={linkTo(item)} aria-current={item === chosen}>
      <span class="titled">
        <strong>{oneLine(item.title, 100)}</strong>
        <small>
          <When at={item.at} />
        </small>
      </span>
      <small class="clamp">{item.summary}</small>
    </a>
  ));
  return (
    <>
      <Heading title="Inbox" />
      <Loaded from={home}>
        {() =>
          items.length === 0 ? (
            <Empty title="Nothing waits for you">Approvals, questions and escalated items appear here.</Empty>
          ) : (
            <Split label="Questions" rail={rail}>
              {chosen ? (
                <Question key={linkTo(chosen)} item={chosen} />
              ) : (
                <Empty title="That question is closed">
                  <a href={linkTo(items[0])}>Go to the next one</a>
                </Empty>
              )}
            </Split>
          )
        }
      </Loaded>
    </>
  );
}

function Question({ item }: { item: Item }) {
  const { id, kind, request } = item;
  return (
    <div class="stack">
      <p class="row">
        <a href={pageOf(item)}>
          <strong>{oneLine(item.name, 200)}</strong>
        </a>
        <span class="muted">
          {repoName(item.repo)} · {kind === "loop" && item.iteration > 0 && `iteration ${item.iteration} · `}
          {formatUsd(item.costUsd)} so far
        </span>
      </p>
      {kind === "standing" ? <Escalated id={id} itemKey={request} /> : <Asked id={id} />}
    </div>
  );
}

function Asked({ id }: { id: string }) {
  return (
    <Loaded from={useLive("question", { id })}>
      {(request) =>
        request && (
          <Decision id={id} request={request}>
            {request.kind === "review-plan" && <ProposedTasks id={id} />}
          </Decision>
        )
      }
    </Loaded>
  );
}

/** On a page that does not show these itself. */
export function AlsoWaiting({ items }: { items: Item[] }) {
  const [first] = items;
  if (!first) return null;
  return (
    <Note tone="warn">
      <a href={linkTo(first)}>{oneLine(first.title, 200)}</a>{" "}
      {items.length > 1 ? `and ${items.length - 1} more wait` : "waits"} for you in the inbox.
    </Note>
  );
}
