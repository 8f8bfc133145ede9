import { type Fields, fieldsOf, listOf, textOf } from "../../domain/json.ts";
import type { ProviderName } from "./credentials.ts";
import { type ReadEvent, readChat, readGemini, readMessages, readResponses } from "./protocols.ts";

interface Endpoint {
  /** Matches a whole request target, undecoded. Its `path` group is all that goes upstream. */
  target: RegExp;
  /** Null where the provider charges nothing. */
  read: ReadEvent | null;
  /** Changes a request so that its reply reports usage. */
  askForUsage?(body: Fields): void;
}

const gemini = (methods: string) =>
  new RegExp(String.raw`^(?<path>/v1(?:beta)?/models/(?<model>\w[\w.-]{0,99}):(?:${methods})(?:\?alt=sse)?)$`);

const ENDPOINTS: Record<ProviderName, Endpoint[]> = {
  Anthropic: [
    { target: /^(?<path>\/v1\/messages(?:\?beta=true)?)$/, read: readMessages },
    { target: /^(?<path>\/v1\/messages\/count_tokens(?:\?beta=true)?)$/, read: null },
  ],
  OpenAI: [
    { target: /^\/v1(?<path>\/responses(?:\/compact)?)$/, read: readResponses },
    {
      target: /^\/v1(?<path>\/chat\/completions)$/,
      read: readChat,
      askForUsage(body) {
        if (body.stream) body.stream_options = { ...fieldsOf(body.stream_options), include_usage: true };
      },
    },
  ],
  Google: [
    { target: gemini("generateContent|streamGenerateContent"), read: readGemini },
    { target: gemini("countTokens"), read: null },
  ],
};

export type Route = Endpoint & { path: string; model?: string };

/** Null for anything but one of the provider's model endpoints. */
export function findRoute(provider: ProviderName, method = "", target = ""): Route | null {
  if (method !== "POST") return null;
  for (const endpoint of ENDPOINTS[provider]) {
    const { path, model } = endpoint.target.exec(target)?.groups ?? {};
    if (path) return { ...endpoint, path, model };
  }
  return null;
}

/** Tools that the provider runs, and bills by the image, container or query. */
const UNMETERED_TOOL = /^(image_generation|code_interpreter|code_execution|file_search)/;

/** Names what in a request would be billed without showing in its reply's usage, or at a rate that is not known. */
export function unmeteredFeature(body: Fields): string | null {
  if (body.background) return "background responses";
  if (body.speed === "fast" || body.service_tier === "ultrafast") return "this speed tier";
  const tools = [body, ...listOf(body.input)].flatMap((holder) => listOf(holder.tools));
  for (const tool of tools) {
    const hosted = UNMETERED_TOOL.exec(textOf(tool.type))?.[0];
    if (hosted) return `the hosted ${hosted} tool`;
    if (textOf(fieldsOf(tool.environment).type).startsWith("container")) return "hosted containers";
  }
  return null;
}
