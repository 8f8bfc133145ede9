import { useState } from "preact/hooks";
import type { DecisionRequest } from "../../../../domain/record.ts";
import { call } from "../core/call.ts";
import { useAction } from "../core/live.ts";
import { Do } from "./buttons.tsx";
import { DiffView } from "./diff.tsx";
import { type Children, Problem } from "./frames.tsx";
import { Tag, wordsOf } from "./state.tsx";
import { Prose } from "./text.tsx";

const ANSWERED_IN_WORDS: DecisionRequest["kind"][] = ["blocked", "clarify"];

/** The answer names the request on show, so it cannot land on one that came since. Key it by that request. */
export function Decision({ id, request, children }: Children & { id: string; request: DecisionRequest }) {
  const { kind, summary, hits, choices, diff } = request;
  const [note, setNote] = useState("");
  const action = useAction();
  const asks = ANSWERED_IN_WORDS.includes(kind);
  const decide = (decision: "approve" | "reject") => () =>
    call("decide", { id, requestId: request.id, decision, note: note.trim() || undefined });

  return (
    <section class="card decision stack" aria-label="Decision">
      <h2 class="row">
        Waiting for you <Tag tone="warn">{wordsOf(kind)}</Tag>
        {request.sha && <code class="muted">{request.sha.slice(0, 7)}</code>}
      </h2>
      <Prose text={summary} />
      {children}
      {diff && (
        <div class="scrolls">
          <DiffView text={diff} marks={hits.map(({ path, rule }) => ({ path, label: wordsOf(rule) }))} />
        </div>
      )}
      <label class="field">
        <span>{asks ? "Your answer" : "A note for the next brief (optional)"}</span>
        <textarea rows={2} value={note} onInput={({ currentTarget }) => setNote(currentTarget.value)} />
      </label>
      <Problem text={action.problem} />
      <div class="choices">
        <Do action={action} label={asks ? "Answer" : "Approve"} class="primary" work={decide("approve")} />
        <Prose class="muted" text={choices.approve} />
        <Do action={action} label="Reject" work={decide("reject")} />
        <Prose class="muted" text={choices.reject} />
      </div>
    </section>
  );
}
