import { useState } from "preact/hooks";
import { applyEdit } from "../../../../domain/control/steering.ts";
import type { Edit } from "../../../../domain/loop-file/edit.ts";
import { parseRepoUrl } from "../../../../domain/repo-url.ts";
import { gateName } from "../../../../domain/spec.ts";
import { call } from "../core/call.ts";
import { useAction } from "../core/live.ts";
import { BudgetFields, budgetOf } from "../parts/budget-fields.tsx";
import { Do } from "../parts/buttons.tsx";
import { changed, Dialog, Field, Fields, type Typed } from "../parts/form.tsx";
import { Facts, Note, Problem } from "../parts/frames.tsx";
import { GateEditor, gatesOf, rowsOf } from "../parts/gate-editor.tsx";
import { Prose } from "../parts/text.tsx";
import type { Loop } from "./page.tsx";

/** `recurs` is for a plan that will run again after it has ended, and so can still be cancelled. */
export function Controls({ loop, recurs = false }: { loop: Loop; recurs?: boolean }) {
  const { id, status, stopReason } = loop;
  const action = useAction();
  const [dialog, setDialog] = useState<"steer" | "cancel" | null>(null);
  const [pausing, setPausing] = useState(false);
  if (pausing && status !== "running") setPausing(false);
  const close = () => setDialog(null);
  const pause = (now: boolean) => () => call("pause", { id, now }).then(() => setPausing(true));

  return (
    <>
      <small role="status" class="inline">
        {pausing && "It pauses when running work has ended."}
      </small>
      {stopReason !== "verified" && stopReason !== "user_cancelled" && (
        <button type="button" class="primary" onClick={() => setDialog("steer")}>
          {stopReason ? "Steer and continue" : "Steer"}
        </button>
      )}
      {(status === "paused" || pausing) && (
        <Do action={action} label="Resume" work={() => call("resume", { id }).then(() => setPausing(false))} />
      )}
      {(status === "running" || status === "parked") && !pausing && (
        <Do action={action} label="Pause" title="Lets the running iteration finish" work={pause(false)} />
      )}
      {status === "running" && (
        <Do action={action} label="Pause now" title="Stops the turn in flight, and keeps its work" work={pause(true)} />
      )}
      {(status !== "stopped" || recurs) && (
        <button type="button" onClick={() => setDialog("cancel")}>
          Cancel
        </button>
      )}
      {stopReason === "verified" && !loop.pullRequestUrl && parseRepoUrl(loop.repo) && !loop.terms.noPullRequest && (
        <Do
          action={action}
          label="Publish again"
          title="Tries the push and the pull request again"
          work={() => call("publish", { id })}
        />
      )}
      <Problem text={action.problem} />
      {dialog === "steer" && <Steer loop={loop} onClose={close} />}
      {dialog === "cancel" && (
        <Dialog
          title="Cancel for good?"
          submit="Yes, cancel"
          look="danger"
          send={() => call("cancel", { id })}
          onClose={close}
        >
          <p>
            {status === "stopped" ? "Its recurring tasks will not run again." : "It cannot be continued afterwards."}{" "}
            Its branch and its record are kept.
          </p>
        </Dialog>
      )}
    </>
  );
}

function Steer({ loop, onClose }: { loop: Loop; onClose(): void }) {
  // Only what differs from the form as it opened is sent, so that nobody else's edit is undone.
  const [were] = useState(() => loop.pendingEdits.reduce((terms, edit) => applyEdit(terms, edit).terms, loop.terms));
  const [rows, setRows] = useState(() => rowsOf(were.gates));

  function send({ note, goal, ...typed }: Typed) {
    const target = changed({ goal, gates: gatesOf(rows) }, { goal: were.goal, gates: gatesOf(rowsOf(were.gates)) });
    return call("steer", { id: loop.id, edit: { note, ...target, budget: budgetOf(typed, were.budget) } });
  }

  return (
    <Dialog title="Steer" submit="Send the edit" send={send} onClose={onClose}>
      <Fields>
        <Field name="note" label="Note for the next brief" rows={2} hint="An edit applies before the next iteration." />
        <Field name="goal" label="Goal" rows={4} initial={were.goal} required />
      </Fields>
      <GateEditor rows={rows} onChange={setRows} />
      <BudgetFields budget={were.budget} />
    </Dialog>
  );
}

export function PendingEdits({ edits }: { edits: Edit[] }) {
  return (
    <div role="status" class="inline">
      {edits.map(({ note, goal, gates, budget = {} }, at) => (
        <Note key={at} tone="warn">
          <strong>Pending edit.</strong> <span class="muted">It applies before the next iteration.</span>
          <Facts
            of={{
              Note: note && <Prose text={note} />,
              Goal: goal && <Prose class="goal" text={goal} />,
              Gates: gates?.map(gateName).join(", "),
              Budget: Object.entries(budget)
                .map((entry) => entry.join(" = "))
                .join(", "),
            }}
          />
        </Note>
      ))}
    </div>
  );
}
