import { oneLine } from "../../../../domain/text.ts";
import { useLive } from "../core/live.ts";
import { Loaded } from "../parts/frames.tsx";

/** What approving a plan would run. */
export function ProposedTasks({ id }: { id: string }) {
  return (
    <Loaded from={useLive("plan", { id }, { everyMs: 2000 })}>
      {({ tasks }) => (
        <ol class="queue scrolls" aria-label="Proposed tasks">
          {tasks
            .filter(({ status }) => status === "pending")
            .map(({ id, title, after }) => (
              <li key={id}>
                {oneLine(title, 300)}{" "}
                <small>
                  {id}
                  {after.length > 0 && `, after ${after.join(", ")}`}
                </small>
              </li>
            ))}
        </ol>
      )}
    </Loaded>
  );
}
