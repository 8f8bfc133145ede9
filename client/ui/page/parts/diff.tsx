import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Place } from "../../../../domain/answers/citations.ts";
import { plural } from "../../../../domain/text.ts";
import { focusOn } from "../core/focus.ts";
import { type PatchFile, readPatch, revealed } from "../core/patch.ts";
import { Note } from "./frames.tsx";
import { Tag } from "./state.tsx";

/** Files are open until this many lines are on the page. The rest are drawn when they are opened. */
const OPEN_LINES = 1500;

interface DiffProps {
  text: string;
  /** What to warn of beside a file's name. */
  marks: { path: string | null; label: string }[];
  cited?: Place;
  /** Where else to read a cited line that the diff does not hold. */
  elsewhere?: ComponentChildren;
}

export function DiffView({ text, marks, cited, elsewhere }: DiffProps) {
  const files = useMemo(() => readPatch(text), [text]);
  let lines = 0;
  return (
    <div class="stack">
      {text.endsWith("\n[The rest is cut.]") && (
        <Note tone="warn">This diff is too large to keep whole, so this is only its start.</Note>
      )}
      {cited && !files.some((file) => shows(file, cited)) && (
        <Note>
          The verifier cites <code>{[cited.path, cited.first].filter(Boolean).join(":")}</code>, which is outside this
          diff. {elsewhere}
        </Note>
      )}
      {files.length === 0 && <p class="muted">Nothing changed.</p>}
      {files.map((file, at) => {
        lines += file.lines.length;
        return (
          <FileView
            key={`${at} ${file.path}`}
            file={file}
            labels={[...new Set(marks.filter(({ path }) => path === file.path).map(({ label }) => label))]}
            cited={cited?.path === file.path ? cited : undefined}
            fits={lines <= OPEN_LINES}
          />
        );
      })}
    </div>
  );
}

function covers({ first = 0, last = first }: Place, line: number | undefined): boolean {
  return line !== undefined && line >= first && line <= last;
}

function shows(file: PatchFile, place: Place): boolean {
  return file.path === place.path && (!place.first || file.lines.some((line) => covers(place, line.new)));
}

function FileView({ file, labels, cited, fits }: { file: PatchFile; labels: string[]; cited?: Place; fits: boolean }) {
  const [open, setOpen] = useState(fits || cited !== undefined);
  const box = useRef<HTMLDetailsElement>(null);
  useEffect(() => {
    const place = cited && (box.current?.querySelector<HTMLElement>(".cited") ?? box.current);
    if (!place) return;
    place.scrollIntoView({ block: "center" });
    focusOn(place);
  }, [cited?.path, cited?.first]);
  const remarks = file.remarks.map((remark) => revealed(remark.replace(/ mode 100644$/, "")));

  return (
    <details ref={box} class="file" open={open} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <span class="mono path">{revealed(file.path)}</span>
        {labels.map((label) => (
          <Tag key={label} tone="warn">
            {label}
          </Tag>
        ))}
        <span class="muted">{remarks.join(", ")}</span>
        <span class="end mono" title={`${plural(file.added, "line")} added, ${file.removed} removed`}>
          <span class="good">+{file.added}</span> <span class="bad">−{file.removed}</span>
        </span>
      </summary>
      {open && (
        <div class="lines">
          {file.lines.map((line, at) => (
            <div key={at} class={`line is-${line.kind}${cited && covers(cited, line.new) ? " cited" : ""}`}>
              <span>{line.old}</span>
              <span>{line.new}</span>
              <code>{revealed(line.text)}</code>
            </div>
          ))}
        </div>
      )}
    </details>
  );
}
