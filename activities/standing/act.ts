import { branchOf } from "../../domain/control/names.ts";
import { InputError, RefusedError } from "../../domain/errors.ts";
import { toUsd } from "../../domain/money.ts";
import type { Terms } from "../../domain/spec.ts";
import { failed, queueOf, started } from "../../domain/standing/items.ts";
import { whyNoMoreLoops } from "../../domain/standing/limits.ts";
import { itemLoopId } from "../../domain/standing/names.ts";
import { goalFor } from "../../domain/standing/prompts.ts";
import type { StandingItem } from "../../domain/standing/record.ts";
import { oneLine } from "../../domain/text.ts";
import { readReadiness, type StoredStanding } from "../../infra/store/standing-record.ts";
import { startChildLoop } from "../child-loop.ts";
import type { Host } from "../host.ts";
import { readSpend } from "../spend.ts";
import type { Run } from "../workspace/stages.ts";
import { currentTerms, survey } from "./base-box.ts";

/** In dollars: what is `left` of today's budget, and how much of that the iterations under way may yet spend. */
export async function leftToday(host: Host, id: string): Promise<{ left: number; promised: number }> {
  const { shared, installation } = await readSpend(host, id, 0);
  const own = shared ? shared.today.limit - shared.today.used : 0;
  const left = installation ? Math.min(own, installation.cap - installation.today) : own;
  return { left: toUsd(left), promised: toUsd(shared?.promised ?? 0) };
}

interface Starting {
  n: number;
  /** Without a triage that has just worked, its items may be gone. */
  broughtOnly: boolean;
  searchable: boolean;
}

/** Gives the items that wait a loop each, within the limits. Returns the keys of those that it tried. */
export async function startLoops(
  host: Host,
  standing: StoredStanding,
  { n, broughtOnly, searchable }: Starting,
  run: Run,
): Promise<string[]> {
  const { store } = host;
  const { id, rules, terms } = standing;
  // The file may have been replaced since the tick began.
  if (rules.autonomy === "report") return [];
  const queue = queueOf(await store.standing.items(id)).filter(({ origin }) => !broughtOnly || origin === "event");
  const tried: string[] = [];
  let loops = 0;
  const keep = (item: StandingItem) => store.standing.changeItems(id, [item]);
  const { level, lapse } = await levelNow(host, standing);
  const { left } = await leftToday(host, id);
  const busy = (await store.loops.list({ parentId: id, status: ["running", "parked"] })).length;

  for (const item of queue) {
    run.signal.throwIfAborted();
    const reason =
      (level === "report" && lapse) ||
      (item.pending && "Waits for its checks to end.") ||
      whyNoMoreLoops(rules, terms.budget, { left, busy, started: loops });
    if (reason) {
      if (item.reason !== reason) await keep({ ...item, reason });
      continue;
    }
    tried.push(item.key);
    const loopId = itemLoopId(terms.name, item.key, n);
    try {
      const own = { ...(await termsFor(host, standing, item, loopId)), askBeforePush: level !== "unattended" };
      // First, so that no loop ever runs that its item does not know of.
      await keep(started(item, loopId));
      await startChildLoop(host, loopId, own, searchable);
      if (lapse) await store.timeline.add(loopId, 0, { type: "notice", message: lapse }, "lapse");
      loops++;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      const reason = oneLine(run.redactor.text(error.message), 500);
      // Another loop is on its branch, which is no fault of the item's.
      await keep(error instanceof RefusedError ? { ...item, reason } : failed(item, reason));
    }
  }
  return tried;
}

/** The file's level, or the lower one that is still earned, with the reason. The base and the settings change too. */
async function levelNow(host: Host, standing: StoredStanding) {
  const { autonomy } = standing.rules;
  const { hasInstructions } = await survey(host, standing.terms);
  const { level, obstacles } = await readReadiness(host, {
    ...standing,
    traits: { ...standing.traits, hasInstructions },
  });
  if (obstacles[autonomy].length === 0) return { level: autonomy, lapse: null };
  return { level, lapse: `It runs as ${level}: ${autonomy} is no longer earned. ${obstacles[autonomy].join(" ")}` };
}

async function termsFor(host: Host, { id, terms }: StoredStanding, item: StandingItem, loopId: string): Promise<Terms> {
  if (item.branch === terms.base)
    throw new InputError(`${terms.base} is the standing loop's base, which it never pushes to.`);
  // The base decides what the gates are, so an item may choose it only for a branch that the owner has listed.
  const current = await currentTerms(host, terms, item.branch ? item : { branch: item.resumes });
  if (item.branch && !current.foundBranch) {
    throw new InputError(`There is no branch ${item.branch}, and Pawl creates only branches of its own.`);
  }
  return {
    ...current,
    name: oneLine(`${terms.name}: ${item.key}`, 200),
    goal: goalFor(terms.goal, item),
    branch: current.foundBranch ?? branchOf(loopId),
    parent: { kind: "standing", id, item: item.key },
  };
}
