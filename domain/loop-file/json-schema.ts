import * as z from "zod";
import { isFields } from "../json.ts";
import { loopSchema } from "./parse.ts";

export const SCHEMA_FILE = "loop.schema.json";

/** Where a CDN serves that file of the published package. */
export function schemaUrl({ name, version }: { name: string; version: string }): string {
  return `https://cdn.jsdelivr.net/npm/${name}@${version}/dist/${SCHEMA_FILE}`;
}

/** The loop file's keys and types, for editors. Pawl itself checks more, such as what a duration may say. */
export function loopJsonSchema(): object {
  const schema = z.toJSONSchema(loopSchema, { io: "input", target: "draft-7" });
  return { title: "Pawl loop file", ...JSON.parse(JSON.stringify(schema), withShortForms) };
}

/** zod cannot describe what a preprocessor accepts: a lone item for a list, and a name for an agent or the verifier gate. */
function withShortForms(_key: string, node: unknown): unknown {
  if (!isFields(node)) return node;
  if (node.type === "array") return { anyOf: [node, node.items] };
  const { engine, kind } = isFields(node.properties) ? node.properties : ({} as Record<string, unknown>);
  const name = engine ?? (isFields(kind) && kind.const === "verifier-approves" ? kind : null);
  return name ? { anyOf: [node, name] } : node;
}
