import { posix } from "node:path";
import { parse } from "shell-quote";

/** One simple command and the folder that it runs in, relative to the checkout. */
export interface Invocation {
  words: string[];
  cwd: string;
}

const KEYWORDS = new Set(["if", "then", "elif", "else", "while", "until", "do", "!", "{", "}"]);

/**
 * The commands in pieces of shell text that run one after another, following `cd`. Every branch counts as taken, and
 * variables stay as written.
 */
export function readShell(pieces: string[], startDir: string): Invocation[] {
  const invocations: Invocation[] = [];
  const outerDirs: string[] = [];
  let cwd = startDir;
  let words: string[] = [];
  const endCommand = () => {
    const [program, ...args] = words;
    const target = args.find((arg) => !arg.startsWith("-"));
    if (program === "pushd") outerDirs.push(cwd);
    if (program === "popd") cwd = outerDirs.pop() ?? cwd;
    else if (program === "cd" || program === "pushd") cwd = (target && resolvePath(cwd, target)) ?? cwd;
    else if (program) invocations.push({ words, cwd });
    words = [];
  };

  for (const piece of pieces) {
    let redirected = false;
    for (const token of tokenise(piece)) {
      if (typeof token === "string" || "pattern" in token) {
        const word = typeof token === "string" ? token : token.pattern;
        if (!redirected && (words.length > 0 || !KEYWORDS.has(word))) words.push(word);
        redirected = false;
      } else if ("op" in token) {
        redirected = /[<>](?!\()/.test(token.op);
        if (redirected) {
          if (/^\d$/.test(words.at(-1) ?? "")) words.pop();
          continue;
        }
        endCommand();
        if (token.op.endsWith("(")) outerDirs.push(cwd);
        if (token.op === ")") cwd = outerDirs.pop() ?? cwd;
      }
    }
    endCommand();
  }
  return invocations;
}

/** A file's lines, with those that end in a backslash joined to the next. */
export function logicalLines(text: string): string[] {
  return text.replace(/\\\r?\n/g, " ").split(/\r?\n/);
}

/** The path from the checkout's root, which is `.`. Null when it is outside, or depends on a variable. */
export function resolvePath(cwd: string, path: string): string | null {
  const joined = posix.join(cwd, path).replace(/\/$/, "");
  return /^[/~]|[$`]/.test(path) || /^\.\.(?:\/|$)/.test(joined) ? null : joined;
}

/** A folder and each one above it, ending with `.`. */
export function foldersUpFrom(dir: string): string[] {
  const folders = [dir];
  for (let at = dir; at !== "."; folders.push(at)) at = posix.dirname(at);
  return folders;
}

interface Arguments {
  /** Each option before the first operand, with its value if it takes one. */
  options: [name: string, value: string][];
  /** The first operand and everything after it. */
  rest: string[];
}

/** Splits off leading options. `valued` matches the names of those that take the next word as their value. */
export function readOptions(args: string[], valued: RegExp): Arguments {
  const options: Arguments["options"] = [];
  let at = 0;
  for (let arg = args[0]; arg?.startsWith("-"); arg = args[at]) {
    at++;
    if (arg === "--") break;
    const [name = "", ...value] = arg.split("=");
    options.push([name, value.length === 0 && valued.test(name) ? (args[at++] ?? "") : value.join("=")]);
  }
  return { options, rest: args.slice(at) };
}

/** The same for programs that take options anywhere before a `--`. */
export function readAllOptions(args: string[], valued: RegExp): Arguments {
  const all: Arguments = { options: [], rest: [] };
  for (let left = args.includes("--") ? args.slice(0, args.indexOf("--")) : args; left.length > 0;) {
    const { options, rest } = readOptions(left, valued);
    all.options.push(...options);
    all.rest.push(...rest.slice(0, 1));
    left = rest.slice(1);
  }
  return all;
}

export function valuesOf({ options }: Arguments, name: RegExp): string[] {
  return options.filter(([option]) => name.test(option)).map(([, value]) => value);
}

function tokenise(text: string): ReturnType<typeof parse> {
  try {
    // The parser takes a newline for a space, where a shell ends the command.
    return parse(logicalLines(text).join("\n;"), (name) => (name === "PWD" ? "." : `$${name}`));
  } catch {
    // An unclosed `${`, which a shell would not run either.
    return [];
  }
}
