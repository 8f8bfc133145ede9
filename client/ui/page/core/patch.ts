interface PatchLine {
  kind: "added" | "removed" | "context" | "note";
  text: string;
  /** Line numbers before and after the change. */
  old?: number;
  new?: number;
}

export interface PatchFile {
  path: string;
  /** Such as `new file mode 100755` or `rename from a.js`. */
  remarks: string[];
  added: number;
  removed: number;
  lines: PatchLine[];
}

const FILE_START = "diff --git ";
const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;
const SAYS_NOTHING = /^(index |--- |\+\+\+ |similarity index |rename to )/;

/** Reads git's unified form for display. No line of content is lost, whatever it looks like. */
export function readPatch(text: string): PatchFile[] {
  const files: PatchFile[] = [];
  let at = { old: 0, new: 0 };
  for (const line of text.split("\n")) {
    const file = files.at(-1);
    const hunk = HUNK.exec(line);
    if (line.startsWith(FILE_START)) {
      files.push({ path: repeatedPath(line.slice(FILE_START.length)), remarks: [], added: 0, removed: 0, lines: [] });
    } else if (!file || line === "") {
    } else if (hunk) {
      at = { old: Number(hunk[1]), new: Number(hunk[2]) };
      file.lines.push({ kind: "note", text: line });
    } else if (file.lines.length === 0) {
      if (line.startsWith("rename to ")) file.path = unquoted(line.slice("rename to ".length));
      if (!SAYS_NOTHING.test(line)) file.remarks.push(line);
    } else if (line[0] === "+") {
      file.added++;
      file.lines.push({ kind: "added", text: line.slice(1), new: at.new++ });
    } else if (line[0] === "-") {
      file.removed++;
      file.lines.push({ kind: "removed", text: line.slice(1), old: at.old++ });
    } else if (line[0] === " ") {
      file.lines.push({ kind: "context", text: line.slice(1), old: at.old++, new: at.new++ });
    } else {
      file.lines.push({ kind: "note", text: line });
    }
  }
  return files;
}

/** Unless the file is renamed, `a/PATH b/PATH` has two halves of one length, whatever spaces the path holds. */
function repeatedPath(both: string): string {
  return unquoted(both.slice(Math.ceil(both.length / 2))).slice("b/".length);
}

const ESCAPED: Record<string, string> = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" };

/** Git quotes an unusual path as C does, with its UTF-8 bytes in octal. */
function unquoted(path: string): string {
  if (!path.startsWith('"')) return path;
  return path.slice(1, -1).replace(/((?:\\[0-7]{3})+)|\\(.)/g, (_, octal: string | undefined, char: string) => {
    const bytes = octal?.match(/\d+/g)?.map((digits) => Number.parseInt(digits, 8));
    return bytes ? new TextDecoder().decode(Uint8Array.from(bytes)) : (ESCAPED[char] ?? char);
  });
}

/** Code is shown with nothing hidden: a control or a change of direction could make it read as other code. */
export function revealed(code: string): string {
  return code
    .replace(/\r$/, "")
    .replace(
      /(?!\t)[\p{Cc}\p{Cf}]/gu,
      (char) => `‹U+${char.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}›`,
    );
}
