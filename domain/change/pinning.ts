import { posix } from "node:path";
import picomatch from "picomatch";
import { parseManifest, scriptMatcher, scriptsOf } from "./gate-packages.ts";
import type { GatePins, TreeReader } from "./gate-trace.ts";
import { globMatcher } from "./glob.ts";
import { isInexact } from "./patch.ts";
import { foldersUpFrom } from "./shell.ts";

export { resolveGate } from "./gate-command.ts";
export type { GatePins, TreeReader };

/** `restore` means as on the base, and removed if the base lacks it. */
type Override = { path: string; why: string } & ({ restore: true } | { content: string });

/** These can name the shell that runs a package's scripts, or code to load into each of them. */
const RUNNER_SETTINGS = /(?:^|\/)(?:\.npmrc|\.yarnrc(?:\.yml)?|bunfig\.toml)$/;

interface PinningInput {
  pins: GatePins[];
  pinnedGlobs: string[];
  /** Every path that differs between `base` and `head`. */
  changedPaths: string[];
  base: TreeReader;
  head: TreeReader;
}

/**
 * How to turn the maker's tree into the one that is graded first. Removals come before the rest, because a file may
 * stand where the base has a folder, or the reverse.
 */
export async function planPinning({ pins, pinnedGlobs, changedPaths, base, head }: PinningInput): Promise<Override[]> {
  const files = new Set(pins.flatMap((pin) => pin.files));
  const wildcards = picomatch([...files].filter((file) => file.includes("*")));
  const pinnedByOwner = globMatcher(pinnedGlobs);
  const scripts = pins.flatMap((pin) => pin.scripts);
  const overrides = new Map<string, Override>();
  const restore = (path: string, why: string) => {
    if (!overrides.has(path)) overrides.set(path, { path, why, restore: true });
  };

  const withScripts = new Set(scripts.flatMap(({ manifest }) => reachOf(manifest)));
  let pinnedOnBase: Set<string> | undefined;
  for (const path of changedPaths) {
    const undone = !base.paths.has(path)
      ? "addition removed"
      : head.paths.has(path)
        ? "edit undone"
        : "deletion restored";
    if (pinnedByOwner(path)) restore(path, `${undone}: it matches policy.pinned`);
    else if (files.has(path) || wildcards(path)) restore(path, `${undone}: it decides what a gate runs`);
    else if (RUNNER_SETTINGS.test(path) && withScripts.has(posix.dirname(path))) {
      restore(path, `${undone}: it decides how a gate's scripts are run`);
    } else if (path === ".gitattributes" || path.endsWith("/.gitattributes")) {
      pinnedOnBase ??= new Set([...base.paths].filter((one) => files.has(one) || pinnedByOwner(one)).flatMap(reachOf));
      if (pinnedOnBase.has(posix.dirname(path)))
        restore(path, `${undone}: it decides how pinned files are checked out`);
    }
  }

  const changed = new Set(changedPaths);
  for (const manifest of new Set(scripts.map((entry) => entry.manifest))) {
    if (!changed.has(manifest) || overrides.has(manifest)) continue;
    // Another file may have been read in its place.
    if (isInexact(manifest)) {
      restore(manifest, "restored whole: it defines a gate, and its name is not UTF-8");
      continue;
    }
    const names = scripts.filter((entry) => entry.manifest === manifest).flatMap((entry) => entry.names);
    const override = restoreScripts(manifest, names, await base.read(manifest), await head.read(manifest));
    if (override) overrides.set(manifest, override);
  }

  // Restoring `test/a.js` through a symlink named `test` would write somewhere else.
  const pinned = new Set([...files, ...overrides.keys()]);
  for (const folder of new Set([...overrides.keys()].filter((path) => base.paths.has(path)).flatMap(foldersOf))) {
    if (head.paths.has(folder)) restore(folder, "addition removed: it stands in place of a folder with pinned files");
  }
  for (const path of changedPaths) {
    if (base.paths.has(path) || !foldersOf(path).some((folder) => pinned.has(folder))) continue;
    restore(path, "addition removed: its folder stands in place of a pinned file");
  }
  return [...overrides.values()].sort((a, b) => Number(base.paths.has(a.path)) - Number(base.paths.has(b.path)));
}

function restoreScripts(
  path: string,
  names: string[],
  baseText: string | null,
  headText: string | null,
): Override | null {
  const manifest = parseManifest(headText);
  if (!manifest)
    return { path, why: "restored whole: it defines a gate, and is deleted or not valid JSON", restore: true };
  const original = scriptsOf(parseManifest(baseText));
  const scripts = scriptsOf(manifest);
  const matchers = names.map(scriptMatcher);
  const differing = [...new Set([...original.keys(), ...scripts.keys()])].filter(
    (name) =>
      JSON.stringify(original.get(name)) !== JSON.stringify(scripts.get(name)) &&
      matchers.some((matches) => matches(name)),
  );
  if (differing.length === 0) return null;
  for (const name of differing) {
    if (original.has(name)) scripts.set(name, original.get(name));
    else scripts.delete(name);
  }
  // The file keeps its indentation, since a lint gate may check its format.
  const indent = /\n([ \t]+)"/.exec(headText ?? "")?.[1];
  const content = `${JSON.stringify({ ...manifest, scripts: Object.fromEntries(scripts) }, null, indent)}\n`;
  return { path, why: `scripts that a gate runs put back as on the base: ${differing.join(", ")}`, content };
}

/** The folders whose settings apply to a file. */
function reachOf(path: string): string[] {
  return foldersUpFrom(posix.dirname(path));
}

function foldersOf(path: string): string[] {
  return reachOf(path).slice(0, -1);
}
