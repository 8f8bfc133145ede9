import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Ajv } from "ajv";
import addFormats from "ajv-formats";
import { execa } from "execa";
import { extract } from "tar";
import { shortHash } from "../../domain/hash.ts";
import { cacheDir } from "../../infra/paths.ts";

const VERSION = "24.0.0";
const DESCRIPTION = "package/generated/api.github.com.json";
const OPERATIONS = [
  "pulls/list",
  "pulls/get",
  "pulls/create",
  "pulls/update",
  "issues/add-labels",
  "pulls/request-reviewers",
  "issues/get",
  "issues/list-for-repo",
  "issues/list-comments",
  "issues/create-comment",
  "issues/update-comment",
  "users/get-authenticated",
];

/** The operations that Pawl calls, from GitHub's OpenAPI description, with every reference resolved. */
async function loadOperations() {
  const dir = join(cacheDir(process.env), "github-openapi");
  const file = join(dir, `${VERSION}-${shortHash(OPERATIONS)}.json`);
  if (!existsSync(file)) {
    await mkdir(dir, { recursive: true });
    const scratch = await mkdtemp(join(dir, "fetch-"));
    try {
      const { stdout } = await execa("npm", ["pack", "--silent", `@octokit/openapi@${VERSION}`], { cwd: scratch });
      await extract({ file: join(scratch, stdout.trim()), cwd: scratch }, [DESCRIPTION]);
      const description = JSON.parse(await readFile(join(scratch, DESCRIPTION), "utf8"));
      await writeFile(join(scratch, "reduced.json"), JSON.stringify(reduce(description)));
      await rename(join(scratch, "reduced.json"), file);
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }
  return JSON.parse(await readFile(file, "utf8"));
}

function reduce(description) {
  const resolve = (node) => {
    if (Array.isArray(node)) return node.map(resolve);
    if (node === null || typeof node !== "object") return node;
    if (node.$ref)
      return resolve(
        node.$ref
          .split("/")
          .slice(1)
          .reduce((at, key) => at[key], description),
      );
    const { examples: _, ...rest } = node;
    const schema = Object.fromEntries(Object.entries(rest).map(([key, value]) => [key, resolve(value)]));
    // OpenAPI 3.0 allows `nullable` without a type, and ajv does not.
    const { nullable, ...inner } = schema;
    return nullable === true ? { anyOf: [{ type: "null" }, inner] } : nullable === false ? inner : schema;
  };
  const basicError = resolve(description.components.schemas["basic-error"]);
  return Object.entries(description.paths).flatMap(([path, methods]) =>
    Object.entries(methods)
      .filter(([, operation]) => OPERATIONS.includes(operation.operationId))
      .map(([method, operation]) => ({ path, method: method.toUpperCase(), basicError, ...resolve(operation) })),
  );
}

const SAMPLES = {
  uri: "https://example.com/",
  "uri-template": "https://example.com/",
  "date-time": "2020-01-01T00:00:00Z",
};

/** `value`, with a blank for each required field that it lacks. */
function complete(schema, value) {
  if (schema.anyOf?.[0].type === "null") return value == null ? null : complete(schema.anyOf[1], value);
  if (schema.oneOf) return complete(schema.oneOf[0], value);
  if (schema.type === "array") return (value ?? []).map((item) => complete(schema.items, item));
  if (schema.type === "object") {
    const required = (schema.required ?? []).map((key) => [key, complete(schema.properties[key] ?? {}, value?.[key])]);
    return { ...value, ...Object.fromEntries(required) };
  }
  return value ?? schema.enum?.[0] ?? SAMPLES[schema.format] ?? { string: "", boolean: false }[schema.type] ?? 0;
}

const jsonSchemaOf = (holder) => holder?.content?.["application/json"]?.schema;

export async function loadDescription() {
  const operations = await loadOperations();
  const options = { strict: false, logger: false, inlineRefs: false, code: { optimize: false } };
  const exact = addFormats(new Ajv(options));
  const fromText = addFormats(new Ajv({ ...options, coerceTypes: true }));
  const check = (ajv, what, schema, value) =>
    ajv.validate(schema, value) ? [] : [`${what}: ${ajv.errorsText(ajv.errors)}`];

  /** The operation that a request stands for, with its checks; undefined if there is none. */
  return (method, url) => {
    const patternOf = ({ path }) => new RegExp(`^${path.replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`);
    const operation = operations.find((each) => each.method === method && patternOf(each).test(url.pathname));
    if (!operation) return undefined;
    const id = operation.operationId;
    const params = { ...Object.fromEntries(url.searchParams), ...patternOf(operation).exec(url.pathname).groups };
    // Statuses that any call can give, such as 401 and 502, are not listed under each.
    const responseSchema = (status) =>
      jsonSchemaOf(operation.responses[status]) ?? (status >= 400 ? operation.basicError : false);
    return {
      id,
      params,
      complete: (status, body) => (status < 300 ? complete(responseSchema(status), body) : body),
      checkResponse: (status, body) => check(exact, `${id} response ${status}`, responseSchema(status), body),
      checkRequest(body) {
        const schema = jsonSchemaOf(operation.requestBody);
        const fields = (schema?.oneOf?.[0] ?? schema)?.properties ?? {};
        return [
          ...Object.entries(params).flatMap(([name, value]) => {
            const parameter = operation.parameters.find((each) => each.name === name);
            return check(fromText, `${id} parameter ${name}`, parameter?.schema ?? false, value);
          }),
          ...Object.keys(body ?? {}).flatMap((name) => (name in fields ? [] : `${id} has no field ${name}`)),
          ...(schema ? check(exact, `${id} request`, schema, body) : []),
        ];
      },
    };
  };
}
