import parseDuration from "parse-duration";
import * as z from "zod";
import { isFields } from "../json.ts";
import type { Command } from "../spec.ts";
import { oneLine } from "../text.ts";
import { DAY_MS } from "../time.ts";

const MAX_LINE_CHARS = 4096;
const MAX_COMMAND_CHARS = 32_768;
const MAX_LIST_ITEMS = 1000;
const MAX_AMOUNT_CHARS = 100;
/** A billion dollars is still an exact integer in micro-dollars, the ledger's unit. */
const DOLLARS = { least: 0.000001, most: 1e9 };

export function utf8Bytes(text: string): number {
  return new TextEncoder().encode(text).length;
}

export function quoted(value: unknown): string {
  return `"${oneLine(String(value), 60)}"`;
}

/** An empty key is as if absent. An unknown one stays, to be refused: it may be the rest of a value cut at a comma. */
export function withoutEmptyKeys(value: unknown, known: string[]): unknown {
  if (!isFields(value)) return value;
  return Object.fromEntries(Object.entries(value).filter(([key, item]) => item != null || !known.includes(key)));
}

export function section<Shape extends z.ZodRawShape>(shape: Shape) {
  const object = z.strictObject(shape);
  const known = Object.keys(shape);
  return z.preprocess((value: z.input<typeof object>) => withoutEmptyKeys(value, known), object);
}

/** A lone item is a list of one. The length is checked before any item is. */
export function list<Item extends z.ZodType>(item: Item, maxItems = MAX_LIST_ITEMS) {
  return z.preprocess((value: z.input<Item> | readonly z.input<Item>[], context) => {
    const items = Array.isArray(value) ? value : [value];
    if (items.length > maxItems) context.addIssue(`has ${items.length} items, and the limit is ${maxItems}`);
    return items;
  }, z.array(item));
}

export const text = z
  .string()
  .refine((value) => value.trim() !== "", { error: "is blank", abort: true })
  .refine((value) => !value.includes("\0"), { error: "holds a NUL character. Remove it", abort: true });

export function line(maxChars = MAX_LINE_CHARS) {
  return text
    .trim()
    .max(maxChars, { error: `is longer than ${maxChars} characters`, abort: true })
    .refine((value) => !/\p{Cc}/u.test(value), { error: "must be one line, with no control characters", abort: true });
}

/** Text that another program gets as an argument. */
export const operand = line().refine(
  (value) => !value.startsWith("-"),
  'must not start with "-", which would be read as an option',
);

const word = z.union([z.string(), z.number(), z.boolean()]);

export const command = z
  .union([word, z.array(word).readonly()], {
    error: ({ input }) =>
      input === undefined ? "is required" : 'must be text or a list of words, such as "npm test" or [npm, test]',
  })
  .transform((value, context): Command => {
    const words = [value].flat().map(String);
    const problem = commandProblem(words);
    if (problem) context.addIssue(problem);
    return Array.isArray(value) ? words : String(value);
  });

function commandProblem(words: string[]): string | undefined {
  const program = words[0]?.trim();
  if (!program) return "is empty. Give a command, such as npm test";
  if (words.reduce((chars, { length }) => chars + length + 1, -1) > MAX_COMMAND_CHARS) {
    return `is longer than ${MAX_COMMAND_CHARS} characters. Move it to a script`;
  }
  if (words.some((each) => each.includes("\0"))) return "holds a NUL character. Remove it";
  if (program.startsWith("-")) return 'must start with a program, not "-". Quote a shell test: "[ -f file ]"';
  return undefined;
}

export const flag = z.union(
  [z.boolean(), z.stringbool({ truthy: ["true", "yes", "on"], falsy: ["false", "no", "off"] })],
  {
    error: "must be true or false",
  },
);

/** A finite number, given as one or as text that `read` understands. `read` returns NaN for the rest. */
function amount(read: (typed: string) => number, expected: string) {
  return z.union([z.number(), z.string()], { error: `must be ${expected}` }).transform((value, context) => {
    if (typeof value === "number") return value;
    const number = value.length > MAX_AMOUNT_CHARS ? Number.NaN : read(value.trim());
    if (!Number.isFinite(number)) context.addIssue(`${quoted(value)} is not ${expected}`);
    return number;
  });
}

/** Commas only ever group thousands, so that `1,5` is neither 1.5 nor 15. */
function readNumber(typed: string): number {
  const isNumber = /^[+-]?((\d+|[1-9]\d{0,2}([,_]\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(typed);
  return isNumber ? Number(typed.replace(/[,_]/g, "")) : Number.NaN;
}

const DURATION_PART = /(\d+(?:\.\d+)?|\.\d+)\s*[a-z]+/gi;

/** `parseDuration` skips what it does not understand, so it gets one number and unit at a time. */
function readDuration(typed: string): number {
  if (!/^(\d+(\.\d+)?|\.\d+)\s*[a-z]+((,?\s+(and\s+)?)?\d+(\.\d+)?\s*[a-z]+)*$/i.test(typed)) return readNumber(typed);
  return [...typed.matchAll(DURATION_PART)].reduce((ms, [part]) => ms + (parseDuration(part) ?? Number.NaN), 0);
}

const ABOVE_ZERO = { error: "must be more than zero. Zero never means unlimited", abort: true };

export const count = amount(readNumber, "a whole number, such as 10").pipe(
  z.number().positive(ABOVE_ZERO).refine(Number.isSafeInteger, "must be a whole number of at most 15 digits"),
);

export const dollars = amount(
  (typed) => readNumber(typed.replace(/^(US)?\$\s*|^USD\s*|\s*(USD|\$)$/i, "")),
  "an amount of US dollars, such as 5, $2.50 or $1,000",
).pipe(
  z
    .number()
    .positive(ABOVE_ZERO)
    .min(DOLLARS.least, "must be at least $0.000001")
    .max(DOLLARS.most, "must be at most $1,000,000,000"),
);

/** In whole milliseconds. */
export function duration({ mayBeZero = false, maxDays = 7 } = {}) {
  const ms = mayBeZero ? z.number().nonnegative("must not be negative") : z.number().positive(ABOVE_ZERO);
  return amount(readDuration, "a duration, such as 45m, 1h 30m, 90 seconds or a number of milliseconds")
    .pipe(ms.refine((value) => value <= maxDays * DAY_MS, `must be at most ${maxDays} days`))
    .transform((value) => (value > 0 ? Math.max(1, Math.round(value)) : 0));
}
