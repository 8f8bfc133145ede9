import { Fragment } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { TranscriptLine } from "../../../../domain/record.ts";
import { clip, plainText, tail } from "../../../../domain/text.ts";
import type { TranscriptPage } from "../../../../domain/views.ts";
import { call } from "../core/call.ts";
import { useAction, useReading } from "../core/live.ts";
import { Do } from "../parts/buttons.tsx";
import { Loaded, Problem } from "../parts/frames.tsx";
import { sentence } from "../parts/state.tsx";

const KEPT_LINES = 400;
const EACH_END = { chars: 500, lines: 5 };
const NOT_WORTH_HIDING = 200;
const UNFOLDED_SCALE = 200;
const NEAR_END_PX = 24;

/** When more came than a page holds, the page replaces what was there: the view is of the end, and has no gaps. */
function extended(held: TranscriptPage | undefined, page: TranscriptPage): TranscriptPage {
  if (!held || page.earlier) return page;
  if (page.lines.length === 0) return held;
  const lines = [...held.lines, ...page.lines];
  return { lines: lines.slice(-KEPT_LINES), earlier: held.earlier || lines.length > KEPT_LINES };
}

/** Follows the end of an iteration's transcript, and holds still while the reader has scrolled away from it. */
export function Transcript({ id, n, growing }: { id: string; n: number; growing: boolean }) {
  const end = useReading<TranscriptPage>(
    `${id} ${n}`,
    async (signal, held) =>
      extended(held, await call("transcript", { id, iteration: n, after: held?.lines.at(-1)?.cursor }, signal)),
    { everyMs: growing ? 400 : undefined },
  );
  const [still, setStill] = useState<TranscriptPage | null>(null);
  const shown = still ?? end.data;
  const action = useAction();
  const box = useRef<HTMLDivElement>(null);
  /** The distance from the end to put the view at, after its lines change. */
  const fromEnd = useRef(0);
  useLayoutEffect(() => {
    const view = box.current;
    if (view) view.scrollTop = view.scrollHeight - view.clientHeight - (still ? fromEnd.current : 0);
  }, [shown, still]);

  function measure(): number {
    const view = box.current;
    fromEnd.current = view ? view.scrollHeight - view.clientHeight - view.scrollTop : 0;
    return fromEnd.current;
  }

  async function showEarlier({ lines }: TranscriptPage) {
    const page = await call("transcript", { id, iteration: n, before: lines[0]?.cursor });
    measure();
    setStill({ earlier: page.earlier, lines: [...page.lines, ...lines] });
  }

  const onScroll = () => setStill(measure() > NEAR_END_PX ? (shown ?? null) : null);
  return (
    <div class="transcript">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <div ref={box} role="log" aria-label="Transcript" aria-live="off" tabIndex={0} onScroll={onScroll}>
        <Loaded from={{ ...end, data: shown }}>
          {(page) => (
            <>
              {page.earlier && <Do action={action} label="Show earlier lines" work={() => showEarlier(page)} />}
              <Problem text={action.problem} />
              {page.lines.length === 0 && <p class="muted">No agent has said anything{growing && " yet"}.</p>}
              {page.lines.map((line, at) => (
                <Fragment key={line.cursor}>
                  {line.role !== page.lines[at - 1]?.role && <h3>{sentence(line.role)}</h3>}
                  <Entry line={line} />
                </Fragment>
              ))}
            </>
          )}
        </Loaded>
      </div>
      {still && (
        <button type="button" class="follow" onClick={() => setStill(null)}>
          {growing ? "Follow" : "Go to the end"}
        </button>
      )}
    </div>
  );
}

/** A long entry shows its start and its end, where the command and its result are. */
function Entry({ line: { kind, text } }: { line: TranscriptLine }) {
  const [scale, setScale] = useState(kind === "text" ? 3 : 1);
  const [start, hidden, end] = useMemo(() => {
    const whole = text.trimEnd();
    const [chars, lines] = [EACH_END.chars * scale, EACH_END.lines * scale];
    const first = clip(whole, chars).split("\n", lines).join("\n");
    const last = kind === "prompt" ? "" : tail(whole, chars).split("\n").slice(-lines).join("\n");
    const between = whole.length - first.length - last.length;
    return between > NOT_WORTH_HIDING ? [plainText(first), between, plainText(last)] : [plainText(whole), 0, ""];
  }, [text, scale]);
  return (
    <div class={`entry is-${kind}`}>
      {start}
      {hidden > 0 && (
        <button type="button" class="plain" onClick={() => setScale(Math.max(scale * 4, UNFOLDED_SCALE))}>
          Show {hidden.toLocaleString("en")} more characters
        </button>
      )}
      {end}
    </div>
  );
}
