import { shortHash } from "../hash.ts";
import { clip, plainText } from "../text.ts";
import { anyOf, baseName } from "./language.ts";

/** A date with a time of day: ISO 8601 and its log variants, HTTP dates, and what `date` prints. */
export const TIMESTAMP = anyOf(
  [
    /\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?:Z| ?[+-]\d\d:?\d\d| UTC)?/,
    /(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (?:\d\d? [A-Z][a-z]{2}|[A-Z][a-z]{2} {1,2}\d\d?)(?: \d{4})? \d\d:\d\d:\d\d(?: [A-Z]{2,4}){0,2}(?: ?[+-]?\d{4})?/,
  ],
  "g",
);

const MAX_SIGNATURE_CHARS = 240;
/** Only the end of a longer text is read. */
export const MAX_INPUT_CHARS = 500_000;
const HEX_ID = /\b(?:0x[0-9a-f]+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]{0,63}\d)[0-9a-f]{7,64})\b/gi;
const PATH_LIKE = /[^\s"'`()<>[\]=,]+/g;
const NUMBER = /\d+(?:[.:,]\d+){0,8}(?: ?(?:[mnµ]?s|m)\b)?/g;

/** What stays the same when one failure happens again: no times, addresses, directories or digits. */
export function failureSignature(text: string): string {
  const signature = plainText(text.slice(-MAX_INPUT_CHARS))
    .replace(TIMESTAMP, "")
    .replace(PATH_LIKE, baseName)
    .replace(HEX_ID, "")
    .replace(NUMBER, "")
    .replace(/\s+/g, " ")
    .trim();
  if (signature.length <= MAX_SIGNATURE_CHARS) return signature;
  // Different failures share a runner's banner, so the part that is cut off must still count.
  const digest = shortHash(signature);
  return clip(signature, MAX_SIGNATURE_CHARS - digest.length) + digest;
}
