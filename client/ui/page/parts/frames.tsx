import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { plainText } from "../../../../domain/text.ts";
import type { Live } from "../core/live.ts";
import { State, type Tone } from "./state.tsx";
import { Message } from "./text.tsx";

export interface Children {
  children?: ComponentChildren;
}

export function Note({ tone = "quiet", children }: Children & { tone?: Tone }) {
  return <div class={`note ${tone}`}>{children}</div>;
}

export function Problem({ text }: { text: string | null | undefined }) {
  if (!text) return null;
  return (
    <p class="note bad prose" role="alert">
      <Message text={text} />
    </p>
  );
}

export function Empty({ title, children }: Children & { title: string }) {
  return (
    <div class="empty">
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

/** Shows the last answer. A server that does not answer at all is the banner's to report. */
export function Loaded<Data>({ from, children }: { from: Live<Data>; children: (data: Data) => ComponentChildren }) {
  const { data, error } = from;
  return (
    <>
      {error && (error.status > 0 || data === undefined) && <Problem text={error.message} />}
      {data === undefined ? !error && <p class="loading">Loading…</p> : children(data)}
    </>
  );
}

export function Heading({
  title,
  above,
  state,
  children,
}: Children & { title: string; above?: ComponentChildren; state?: string }) {
  useEffect(() => {
    document.title = `${title} · Pawl`;
  }, [title]);
  return (
    <header class="heading">
      {above && <p class="above">{above}</p>}
      <div class="title">
        <h1>{plainText(title)}</h1>
        <span role="status">{state && <State of={state} />}</span>
      </div>
      <div class="actions">{children}</div>
    </header>
  );
}

export function Facts({ of }: { of: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(of).map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
