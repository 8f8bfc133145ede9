import { posix } from "node:path";
import picomatch from "picomatch";
import { parseDocument } from "yaml";
import { type Fields, isFields, parseJson } from "../json.ts";
import type { GateTrace } from "./gate-trace.ts";
import {
  foldersUpFrom,
  type Invocation,
  readAllOptions,
  readOptions,
  readShell,
  resolvePath,
  valuesOf,
} from "./shell.ts";

/** Null unless the text is a JSON object. */
export function parseManifest(text: string | null): Fields | null {
  const value = parseJson(text?.replace(/^\ufeff/, "") ?? "");
  return isFields(value) ? value : null;
}

export function scriptsOf(manifest: Fields | null): Map<string, unknown> {
  return new Map(isFields(manifest?.scripts) ? Object.entries(manifest.scripts) : []);
}

/** Matches script names as npm-run-all does, where `:` is to a name what `/` is to a path. */
export function scriptMatcher(pattern: string): (name: string) => boolean {
  if (!pattern.includes("*")) return (name) => name === pattern;
  const matches = picomatch(pattern.replaceAll(":", "/"), { dot: true });
  return (name) => matches(name.replaceAll(":", "/"));
}

const VALUED =
  /^(?:-C|-F|--(?:prefix|dir|cwd|filter|workspace|scope|loglevel|reporter|include|exclude|from|jobs|concurrency))$/;
const NPM_VALUED = new RegExp(`^-w$|${VALUED.source}`);
const RUN = /^(?:run|run-script|rum|urn)$/;
const INSTALL_SCRIPTS = ["install", "prepare"];
/** A name that is surely meant as a script, where yarn, pnpm and bun would otherwise run a program of that name. */
const USUAL_SCRIPT = /^(?:test|build|lint|check|typecheck|eval|verify|format|e2e|coverage|start)$|:/;

/** Follows a call of npm, pnpm, yarn or bun. */
export async function followPackageManager(trace: GateTrace, tool: string, args: string[], cwd: string): Promise<void> {
  const valued = tool === "npm" ? NPM_VALUED : VALUED;
  // npm takes its options anywhere; the others hand those after the script's name to the script.
  const call = tool === "npm" ? readAllOptions(args, valued) : readOptions(args, valued);
  const takeWord = () => {
    const next = readOptions(call.rest.slice(1), valued);
    const [word = ""] = call.rest;
    call.options.push(...next.options);
    call.rest = next.rest;
    return word;
  };
  const has = (option: RegExp) => valuesOf(call, option).length > 0;

  const selectors: string[] = [];
  if (/^(?:workspaces?|recursive)$/.test(call.rest[0] ?? "")) {
    selectors.push(takeWord() === "workspace" ? takeWord() : "**");
    if (call.rest[0] === "foreach") takeWord();
  }
  const explicit = RUN.test(call.rest[0] ?? "") && takeWord() !== "";
  selectors.push(...valuesOf(call, tool === "npm" ? /^(?:-w|--workspace)$/ : /^(?:-F|--filter)$/));
  if (selectors.length === 0 && has(/^(?:-r|--recursive|-ws|--ws|--workspaces)$/)) selectors.push("**");

  const dir = resolvePath(cwd, valuesOf(call, /^(?:-C|--prefix|--dir|--cwd)$/).at(-1) ?? ".");
  if (dir === null) return trace.say(`${tool} runs in a folder that is not known from the base, so is not pinned`);
  const inRoot = tool === "pnpm" && has(/^(?:-w|--workspace-root)$/);
  const dirs = selectors.length > 0 ? await selectWorkspaces(trace, dir, selectors) : [inRoot ? "." : dir];
  if (has(/^--include-workspace-root$/)) dirs.push(dir);
  const optional = selectors.length > 0 || has(/^--if-present$/);

  const [word = tool === "yarn" ? "install" : "", ...rest] = call.rest;
  const name = explicit ? word : word.replace(/^(?:t|tst)$/, "test");
  for (const target of dirs) {
    if (!explicit && /^(?:exec|x|dlx)$/.test(name)) {
      await trace.follow([{ words: ["npx", ...args.slice(args.indexOf(name) + 1)], cwd: target }]);
    } else if (!explicit && /^(?:install|i|ci)$/.test(name)) {
      for (const script of INSTALL_SCRIPTS) await followScript(trace, target, script, true);
    } else if (tool === "npm") {
      if (explicit || /^(?:test|start|stop|restart)$/.test(name)) await followScript(trace, target, name, optional);
    } else if (explicit || tool !== "bun" || !/^(?:test|build)$/.test(name)) {
      await followScriptOrProgram(trace, { words: [name, ...rest], cwd: target }, optional);
    }
  }
}

async function followScriptOrProgram(trace: GateTrace, { words, cwd }: Invocation, optional: boolean): Promise<void> {
  const [name = ""] = words;
  // A script named `eslint` would take the place of the program in `yarn eslint`, so that name must stay free.
  const defined = await followScript(trace, cwd, name, optional || !USUAL_SCRIPT.test(name));
  if (!defined) await trace.follow([{ words: /\.[cm]?[jt]s$/.test(name) ? ["node", ...words] : words, cwd }]);
}

