// Builds dist/. `node scripts/build.js NAME...` builds only the named parts.
import { chmodSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import packageJson from "../package.json" with { type: "json" };

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const common = { bundle: true, platform: "node", target: "node20", logLevel: "warning" };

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
];

// Bundled CommonJS still asks for Node's own modules with `require`.
const REQUIRE =
  'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);';

// zod's entry point names its messages in every language, and only English is ever used.
const englishOnly = {
  name: "english-only",
  setup: (builder) =>
    builder.onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({
      contents: 'export { default as en } from "./en.js";',
    })),
};

// Temporal's client builds every message type when it loads. A third are those of its workers and of its cloud's API.
const clientMessagesOnly = {
  name: "client-messages-only",
  setup: (builder) =>
    builder.onLoad({ filter: /@temporalio.proto.protos.json-module\.js$/ }, ({ path }) => {
      const { coresdk: _workers, ...types } = createRequire(path)(path).toJSON().nested;
      delete types.temporal.nested.api.nested.cloud;
      const json = JSON.stringify(JSON.stringify(types));
      return { contents: `module.exports = new (require("protobufjs/light").Root)().addJSON(JSON.parse(${json}));` };
    }),
};

function bundle(entryPoints, inline) {
  const external = Object.keys(packageJson.dependencies).filter((name) => !inline.includes(name));
  return build({
    ...common,
    entryPoints,
    external,
    format: "esm",
    splitting: true,
    banner: { js: REQUIRE },
    // Libraries tell their errors apart by class name, as proxy-chain does.
    keepNames: true,
    plugins: [englishOnly, clientMessagesOnly],
    outdir: "dist",
  });
}

const parts = {
  async programs() {
    const temporalClient = ["@temporalio/client", "@temporalio/common", "@temporalio/envconfig"];
    await Promise.all([
      bundle({ index: "client/index.ts", cli: "client/cli/main.ts" }, [...INLINE, ...temporalClient]),
      // The worker's SDK finds its threads and its native bridge by path, so it stays as installed.
      bundle({ worker: "workers/main.ts", check: "workers/check.ts", supervisor: "workers/supervisor.ts" }, INLINE),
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

  // Only the declarations that the SDK's own declarations reach. `tsc` would write one for every file that it reads.
  async types() {
    const { default: ts } = await import("typescript");
    const { options, fileNames } = ts.getParsedCommandLineOfConfigFile("tsconfig.types.json", {}, ts.sys);
    const program = ts.createProgram(fileNames, options);
    const reached = new Set(fileNames.map((file) => resolve(file)));
    for (const file of reached) {
      const { diagnostics } = program.emit(program.getSourceFile(file), (path, text) => {
        ts.sys.writeFile(path, text);
        for (const { fileName } of ts.preProcessFile(text).importedFiles)
          if (fileName.startsWith(".")) reached.add(resolve(file, "..", fileName));
      });
      if (diagnostics.length > 0) throw new Error(ts.formatDiagnostics(diagnostics, ts.createCompilerHost(options)));
    }
  },
};

const named = process.argv.slice(2);
if (named.length === 0) rmSync("dist", { recursive: true, force: true });
for (const name of named.length > 0 ? named : Object.keys(parts)) await parts[name]();
