import { shortHash } from "../hash.ts";
import type { LoopSummary } from "../record.ts";
import { oneLine } from "../text.ts";
import { DAY_MS } from "../time.ts";
import { type Limits, withinLimits } from "./limits.ts";
import type { Finding, Sighting, StandingItem, TickItem } from "./record.ts";

const MAX_FAILURES = 3;
const KEPT_ATTEMPTS = 10;
/** Nothing says when an item that was brought has gone. */
const EVENT_KEPT_MS = 30 * DAY_MS;
const MAX_EVENT_ITEMS = 500;
const COMMIT = /(?<![0-9a-f])([0-9a-f]{7,64})(?![0-9a-f])/;
const STILL_RED = "It passed the gates, and the forge's checks are still red.";

/** What the record says of the loops that items name. `commits` are those that the loop added to its branch. */
export type LoopFacts = Map<string, Pick<LoopSummary, "stopReason" | "reason" | "sha"> & { commits: string[] }>;

/** A person's word on the item with that key. */
type Answer = { retry: string } | { dismiss: string };
export type ItemEvent = { finding: Finding } | Answer;

interface Sight {
  /** Null when triage did not run, or failed: then nothing has gone. */
  found: Sighting[] | null;
  events: ItemEvent[];
  loops: LoopFacts;
  now: number;
}

interface Reconciled {
  items: StandingItem[];
  /** Those that have gone. A loop that works on one is to be cancelled. */
  pruned: StandingItem[];
  /** The keys of items that are new, or that someone other than Pawl has changed. */
  fresh: string[];
}

/** The items after a look. Starts nothing: every item that is left `reported` may be given a loop. */
export function reconcile(stored: StandingItem[], { found, events, loops, now }: Sight, limits: Limits): Reconciled {
  const items = new Map(stored.map((item) => [item.key, settle(item, loops)]));
  const fresh = new Set<string>();
  // Items on one branch would otherwise take each other's pushes for changes, and be worked in turn without end.
  const pushed = new Map<string, string[]>();
  const placeOf = ({ key, branch }: StandingItem) => (branch ? `branch ${branch}` : `item ${key}`);
  for (const item of stored) {
    const commits = pushed.get(placeOf(item)) ?? [];
    for (const { loopId } of item.attempts) commits.push(...(loops.get(loopId)?.commits ?? []));
    pushed.set(placeOf(item), commits);
  }
  const isSame = (item: StandingItem, sighting: Sighting) =>
    isUnchanged(item, sighting, pushed.get(placeOf(item)) ?? []);

  function take(finding: Finding, origin: StandingItem["origin"]): void {
    const item = items.get(finding.key);
    if (item && isSame(item, finding)) return void items.set(item.key, seenAgain(item, finding, loops));
    // Its loop goes on. The change is seen again, and worked, once that has ended.
    if (item?.state === "working") {
      if (origin === "event") items.set(item.key, { ...item, next: finding });
      return;
    }
    const blank = { state: "reported", reason: null, failures: 0, rank: null } as const;
    const past = { attempts: item?.attempts ?? [], origin: item?.origin === "triage" ? item.origin : origin };
    items.set(finding.key, { ...finding, ...blank, ...past, foundAt: new Date(now).toISOString() });
    fresh.add(finding.key);
  }

  for (const { next } of [...items.values()]) if (next) take(next, "event");
  for (const event of events) {
    if ("finding" in event) take(event.finding, "event");
    else takeAnswer(items, event);
  }
  const seen = new Map(found?.toReversed().map((each) => [each.key, each]));
  for (const each of found ?? []) if (seen.get(each.key) === each && !("quiet" in each)) take(each, "triage");

  const brought = [...items.values()].filter(({ origin }) => origin === "event");
  const crowdedOut = new Set(brought.slice(0, -MAX_EVENT_ITEMS));
  function hasGone(item: StandingItem): boolean {
    const sighting = seen.get(item.key);
    if (item.origin === "event") {
      const old = crowdedOut.has(item) || (found !== null && now - Date.parse(item.foundAt) > EVENT_KEPT_MS);
      return old && !sighting && item.state !== "working";
    }
    if (!sighting) return found !== null;
    // A loop whose own push has turned the checks green still has its verdict to come.
    const mendedByItsLoop = item.state === "working" && sighting.version !== item.version && isSame(item, sighting);
    return "quiet" in sighting && sighting.quiet === "fine" && !mendedByItsLoop;
  }

  const all = [...items.values()].map((item) => {
    const sighting = seen.get(item.key);
    return sighting ? { ...item, pending: ("quiet" in sighting && sighting.quiet === "pending") || undefined } : item;
  });
  return {
    items: all.filter((item) => !hasGone(item)).map((item) => withinLimits(item, limits)),
    pruned: all.filter(hasGone),
    fresh: [...fresh],
  };
}

