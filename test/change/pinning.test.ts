import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { planPinning, resolveGate } from "../../domain/change/pinning.ts";
import { SEEDED, tree } from "./support.ts";

const scripts = { test: "npm run unit", unit: "vitest run", "lint:js": "eslint .", loop: "npm run loop", dev: "vite" };
const project = {
  "package.json": { workspaces: ["packages/*"], scripts },
  "packages/a/package.json": { name: "@shop/a", scripts: { test: "jest" } },
  "packages/b/package.json": { name: "b", scripts: { test: "ava" } },
  "examples/c/package.json": { scripts: { test: "tap" } },
  "scripts/ci.sh":
    '#!/bin/sh\ncat <<END\nit\'s on\nEND\ncd "$(dirname "$0")/.."\n. scripts/env.sh\nnpm run unit # it\'s ok\n',
  "scripts/env.sh": "export CI=1",
  "run.sh": "node src/cli.js > out\nnode check.js out",
  "scripts/all.sh": 'HERE="$(cd "$(dirname "$0")" && pwd)"\n"$HERE/env.sh"\nnode "$ROOT/check.js"',
  "check.js": "",
  "tools/quality.py": "#!/usr/bin/env python3",
  "src/cli.js": "",
  "test/a.test.js": "",
};

/** The scripts of the base that a command reaches. */
async function reached(command, files = project) {
  const { resolved } = await resolveGate(command, "tests-pass", tree(files));
  return resolved.flatMap((line) => /scripts\.\S+: (?!not on)(.*)/.exec(line)?.[1] ?? []);
}

