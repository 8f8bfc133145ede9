import { oneLine } from "../../../../domain/text.ts";
import { toneOf, wordsOf } from "../parts/state.tsx";
import type { Plan } from "./page.tsx";

const NODE = { width: 204, height: 54 };
const GAP = { x: 48, y: 20 };

const corner = ({ column, row }: Plan["tasks"][number]) => ({
  x: column * (NODE.width + GAP.x),
  y: row * (NODE.height + GAP.y),
});

/** Work flows from left to right. */
export function Graph({ tasks, onPick }: { tasks: Plan["tasks"]; onPick(id: string): void }) {
  const corners = new Map(tasks.map((task) => [task.id, corner(task)]));
  const width = Math.max(...tasks.map((task) => corner(task).x)) + NODE.width;
  const height = Math.max(...tasks.map((task) => corner(task).y)) + NODE.height;
  const edges = tasks.flatMap((task) =>
    task.after.map((other) => {
      const [from, to] = [corners.get(other) ?? corner(task), corner(task)];
      const [start, middle] = [from.x + NODE.width, NODE.height / 2];
      // An edge that passes a column runs in the gap below its row, so that no task hides it. Neighbours keep apart there.
      const lane = from.y + NODE.height + (GAP.y / 4) * (1 + ((from.x / (NODE.width + GAP.x)) % 3));
      const bend = (x: number, y: number, toY: number) =>
        `C${x + GAP.x / 2} ${y} ${x + GAP.x / 2} ${toY} ${x + GAP.x} ${toY}`;
      const route =
        to.x - start > GAP.x
          ? `${bend(start, from.y + middle, lane)}H${to.x - GAP.x}${bend(to.x - GAP.x, lane, to.y + middle)}`
          : bend(start, from.y + middle, to.y + middle);
      return `M${start} ${from.y + middle}${route}m-5 -4l5 4l-5 4`;
    }),
  );

  return (
    <section class="card graph" aria-label="Task graph">
      <div>
        <svg width={width} height={height} aria-hidden="true">
          <path d={edges.join("")} />
        </svg>
        {tasks.map((task) => {
          const { x, y } = corner(task);
          const style = { left: `${x}px`, top: `${y}px`, width: `${NODE.width}px`, height: `${NODE.height}px` };
          // The table below has the same tasks, and is the keyboard's way to them.
          return (
            <button
              key={task.id}
              type="button"
              tabIndex={-1}
              class={`node ${toneOf(task.status)}`}
              style={style}
              onClick={() => onPick(task.id)}
            >
              <strong>{oneLine(task.title, 100)}</strong>
              <span class="row">
                <code class="muted">{oneLine(task.id, 13)}</code>
                <span class="end">{wordsOf(task.status)}</span>
              </span>
            </button>
          );
        })}
      </div>
    </section>
  );
}
