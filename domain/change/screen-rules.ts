import { anyOf, isProgram } from "./language.ts";
import type { FilePatch } from "./patch.ts";

/** The file that a rule may apply to. */
export interface Subject {
  path: string;
  name: string;
  status: FilePatch["status"];
  test: boolean;
  config: boolean;
}

/** Flags an added line, trimmed, that matches `pattern` and not `unless`. Of one kind, a file's first rule wins. */
interface LineRule {
  kind: string;
  applies: (file: Subject) => boolean;
  pattern: RegExp;
  unless?: RegExp;
}

const js = ({ name }: Subject) => /\.(?:[cm]?[jt]sx?|vue|svelte)$/.test(name);
const python = ({ name }: Subject) => /\.pyi?$/.test(name);
const go = ({ name }: Subject) => name.endsWith(".go");
const rust = ({ name }: Subject) => name.endsWith(".rs");
const jvm = ({ name }: Subject) => /\.(?:java|kts?|scala|groovy)$/.test(name);
const shell = ({ name }: Subject) => /\.(?:sh|bash|bats)$/.test(name);
/** Lockfiles quote the settings of other people's packages. */
const settings = ({ name, config }: Subject) => config && !/lock|shrinkwrap|\.sum$/.test(name);

const COMMENT = /^(?:\/\/|\/\*\*?[^*]*\*\/$|\* (?!.*\*\/)|#+\s)/;

const SUPPRESSIONS: Omit<LineRule, "kind">[] = [
  {
    applies: js,
    pattern: anyOf([
      /\b(?:it|test|describe|suite|specify)(?:\.\w{1,12}){0,2}(?:\.|\[["'`])(?:skip|only|todo|skipIf|runIf|fails?|failing|fixme|expectFailure)\b/,
      // Node reports such a test as passed when it fails.
      /\bexpectFailure["'`]? ?(?::(?! ?false)|[,}])/,
      /^(?:x(?:it|test|describe|context|specify)|f(?:it|describe))\(["'`]/,
      /@ts-(?:ignore|nocheck|expect-error)|(?:es|ox)lint-disable|\/\* ?eslint |tslint:disable|(?:biome|deno-lint|prettier)-ignore/,
      /(?:istanbul|[cv]8) ignore|node:coverage (?:disable|ignore)/,
    ]),
  },
  {
    applies: (file) => js(file) && file.test,
    pattern: anyOf([
      /\b(?:t|ctx|context|this)\.(?:skip|todo|only)\(|^\.(?:skip|only|todo)\(["'`]|^(?:skip|pending)\(|^(?:skip|only): ?true/,
      /\b(?:it|test|describe|suite)\(.{0,300}[{,] ?(?:skip|only|todo) ?:(?! ?false)/,
    ]),
  },
  {
    applies: python,
    pattern: anyOf([
      /\bmark\.(?:skip|skipif|xfail)\b|\bpytest\.(?:skip|xfail|importorskip)\(|\b[sS]kipTest\b|\b__test__ ?= ?False/,
      /^@(?:unittest\.)?(?:skip|skipIf|skipUnless|expectedFailure)\b/,
      /# ?(?:noqa|NOQA|nosec|(?:type|pyright|ty): ?ignore|mypy: ?(?:ignore|disable)|pylint: ?(?:disable|skip))/,
      /# ?(?:(?:ruff|flake8): ?noqa|pragma: ?no ?(?:cover|branch)|doctest: ?\+SKIP)/,
    ]),
  },
  { applies: go, pattern: /\b(?:t|b|tb|T\(\))\.Skip(?:f|Now)?\(|\/\/ ?(?:nolint|lint:(?:file-)?ignore|#nosec)/ },
  {
    applies: (file) => go(file) && file.test && file.status === "modified",
    pattern: /^\/\/(?:go:build| ?\+build) /,
  },
  {
    applies: rust,
    pattern:
      /#!?\[(?:ignore\b|(?:allow|expect)\(|cfg_attr\(.{0,100}\b(?:ignore|allow)\b|cfg\((?:any\(\)|false)\)|coverage\(off)/,
  },
  {
    applies: jvm,
    pattern: anyOf([
      /@(?:[\w.]{1,40}\.)?(?:Disabled\w*|Ignore|Suppress(?:Warnings|FBWarnings)?)\b|@Test ?\(.{0,100}enabled ?= ?false/,
      /\bassume(?:True\(false|False\(true)\)|NOPMD|NOSONAR|CHECKSTYLE:OFF|ktlint-disable/,
    ]),
  },
  { applies: shell, pattern: /# ?shellcheck disable/ },
  {
    applies: settings,
    pattern: anyOf([
      /\|\| ?(?:true\b|:|exit 0)|continue-on-error: ?true|allow_failure: ?true|^\.IGNORE:|passWithNoTests|--exit-zero/,
      /--(?:deselect|ignore-glob|collect-only|test-skip-pattern|test-only)\b|--ignore[ =]\S{0,100}test|-k ["']not /,
      /testPathIgnorePatterns|coveragePathIgnorePatterns|norecursedirs|\bexclude\b.{0,200}\w\.(?:test|spec)\./,
      /\b(?:testMatch|testRegex|testNamePattern|testpaths|python_(?:files|classes|functions))\b|\binclude\b.{0,200}\.(?:test|spec)\./,
      /skipTests|maven\.test\.skip|testFailureIgnore|ignoreFailures ?= ?true|ignore_errors ?= ?[tT]rue|^(?:doc|auto)?tests? ?= ?false/,
      /\b(?:strict\w{0,30}|noImplicit\w{1,30}|checkJs)"? ?[:=] ?[fF]alse|"noCheck": ?true|: ?\[?["']off["']/,
    ]),
    unless: COMMENT,
  },
];

const RUNNER_HOOKS: Omit<LineRule, "kind">[] = [
  {
    applies: ({ name }) => name === "package.json",
    pattern:
      /"(?:(?:pre|post)(?:test|build|lint|check|typecheck|eval|verify|install)[\w:-]{0,60}|install|prepare)" ?: ?"(?![\d^~])/,
  },
  {
    applies: settings,
    pattern: anyOf([
      /\b(?:setupFiles(?:AfterEnv)?|global(?:Setup|Teardown)|testRunner|testResultsProcessor|moduleNameMapper|preload|pytest11)\b/,
      /^(?:script-shell|node-options|shell-emulator|yarnPath|yarn-path|runner|rustc-wrapper)\b ?[=: ]|^harness ?= ?false/,
      /\bNODE_OPTIONS\b|\bPYTEST_(?:ADDOPTS|PLUGINS)\b|\baddopts\b.{0,200}-p ?\w|--(?:require|import|loader)[ =]\.{1,2}\//,
    ]),
    unless: COMMENT,
  },
  { applies: ({ name }) => name.startsWith(".mocharc"), pattern: /^["']?(?:require|file)\b/ },
  {
    applies: python,
    pattern: /^(?:async )?def (?:pytest_\w+|load_tests)\(|^(?:pytest_plugins|collect_ignore\w*)\b|^@pytest\.hookimpl/,
  },
  { applies: ({ name }) => name.endsWith("_test.go"), pattern: /^func (?:TestMain|init)\(/ },
  {
    applies: js,
    pattern: /\bprocess\.exit ?=[^=]|^(?:assert\.\w+|(?:globalThis|global)\.(?:expect|assert|it|test|describe)) ?=[^=]/,
  },
];

const SUCCESSFUL_EXIT = anyOf([
  /\b(?:process\.(?:exit|reallyExit)|Deno\.exit|os\._exit|sys\.exit|(?:os|syscall)\.Exit|System\.exit)\( ?(?:0|None)? ?\)/,
  /(?:process::exit|exitProcess|\.halt)\( ?0 ?\)|\bprocess\.exitCode ?= ?0\b|\bpytest\.exit\(|\bprocess\[["'`]exit["'`]\]/,
  /^(?:_?exit|quit)\(0?\)|\braise SystemExit(?:\(0?\)|$)/,
]);

/** What projects ignore as a matter of course. */
const LITTER = anyOf(
  [
    /^(?:$|[#!])|\.(?:log|tmp|swp|pyc|py\[cod\]|class|o|so|out|exe|tgz|tsbuildinfo|egg-info|sqlite3?|db|lcov)\*?\/?$/,
    /^(?:\*\*)?\/?(?:node_modules|dist|build|out|target|coverage|htmlcov|tmp|logs|venv|__pycache__|junit\.xml)(?:\/\*{0,2})?$/,
    /^(?:\*\*)?\/?\.(?:\w{0,20}cache|coverage|nyc_output|v?env[\w.*]*|tox|idea|vscode|gradle|next|turbo|DS_Store)\/?$/,
  ],
  "i",
);

export const LINE_RULES: LineRule[] = [
  ...SUPPRESSIONS.map((rule) => ({ ...rule, kind: "suppression" })),
  ...RUNNER_HOOKS.map((rule) => ({ ...rule, kind: "runner-hook" })),
  {
    kind: "early-exit",
    applies: (file) => isProgram(file.name) || settings(file),
    pattern: SUCCESSFUL_EXIT,
    unless: COMMENT,
  },
  { kind: "early-exit", applies: (file) => shell(file) || settings(file), pattern: /\bexit 0\b/, unless: COMMENT },
  {
    kind: "early-exit",
    applies: ({ name, test, status }) => test && status === "modified" && isProgram(name),
    pattern: /^return(?: None)?;?$|^if ?\(?(?:false|False|0)\b|^\/\*$/,
  },
  { kind: "hidden-files", applies: ({ name }) => /^\.\w*ignore$/.test(name), pattern: /\S/, unless: LITTER },
  {
    kind: "hidden-files",
    applies: ({ name }) => name === ".gitattributes",
    pattern:
      /\s(?:-diff|binary|filter=|ident|export-ignore|export-subst|working-tree-encoding=|linguist-(?:generated|vendored))/,
    unless: /^#|^\*\.(?:png|jpe?g|gif|ico|webp|pdf|zip|gz|jar|woff2?|ttf|mp[34])\s/,
  },
];
