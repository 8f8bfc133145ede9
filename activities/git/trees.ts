import { randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { type FilePatch, GITLINK_MODE, isInexact, parseDiff } from "../../domain/change/patch.ts";
import type { TreeReader } from "../../domain/change/pinning.ts";
import { excerpt, type Mirror } from "./mirror.ts";

/** Past this a change is compared by its blobs and flagged as too large to screen. */
const MAX_DIFF_BYTES = 64 * 2 ** 20;
const MAX_READ_BYTES = 16 * 2 ** 20;

interface TreeEntry {
  mode: string;
  blob: string;
}

/** The files of one commit. */
export interface Tree extends TreeReader {
  entries: ReadonlyMap<string, TreeEntry>;
  /** These files, as `git update-index -z --index-info` reads them. */
  listing(paths: string[]): Promise<Buffer>;
}

export async function readTree(mirror: Mirror, sha: string): Promise<Tree> {
  const entries = new Map<string, TreeEntry>();
  for (const line of (await mirror.git(["ls-tree", "-r", "-z", sha])).split("\0").slice(0, -1)) {
    const tab = line.indexOf("\t");
    const [mode = "", , blob = ""] = line.slice(0, tab).split(" ");
    entries.set(line.slice(tab + 1), { mode, blob });
  }
  return treeOf(mirror, sha, entries);
}

/** The files of a commit, from those of another and the change between them. Far quicker than reading a large tree. */
export function patchTree(mirror: Mirror, sha: string, tree: Tree, patches: FilePatch[]): Tree {
  const entries = new Map(tree.entries);
  for (const { path, status, newMode, newBlob } of patches) {
    if (status === "deleted") entries.delete(path);
    else entries.set(path, { mode: newMode, blob: newBlob });
  }
  return treeOf(mirror, sha, entries);
}

function treeOf(mirror: Mirror, sha: string, entries: Map<string, TreeEntry>): Tree {
  return {
    entries,
    paths: new Set(entries.keys()),
    async read(path) {
      const entry = entries.get(path);
      if (!entry || entry.mode === GITLINK_MODE) return null;
      return (await mirror.gitWithin(["cat-file", "blob", entry.blob], MAX_READ_BYTES)).output;
    },
    async listing(paths) {
      if (paths.some(isInexact)) {
        const wanted = new Set(paths);
        const lines = await rawFields(mirror, ["ls-tree", "-r", "-z", sha]);
        return joinRaw(lines.filter((line) => wanted.has(asPath(line.slice(line.indexOf("\t") + 1)))));
      }
      const lines = paths.map((path) => {
        const entry = entries.get(path);
        return entry ? `${entry.mode} ${entry.blob}\t${path}\0` : "";
      });
      return Buffer.from(lines.join(""));
    },
  };
}

export async function readPatches(
  mirror: Mirror,
  from: string,
  to: string,
): Promise<{ patches: FilePatch[]; whole: boolean }> {
  if (from === to) return { patches: [], whole: true };
  const { output, whole } = await mirror.diff("raw", from, to, MAX_DIFF_BYTES);
  return { patches: parseDiff(output), whole };
}

/** A diff for people and agents to read. */
export function diffText(mirror: Mirror, from: string, to: string, maxBytes: number): Promise<string> {
  return mirror.diff("text", from, to, maxBytes).then(excerpt);
}

interface Graft {
  parent: string;
  source: string;
  /** These become as in `source`, and are removed where it lacks them. */
  paths: string[];
  /** For those of `paths` that get this content instead. */
  contents?: ReadonlyMap<string, string>;
  message: string;
}

/** A commit on top of `parent`, with some files of another. */
export async function commitWithFilesOf(mirror: Mirror, { parent, source, paths, contents, message }: Graft) {
  const wanted = new Set(paths);
  const removals: string[] = [];
  const writes: string[] = [];
  const fields = (
    await rawFields(mirror, ["diff-tree", "-r", "-z", "--ignore-submodules=none", parent, source])
  ).values();
  for (const field of fields) {
    const [, mode, , blob, status] = field.split(" ");
    const name = fields.next().value ?? "";
    if (!wanted.has(asPath(name))) continue;
    const content = contents?.get(asPath(name));
    const written = content && (await mirror.git(["hash-object", "-w", "--stdin"], content)).trim();
    (status === "D" ? removals : writes).push(written ? `100644 ${written}\t${name}` : `${mode} ${blob}\t${name}`);
  }

  const env = { GIT_INDEX_FILE: join(mirror.dir, `index.${randomUUID()}`) };
  try {
    await mirror.git(["read-tree", parent], "", env);
    // Removals first, so that a file can take a folder's place.
    await mirror.git(["update-index", "-z", "--replace", "--index-info"], joinRaw([...removals, ...writes]), env);
    return await mirror.commitTree((await mirror.git(["write-tree"], "", env)).trim(), [parent], message);
  } finally {
    await rm(env.GIT_INDEX_FILE, { force: true });
  }
}

/** Git's NUL-separated output, a character for each byte, so that any name goes back to git as it came. */
async function rawFields(mirror: Mirror, args: string[]): Promise<string[]> {
  return (await mirror.bytes(args)).toString("latin1").split("\0").slice(0, -1);
}

function joinRaw(fields: string[]): Buffer {
  return Buffer.from(fields.map((field) => `${field}\0`).join(""), "latin1");
}

function asPath(raw: string): string {
  return Buffer.from(raw, "latin1").toString();
}
