import type { LoopEvent } from "../../../../domain/record.ts";
import { formatDuration, plainText } from "../../../../domain/text.ts";
import { changeText, PHASE_TEXT } from "../../../words.ts";
import { useLive } from "../core/live.ts";
import { Loaded } from "./frames.tsx";
import { sentence, type Tone, toneOf, wordsOf } from "./state.tsx";

export function tell(event: LoopEvent): { title: string; detail?: string | null; tone?: Tone } {
  switch (event.type) {
    case "status": {
      const state = event.stopReason ?? event.status;
      return { title: wordsOf(state), detail: event.reason, tone: toneOf(state) };
    }
    case "phase":
      return { title: sentence(PHASE_TEXT[event.phase]) };
    case "gate": {
      const title = `${event.gate} ${event.passed ? "passed" : "failed"} in ${formatDuration(event.durationMs)}`;
      return { title, detail: event.reason, tone: event.passed ? "good" : "bad" };
    }
    case "iteration_ended":
      return {
        title: `Ended ${event.outcome}${event.repeat ? ", a repeat" : ""}`,
        detail: event.reason,
        tone: toneOf(event.outcome),
      };
    case "decision":
      return { title: event.decision === "approve" ? "Approved" : "Rejected", detail: event.note, tone: "warn" };
    case "edit": {
      const parts = [...event.changes.map(changeText), event.note && `Note: ${event.note}`, event.problem];
      return { title: `Edit ${event.state}`, detail: parts.filter(Boolean).join("\n"), tone: "busy" };
    }
    case "task":
      return { title: `${event.task}: ${wordsOf(event.status)}`, detail: event.reason, tone: toneOf(event.status) };
    default:
      return { title: event.message };
  }
}

/** One iteration's events or, without `n`, the latest of all. */
export function Events({ id, n, revision }: { id: string; n?: number; revision: string }) {
  return (
    <Loaded from={useLive("events", { id, n }, { revision })}>
      {(events) => (
        <ol class="events">
          {events.length === 0 && <li class="muted">Nothing has happened yet.</li>}
          {events.map((event) => {
            const { title, detail, tone = "quiet" } = tell(event);
            return (
              <li key={event.cursor}>
                <time class="mono muted" dateTime={event.at} title={new Date(event.at).toLocaleString()}>
                  {new Date(event.at).toLocaleTimeString("en-GB")}
                </time>
                <span class={`dot ${tone}`} />
                <p class="prose">
                  {plainText(title)}
                  {event.type === "edit" && `, from ${plainText(event.sender)}`}
                  {detail && <span class="muted">{`\n${plainText(detail)}`}</span>}
                </p>
              </li>
            );
          })}
        </ol>
      )}
    </Loaded>
  );
}
