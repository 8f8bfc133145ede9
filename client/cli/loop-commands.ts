import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { InputError } from "../../domain/errors.ts";
import type { Decision, Diff, LoopStatus, StopReason } from "../../domain/record.ts";
import { decideEscalated } from "../escalated.ts";
import type { LoopHandle } from "../handle.ts";
import { connect, type Pawl } from "../pawl.ts";
import * as describe from "./describe.ts";
import { followToEnd, onInterrupt } from "./follow.ts";
import { answer, bold, dim, onProgress, say } from "./terminal.ts";

const INBOX_DIFF_LINES = 30;

export interface Common {
  json?: boolean;
}

export function openPawl(): Promise<Pawl> {
  return connect({ onProgress });
}

export async function find(id: string): Promise<LoopHandle> {
  return (await openPawl()).find(id);
}

export async function wait(id: string, { json }: Common): Promise<number> {
  const pawl = await openPawl();
  const loop = await pawl.find(id);
  const { kind, status } = await loop.summary();
  if (kind === "standing") throw new InputError(`A standing loop has no end. See \`pawl standing show ${loop.id}\`.`);
  if (status !== "stopped") await pawl.up();
  const { watchingStack } = await import("./stack-watch.ts");
  return watchingStack(() => followToEnd(loop, onInterrupt(), json));
}

export async function show(id: string, options: Common & { iteration?: number; diff?: boolean }): Promise<void> {
  const { json, iteration } = options;
  const loop = await find(id);
  const record = await loop.record();
  const detailed = record.iterations.find(({ n }) => n === (iteration ?? record.iteration));
  if (iteration !== undefined && !detailed) throw new InputError(`Loop ${record.id} has no iteration ${iteration}.`);
  if (options.diff) return showDiff(await loop.diff({ iteration }), json);
  answer(json, record, () => [
    ...describe.describeState(record),
    "",
    ...describe.describeTerms(record.terms),
    ...(record.iterations.length > 0 ? ["", bold("Iterations"), ...describe.describeIterations(record)] : []),
    ...(detailed ? ["", ...describe.describeIteration(detailed)] : []),
    "",
    bold("Timeline (UTC)"),
    ...describe.describeTimeline(record),
    ...(record.sha ? ["", dim(`The change: pawl show ${record.id} --diff [--iteration N]`)] : []),
    ...(record.waitingFor ? ["", ...describe.describeRequest(record, record.waitingFor, INBOX_DIFF_LINES)] : []),
  ]);
}

function showDiff(diff: Diff | null, json: boolean | undefined): void {
  if (!diff?.text)
    say(diff ? "Nothing changed." : "There is no diff yet: one is kept when the maker's turn has ended.");
  answer(json, diff, () => (diff?.text ? describe.describeDiff(diff.text.replace(/\n$/, "").split("\n")) : []));
}

export async function list(
  options: Common & { status?: LoopStatus[]; stopReason?: StopReason; repo?: string; limit?: number; after?: string },
) {
  const { json, ...filter } = options;
  // A script gets every loop unless it asks otherwise; a person gets a screenful.
  const limit = filter.limit ?? (json ? undefined : 50);
  const repo = filter.repo && existsSync(filter.repo) ? await remoteOf(filter.repo) : filter.repo;
  const loops = await (await openPawl()).list({ ...filter, repo, limit });
  answer(json, loops, describe.describeList);
  if (!json && loops.length === limit) say(dim(`Older ones: pawl list --after ${loops.at(-1)?.id}`));
}

/** Loops are filed under the remote that a checkout stands for. */
async function remoteOf(checkout: string): Promise<string> {
  const { resolveRemote } = await import("../../infra/origin.ts");
  return (await resolveRemote(resolve(checkout), process.env)).repo;
}

export async function pause(id: string, { json, now }: Common & { now?: boolean }): Promise<void> {
  const loop = await (await find(id)).pause({ now });
  if (loop.status === "running") say("It pauses when this iteration has ended. `--now` stops the turn in flight.");
  answer(json, loop, describe.describeState);
}

export async function resume(id: string, { json }: Common): Promise<void> {
  const loop = await (await find(id)).resume();
  answer(json, loop, describe.describeState);
  say(dim(`Follow it with: pawl wait ${loop.id}`));
}

export async function cancel(id: string, { json }: Common): Promise<void> {
  answer(json, await (await find(id)).cancel(), describe.describeState);
}

export async function publish(id: string, { json }: Common): Promise<void> {
  answer(json, await (await find(id)).publish(), describe.describeState);
}

export async function inbox(id: string | undefined, { json }: Common): Promise<void> {
  const pawl = await openPawl();
  const only = id === undefined ? undefined : (await pawl.find(id)).id;
  const entries = (await pawl.inbox()).filter((entry) => (only ?? entry.id) === entry.id);
  const diffLines = only ? Number.POSITIVE_INFINITY : INBOX_DIFF_LINES;
  const lines = entries.flatMap((entry) =>
    entry.waitingFor
      ? [...describe.describeRequest(entry, entry.waitingFor, diffLines), ""]
      : entry.escalated.flatMap((item) => [...describe.describeEscalated(entry, item), ""]),
  );
  answer(json, entries, () => (lines.length > 0 ? lines : ["Nothing waits for you."]));
}

export async function decide(
  id: string,
  decision: Decision["decision"],
  { json, note, request }: Common & { note?: string; request?: string },
) {
  const pawl = await openPawl();
  const loop = await pawl.find(id);
  if ((await loop.summary()).kind !== "standing")
    return answer(json, await loop.decide({ decision, note, requestId: request }), describe.describeState);

  if (!request) throw new InputError(`Name the item with --request KEY, as \`pawl inbox ${loop.id}\` prints it.`);
  if (note) throw new InputError("An item takes no note. Once its loop has started, `pawl steer` can give it one.");
  await decideEscalated(pawl, loop.id, request, decision);
  answer(json, await pawl.standing.show(loop.id), (await import("./standing-describe.ts")).record);
}
