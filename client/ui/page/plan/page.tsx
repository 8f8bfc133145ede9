import { useState } from "preact/hooks";
import { formatUsd } from "../../../../domain/money.ts";
import { call, type Output } from "../core/call.ts";
import { useLive } from "../core/live.ts";
import { href } from "../core/route.ts";
import { AlsoWaiting } from "../inbox.tsx";
import { Controls } from "../loop/controls.tsx";
import type { PageProps } from "../loop/page.tsx";
import { Goal, Reason, Whereabouts } from "../loop/summary.tsx";
import { Events } from "../parts/events.tsx";
import { Field, Form } from "../parts/form.tsx";
import { Empty, Heading, Loaded } from "../parts/frames.tsx";
import { Gauge } from "../parts/meters.tsx";
import { Graph } from "./graph.tsx";
import { MergeQueue } from "./merge-queue.tsx";
import { AddTask, EditTask } from "./task-form.tsx";
import { Tasks } from "./tasks.tsx";

export type Plan = Output<"plan">;

export function PlanPage({ id, home, revision }: PageProps) {
  const [row, graph] = [useLive("loop", { id }, { revision }), useLive("plan", { id }, { revision })];
  const data = row.data && graph.data && { loop: row.data, plan: graph.data };
  const [form, setForm] = useState<{ task?: string } | null>(null);
  const [history, setHistory] = useState(false);
  const edit = (task: string) => setForm({ task });

  return (
    <Loaded from={{ data, error: row.error ?? graph.error }}>
      {({ loop, plan }) => (
        <>
          <Heading
            title={loop.name}
            state={plan.status}
            above={
              <>
                <a href={href(["plans"])}>Plans</a> / {id}
              </>
            }
          >
            <Controls loop={loop} recurs={plan.nextRunAt !== null} />
          </Heading>
          <Whereabouts loop={loop} home={home} />
          {(loop.waitingFor || plan.status !== "running" || plan.tasks.length === 0) && <Reason loop={loop} />}
          <AlsoWaiting items={home?.inbox.filter(({ parentId }) => parentId === id) ?? []} />
          <div class="summary">
            <Goal terms={loop.terms} notices={loop.notices} />
            <section class="card stack">
              <Gauge name="Spend" used={loop.costUsd} cap={loop.terms.budget.maxCostUsdTotal} as={formatUsd} />
              <Gauge
                name="Tasks done"
                progress
                used={plan.tasks.filter(({ status }) => status === "done").length}
                cap={plan.tasks.length}
              />
            </section>
            <MergeQueue plan={plan} />
          </div>
          <div class="toolbar">
            <h2>Tasks</h2>
            {plan.status !== "cancelled" && (
              <>
                <Form
                  key={plan.maxParallel}
                  submit="Set"
                  look="ordinary"
                  send={({ maxParallel }) => call("editPlan", { id, edit: { maxParallel } })}
                >
                  <Field name="maxParallel" label="Run at once" initial={plan.maxParallel} required />
                </Form>
                <button type="button" onClick={() => setForm({})}>
                  Add a task
                </button>
              </>
            )}
          </div>
          {plan.tasks.length > 0 ? (
            <>
              <Graph tasks={plan.tasks} onPick={edit} />
              <Tasks id={id} tasks={plan.tasks} fixed={plan.status === "cancelled"} onEdit={edit} />
            </>
          ) : (
            <Empty title="No tasks">
              {loop.status !== "stopped" && "They appear when the planner has split the goal."}
            </Empty>
          )}
          <details class="card panel" onToggle={({ currentTarget }) => setHistory(currentTarget.open)}>
            <summary>
              <h2>History</h2>
            </summary>
            {history && (
              <div class="stack">
                <Events id={id} revision={revision} />
              </div>
            )}
          </details>
          {form?.task && <EditTask id={id} task={form.task} onClose={() => setForm(null)} />}
          {form && !form.task && <AddTask id={id} onClose={() => setForm(null)} />}
        </>
      )}
    </Loaded>
  );
}
