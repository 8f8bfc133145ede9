// Builds dist/. `node scripts/build.js NAME...` builds only the named parts.
import { chmodSync, globSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { execa } from "execa";
import packageJson from "../package.json" with { type: "json" };
import { trim } from "./trim.js";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const common = { bundle: true, platform: "node", target: "node26", logLevel: "warning" };

/** Loading these file by file would be most of a short command's time, so they are bundled in. */
const INLINE = [
  "commander",
  "kysely",
  "yaml",
  "zod",
  "picomatch",
  "fastest-levenshtein",
  "parse-duration",
  "simple-git",
  "execa",
  "croner",
  "eventsource-parser",
  "fast-xml-parser",
  "shell-quote",
  "proper-lockfile",
  "proxy-chain",
  "ipaddr.js",
  "dockerode",
];

// Bundled CommonJS still asks for Node's own modules with `require`.
const REQUIRE =
  'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);';

function bundle(entryPoints, inline, options) {
  const external = Object.keys(packageJson.dependencies).filter((name) => !inline.includes(name));
  return build({
    ...common,
    entryPoints,
    external,
    format: "esm",
    splitting: true,
    banner: { js: REQUIRE },
    plugins: [trim],
    outdir: "dist",
    ...options,
  });
}

const parts = {
  async programs() {
    const temporalClient = ["@temporalio/client", "@temporalio/common", "@temporalio/envconfig"];
    await Promise.all([
      bundle({ index: "client/index.ts", cli: "client/cli/main.ts" }, [...INLINE, ...temporalClient]),
      // The worker's SDK finds its threads and its native bridge by path, so it stays as installed.
      bundle({ worker: "workers/main.ts", check: "workers/check.ts", supervisor: "workers/supervisor.ts" }, INLINE, {
        // proxy-chain tells its errors apart by class name.
        keepNames: true,
      }),
    ]);
    chmodSync("dist/cli.js", 0o755);
  },

  // One self-contained script, small enough for `node -e`, for whatever Node the image has.
  async helper() {
    await build({
      ...common,
      entryPoints: ["infra/helper/main.ts"],
      target: "node18",
      minify: true,
      outfile: "dist/helper.cjs",
    });
  },

  // Bundling when a worker starts would cost a second each time.
  async workflows() {
    const { bundleWorkflowCode, DefaultLogger } = await import("@temporalio/worker");
    const { code } = await bundleWorkflowCode({
      workflowsPath: fileURLToPath(new URL("../workflows/index.ts", import.meta.url)),
      // Otherwise the SDK's own modules are run again for every iteration's workflow.
      preloadModules: ["@temporalio/common", "@temporalio/workflow"],
      // Stack traces need only the positions, and a worker holds several copies of the map.
      webpackConfigHook: (config) => ({ ...config, devtool: "inline-nosources-source-map" }),
      logger: new DefaultLogger("WARN"),
    });
    writeFileSync("dist/workflows.bundle.js", code);
  },

  // The page is served as it is, so its libraries and fonts are in it, and their licences beside it.
  async ui() {
    await build({
      entryPoints: ["index.html", "icon.svg", "main.tsx", "style.css"].map((name) => `client/ui/page/${name}`),
      bundle: true,
      minify: true,
      format: "esm",
      target: "es2023",
      loader: { ".html": "copy", ".svg": "copy", ".woff2": "file" },
      logLevel: "warning",
      outdir: "dist/ui",
    });
    const bundled = ["preact", "uplot", "@fontsource-variable/inter", "@fontsource-variable/jetbrains-mono"];
    const licences = bundled.map((name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`)}`);
    writeFileSync("dist/ui/licences.txt", licences.join("\n\n"));
  },

  async schema() {
    const outfile = "dist/schema-maker.js";
    await build({
      ...common,
      entryPoints: ["domain/loop-file/json-schema.ts"],
      format: "esm",
      packages: "external",
      outfile,
    });
    const { loopJsonSchema, SCHEMA_FILE } = await import(`../${outfile}`);
    writeFileSync(`dist/${SCHEMA_FILE}`, `${JSON.stringify(loopJsonSchema(), null, 2)}\n`);
    rmSync(outfile);
  },

  // Only the declarations that the SDK's own declarations reach. `tsc` writes one for every file that it reads.
  async types() {
    const tsc = execa({ preferLocal: true, lines: true });
    await tsc`tsc -p tsconfig.types.json`;
    const { stdout } = await tsc`tsc --ignoreConfig --listFilesOnly --module nodenext dist/types/client/index.d.ts`;
    const reached = new Set(stdout);
    for (const file of globSync("dist/types/**/*.d.ts")) if (!reached.has(resolve(file))) rmSync(file);
  },
};

const named = process.argv.slice(2);
if (named.length === 0) rmSync("dist", { recursive: true, force: true });
for (const name of named.length > 0 ? named : Object.keys(parts)) await parts[name]();
