import { gateName, type Terms } from "../../../../domain/spec.ts";
import { oneLine } from "../../../../domain/text.ts";
import { agentText, gateText } from "../../../words.ts";
import type { Home } from "../main.tsx";
import { Decision } from "../parts/decision.tsx";
import { tell } from "../parts/events.tsx";
import { Facts, Note } from "../parts/frames.tsx";
import { toneOf } from "../parts/state.tsx";
import { Message, Outside, Prose, repoName } from "../parts/text.tsx";
import { Since } from "../parts/time.tsx";
import type { Loop } from "./page.tsx";

export function Whereabouts({ loop, home }: { loop: Loop; home: Home | undefined }) {
  return (
    <p class="row meta">
      <span title={loop.repo}>{repoName(loop.repo)}</span>
      <span class="mono">
        {loop.branch} → {loop.terms.base}
      </span>
      {loop.sha && <code title={loop.sha}>{loop.sha.slice(0, 7)}</code>}
      <Outside url={loop.pullRequestUrl}>Pull request</Outside>
      <Outside url={home?.workflowsUrl && `${home.workflowsUrl}/${loop.id}`}>Temporal Web UI</Outside>
    </p>
  );
}

/** What it asks, what it is doing, or why it is not. */
export function Reason({ loop }: { loop: Loop }) {
  const { id, status, stopReason, reason, doing, waitingFor, pullRequestUrl: url } = loop;
  if (waitingFor) return <Decision key={waitingFor.id} id={id} request={waitingFor} />;
  if (status === "running" && doing) {
    return (
      <Note tone="busy">
        {tell(doing).title}{" "}
        <span class="muted">
          <Since at={doing.at} />
        </span>
      </Note>
    );
  }
  if (!reason) return null;
  const [before = "", ...after] = url ? reason.split(url) : [reason];
  return (
    <Note tone={toneOf(stopReason ?? status)}>
      <p class="prose">
        <Message text={before} />
        {after.length > 0 && <Outside url={url}>{url?.replace(/^.*?\/\/[^/]*\//, "")}</Outside>}
        <Message text={after.join(url ?? "")} />
      </p>
    </Note>
  );
}

export function Goal({ terms, notices }: { terms: Terms; notices: string[] }) {
  const { maker, verifier, gates } = terms;
  return (
    <section class="card stack">
      <h2>Goal</h2>
      <Prose class="goal" text={terms.goal} />
      <Facts
        of={{
          Maker: agentText(maker),
          Verifier: agentText(verifier),
          Gates: gates.map((gate) => (
            <span key={gateName(gate)} class="tag quiet" title={oneLine(gateText(gate), 500)}>
              {gateName(gate)}
            </span>
          )),
        }}
      />
      {notices.map((notice) => (
        <small key={notice} class="warn">
          <Message text={notice} />
        </small>
      ))}
    </section>
  );
}
