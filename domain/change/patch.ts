import type { ChangedFile } from "../record.ts";

export interface FilePatch {
  path: string;
  status: "added" | "modified" | "deleted";
  /** Modes and blobs are all zeros on the side where the file is absent. */
  oldMode: string;
  newMode: string;
  oldBlob: string;
  newBlob: string;
  /** Also set when the output lacked the file's whole patch. A binary file has no lines. */
  binary: boolean;
  /** Hunk lines, each with its leading `+`, `-`, space or `@@`. */
  lines: string[];
}

export const SYMLINK_MODE = "120000";
export const GITLINK_MODE = "160000";

/** Whether a path stands for a name that is not UTF-8. It then names no file to git, and may stand for several. */
export function isInexact(path: string): boolean {
  return path.includes("\uFFFD");
}

/** For `git diff-tree`. The line counts of `--numstat` are what reveals a patch cut off between two hunks. */
export const DIFF_ARGS: string[] = [
  "-r",
  "-z",
  "--raw",
  "--numstat",
  "-p",
  "--unified=3",
  "--no-renames",
  "--no-ext-diff",
  "--no-textconv",
  "--no-color",
  "--full-index",
  "--no-abbrev",
  "--ignore-submodules=none",
  "--submodule=short",
];

const RAW_ENTRY = /:(\d{6}) (\d{6}) ([0-9a-f]+) ([0-9a-f]+) ([AMDT])\0([^\0]+)\0/y;
const NUMSTAT_ENTRY = /(\d+|-)\t(\d+|-)\t[^\0]+\0/y;
const HUNK_HEADER = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/;
const SECTION_START = "diff --git ";

/**
 * Reads the output of `git diff-tree ...DIFF_ARGS A B`, untrimmed. It may be cut off anywhere after the list of paths.
 * Throws when that list is itself cut, because rules that missed a path would pass what they should stop.
 */
export function parseDiff(output: string): FilePatch[] {
  const raw = readEntries(output, RAW_ENTRY, 0);
  if (output[raw.end] === ":") throw new Error("The diff is cut off inside its list of paths.");
  const stats = readEntries(output, NUMSTAT_ENTRY, raw.end);
  const sections = output[stats.end] === "\0" ? splitSections(output.slice(stats.end + 1)) : [];

  // Sections come in the order of the raw entries, so their quoted names never need reading.
  let next = 0;
  return raw.entries.map(([, oldMode = "", newMode = "", oldBlob = "", newBlob = "", letter, path = ""], index) => {
    const typeChanged = letter === "T";
    const own = typeChanged ? [sections[next++], sections[next++]] : [sections[next++]];
    const hunks = own.map(readHunks);
    const lines = hunks.length === 1 ? (hunks[0] ?? []) : hunks.flatMap((part) => part ?? []);
    const stat = stats.entries[index];
    // Git counts a type change as one edit but prints it as a deletion and an addition, of one hunk each.
    const complete = typeChanged
      ? hunks.every((part, side) => part?.length || EMPTY_BLOB.test(side ? newBlob : oldBlob))
      : hunks[0] &&
        (!stat || (countLines(lines, "+") === Number(stat[1]) && countLines(lines, "-") === Number(stat[2])));
    const status = letter === "A" ? "added" : letter === "D" ? "deleted" : "modified";
    return { path, status, oldMode, newMode, oldBlob, newBlob, binary: !complete, lines: complete ? lines : [] };
  });
}

/** The id of a file with no content, in SHA-1 and SHA-256 repositories. */
const EMPTY_BLOB = /^(?:e69de29bb2d1d6434b8b29ae775ad8c2e48c5391|473a0f4c3be8a93681a267e3b1e9a7dcda118543)/;

export function changedFiles(patches: FilePatch[]): ChangedFile[] {
  return patches.map(({ path, status, binary, lines }) => ({
    path,
    status,
    added: binary ? null : countLines(lines, "+"),
    removed: binary ? null : countLines(lines, "-"),
  }));
}

function readEntries(output: string, entry: RegExp, start: number): { entries: string[][]; end: number } {
  const entries: string[][] = [];
  let end = start;
  entry.lastIndex = start;
  for (let match = entry.exec(output); match; match = entry.exec(output)) {
    entries.push(match);
    end = entry.lastIndex;
  }
  return { entries, end };
}

/** Every line of content has a prefix, so none can be mistaken for the start of a section. */
function splitSections(text: string): string[][] {
  const sections: string[][] = [];
  const wholeLines = text.split("\n").slice(0, -1);
  for (const line of wholeLines) {
    if (line.startsWith(SECTION_START)) sections.push([]);
    else sections.at(-1)?.push(line);
  }
  return sections;
}

/** Null for a section that is missing, binary or ends inside a hunk. */
function readHunks(section: string[] | undefined): string[] | null {
  if (!section) return null;
  const lines: string[] = [];
  let oldLeft = 0;
  let newLeft = 0;
  for (const line of section) {
    if (oldLeft > 0 || newLeft > 0) {
      if (line[0] === "\\") continue;
      if (line[0] !== "+") oldLeft--;
      if (line[0] !== "-") newLeft--;
      // With diff.suppressBlankEmpty, an empty line of context has no prefix.
      lines.push(line || " ");
      continue;
    }
    if (line.startsWith("Binary files ")) return null;
    const header = HUNK_HEADER.exec(line);
    if (!header) continue;
    oldLeft = Number(header[1] ?? 1);
    newLeft = Number(header[2] ?? 1);
    lines.push(line);
  }
  return oldLeft === 0 && newLeft === 0 ? lines : null;
}

function countLines(lines: string[], sign: "+" | "-"): number {
  let count = 0;
  for (const line of lines) if (line[0] === sign) count++;
  return count;
}
