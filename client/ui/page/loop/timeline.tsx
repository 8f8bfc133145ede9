import { Fragment } from "preact";
import { useState } from "preact/hooks";
import { formatUsd } from "../../../../domain/money.ts";
import { oneLine } from "../../../../domain/text.ts";
import type { IterationOutline } from "../../../../domain/views.ts";
import { href } from "../core/route.ts";
import { tell } from "../parts/events.tsx";
import { State, Tag } from "../parts/state.tsx";
import type { Loop } from "./page.tsx";

const STEP = 50;

interface TimelineProps {
  loop: Loop;
  iterations: IterationOutline[];
  shown: number;
  tab: string | undefined;
}

/** Newest first, with what people did between the iterations. */
export function Timeline({ loop, iterations, shown, tab }: TimelineProps) {
  const [count, setCount] = useState(STEP);
  const listed = iterations.slice(-Math.max(count, loop.iteration - shown + 1)).reverse();
  const after = (n: number) =>
    loop.interventions
      .filter((event) => event.n === n && !(event.type === "edit" && event.state === "pending"))
      .reverse()
      .map((event) => {
        const { title, detail } = tell(event);
        return (
          <small key={event.cursor} class="between">
            <span class="clamp">
              <strong>{title}.</strong> {oneLine(detail ?? "", 300)}
            </span>
          </small>
        );
      });

  return (
    <>
      {listed.map(({ n, outcome, costUsd, reason, repeat, repeatOf, replanned, flagged }) => (
        <Fragment key={n}>
          {after(n)}
          <a href={href(["loops", loop.id], { n: outcome ? n : undefined, tab })} aria-current={n === shown}>
            <span class="row">
              <strong class="number">{n}</strong>
              <State of={outcome ?? loop.stopReason ?? loop.status} />
              <small class="end">{formatUsd(costUsd)}</small>
            </span>
            {reason && <small class="clamp">{oneLine(reason, 300)}</small>}
            {(repeat || replanned || flagged) && (
              <span class="row">
                {repeat && <Tag tone="warn">Repeat{repeatOf && ` of ${repeatOf}`}</Tag>}
                {replanned && <Tag tone="busy">Replanned</Tag>}
                {flagged && <Tag tone="warn">Tamper flags</Tag>}
              </span>
            )}
          </a>
        </Fragment>
      ))}
      {listed.length < iterations.length ? (
        <button type="button" class="plain" onClick={() => setCount(listed.length + STEP * 4)}>
          Show earlier iterations
        </button>
      ) : (
        after(0)
      )}
    </>
  );
}
