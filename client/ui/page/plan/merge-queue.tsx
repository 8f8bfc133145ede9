import { oneLine } from "../../../../domain/text.ts";
import { pageOf } from "../core/route.ts";
import { Tag } from "../parts/state.tsx";
import type { Plan } from "./page.tsx";

export function MergeQueue({ plan: { mergeQueue, finalLoopId, tasks } }: { plan: Plan }) {
  const titles = new Map(tasks.map(({ id, title }) => [id, title]));
  return (
    <section class="card stack" aria-label="Merge queue">
      <h2>Merge queue</h2>
      {mergeQueue.length === 0 && <p class="muted">Empty. A verified task waits here to be merged and gated again.</p>}
      <ol class="queue">
        {mergeQueue.map(({ task, loopId, conflicts }) => (
          <li key={task}>
            <span class="titled">
              <span>{oneLine(titles.get(task) ?? task, 100)}</span>
              {loopId ? <a href={pageOf({ kind: "loop", id: loopId })}>Merging</a> : <span class="muted">Queued</span>}
            </span>
            {conflicts.length > 0 && <Tag tone="warn">Conflict in {oneLine(conflicts.join(", "), 80)}</Tag>}
          </li>
        ))}
      </ol>
      {finalLoopId && <a href={pageOf({ kind: "loop", id: finalLoopId })}>The judgement of the whole change</a>}
    </section>
  );
}
