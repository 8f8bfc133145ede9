import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { useAction } from "../core/live.ts";
import { type Children, Problem } from "./frames.tsx";

/** What was typed, by field. A blank field is absent. */
export type Typed = Record<string, string | undefined>;

/** The keys of `now` that are not as they `were`. A text area holds every line break as a line feed. */
export function changed<Keys extends object>(now: Keys, were: Keys): Partial<Keys> {
  const seen = (value: unknown) => JSON.stringify(typeof value === "string" ? value.replace(/\r\n?/g, "\n") : value);
  const differing = Object.entries(now).filter(([key, value]) => seen(value) !== seen(were[key as keyof Keys]));
  return Object.fromEntries(differing) as Partial<Keys>;
}

interface FieldProps {
  label: string;
  name: string;
  initial?: string | number;
  placeholder?: string;
  hint?: string;
  required?: boolean;
  /** Makes it a text area. */
  rows?: number;
  /** Makes it a choice. The empty one reads as the placeholder. */
  options?: readonly string[];
}

/** The browser holds what is typed, so that a fresh reading of the record never disturbs it. */
export function Field({ label, initial, hint, rows, options, placeholder, ...rest }: FieldProps) {
  const id = useId();
  const defaultValue = useRef(String(initial ?? "")).current;
  const common = { id, "aria-describedby": hint && `${id}-hint`, ...rest };
  const typed = { ...common, defaultValue, placeholder };
  return (
    <div class={rows ? "field wide" : "field"}>
      <label for={id}>{label}</label>
      {options ? (
        <select {...common}>
          {options.map((option) => (
            <option key={option} value={option} {...{ defaultSelected: option === defaultValue }}>
              {option || placeholder}
            </option>
          ))}
        </select>
      ) : rows ? (
        <textarea rows={rows} {...typed} />
      ) : (
        <input autocomplete="off" spellcheck={false} {...typed} />
      )}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Fields({ legend, children }: Children & { legend?: string }) {
  return (
    <fieldset>
      {legend && <legend>{legend}</legend>}
      <div class="fields">{children}</div>
    </fieldset>
  );
}

interface FormProps extends Children {
  submit: string;
  send(typed: Typed): Promise<unknown>;
  /** After it was sent, or given up. */
  onClose?(): void;
  /** Of the submit button. */
  look?: "primary" | "danger" | "ordinary";
}

export function Form({ submit, send, onClose, look = "primary", children }: FormProps) {
  const { busy, problem, run } = useAction();
  async function onSubmit(event: SubmitEvent) {
    event.preventDefault();
    const filled = [...new FormData(event.target as HTMLFormElement)].filter(([, value]) => String(value).trim());
    if (await run(submit, async () => send(Object.fromEntries(filled) as Typed))) onClose?.();
  }
  return (
    <form onSubmit={onSubmit}>
      {children}
      <Problem text={problem} />
      <div class="actions">
        {onClose && (
          <button type="button" onClick={onClose}>
            Back
          </button>
        )}
        <button type="submit" class={look} aria-busy={!!busy} aria-disabled={!!busy}>
          {submit}
        </button>
      </div>
    </form>
  );
}

/** A modal form. The browser keeps the focus inside it, closes it on Escape, and gives the focus back. */
export function Dialog({ title, onClose, ...form }: FormProps & { title: string; onClose(): void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <h2>{title}</h2>
      <Form {...form} onClose={() => dialog.current?.close()} />
    </dialog>
  );
}
