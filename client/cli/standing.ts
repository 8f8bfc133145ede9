import { existsSync } from "node:fs";
import { InputError, messageOf } from "../../domain/errors.ts";
import { digestLines } from "../../domain/standing/digest.ts";
import { STANDING_FILE } from "../../domain/standing/pattern-names.ts";
import type { StandingRecord, TickResult } from "../../domain/standing/record.ts";
import { plural } from "../../domain/text.ts";
import type { Pawl } from "../pawl.ts";
import { EXIT } from "./exit-codes.ts";
import { type Common, openPawl } from "./loop-commands.ts";
import { DEFAULT_FILE } from "./project.ts";
import * as describe from "./standing-describe.ts";
import { answer, say, withClock } from "./terminal.ts";

const standing = async () => (await openPawl()).standing;

export async function add(file: string | undefined, { json }: Common): Promise<void> {
  const record = await (await standing()).add(file ?? STANDING_FILE);
  answer(json, record, () => [...describe.heading(record), "", ...describe.estimate(record.estimate)]);
}

export async function list({ json }: Common): Promise<void> {
  answer(json, await (await standing()).list(), describe.summaries);
}

export async function show(name: string, { json }: Common): Promise<void> {
  answer(json, await (await standing()).show(name), describe.record);
}

export async function tick(name: string, { json }: Common): Promise<number> {
  return ticked((await standing()).tick(name), json);
}

export async function retry(name: string, key: string, { json }: Common): Promise<number> {
  return ticked((await standing()).retry(name, key), json);
}

async function ticked(tick: Promise<TickResult>, json: boolean | undefined): Promise<number> {
  const result = await withClock("triage", tick);
  answer(json, result, describe.tick);
  if (result.error) say(result.error);
  return result.error ? EXIT.failed : 0;
}

export async function bring(name: string, item: string, { json }: Common): Promise<void> {
  const parsed = await Promise.resolve(item)
    .then(JSON.parse)
    .catch((error) => Promise.reject(new InputError(`The item is not JSON: ${messageOf(error)}`)));
  answer(json, await (await standing()).bring(name, parsed), describe.record);
}

export async function pause(name: string, { json }: Common): Promise<void> {
  answer(json, await (await standing()).pause(name), describe.heading);
}

export async function resume(name: string, { json }: Common): Promise<void> {
  answer(json, await (await standing()).resume(name), describe.heading);
}

export async function remove(name: string, { json }: Common): Promise<void> {
  const removed = await (await standing()).remove(name);
  answer(json, removed, () => [`Removed ${removed.name}, and cancelled ${plural(removed.cancelled.length, "loop")}.`]);
}

/** The standing loop of that name. Null when there is none, so that it can be taken for a file. */
async function named(pawl: Pawl, target: string): Promise<StandingRecord | null> {
  const known = (await pawl.standing.list()).some(({ name, id }) => target === name || target === id);
  return known ? pawl.standing.show(target) : null;
}

export async function readiness(given: string | undefined, { json }: Common): Promise<void> {
  const pawl = await openPawl();
  const target = given ?? [STANDING_FILE, DEFAULT_FILE].find(existsSync);
  const added = target === undefined ? null : await named(pawl, target);
  answer(json, added?.readiness ?? (await pawl.standing.readiness(target ?? {})), describe.readiness);
}

export async function estimate(given: string | undefined, options: Common & { schedule?: string }): Promise<void> {
  const pawl = await openPawl();
  const target = given ?? STANDING_FILE;
  const source = (await named(pawl, target)) ? { name: target } : { file: target };
  answer(options.json, await pawl.standing.estimate(source, options), describe.estimate);
}

export async function digest(name: string | undefined, { json, days }: Common & { days?: number }): Promise<void> {
  answer(json, await (await standing()).digest({ name, days }), (found) => digestLines(found, Infinity));
}
