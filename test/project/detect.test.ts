import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { parseLoop } from "../../domain/loop-file/parse.ts";
import { detect } from "../../domain/project/detect.ts";
import { READ_FILES } from "../../domain/project/project.ts";

const recipes = (files) => detect({ paths: new Set(Object.keys(files)), texts: files });
const node = (manifest, files = {}) => recipes({ "package.json": JSON.stringify(manifest), ...files })[0];
const python = (toml, files = {}) => recipes({ "pyproject.toml": toml, "tests/test_a.py": "", ...files })[0];

describe("Node", () => {
  it.for([
    [{}, {}, "npm install --no-package-lock"],
    [{}, { "package-lock.json": "" }, "npm ci"],
    [{}, { "pnpm-lock.yaml": "lockfileVersion: '6.0'" }, "pnpm@8 && pnpm install --frozen-lockfile"],
    [
      { packageManager: "pnpm@9.1.0+sha512.ab" },
      { "package-lock.json": "" },
      "pnpm@9.1.0 && pnpm install --no-lockfile",
    ],
    [{}, { "yarn.lock": "" }, "yarn@1 && yarn install --frozen-lockfile"],
    [{ packageManager: "yarn@4.5.0" }, { "yarn.lock": "" }, "@yarnpkg/cli-dist@4.5.0"],
  ])("installs %j with %j", ([manifest, files, install]) => {
    expect(node(manifest, files).devbox.install).toContain(install);
  });

  it.for([
    [">=18", 22],
    [">=24.11.0", 24],
    ["^18.19 || ^20.11", 20],
    [">=18 <21", 18],
    ["20 || 22 || 24", 22],
    ["*", 22],
  ])("takes an image within %s", ([range, major]) => {
    expect(node({ engines: { node: range } }).devbox.image).toBe(`node:${major}`);
    expect(node({ engines: { node: range } }, { ".nvmrc": "v16.20.2\n" }).devbox.image).toBe("node:16");
  });

  it("builds in setup, and leaves git hooks out of it", () => {
    const { devbox } = node({ scripts: { postinstall: "prisma generate", prepare: "husky", build: "tsc" } });
    expect(devbox.setup).toBe("npm run postinstall && npm run build");
  });

  it.for([
    ["tsc && vitest run", "junit.xml"],
    ["node --test test/", "junit.xml"],
    ["vitest run && eslint .", undefined],
    ["vitest run --reporter=dot", undefined],
    ["node --test | tee log", undefined],
    ["jest", undefined],
  ])("knows the report of %s: %s", ([test, report]) => {
    expect(node({ scripts: { test } }).gates.map((gate) => gate.report)).toEqual([report]);
  });

  it("takes npm's placeholder for no test, and names a broken manifest", () => {
    expect(node({ scripts: { test: 'echo "Error: no test specified" && exit 1' } }).gates).toEqual([]);
    expect(() => recipes({ "package.json": "{" })).toThrow(/package\.json is not JSON/);
  });
});

describe("Python", () => {
  const toml =
    '[project]\r\nname = "a"\r\n[project.optional-dependencies]\r\ntest = ["pytest"]\r\ndocs = []\r\n[tool.ruff]\r\n';

  it.for([
    [{ "requirements-dev.txt": "" }, "-r requirements-dev.txt -e '.[test]' pytest ruff", "--no-deps -e ."],
    [{ "uv.lock": "" }, "--no-install-workspace --extra test", "uv sync --frozen --inexact --extra test"],
    [{ "poetry.lock": "" }, "poetry install --no-root --extras test", "poetry install --only-root"],
  ])("with %j installs the project itself in setup", ([files, install, setup]) => {
    const { devbox, gates } = python(toml, files);
    expect(devbox).toMatchObject({ install: expect.stringContaining(install), setup: expect.stringContaining(setup) });
    expect(gates).toMatchObject([{ kind: "lint-clean" }, { report: "junit.xml" }]);
  });

  it.for([
    [">=3.9", 12],
    [">=3.13", 13],
    [">=3.8,<3.11", 10],
    ["==3.11.*", 11],
  ])("takes an image within %s", ([range, minor]) => {
    expect(python(`requires-python = "${range}"`).devbox.image).toBe(`python:3.${minor}`);
  });
});

it("knows Go and Rust, and puts the project with tests first", () => {
  const found = recipes({ "package.json": "{}", "go.mod": "module a\n\ngo 1.25.1\n", "Cargo.toml": "" });
  expect(found.map(({ devbox }) => devbox.image)).toEqual(["rust:1", "golang:1.25", "node:22"]);
  expect(recipes({ "package.json": "{}", "setup.py": "", "a_test.py": "" })[0].title).toBe("Python with pip");
  expect(recipes({ "README.md": "" })).toEqual([]);
});

it("gives a valid loop whatever the files hold", async () => {
  const names = [...READ_FILES, "Cargo.toml", "uv.lock", "poetry.lock", "yarn.lock", "test_a.py"];
  const manifest = fc.dictionary(fc.constantFrom("scripts", "engines", "packageManager"), fc.jsonValue());
  await fc.assert(
    fc.property(fc.dictionary(fc.constantFrom(...names), fc.string()), manifest, (files, json) => {
      for (const { devbox, gates } of recipes({ ...files, "package.json": JSON.stringify(json) }))
        parseLoop({ goal: "A goal.", devbox, gates });
    }),
    { seed: 5 },
  );
});
