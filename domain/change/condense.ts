import { plainText, tail } from "../text.ts";
import { anyOf } from "./language.ts";
import { failureSignature, MAX_INPUT_CHARS, TIMESTAMP } from "./signature.ts";

/** A line of output with the stack frames under it. */
interface Entry {
  line: string;
  frames: string[];
  count: number;
  blankAfter: boolean;
}

const KEPT_FRAMES = 3;
const PYTHON_FRAME = /^\s+File ".*", line \d+/;
const GO_FRAME_PLACE = /^\t\S+\.(?:go|s):\d+(?: \+0x[0-9a-f]+)?$/;
const RUST_FRAME = /^\s+\d+: +\S*(?:::|rust_|__|<)/;
const FRAME = anyOf([
  /^\s+at \S.*[\d)>{]$/,
  /^\s+❯ .*:\d+:\d+$/,
  // Node's TAP reporter prints frames without the `at`.
  /^\s+(?:async |new )?\S+(?: \[as \w+\])? \((?:\S+:\d+:\d+|index \d+|<anonymous>)\)$/,
  /^\s+(?:async )?node:\S+$/,
  PYTHON_FRAME,
  RUST_FRAME,
]);
const LEADING_TIMESTAMP = new RegExp(`^\\W{0,3}(?:${TIMESTAMP.source})`);
const PLACE_OR_ADDRESS = /(?<=\.[a-z]{1,6}):\d+(?::\d+)?|(?<=\(|\bat )0x[0-9a-f]{5,}/gi;
/** Shorter lines, such as `}` or `- Expected`, mean nothing once moved from their place. */
const MIN_MOVABLE_CHARS = 16;

/**
 * The end of a command's output within `maxChars`, with stack traces cut short and repeats counted. It merges no more
 * than it must: first only neighbours that differ in time, line number or address, then such lines wherever they are,
 * and only then everything with one signature.
 */
export function condenseOutput(text: string, maxChars: number): string {
  const sameEvent = (line: string) => line.replace(LEADING_TIMESTAMP, "").replace(PLACE_OR_ADDRESS, "");
  let entries = mergeNeighbours(readEntries(plainText(tail(text, MAX_INPUT_CHARS))), sameEvent);
  let condensed = render(entries);
  for (const keyOf of [sameEvent, failureSignature]) {
    if (condensed.length <= maxChars) break;
    entries = mergeAll(mergeNeighbours(entries, keyOf), keyOf);
    condensed = render(entries);
  }
  return tail(condensed, maxChars);
}

function readEntries(text: string): Entry[] {
  const lines = text.split("\n").map((line) => line.trimEnd());
  const entries: Entry[] = [];
  for (let at = 0; at < lines.length; at++) {
    const line = lines[at] ?? "";
    const last = entries.at(-1);
    const length = last && !last.blankAfter ? frameLength(lines, at) : 0;
    if (last && length > 0) {
      last.frames.push(lines.slice(at, at + length).join("\n"));
      at += length - 1;
    } else if (line) entries.push({ line, frames: [], count: 1, blankAfter: false });
    else if (last) last.blankAfter = true;
  }
  return entries;
}

/** How many lines the stack frame that starts here takes; 0 if none does. */
function frameLength(lines: string[], at: number): number {
  const line = lines[at] ?? "";
  const next = lines[at + 1] ?? "";
  if (GO_FRAME_PLACE.test(next)) return 2;
  if (!FRAME.test(line)) return 0;
  if (RUST_FRAME.test(line) && /^\s+at /.test(next)) return 2;
  if (!PYTHON_FRAME.test(line) || !next.startsWith("    ") || PYTHON_FRAME.test(next)) return 1;
  return /^ +[~^]+$/.test(lines[at + 2] ?? "") ? 3 : 2;
}

function mergeNeighbours(entries: Entry[], keyOf: (line: string) => string): Entry[] {
  const merged: Entry[] = [];
  let lastKey: string | undefined;
  for (const entry of entries) {
    const key = keyOf(entry.line);
    const last = merged.at(-1);
    if (last && key === lastKey) last.count += entry.count;
    else merged.push({ ...entry });
    lastKey = key;
  }
  return merged;
}

/** A merged entry takes the place of its last repeat, so that it survives when only the end is kept. */
function mergeAll(entries: Entry[], keyOf: (line: string) => string): Entry[] {
  const merged = new Map<string | Entry, Entry>();
  for (const entry of entries) {
    const key = entry.line.trimStart().length < MIN_MOVABLE_CHARS ? entry : keyOf(entry.line);
    const first = merged.get(key);
    merged.delete(key);
    merged.set(key, first ? { ...first, count: first.count + entry.count } : entry);
  }
  return [...merged.values()];
}

function render(entries: Entry[]): string {
  return entries
    .flatMap(({ line, frames, count, blankAfter }) => [
      count > 1 ? `${line} [${count} times]` : line,
      ...shortStack(frames),
      ...(blankAfter ? [""] : []),
    ])
    .join("\n")
    .trimEnd();
}

/** Keeps the innermost frames, preferring the project's own to those of its runner and libraries. */
function shortStack(frames: string[]): string[] {
  if (frames.length <= KEPT_FRAMES + 1) return frames;
  const own = frames.filter((frame) => !LIBRARY_FRAME.test(frame));
  const candidates = own.length > 0 ? own : frames;
  const innermostLast = PYTHON_FRAME.test(frames[0] ?? "");
  const kept = innermostLast ? candidates.slice(-KEPT_FRAMES) : candidates.slice(0, KEPT_FRAMES);
  const note = `    … ${frames.length - kept.length} more frames`;
  return innermostLast ? [note, ...kept] : [...kept, note];
}

const LIBRARY_FRAME =
  /node:|node_modules|\((?:index \d+|<anonymous>)\)|(?:site|dist)-packages|\/rustc\/|\/src\/(?:runtime|testing)\/|org\.junit|java\.base/;