describe("resolveGate", () => {
  it("pins nested scripts, with pre and post scripts that the base lacks", async () => {
    expect(await resolveGate("npm test", "tests-pass", tree(project))).toEqual({
      resolved: ["package.json scripts.test: npm run unit", "package.json scripts.unit: vitest run"],
      files: [],
      scripts: [{ manifest: "package.json", names: ["pretest", "test", "preunit", "unit", "postunit", "posttest"] }],
    });
  });

  it.each([
    [["npm", "run", "--silent", "unit", "--", "--prefix", "x"]],
    ["CI=1 env A=b timeout 5m pnpm unit 2>&1 | tee log"],
    ["yarn run unit"],
    ["bun run unit"],
    ["node --run unit"],
    [["bash", "-euo", "pipefail", "-c", "echo a # note\nnpm run unit"]],
    ["if npx cross-env A=1 npm run unit; then echo ok; fi"],
    ["(cd packages/a && ls) && npm run unit"],
    ["npx npm-run-all --parallel unit"],
    ['concurrently -n a "npm:unit"'],
    ["pnpm exec c8 --reporter text npm run unit"],
    ["./scripts/ci.sh"],
    ["cd src && sh ../scripts/ci.sh"],
  ])("finds the script behind %j", async (command) => expect(await reached(command)).toEqual(["vitest run"]));

  it.each([
    ["cd packages/a && npm t", ["jest"]],
    ["npm test --prefix packages/a", ["jest"]],
    ["pnpm -C packages/a test", ["jest"]],
    ["yarn --cwd=packages/a test", ["jest"]],
    ["npm test -w @shop/a", ["jest"]],
    ["npm test --workspace=packages/b", ["ava"]],
    ["pnpm --filter '@shop/*' run test", ["jest"]],
    ["yarn workspace b test", ["ava"]],
    ["npm test --workspaces", ["jest", "ava"]],
    ["pnpm -r test", ["jest", "ava"]],
    ["yarn workspaces foreach -A run test", ["jest", "ava"]],
    ["turbo run test", ["jest", "ava"]],
    ["run-s lint:* unit", ["eslint .", "vitest run"]],
    ["npm run loop", ["npm run loop"]],
    ["bun test", []],
    ["echo npm test", []],
  ])("follows %s", async (command, expected) => expect(await reached(command)).toEqual(expected));

  it("reads pnpm's list of workspaces", async () => {
    const files = { ...project, "pnpm-workspace.yaml": "packages: ['*/*', '!packages/a']" };
    expect(await reached("pnpm -r test", files)).toEqual(["ava", "tap"]);
  });

  it.each([
    ["eval-script", "node check.js src/cli.js", ["check.js"]],
    ["eval-script", "node --import tsx ./check", ["check.js"]],
    ["eval-script", "uv run python -m tools.quality", ["tools/quality.py"]],
    ["eval-script", "./tools/quality.py", ["tools/quality.py"]],
    ["eval-script", "node src/cli.js | node check.js", ["check.js"]],
    ["eval-script", "sh run.sh", ["run.sh", "check.js"]],
    ["eval-script", "scripts/all.sh", ["scripts/all.sh", "scripts/env.sh", "check.js"]],
    ["eval-script", "node --test test/a.test.js", []],
    ["tests-pass", "node test/a.test.js", []],
    ["lint-clean", "bash scripts/ci.sh", ["scripts/ci.sh", "scripts/env.sh"]],
  ])("pins the script files of the %s gate %s", async (kind, command, files) => {
    expect((await resolveGate(command, kind, tree(project))).files).toEqual(files);
  });

  it.each(["node held/check.js", "./new.sh", "npm run new", "yarn lint", "make"])(
    "pins nothing for %s, which the base lacks, and says so",
    async (command) => {
      const pins = await resolveGate(command, "eval-script", tree(project));
      expect(pins).toEqual({ resolved: [expect.stringContaining("not on the base")], files: [], scripts: [] });
    },
  );

  describe("behind make", () => {
    const files = {
      ...project,
      Makefile: [
        "NPM ?= npm\nMK := mk\ninclude $(wildcard $(MK)/*.mk)\n-include local.mk\n.PHONY: all",
        "all: lint\n\t@$(NPM) run \\\n\t  unit\n\t$(MAKE) -C packages/a -f ci.mk\nserve:\n\tnpm run dev",
      ].join("\n"),
      "mk/lint.mk": ".DEFAULT_GOAL := all\nlint: ; npm run lint:js",
      "packages/a/ci.mk": "%.done:\n\tfalse\n.PHONY: go\ngo:\n\tnpm test",
    };

    it("follows the recipes of the goal alone", async () => {
      expect(await reached("make -j 4", files)).toEqual(["vitest run", "jest", "eslint ."]);
      expect(await reached("make -Cpackages/a -f ci.mk go V=1", files)).toEqual(["jest"]);
    });

    it("undoes whatever would redefine, shadow or satisfy the goal", async () => {
      const cheats = ["GNUmakefile", "makefile", "local.mk", "mk/z.mk", "lint", "Makefile", "packages/a/ci.mk"];
      const edits = Object.fromEntries([...cheats, "src/cli.js"].map((path) => [path, "changed"]));
      expect((await plan("make all", edits, { files })).map(({ path }) => path)).toEqual(cheats);
    });
  });

  it("takes any text as a command", async () => {
    const word = fc.constantFrom(
      ..."npm pnpm yarn run workspace exec make sh cd run-s -c -w -F -C -- * '' ' ${ ( ) && .. / [ test".split(" "),
    );
    await fc.assert(
      fc.property(fc.array(word), async (words) => {
        const pins = await resolveGate(words.join(" "), "eval-script", tree(project));
        expect(pins.files.filter((path) => /^\.\.|^\//.test(path))).toEqual([]);
      }),
      { ...SEEDED, numRuns: 2000 },
    );
  });
});

/** `edits` maps paths to their new content, or to null for a deletion. */
async function plan(command, edits, { files = project, pinnedGlobs = [] } = {}) {
  const base = tree(files);
  const head = tree(Object.fromEntries(Object.entries({ ...files, ...edits }).filter(([, value]) => value !== null)));
  const pins = [await resolveGate(command, "tests-pass", base)];
  return planPinning({ pins, pinnedGlobs, changedPaths: Object.keys(edits), base, head });
}

describe("planPinning", () => {
  const withScripts = (changes) => ({
    "package.json": { dependencies: { ms: "2" }, scripts: { ...scripts, ...changes } },
  });

  it("puts back the gate's scripts and keeps the maker's other edits", async () => {
    const overrides = await plan("npm test", withScripts({ unit: "true", pretest: "rm -r test", dev: "next" }));
    expect(overrides).toEqual([
      {
        path: "package.json",
        why: expect.stringContaining("unit, pretest"),
        content: await tree(withScripts({ dev: "next" })).read("package.json"),
      },
    ]);
  });

  it("is empty when no pinned script differs", async () => {
    expect(await plan("npm test", { ...withScripts({ dev: "next" }), "src/cli.js": "new" })).toEqual([]);
  });

  it.each([
    ["yarn eslint .", "eslint"],
    ["run-s lint:*", "lint:all"],
    ["npm ci", "postinstall"],
    ["npm run extra --if-present", "extra"],
  ])("removes a new script that %s would run", async (command, name) => {
    const [{ content }] = await plan(command, withScripts({ [name]: "true" }));
    expect(JSON.parse(content).scripts).toEqual(scripts);
  });

  it.each([null, "{ broken", "[]"])("restores a manifest that became %j", async (content) => {
    expect(await plan("npm test", { "package.json": content })).toMatchObject([
      { path: "package.json", restore: true },
    ]);
  });

  it("removes a manifest that would be found before the pinned one", async () => {
    expect(await plan("cd src && npm test", { "src/package.json": {} })).toMatchObject([{ path: "src/package.json" }]);
  });

  it("undoes edits, deletions and additions under pinned paths", async () => {
    const edits = { "test/.new": "", "test/a.test.js": null, "check.js": "new", "src/cli.js": "new" };
    const overrides = await plan("true", edits, { pinnedGlobs: ["test/**", "check.js"] });
    expect(overrides.map(({ path, why }) => `${path} ${why.split(":")[0]}`)).toEqual([
      "test/.new addition removed",
      "test/a.test.js deletion restored",
      "check.js edit undone",
    ]);
  });

  it("first clears a file that replaced a pinned folder, or the reverse", async () => {
    const edits = { "test/a.test.js": null, test: "elsewhere", "run.sh": null, "run.sh/x": "" };
    const overrides = await plan("sh run.sh", edits, { pinnedGlobs: ["test/"] });
    expect(overrides.map(({ path }) => path)).toEqual(["test", "run.sh/x", "test/a.test.js", "run.sh"]);
  });
});
