import { formatUsd } from "../../../../domain/money.ts";
import { hasFailed } from "../../../../domain/plan/task.ts";
import { call, type Input } from "../core/call.ts";
import { useAction } from "../core/live.ts";
import { pageOf } from "../core/route.ts";
import { Do } from "../parts/buttons.tsx";
import { Problem } from "../parts/frames.tsx";
import { State } from "../parts/state.tsx";
import { Table } from "../parts/table.tsx";
import type { Plan } from "./page.tsx";

type Task = Plan["tasks"][number];

interface TasksProps {
  id: string;
  tasks: Task[];
  /** A cancelled plan takes no edits. */
  fixed: boolean;
  onEdit(task: string): void;
}

/** In the order in which ready tasks start: by priority, then by plan order. */
export function Tasks({ id, tasks, fixed, onEdit }: TasksProps) {
  const action = useAction();
  const rows = tasks.toSorted((a, b) => a.priority - b.priority);
  const pending = rows.filter(({ status }) => status === "pending");
  const places = new Map(pending.map((task, at) => [task, at]));

  function changes(task: Task) {
    const at = places.get(task) ?? Number.NaN;
    const [above, below] = [pending[at - 1], pending[at + 1]];
    const button = (text: string, label: string, edit: Input<"editPlan">["edit"]) => (
      <Do
        key={label}
        action={action}
        class="plain"
        label={`${label} ${task.id}`}
        work={() => call("editPlan", { id, edit })}
      >
        {text}
      </Do>
    );
    const ended = hasFailed(task) || task.status === "skipped";
    return (
      <span class="row">
        <button type="button" class="plain" aria-label={`Edit ${task.id}`} onClick={() => onEdit(task.id)}>
          Edit
        </button>
        {task.status !== "done" && task.status !== "skipped" && button("Skip", "Skip", { skip: task.id })}
        {ended && button("Retry", "Retry", { retry: task.id })}
        {above && button("Up", "Move up", { move: { id: task.id, before: above.id } })}
        {below && button("Down", "Move down", { move: { id: task.id, after: below.id } })}
      </span>
    );
  }

  return (
    <>
      <Problem text={action.problem} />
      <Table
        rows={rows}
        name="Task"
        lead={({ id, title, loopId, reason, after }) => ({
          key: id,
          title,
          link: loopId ? pageOf({ kind: "loop", id: loopId }) : undefined,
          detail: [id, reason ?? (after.length > 0 && `after ${after.join(", ")}`)].filter(Boolean).join(" · "),
        })}
        columns={{
          Status: ["medium", ({ status }) => <State of={status} />],
          Priority: ["small", ({ priority }) => `P${priority}`],
          Spend: ["small", ({ costUsd }) => formatUsd(costUsd)],
          ...(!fixed && { Change: ["large", changes] }),
        }}
      />
    </>
  );
}