const AGAIN = { state: "reported", reason: null, failures: 0, released: true } as const;
const DISMISSED = { state: "dismissed", reason: "Dismissed by the owner." } as const;

export function takeAnswer(items: Map<string, StandingItem>, answer: Answer): void {
  const [key, change] = "retry" in answer ? [answer.retry, AGAIN] : [answer.dismiss, DISMISSED];
  const item = items.get(key);
  if (item && item.state !== "working") items.set(key, { ...item, ...change });
}

/** Takes in how the item's loop has ended, if it has. */
export function settle(item: StandingItem, loops: LoopFacts): StandingItem {
  const loopId = item.attempts.at(-1)?.loopId;
  if (item.state !== "working" || !loopId) return item;
  const earlier = item.attempts.slice(0, -1);
  const loop = loops.get(loopId);
  // The tick was cut off before it had created the loop.
  if (!loop) return { ...item, state: "reported", attempts: earlier };
  const { stopReason } = loop;
  const reason = loop.reason && oneLine(loop.reason, 500);
  if (!stopReason) return { ...item, reason };

  const ended = { ...item, reason, attempts: [...earlier, { loopId, stopReason, reason }] };
  if (stopReason === "verified") return { ...ended, state: "verified" };
  if (stopReason === "user_cancelled") return { ...ended, state: "dismissed" };
  return failed(ended, `${stopReason}: ${reason}`);
}

export function failed(item: StandingItem, why: string): StandingItem {
  const failures = item.failures + 1;
  return failures < MAX_FAILURES
    ? { ...item, failures, state: "reported", reason: `Attempt ${failures} failed. ${why}` }
    : { ...item, failures, state: "escalated", reason: `${failures} attempts failed. The last: ${why}` };
}

export function started(item: StandingItem, loopId: string): StandingItem {
  const attempts = [...item.attempts, { loopId, stopReason: null, reason: null }].slice(-KEPT_ATTEMPTS);
  return { ...item, state: "working", reason: null, attempts };
}

/** An item that only Pawl has changed. The forge's checks have the last word on what was verified for them. */
function seenAgain(item: StandingItem, finding: Finding, loops: LoopFacts): StandingItem {
  if (item.state === "working") return item;
  const pushedTo = finding.version !== item.version;
  // A forge may show the commit before the fix for a while yet, and that one's checks say nothing of the fix.
  const judgesFix = finding.redAt && (pushedTo || finding.redAt === loops.get(item.attempts.at(-1)?.loopId ?? "")?.sha);
  if (item.state === "verified" && judgesFix) {
    const goal = `An earlier attempt passed the gates, and that was not enough.\n${finding.goal}`;
    return failed({ ...item, resumes: undefined, ...finding, goal }, STILL_RED);
  }
  return pushedTo ? { ...item, ...finding } : item;
}

/** Where triage gives no version, the goal is the version. */
function isUnchanged(item: Finding, sighting: Sighting, own: string[]): boolean {
  if (sameButFor(own, item.version, sighting.version)) return true;
  const unversioned = ({ version, goal }: Finding) => version === shortHash(goal);
  return "goal" in sighting && [item, sighting].every(unversioned) && sameButFor(own, item.goal, sighting.goal);
}

/** Whether two texts differ only where the later names one of Pawl's `own` commits. */
function sameButFor(own: string[], before: string, after: string): boolean {
  if (before === after) return true;
  const [old, parts] = [before.split(COMMIT), after.split(COMMIT)];
  const isOwn = (part: string, at: number) => at % 2 === 1 && own.some((sha) => sha.startsWith(part));
  return old.length === parts.length && parts.every((part, at) => part === old[at] || isOwn(part, at));
}

/** The items that wait for a loop, in the order in which they get one. A retry yields to an untried item. */
export function queueOf(items: StandingItem[]): StandingItem[] {
  const place = ({ rank }: StandingItem) => rank ?? items.length;
  return items
    .filter(({ state }) => state === "reported")
    .sort((one, other) => one.failures - other.failures || place(one) - place(other));
}

/** What a tick did with an item. */
export function actionOn(item: StandingItem, was: { started: boolean; fresh: boolean }): TickItem {
  const { key, state, reason, attempts, goal } = item;
  const quiet = was.fresh ? "reported" : "unchanged";
  const action = was.started ? "started" : state === "escalated" ? state : quiet;
  return { key, action, loopId: attempts.at(-1)?.loopId ?? null, reason, summary: oneLine(goal, 120) };
}
