import { useState } from "preact/hooks";
import type { TaskSpec } from "../../../../domain/plan/task.ts";
import { call } from "../core/call.ts";
import { useLive } from "../core/live.ts";
import { changed, Dialog, Field, Fields, type Typed } from "../parts/form.tsx";
import { Problem } from "../parts/frames.tsx";
import { GateEditor, type GateRow, gatesOf, rowsOf } from "../parts/gate-editor.tsx";

interface Props {
  id: string;
  onClose(): void;
}

function keysOf({ title = "", description = "", priority, dependsOn = "" }: Typed, rows: GateRow[]) {
  return { title, description, priority, dependsOn: dependsOn.match(/[^\s,]+/g) ?? [], gates: gatesOf(rows) };
}

function typedOf({ title, description, priority, dependsOn }: TaskSpec): Typed {
  return { title, description, priority: String(priority), dependsOn: dependsOn.join(", ") };
}

function TaskFields({ initial = {} }: { initial?: Typed }) {
  return (
    <>
      <Field name="title" label="Title" initial={initial.title} required />
      <Fields>
        <Field name="description" label="Description" rows={4} initial={initial.description} />
        <Field name="dependsOn" label="Depends on" initial={initial.dependsOn} hint="Task ids, with commas between." />
        <Field name="priority" label="Priority" initial={initial.priority} hint="The lowest number goes first." />
      </Fields>
    </>
  );
}

export function AddTask({ id, onClose }: Props) {
  const [rows, setRows] = useState<GateRow[]>([]);
  const send = (typed: Typed) => call("editPlan", { id, edit: { add: keysOf(typed, rows) } });
  return (
    <Dialog title="Add a task" submit="Add" send={send} onClose={onClose}>
      <TaskFields />
      <GateEditor rows={rows} onChange={setRows} />
    </Dialog>
  );
}

export function EditTask({ task, ...props }: Props & { task: string }) {
  const { data, error } = useLive("task", { id: props.id, task });
  return data ? <TaskEditor {...props} task={data} /> : <Problem text={error?.message} />;
}

/** Sends only what changed: a new title, description or gate sends a verified task back to its maker. */
function TaskEditor({ id, task, onClose }: Props & { task: TaskSpec }) {
  const [rows, setRows] = useState(() => rowsOf(task.gates));
  async function send(typed: Typed) {
    const change = changed(keysOf(typed, rows), keysOf(typedOf(task), rowsOf(task.gates)));
    if (Object.keys(change).length > 0) await call("editPlan", { id, edit: { change: { ...change, id: task.id } } });
  }
  return (
    <Dialog title={`Edit task ${task.id}`} submit="Save" send={send} onClose={onClose}>
      <TaskFields initial={typedOf(task)} />
      <GateEditor rows={rows} onChange={setRows} />
    </Dialog>
  );
}
