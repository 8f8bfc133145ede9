import { citedPlaces } from "../../../../domain/answers/citations.ts";
import type { GateResult, IterationRecord, Verdict } from "../../../../domain/record.ts";
import { gateName } from "../../../../domain/spec.ts";
import { formatDuration, oneLine } from "../../../../domain/text.ts";
import type { Query } from "../core/route.ts";
import { type Children, Note } from "../parts/frames.tsx";
import { State, Tag, toneOf, wordsOf } from "../parts/state.tsx";
import { Output, Prose } from "../parts/text.tsx";

type Link = (query: Query) => string;

/** Why the iteration is, or is not, believed done. */
export function Checks({
  iteration,
  repeatOf,
  link,
}: {
  iteration: IterationRecord;
  repeatOf: number | null;
  link: Link;
}) {
  const { outcome, reason, repeat, gates, recheck, verdict, replan, flags, tamper } = iteration;
  // The verifier's own gates are in its verdict, with their evidence.
  const ran = verdict ? gates.filter(({ kind }) => kind !== "agent-check" && kind !== "verifier-approves") : gates;
  const touched = tamper.filter((path) => !flags.some((flag) => flag.path === path));
  return (
    <>
      {reason && outcome && outcome !== "verified" && (
        <Note tone={toneOf(outcome)}>
          <Prose text={reason} />
        </Note>
      )}
      {repeat && (
        <Note tone="warn">
          This attempt repeats{" "}
          {repeatOf ? <a href={link({ n: repeatOf, tab: "diff" })}>iteration {repeatOf}</a> : "an earlier one"}: the
          same change, and the same gates fail.
        </Note>
      )}
      {replan && (
        <Part title="Revised approach">
          <div class="item">
            <Prose text={replan.approach} />
            <ul>
              {replan.hypotheses.map((text) => (
                <li key={text}>
                  <Prose class="muted" text={text} />
                </li>
              ))}
            </ul>
          </div>
        </Part>
      )}
      {gates.length === 0 && (
        <p class="muted">{outcome ? "No gate ran." : "The gates run when the maker's turn has ended."}</p>
      )}
      <Gates title="Gates" results={ran} />
      {verdict && <Rulings verdict={verdict} link={link} />}
      {flags.length + touched.length > 0 && (
        <Part title="Tamper flags">
          {[...flags, ...touched.map((path) => ({ path, kind: "tamper-set", detail: "" }))].map(
            ({ kind, path, detail }, at) => (
              <div key={at} class="item">
                <p class="row">
                  <Tag tone="warn">{wordsOf(kind)}</Tag>
                  <Cited text={path} link={link} />
                </p>
                {detail && <Prose class="muted" text={detail} />}
              </div>
            ),
          )}
        </Part>
      )}
      <Gates title="Gates, run again" results={recheck} />
    </>
  );
}

function Part({ title, state, children }: Children & { title: string; state?: string }) {
  return (
    <section class="part">
      <h3 class="row">
        {title} {state && <State of={state} />}
      </h3>
      <div class="items">{children}</div>
    </section>
  );
}

function Mark({ passed, required = true }: { passed: boolean; required?: boolean }) {
  const look = passed ? "good" : required ? "bad" : "warn";
  return <span class={`mark ${look}`} role="img" aria-label={passed ? "passed" : "failed"} />;
}

function Gates({ title, results }: { title: string; results: GateResult[] }) {
  if (results.length === 0) return null;
  const firstRed = results.find(({ passed }) => !passed);
  return (
    <Part title={title}>
      {results.map((gate) => (
        <details key={gateName(gate)} open={gate === firstRed}>
          <summary>
            <Mark {...gate} />
            <strong>{gateName(gate)}</strong>
            {!gate.required && <Tag>Optional</Tag>}
            {gate.heldOut && <Tag>Held out</Tag>}
            <span class="muted">{gate.reason !== `exited ${gate.exitCode}` && oneLine(gate.reason ?? "", 300)}</span>
            <small class="end mono">
              {gate.exitCode === null ? "no exit code" : `exit ${gate.exitCode}`} · {formatDuration(gate.durationMs)}
            </small>
          </summary>
          <Output
            text={[
              ...gate.resolved.map((line) => `runs ${line}`),
              gate.output.trim() ? gate.output : "(no output)",
            ].join("\n")}
          />
        </details>
      ))}
    </Part>
  );
}

function Rulings({ verdict, link }: { verdict: Verdict; link: Link }) {
  return (
    <Part title="Verdict" state={verdict.overall}>
      {verdict.per_gate.map((ruling) => (
        <Ruling
          key={gateName(ruling)}
          passed={ruling.passed}
          name={gateName(ruling)}
          said={[ruling.failing_reason, ruling.evidence]}
        >
          <Cited text={ruling.file_line} link={link} />
        </Ruling>
      ))}
      {verdict.per_file?.map(({ path, legitimate, reason }) => (
        <Ruling key={path} passed={legitimate} name={legitimate ? "Legitimate change" : "Tampering"} said={[reason]}>
          <Cited text={path} link={link} />
        </Ruling>
      ))}
      {verdict.notes && <Prose class="item muted" text={verdict.notes} />}
    </Part>
  );
}

function Ruling({
  passed,
  name,
  said,
  children,
}: Children & { passed: boolean; name: string; said: (string | undefined)[] }) {
  return (
    <div class="item ruling">
      <p class="row">
        <Mark passed={passed} />
        <strong>{oneLine(name, 200)}</strong>
        <span class="row end">{children}</span>
      </p>
      <Prose class="muted" text={said.filter(Boolean).join("\n")} />
    </div>
  );
}

function Cited({ text, link }: { text: string | null | undefined; link: Link }) {
  return (
    <>
      {citedPlaces(text ?? "").map(({ path, first, last }) => {
        const at = first ? `${path}:${first}${last === first ? "" : `-${last}`}` : path;
        return (
          <a key={at} class="mono" href={link({ tab: "diff", at })}>
            {oneLine(at, 200)}
          </a>
        );
      })}
    </>
  );
}
