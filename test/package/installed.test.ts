import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { git, installation, writeFiles } from "../support/pawl.ts";

const site = installation({ up: false });
const source = join(site.dir, "source");
const npm = (cwd, ...args) => execa("npm", [...args, "--prefer-offline", "--no-audit", "--no-fund"], { cwd });

// Makes the import fail if it reaches a worker, a bundler or Docker, as a package or inside one of Pawl's own files.
const LOAD_GUARD = `
import { readFileSync } from "node:fs";
export function load(url, context, next) {
  const heavy = /node_modules\\/(@temporalio\\/(worker|workflow|core-bridge)|dockerode|webpack|@swc)\\b/;
  const own = url.includes("pawl-loops/dist/") ? readFileSync(new URL(url), "utf8") : "";
  if (heavy.test(url) || heavy.test(own) || own.includes("// activities/")) throw new Error("Loaded " + url);
  return next(url, context);
}`;

beforeAll(() => {
  const files = git(".", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0");
  for (const file of files.filter((path) => existsSync(path))) cpSync(file, join(source, file));
  git(source, "init", "-q", "-b", "main");
  git(source, "add", "-A");
  git(source, "commit", "-qm", "The package");
});

// npm builds and packs a git URL before it installs it, so this covers a tarball too, given that both hold the same.
describe("the package, installed from a git URL", () => {
  const app = join(site.dir, "app");
  const installed = join(app, "node_modules/pawl-loops");
  const run = (program, ...args) => {
    const own = { PAWL_HOME: join(app, "home"), TMPDIR: app, DOCKER_HOST: `unix://${app}/none.sock` };
    return execa(program, args, { cwd: app, env: { ...site.env, ...own }, extendEnv: false, stdin: "ignore" });
  };
  const pawl = (...args) => run(join(app, "node_modules/.bin/pawl"), ...args);

  beforeAll(async () => {
    mkdirSync(app);
    writeFiles(app, { "package.json": '{ "type": "module" }', "guard.js": LOAD_GUARD });
    await npm(app, "install", "--engine-strict", `git+file://${source}`, "@types/node@26");
  });
  afterAll(() => pawl("down"));

  it("holds the files that `npm pack` gives", async () => {
    const [{ files }] = JSON.parse((await npm(".", "pack", "--dry-run", "--ignore-scripts", "--json")).stdout);
    const found = readdirSync(installed, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => relative(installed, join(parentPath, name)));
    // A bundle's name holds a hash that depends on where it was built.
    const named = (paths) => paths.map((path) => path.replace(/-[A-Z0-9]{8}\./, ".")).sort();
    expect(named(found.filter((path) => !path.startsWith("node_modules/")))).toEqual(
      named(files.map(({ path }) => path)),
    );
  });

  it("runs the demo, and ships the schema", async () => {
    expect(JSON.parse((await pawl("demo", "--json")).stdout).stopReason).toBe("verified");
    expect(JSON.parse(readFileSync(join(installed, "dist/loop.schema.json"), "utf8")).properties.goal).toBeDefined();
  });

  it("compiles the SDK example strictly, and runs it with no worker, bundler or Docker code loaded", async () => {
    cpSync(join(installed, "examples/sdk.ts"), join(app, "sdk.ts"));
    const strict = ["--strict", "--module", "nodenext", "--target", "es2022", "--types", "node"];
    await run(resolve("node_modules/.bin/tsc"), ...strict, "sdk.ts");
    const guarded =
      'data:text/javascript,import m from "node:module"; m.register("file://" + process.cwd() + "/guard.js")';
    const { stdout } = await run(process.execPath, "--import", guarded, "sdk.js");
    expect(stdout).toMatch(
      /^1: tests-pass failed\nstopped: budget_exhausted\n2: tests-pass passed\nstopped: verified\n[\s\S]*\+hello\n[\s\S]*refused: /,
    );
  });
});