/** Follows `turbo run` and `lerna run`, which run scripts in every workspace. */
export async function followTaskRunner(trace: GateTrace, args: string[], cwd: string): Promise<void> {
  const names = readAllOptions(args, VALUED).rest.filter((word) => word !== "run");
  for (const dir of await selectWorkspaces(trace, cwd, ["**"])) {
    for (const name of names) await followScript(trace, dir, name, true);
  }
}

/** Follows `npm-run-all`, `run-s` and `run-p`. */
export async function followRunAll(trace: GateTrace, args: string[], cwd: string): Promise<void> {
  for (const task of readAllOptions(args, /^--(?:max-parallel|npm-path)$/).rest) {
    await followScript(trace, cwd, task.split(" ")[0] ?? "", false);
  }
}

/**
 * Pins the scripts that match `pattern`, with their pre and post scripts, and follows them. One that the base lacks is
 * left for the maker to write, unless `keepAbsent`. Returns whether the base has any.
 */
export async function followScript(
  trace: GateTrace,
  cwd: string,
  pattern: string,
  keepAbsent: boolean,
): Promise<boolean> {
  if (!pattern) return false;
  const candidates = foldersUpFrom(cwd).map((dir) => posix.join(dir, "package.json"));
  const nearest = candidates.findIndex((path) => trace.base.paths.has(path));
  const manifest = candidates[nearest];
  const parsed = manifest ? parseManifest(await trace.read(manifest)) : null;
  if (!manifest || !parsed) {
    if (manifest) trace.say(`${manifest}: not valid JSON on the base, so not pinned`);
    else trace.sayMissing(posix.join(cwd, "package.json"));
    return false;
  }

  const scripts = scriptsOf(parsed);
  const names = [...scripts.keys()].filter(scriptMatcher(pattern));
  if (names.length === 0 && !keepAbsent) {
    trace.sayMissing(`${manifest} scripts.${pattern}`);
    return false;
  }
  // A new manifest nearer to the working folder would be used instead.
  for (const nearer of candidates.slice(0, nearest)) trace.files.add(nearer);
  for (const name of [...names, pattern].flatMap((main) => [`pre${main}`, main, `post${main}`])) {
    trace.pinScript(manifest, name);
    const body = scripts.get(name);
    if (typeof body !== "string" || !trace.firstVisit("script", manifest, name)) continue;
    trace.say(`${manifest} scripts.${name}: ${body}`);
    await trace.follow(readShell([body], posix.dirname(manifest)));
  }
  return names.length > 0;
}

/** The folders of the workspaces that the selectors name. Selectors that need the dependency graph take them all. */
async function selectWorkspaces(trace: GateTrace, cwd: string, selectors: string[]): Promise<string[]> {
  const members = await workspaceFolders(trace, cwd);
  if (selectors.some((selector) => /^\*{0,2}$|^!|\.\.\.|[[{$]/.test(selector))) return members;
  const byName = picomatch(selectors);
  const byFolder = picomatch(selectors.flatMap((selector) => `${resolvePath(cwd, selector) ?? selector}{,/**}`));
  const selected: string[] = [];
  for (const dir of members) {
    const name = String(parseManifest(await trace.read(posix.join(dir, "package.json")))?.name);
    if (byName(name) || byName(posix.basename(name)) || byFolder(dir)) selected.push(dir);
  }
  if (selected.length === 0) trace.sayMissing(`workspace ${selectors.join(", ")}`);
  return selected;
}

async function workspaceFolders(trace: GateTrace, cwd: string): Promise<string[]> {
  const folders = [...trace.base.paths]
    .filter((path) => posix.basename(path) === "package.json" && !path.includes("node_modules/"))
    .map((path) => posix.dirname(path));
  for (const root of foldersUpFrom(cwd)) {
    const globs = await workspaceGlobs(trace, root);
    const under = (list: string[]) => list.map((glob) => posix.join(root, glob.replace(/^!|\/$/g, "") || "."));
    const wanted = under(globs.filter((glob) => !glob.startsWith("!")));
    const ignore = under(globs.filter((glob) => glob.startsWith("!")));
    if (wanted.length === 0) continue;
    const isMember = picomatch(wanted, { ignore });
    return folders.filter((dir) => isMember(dir));
  }
  return folders;
}

async function workspaceGlobs(trace: GateTrace, root: string): Promise<string[]> {
  const pnpm = parseDocument((await trace.read(posix.join(root, "pnpm-workspace.yaml"))) ?? "");
  const declared: unknown =
    (pnpm.errors.length === 0 && pnpm.toJS()?.packages) ||
    parseManifest(await trace.read(posix.join(root, "package.json")))?.workspaces;
  const list = isFields(declared) ? declared.packages : declared;
  return Array.isArray(list) ? list.filter((glob) => typeof glob === "string") : [];
}
