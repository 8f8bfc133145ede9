import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import type { Children } from "./frames.tsx";

/** A list of links, and what the chosen one shows. Choosing takes the keyboard there, past the rest of the list. */
export function Split({ label, rail, children }: Children & { label: string; rail: ComponentChildren }) {
  const pane = useRef<HTMLDivElement>(null);
  const onClick = ({ target }: Event) => (target as Element).closest("a") && pane.current?.focus();
  return (
    <div class="split">
      {/* biome-ignore lint/a11y/useKeyWithClickEvents: Enter on a link is a click */}
      <nav class="card rail" aria-label={label} onClick={onClick}>
        {rail}
      </nav>
      <div ref={pane} tabIndex={-1}>
        {children}
      </div>
    </div>
  );
}
