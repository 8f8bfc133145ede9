import type { Action } from "../core/live.ts";
import type { Children } from "./frames.tsx";

interface DoProps extends Children {
  action: Action;
  label: string;
  work: () => Promise<unknown>;
  class?: string;
  title?: string;
}

/** While busy it is not `disabled`, which would drop the keyboard's place. */
export function Do({ action, label, work, children = label, ...rest }: DoProps) {
  const { busy, run } = action;
  return (
    <button
      type="button"
      aria-label={label}
      aria-busy={busy === label}
      aria-disabled={!!busy}
      onClick={() => run(label, work)}
      {...rest}
    >
      {children}
    </button>
  );
}
