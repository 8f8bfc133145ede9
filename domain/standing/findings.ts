import * as z from "zod";
import { InputError, messageOf } from "../errors.ts";
import { shortHash } from "../hash.ts";
import { branchSchema } from "../loop-file/forge.ts";
import { parseOrThrow } from "../loop-file/problems.ts";
import { line, quoted, text } from "../loop-file/values.ts";
import type { Finding } from "./record.ts";

export const MAX_ITEMS = 1000;
export const MAX_ITEM_GOAL_CHARS = 32_000;

/** A number that JSON cannot hold exactly could be taken for its neighbour. */
const name = z
  .union([z.string(), z.number().refine((n) => Math.abs(n) < 2 ** 53, "is too large a number. Put it in quotes")], {
    error: ({ input }) => (input === undefined ? "is required" : "must be text or a number"),
  })
  .transform(String)
  .pipe(line(300));

const findingSchema = z.object({
  key: name,
  version: name.nullish(),
  goal: text.max(MAX_ITEM_GOAL_CHARS, `is longer than ${MAX_ITEM_GOAL_CHARS} characters`),
  url: z
    .url({ protocol: /^https?$/, error: "must be an http or https URL" })
    .max(1000)
    .nullish(),
  branch: branchSchema.nullish(),
  base: branchSchema.nullish(),
  escalate: line(500).nullish(),
});

/** An item as triage prints it, or as it is brought. Without a `version`, it changes when its goal does. */
export type FindingInput = z.input<typeof findingSchema>;

/** Throws InputError. */
export function parseFinding(input: unknown, place = ""): Finding {
  const { key, version, goal, ...more } = parseOrThrow(findingSchema, input, () => place);
  const given = Object.entries(more).filter(([, value]) => value != null);
  return { key, version: version ?? shortHash(goal), goal, ...Object.fromEntries(given) };
}

/** Throws InputError for any line that is no item: passing over it would prune the item that it was meant to be. */
export function parseTriage(output: string): Finding[] {
  const lines = output.split("\n").flatMap((json, at) => (json.trim() ? { json, place: `Line ${at + 1}: ` } : []));
  if (lines.length > MAX_ITEMS) throw new InputError(`It printed ${lines.length} lines; the limit is ${MAX_ITEMS}.`);
  return lines.map(({ json, place }) => parseFinding(readJson(json, place), place));
}

function readJson(json: string, place: string): unknown {
  try {
    return JSON.parse(json);
  } catch (error) {
    throw new InputError(
      `${place}${quoted(json)} is not JSON (${messageOf(error)}). ` +
        "Print one { key, version, goal } a line on stdout, and all else on stderr.",
    );
  }
}
