import { citedPlaces } from "../../../../domain/answers/citations.ts";
import type { IterationRecord } from "../../../../domain/record.ts";
import { formatDuration } from "../../../../domain/text.ts";
import type { IterationOutline } from "../../../../domain/views.ts";
import { useLive } from "../core/live.ts";
import { href, type Query, type Route } from "../core/route.ts";
import { DiffView } from "../parts/diff.tsx";
import { Events } from "../parts/events.tsx";
import { Loaded } from "../parts/frames.tsx";
import { sentence, wordsOf } from "../parts/state.tsx";
import { Output } from "../parts/text.tsx";
import { When } from "../parts/time.tsx";
import { Checks } from "./checks.tsx";
import { FileAt } from "./file-at.tsx";
import type { Loop } from "./page.tsx";
import { Transcript } from "./transcript.tsx";

const TABS = ["checks", "transcript", "diff", "brief", "events"] as const;

interface PanelProps {
  loop: Loop;
  outline: IterationOutline;
  query: Route["query"];
  revision: string;
}

export function IterationPanel({ loop, outline, query, revision }: PanelProps) {
  const { id } = loop;
  const { n, outcome, startedAt, endedAt } = outline;
  const tab = TABS.find((name) => name === query.tab) ?? (outcome ? "checks" : "transcript");
  const link = (more: Query) => href(["loops", id], { n, ...more });
  // Only the transcript follows the loop to its next iteration. Any other view stays where it is being read.
  const linkTo = (tab: string) => link({ n: tab === "transcript" ? query.n : n, tab });
  const latest = n >= loop.iteration;
  const iteration = useLive("iteration", { id, n }, { revision: latest ? revision : "ended" });

  return (
    <section class="card panel" aria-label={`Iteration ${n}`}>
      <header>
        <h2>Iteration {n}</h2>
        <small>
          <When at={startedAt} />
          {endedAt && `, took ${formatDuration(Date.parse(endedAt) - Date.parse(startedAt))}`}
        </small>
        <nav class="tabs end" aria-label="Views of the iteration">
          {TABS.map((name) => (
            <a key={name} href={linkTo(name)} aria-current={name === tab}>
              {sentence(name)}
            </a>
          ))}
        </nav>
      </header>
      {tab === "transcript" ? (
        <Transcript id={id} n={n} growing={latest && loop.status === "running"} />
      ) : (
        <div class="stack">
          {tab === "events" ? (
            <Events id={id} n={n} revision={revision} />
          ) : (
            <Loaded from={iteration}>
              {(found) => {
                if (!found) return null;
                if (tab === "checks") return <Checks iteration={found} repeatOf={outline.repeatOf} link={link} />;
                if (tab === "diff")
                  return <Change loop={loop} iteration={found} query={query} link={link} revision={revision} />;
                return found.brief ? <Output text={found.brief} /> : <p class="muted">No maker has been briefed.</p>;
              }}
            </Loaded>
          )}
        </div>
      )}
    </section>
  );
}

interface ChangeProps extends Pick<PanelProps, "loop" | "query" | "revision"> {
  iteration: IterationRecord;
  link(query: Query): string;
}

function Change({ loop, iteration, query, link, revision }: ChangeProps) {
  const { n, tamper, flags, outcome, sha } = iteration;
  const [cited] = citedPlaces(query.at ?? "");
  const fromBase = query.scope !== "own";
  const diff = useLive("diff", { id: loop.id, n, fromBase }, { revision: outcome ? `${sha}` : revision });
  const marks = [
    ...tamper.map((path) => ({ path, label: "Tamper set" })),
    ...flags.map(({ path, kind }) => ({ path, label: wordsOf(kind) })),
  ];
  return (
    <>
      <nav class="chips" aria-label="Which change">
        <a href={link({ tab: "diff" })} aria-current={fromBase}>
          Whole change
        </a>
        <a href={link({ tab: "diff", scope: "own" })} aria-current={!fromBase}>
          This iteration alone
        </a>
      </nav>
      <Loaded from={diff}>
        {(found) =>
          found ? (
            <DiffView
              text={found.text}
              marks={marks}
              cited={cited}
              elsewhere={cited && <FileAt sha={found.to} place={cited} pullRequestUrl={loop.pullRequestUrl} />}
            />
          ) : (
            <p class="muted">There is no diff yet: one is kept when the maker's turn has ended.</p>
          )
        }
      </Loaded>
    </>
  );
}
