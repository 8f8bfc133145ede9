import { messageOf } from "../../domain/errors.ts";
import { formatUsd } from "../../domain/money.ts";
import type { LoopSummary } from "../../domain/record.ts";
import { needForReading } from "../../domain/standing/digest.ts";
import type { Digest, DigestEntry } from "../../domain/standing/record.ts";
import { oneLine } from "../../domain/text.ts";
import { DAY_MS } from "../../domain/time.ts";
import { readItems } from "../../infra/store/standing-record.ts";
import { pullNumber, watchFor } from "../forge/watches.ts";
import { Mirror } from "../git/mirror.ts";
import { Remote } from "../git/remote.ts";
import { type Host, redactorFor } from "../host.ts";

const MAX_ENTRIES = 200;
const MOST_TO_READ = 5;
/** How long before the period a pull request may have been opened, for its merge within the period to be noticed. */
const MERGE_LAG_MS = 30 * DAY_MS;

/** Of one standing loop, or with null of every loop. */
export async function compileDigest(host: Host, id: string | null, days: number): Promise<Digest> {
  const { store } = host;
  const from = Date.now() - days * DAY_MS;
  const since = new Date(from).toISOString();
  const loops = await store.loops.list({ kind: "loop", parentId: id ?? undefined });
  const costUsd = (await store.standing.spendByDay(id, since)).reduce((sum, day) => sum + day.costUsd, 0);
  const entry = (loop: LoopSummary, detail = `${loop.name}, ${formatUsd(loop.costUsd)}`): DigestEntry => ({
    loopId: loop.id,
    name: loop.name,
    url: loop.pullRequestUrl,
    detail: oneLine(detail, 300),
  });
  const recent = ({ updatedAt }: LoopSummary) => updatedAt >= since;
  const verified = loops.filter(({ stopReason }) => stopReason === "verified");

  const merged: DigestEntry[] = [];
  const toRead: (DigestEntry & { weight: number })[] = [];
  const notes = new Set<string>();
  const candidates = verified.filter(({ updatedAt }) => Date.parse(updatedAt) > from - MERGE_LAG_MS);
  for (const loop of candidates.slice(0, MAX_ENTRIES)) {
    const [last] = await store.iterations.range(loop.id, loop.iteration, loop.iteration);
    if (!last?.fileCount) continue;
    const at = await mergedAt(host, loop).catch((error) => {
      notes.add(`Merges in ${loop.repo} may be missing: ${oneLine(messageOf(error), 300)}`);
    });
    if (at && Date.parse(at) >= from) merged.push(entry(loop));
    const { weight, detail } = needForReading(last);
    if (recent(loop)) toRead.push({ ...entry(loop, `${at ? "merged; " : ""}${detail}`), weight });
  }

  const waiting = loops.filter(({ status }) => status === "waiting").map((loop) => entry(loop, `${loop.reason}`));
  for (const standing of await store.loops.list({ kind: "standing", idPrefix: id ?? undefined })) {
    for (const { key, state, reason, url = null } of await readItems(store, standing.id)) {
      if (state === "escalated")
        waiting.push({ loopId: null, name: `${standing.name} ${key}`, url, detail: `${reason}` });
    }
  }
  const stuck = loops.filter((loop) => recent(loop) && ![null, "verified", "user_cancelled"].includes(loop.stopReason));
  if ([candidates, stuck, waiting].some(({ length }) => length > MAX_ENTRIES)) {
    notes.add(`Each list is limited to the latest ${MAX_ENTRIES}.`);
  }
  return redactorFor(host).json({
    since,
    costUsd,
    verified: verified
      .filter(recent)
      .slice(0, MAX_ENTRIES)
      .map((loop) => entry(loop)),
    merged,
    stuck: stuck.slice(0, MAX_ENTRIES).map((loop) => entry(loop, `${loop.stopReason}: ${loop.reason}`)),
    waiting: waiting.slice(0, MAX_ENTRIES),
    toRead: toRead
      .sort((one, other) => other.weight - one.weight)
      .slice(0, MOST_TO_READ)
      .map(({ weight: _, ...rest }) => rest),
    notes: [...notes],
  });
}

/** With no forge to ask, it is merged when the base holds its commit, and the loop's own end stands in for the time. */
async function mergedAt({ store, home, env }: Host, loop: LoopSummary): Promise<string | null> {
  const number = pullNumber(loop.pullRequestUrl);
  const watch = await watchFor(loop.repo, env);
  if (watch) return number ? watch.mergedAt(number) : null;
  const terms = await store.loops.terms(loop.id);
  if (terms.noPullRequest) return null;
  const mirror = await Mirror.open(home, loop.repo, env);
  const tip = await new Remote(mirror, terms, env).fetch(terms.base);
  const sha = loop.sha && (await mirror.commitOf(loop.sha));
  return sha && (await mirror.isAncestor(sha, tip)) ? loop.updatedAt : null;
}
