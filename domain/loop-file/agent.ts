import * as z from "zod";
import { type Agent, ENGINE_NAMES, type EngineName } from "../spec.ts";
import { command, line, list, operand, section } from "./values.ts";

// The message never repeats the item, which may be a secret given by mistake.
const variableName = line(200).regex(
  /^[A-Za-z_]\w*$/,
  "must be the name of one environment variable, such as NPM_TOKEN, with no value",
);

export const variableNames = list(variableName);

const serverUrl = line()
  .regex(/^https?:\/\/[^\s${}]+$/, { error: "must be an http or https URL, with no variable in it", abort: true })
  .refine(
    (url) => !/^https?:\/\/[^/]*@/.test(url),
    "holds a login, which would be stored with the loop. Name its variable in tokenEnv or headerEnv",
  );

function named<Value extends z.ZodType>(name: RegExp, rule: string, value: Value) {
  return z.record(z.string(), value).superRefine((given, context) => {
    for (const key of Object.keys(given)) {
      if (!name.test(key)) context.addIssue({ code: "custom", path: [key], message: rule });
    }
  });
}

const mcpServer = section({
  command: command.optional(),
  env: variableNames.optional(),
  url: serverUrl.optional(),
  tokenEnv: variableName.optional(),
  headerEnv: named(/^[\w-]{1,100}$/, "is not the name of an HTTP header", variableName).optional(),
}).superRefine((given, context) => {
  if (!given.command === !given.url) return context.addIssue("needs either a command or a url");
  for (const key of given.url ? (["env"] as const) : (["tokenEnv", "headerEnv"] as const)) {
    const message = `goes only with ${given.url ? "command" : "url"}`;
    if (given[key]) context.addIssue({ code: "custom", path: [key], message });
  }
});

const agentKeys = section({
  engine: z.enum(ENGINE_NAMES),
  model: operand.optional(),
  command: command.optional(),
  // A server's name becomes part of its tools' names, which providers and CLIs restrict.
  mcp: named(/^[a-z][a-z\d-]{0,29}$/i, "must be a name of up to 30 letters, digits and hyphens", mcpServer).optional(),
});

function agentSchema(role: "maker" | "verifier") {
  return z.preprocess(
    (value: z.input<typeof agentKeys> | Exclude<EngineName, "command">) =>
      typeof value === "string" ? { engine: value } : value,
    agentKeys.superRefine((given: Agent, context) => {
      const refuse = (key: keyof Agent, message: string) => context.addIssue({ code: "custom", path: [key], message });
      const isCommand = given.engine === "command";
      if (isCommand !== (given.command !== undefined)) {
        refuse("command", given.command ? "goes only with engine: command" : "is required with engine: command");
      }
      if (given.mcp && role === "verifier") refuse("mcp", "is for the maker alone. Move it to maker.mcp");
      else if (given.mcp && isCommand) refuse("mcp", "does not go with engine: command, which starts its own servers");
      if (given.engine === "opencode" && given.model && !/^[^/]+\/./.test(given.model)) {
        refuse("model", "must name its provider too, such as anthropic/claude-sonnet-4-5");
      }
    }),
  );
}

export const makerSchema = agentSchema("maker");
export const verifierSchema = agentSchema("verifier");
