import { build } from "esbuild";
import { expect, it } from "vitest";

/** The packages that are loaded with a module, and not only once one of its functions asks for them. */
async function packagesOf(entry) {
  const options = { bundle: true, platform: "node", format: "esm", packages: "external", write: false };
  const { inputs } = (await build({ ...options, entryPoints: [entry], metafile: true })).metafile;
  const loaded = new Set([entry]);
  for (const file of loaded) {
    for (const { path, kind } of inputs[file]?.imports ?? []) if (kind !== "dynamic-import") loaded.add(path);
  }
  return [...loaded].filter((path) => !inputs[path] && !path.startsWith("node:"));
}

// One careless import adds a third to the time of `pawl list`.
it.for([
  ["client/cli/main.ts", ["commander"]],
  ["client/cli/loop-or-plan.ts", ["kysely"]],
  ["client/index.ts", ["kysely"]],
])("%s loads only %s", async ([entry, packages]) => {
  expect(await packagesOf(entry)).toEqual(packages);
});
