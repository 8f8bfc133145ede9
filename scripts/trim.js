// Leaves out of the bundles what a library would load at every start, and Pawl never uses.
import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";

/** What stands in for a file, by its path in node_modules. */
const REPLACEMENTS = {
  // Messages in every language.
  "zod/v4/locales/index.js": () => 'export { default as en } from "./en.js";',
  // For a gRPC server's diagnostics.
  "@grpc/proto-loader/build/src/index.js": () => "",
  // For building images.
  "dockerode/lib/session.js": () => "",
  "dockerode/lib/buildkit.js": () => "",
  // Pawl runs `ssh` itself.
  "docker-modem/lib/ssh.js": () => "",
  "@temporalio/proto/protos/json-module.js": usedMessages,
};

export const trim = {
  name: "trim",
  setup(builder) {
    for (const [file, replacement] of Object.entries(REPLACEMENTS)) {
      const filter = new RegExp(`/node_modules/${file}$`);
      builder.onLoad({ filter }, ({ path }) => ({ contents: replacement(path) }));
    }
  },
};

/** Every word of the code that runs beside Temporal's client, in lower case. */
function wordsOfClient() {
  const folders = ["client", "infra", "node_modules/@temporalio/client/lib", "node_modules/@temporalio/common/lib"];
  const files = folders.flatMap((folder) =>
    readdirSync(folder, { recursive: true }).map((name) => `${folder}/${name}`),
  );
  const sources = files.filter((file) => /(?<!\.d)\.[jt]s$/.test(file)).map((file) => readFileSync(file, "utf8"));
  return new Set(sources.join().toLowerCase().match(/\w+/g));
}

/** Temporal's client builds every message type when it loads. This keeps those that the code names, and their parts. */
function usedMessages(path) {
  const words = wordsOfClient();
  const isNamed = (name) => words.has(name.toLowerCase());
  const require = createRequire(path);
  const root = require("protobufjs/light").Root.fromJSON(require(path).toJSON());
  const within = (space) => (space.nestedArray ?? []).flatMap((child) => [child, ...within(child)]);
  const all = [...within(root.lookup(".temporal")), ...within(root.lookup(".google")), ...within(root.lookup(".grpc"))];
  const cloud = ".temporal.api.cloud";

  const used = new Set(all.filter(({ name, fullName }) => isNamed(name) && !fullName.startsWith(cloud)));
  for (const each of used) {
    for (const method of [...(each.methodsArray ?? [])]) {
      if (isNamed(method.name)) used.add(method.resolvedRequestType).add(method.resolvedResponseType);
      else each.remove(method);
    }
    for (const { resolvedType } of each.fieldsArray ?? []) if (resolvedType) used.add(resolvedType);
    if (each.parent) used.add(each.parent);
  }
  for (const each of within(root).reverse()) if (!used.has(each) && !each.extend) each.parent?.remove(each);

  const json = JSON.stringify(JSON.stringify(root.toJSON().nested));
  return `module.exports = new (require("protobufjs/light").Root)().addJSON(JSON.parse(${json}));`;
}
