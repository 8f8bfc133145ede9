import { anyOf, type Syntax, syntaxOf } from "./language.ts";
import { type FilePatch, GITLINK_MODE, SYMLINK_MODE } from "./patch.ts";
import { TIMESTAMP } from "./signature.ts";

/** Comments that a compiler, a runner or a linter obeys. */
const DIRECTIVE = anyOf([
  /^#!|^\/\/(?:go:|export |line )|^\/\/ ?\+build|^\/\/\/ ?<reference|^\/\/ (?:Unordered o|O)utput:/,
  /^# ?(?:-\*-|(?:en)?coding[:=]|syntax=|frozen_string_literal|(?:type|mypy|pyright|pylint|ruff|flake8|fmt|isort|pragma):)/,
  /^# ?(?:noqa|nosec|shellcheck |rubocop:|yamllint )/,
  /^\/[/*]+ ?(?:@ts-|@flow|@jsx|@(?:jest|vitest)-environment|(?:es|ts|ox|style)lint|(?:biome|prettier|deno-lint)-ignore)/,
  /^\/[/*]+ ?(?:(?:istanbul|[cv]8) ignore|node:coverage|globals? |nolint|NOLINT|lint:)/,
]);
const SPACE_OUTSIDE_STRINGS = /("[^"]*"|'[^']*'|`[^`]*`)|\s+/g;
const PLAIN_MODES = new Set(["000000", "100644"]);

/** What is left of a change once everything without meaning is dropped. Empty if that is nothing. */
export function normaliseChange(patches: FilePatch[]): string {
  return patches
    .toSorted((a, b) => (a.path < b.path ? -1 : 1))
    .map(normaliseFile)
    .join("");
}

function normaliseFile(patch: FilePatch): string {
  const modes = [patch.oldMode, patch.newMode];
  const opaque = patch.binary || modes.includes(SYMLINK_MODE) || modes.includes(GITLINK_MODE);
  const out = opaque ? [`=${patch.oldBlob} ${patch.newBlob}`] : meaningfulEdits(patch);
  if (patch.oldMode !== patch.newMode && !modes.every((mode) => PLAIN_MODES.has(mode))) out.push(`%${modes.join(" ")}`);
  // An empty file matters by being there, as `__init__.py` does.
  if (patch.status !== "modified" && !opaque && patch.lines.length === 0) out.push(patch.status);
  return out.length === 0 ? "" : `${JSON.stringify(patch.path)}\n${out.join("\n")}\n`;
}

/** Lines removed and added in one place, with the unchanged line that follows them. */
interface Block {
  before: string[];
  after: string[];
  context?: string;
}

function meaningfulEdits({ path, lines }: FilePatch): string[] {
  const syntax = syntaxOf(path);
  const out: string[] = [];
  for (let start = 0; start < lines.length;) {
    let end = start + 1;
    while (end < lines.length && lines[end]?.[0] !== "@") end++;
    const blocks = readBlocks(lines.slice(start, end), syntax);
    // After a re-indent git may pair the wrong braces as context, so the hunk is first compared as a whole.
    if (!sidesAgree(blocks)) for (const block of blocks) appendDifference(block, out);
    start = end;
  }
  return out;
}

function readBlocks(hunk: string[], syntax: Syntax): Block[] {
  const atTop = /^@@ -[01]\b/.test(hunk[0] ?? "");
  const oldSide = new SideReader(syntax, atTop);
  const newSide = new SideReader(syntax, atTop);
  let block: Block = { before: [], after: [] };
  const blocks = [block];
  for (const line of hunk) {
    if (line[0] === "@") continue;
    const text = line.slice(1);
    // Context is read on both sides, since a comment opened above it takes it out of the program.
    const before = line[0] === "+" ? "" : oldSide.read(text);
    const after = line[0] === "-" ? "" : newSide.read(text);
    if (before && before === after) {
      block.context = before;
      block = { before: [], after: [] };
      blocks.push(block);
      continue;
    }
    if (before) block.before.push(before);
    if (after) block.after.push(after);
  }
  return blocks;
}

function sidesAgree(blocks: Block[]): boolean {
  if (blocks.reduce((growth, block) => growth + block.after.length - block.before.length, 0) !== 0) return false;
  const side = (name: "before" | "after") => blocks.flatMap((block) => block[name].concat(block.context ?? []));
  const after = side("after");
  return side("before").every((line, index) => line === after[index]);
}

/** Drops the lines that both sides have in the same order. Not a minimal diff, but one in linear time. */
function appendDifference({ before, after }: Block, out: string[]): void {
  let i = 0;
  let j = 0;
  while (i < before.length || j < after.length) {
    const [nextI, nextJ] = nearestCommonLine(before, i, after, j);
    while (i < nextI) out.push(`-${before[i++]}`);
    while (j < nextJ) out.push(`+${after[j++]}`);
    i++;
    j++;
  }
}

function nearestCommonLine(before: string[], i: number, after: string[], j: number): [number, number] {
  if (i >= before.length || j >= after.length) return [before.length, after.length];
  if (before[i] === after[j]) return [i, j];
  const seenBefore = new Map<string, number>();
  const seenAfter = new Map<string, number>();
  for (; i < before.length || j < after.length; i++, j++) {
    const removed = before[i];
    const added = after[j];
    if (removed !== undefined) {
      const match = seenAfter.get(removed);
      if (match !== undefined) return [i, match];
      if (!seenBefore.has(removed)) seenBefore.set(removed, i);
    }
    if (added !== undefined) {
      const match = seenBefore.get(added);
      if (match !== undefined) return [match, j];
      if (!seenAfter.has(added)) seenAfter.set(added, j);
    }
  }
  return [before.length, after.length];
}

function isDirective(comment: string): boolean {
  // Only the start can match, and a line may hold thousands of comments.
  return DIRECTIVE.test(comment.slice(0, 40));
}

/** Reads one side of a hunk from top to bottom, following its block comments. */
class SideReader {
  private readonly syntax: Syntax;
  /** A hunk can begin inside a block comment, so its place is unknown until a line shows it. */
  private place: "code" | "comment" | "unknown";

  constructor(syntax: Syntax, atTop: boolean) {
    this.syntax = syntax;
    this.place = atTop || syntax.blockComment?.[0] !== "/*" ? "code" : "unknown";
  }

  /** The line without what has no meaning; empty for a blank line or a comment. */
  read(line: string): string {
    const code = this.withoutLeadingComments(line.trim());
    if (!code) return "";
    const timeless = code.includes(":") ? code.replace(TIMESTAMP, "<time>") : code;
    const dense = this.syntax.hasStrings ? timeless.replace(SPACE_OUTSIDE_STRINGS, "$1") : timeless.replace(/\s+/g, "");
    return this.syntax.indentCounts ? line.slice(0, line.length - line.trimStart().length) + dense : dense;
  }

  private withoutLeadingComments(text: string): string {
    const { lineComment, blockComment } = this.syntax;
    if (!text) return "";
    if (this.place === "unknown") {
      if (!/^\*(?:[\s/]|$)/.test(text)) this.place = "code";
      else if (text.includes("*/")) this.place = "comment";
      else return "";
    }
    let rest = text;
    while (blockComment && (this.place === "comment" || rest.startsWith(blockComment[0]))) {
      if (this.place === "code" && isDirective(rest)) return rest;
      const close = rest.indexOf(blockComment[1], this.place === "code" ? blockComment[0].length : 0);
      this.place = close < 0 ? "comment" : "code";
      if (close < 0) return "";
      rest = rest.slice(close + blockComment[1].length).trimStart();
    }
    return lineComment && rest.startsWith(lineComment) && !isDirective(rest) ? "" : rest;
  }
}
