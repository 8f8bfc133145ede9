import * as fc from "fast-check";
import { expect, test } from "vitest";
import { priceOf } from "../../activities/gateway/prices.ts";
import {
  NO_TOKENS,
  newReading,
  readChat,
  readGemini,
  readMessages,
  readResponses,
} from "../../activities/gateway/protocols.ts";
import { memoryMeter } from "../support/agents.ts";
import { openSession, sendJson, sse, startStream } from "../support/gateway.ts";
import { until } from "../support/patience.ts";

const prices = { m: { input: 1, output: 10, cacheRead: 0.1, cacheWrite: 1.5 } };
const request = { model: "m", stream: true };

const messagesUsage = {
  input_tokens: 1000,
  cache_read_input_tokens: 2000,
  cache_creation_input_tokens: 300,
  cache_creation: { ephemeral_5m_input_tokens: 200, ephemeral_1h_input_tokens: 100 },
};
const searched = { output_tokens: 50, server_tool_use: { web_search_requests: 2 } };
const messageStart = { type: "message_start", message: { model: "m", usage: { ...messagesUsage, output_tokens: 1 } } };
const textDelta = (text) => ({ type: "content_block_delta", delta: { type: "text_delta", text } });
const messageEnd = [{ type: "message_delta", usage: searched }, { type: "message_stop" }];

const searchItem = { type: "web_search_call" };
const saidItem = { type: "message", content: [{ type: "output_text", text: "Hello" }] };
const response = {
  model: "m",
  output: [searchItem, saidItem],
  usage: {
    input_tokens: 3300,
    input_tokens_details: { cached_tokens: 2000, cache_write_tokens: 300 },
    output_tokens: 50,
    output_tokens_details: { reasoning_tokens: 30 },
  },
};
const chatUsage = { prompt_tokens: 3000, prompt_tokens_details: { cached_tokens: 2000 }, completion_tokens: 50 };
const gemini = {
  candidates: [{ content: { parts: [{ text: "Hello" }] }, finishReason: "STOP" }],
  usageMetadata: {
    promptTokenCount: 3000,
    cachedContentTokenCount: 2000,
    candidatesTokenCount: 20,
    thoughtsTokenCount: 30,
  },
};

const PROTOCOLS = [
  {
    provider: "Anthropic",
    path: "/v1/messages?beta=true",
    events: [messageStart, textDelta("Hel"), textDelta("lo"), ...messageEnd],
    whole: { type: "message", content: [{ text: "Hello" }], usage: { ...messagesUsage, ...searched } },
    charge: { cacheWriteTokens: 300, microUsd: 1000 + 200 + 300 + 200 + 500 + 20_000 },
  },
  {
    provider: "OpenAI",
    path: "/v1/responses",
    events: [
      ...response.output.map((item) => ({ type: "response.output_item.done", item })),
      { type: "response.completed", response },
    ],
    whole: response,
    charge: { cacheWriteTokens: 300, microUsd: 1000 + 200 + 450 + 500 + 10_000 },
  },
  {
    provider: "OpenAI",
    path: "/v1/chat/completions",
    events: [{ choices: [{ delta: { content: "Hello" }, finish_reason: "stop" }] }, { usage: chatUsage }, "[DONE]"],
    whole: { choices: [{ message: { content: "Hello" }, finish_reason: "stop" }], usage: chatUsage },
    charge: { microUsd: 1700 },
  },
  {
    provider: "Google",
    path: "/v1beta/models/m:streamGenerateContent?alt=sse",
    events: [{ usageMetadata: { promptTokenCount: 3000 } }, gemini],
    whole: [gemini],
    charge: { microUsd: 1700 },
  },
];

const cases = PROTOCOLS.flatMap((protocol) => [true, false].map((stream) => ({ ...protocol, stream })));

test.each(cases)("$path, stream $stream, is charged once, before its end arrives", async (protocol) => {
  const { provider, path, events, whole, charge, stream } = protocol;
  const sent = stream ? sse(...events) : JSON.stringify(whole);
  const meter = memoryMeter();
  const store = meter.charge;
  let received = "";
  let receivedWhenStored = "";
  meter.charge = async (entry) => {
    await new Promise((resolve) => setTimeout(resolve, 30));
    receivedWhenStored = received;
    await store(entry);
  };
  const { post, session } = await openSession(
    provider,
    (reply) => {
      expect(meter.reserved.size).toBe(1);
      if (stream) startStream(reply).end(sent);
      else sendJson(reply, 200, whole);
    },
    { prices, meter },
  );
  for await (const chunk of (await post(path, { model: "m", stream })).body) received += Buffer.from(chunk);

  expect(received).toBe(sent);
  expect(receivedWhenStored).not.toContain(stream ? sse(events.at(-1)) : sent);
  const tokens = { inputTokens: 1000, cacheReadTokens: 2000, outputTokens: 50 };
  expect(meter.charges).toMatchObject([{ ...tokens, ...charge, model: "m", estimated: false, basis: "owner" }]);
  expect(meter.reserved.size).toBe(0);
  expect([session.heard("Hello\n"), session.heard("Goodbye")]).toEqual([true, false]);
});

test("a streamed Chat call is made to report usage", async () => {
  const { post, upstream } = await openSession("OpenAI", (reply) => startStream(reply).end(sse("[DONE]")));
  await (await post("/v1/chat/completions", { ...request, stream_options: { include_usage: false } })).text();
  expect(upstream.requests[0].body.stream_options).toEqual({ include_usage: true });
});

test.each(["provider", "client", "turn"])("a call that the %s cuts off is charged a marked estimate", async (who) => {
  let provider = null;
  const { post, session, meter } = await openSession("Anthropic", (reply) => {
    provider = startStream(reply);
    reply.write(sse(messageStart, textDelta("x".repeat(40_000))));
  });
  const reader = (await post("/v1/messages", request)).body.getReader();
  for (let size = 0; size < 40_000;) size += (await reader.read()).value.length;
  if (who === "provider") provider.destroy();
  if (who === "client") await reader.cancel();
  if (who === "turn") await session.close();
  else await until(() => meter.charges.length > 0);
  expect(meter.charges).toMatchObject([{ estimated: true, inputTokens: 1000, outputTokens: 10_000 }]);
  await until(() => provider.destroyed);
});

test("a call with no reply yet is charged when the turn ends", async () => {
  const { post, session, meter, upstream } = await openSession("OpenAI", () => {});
  post("/v1/responses", { ...request, input: "x".repeat(4000) }).catch(() => {});
  await until(() => upstream.requests.length > 0);
  await session.close();
  expect(meter.charges).toMatchObject([{ estimated: true }]);
  expect(meter.charges[0].inputTokens).toBeGreaterThan(1000);
});

test.each([{}, { usage: { input_tokens: 0, output_tokens: 0 } }])("a reply of %j is not free", async (body) => {
  const { post, meter } = await openSession("OpenAI", (reply) => sendJson(reply, 200, body));
  await post("/v1/responses", { model: "gpt-5.5" });
  expect(meter.charges).toMatchObject([{ estimated: true, basis: "list" }]);
  expect(meter.microUsd).toBeGreaterThan(0);
});

test("refusals, unreachable providers and token counts cost nothing", async () => {
  const { post, meter, upstream, session } = await openSession("Anthropic", (reply, { url, body }) => {
    reply.shouldKeepAlive = false;
    if (url.includes("count_tokens")) sendJson(reply, 200, { input_tokens: 5 });
    else if (body.stream) startStream(reply).end(sse({ type: "error", error: { type: "overloaded_error" } }));
    else sendJson(reply, 529, {});
  });
  expect(await (await post("/v1/messages/count_tokens", {})).json()).toEqual({ input_tokens: 5 });
  expect((await post("/v1/messages", {})).status).toBe(529);
  expect(await (await post("/v1/messages", request)).text()).toContain("overloaded_error");
  upstream.server.close();
  expect((await post("/v1/messages", {})).status).toBe(502);
  await session.close();
  expect(session.lastFailure).toMatchObject({ end: "crashed", reason: expect.stringContaining("ECONNREFUSED") });
  expect([meter.charges, meter.reserved.size]).toEqual([[], 0]);
});

test.each([
  ["is not HTTP", (socket) => socket.end("garbage\r\n\r\n")],
  ["has a length that is no number", (socket) => socket.end("HTTP/1.1 200 OK\r\ncontent-length: x\r\n\r\n")],
  ["never comes, after a reset", (socket) => socket.resetAndDestroy()],
])("a call whose reply %s is charged an estimate", async (_name, answer) => {
  const { post, meter, session } = await openSession("Anthropic", (reply) => answer(reply.socket));
  expect((await post("/v1/messages", request)).status).toBe(502);
  await session.close();
  expect(meter.charges).toMatchObject([{ estimated: true }]);
});

test("an unknown model is charged the stated rate, with one notice", async () => {
  const usage = { input_tokens: 1000, output_tokens: 100 };
  const { post, meter, notices } = await openSession("OpenAI", (reply) => sendJson(reply, 200, { usage }));
  for (const _ of [1, 2]) await post("/v1/responses", { model: "constructor" });
  expect(meter.charges).toMatchObject([1, 2].map(() => ({ basis: "fallback", microUsd: 22_500 })));
  expect(notices).toEqual([expect.stringMatching(/"constructor".*\$15.*\$75/)]);
});

test("nothing is forwarded once the budget is spent", async () => {
  const meter = memoryMeter(0.0017);
  const handle = (reply) => sendJson(reply, 200, { usage: chatUsage });
  const { post, upstream, ends } = await openSession("OpenAI", handle, { prices, meter });
  expect((await post("/v1/chat/completions", { model: "m" })).status).toBe(200);
  expect((await post("/v1/chat/completions", { model: "m" })).status).toBe(400);
  expect([upstream.requests.length, ends]).toEqual([1, [{ end: "over_budget" }]]);
});

test.each(["reserve", "charge"])("when %s fails, no result is delivered and no call follows", async (method) => {
  const meter = Object.assign(memoryMeter(), { [method]: () => Promise.reject(new Error("disk full")) });
  const { post, errors } = await openSession("OpenAI", (reply) => sendJson(reply, 200, response), { meter });
  await expect(post("/v1/responses", { model: "m" })).rejects.toThrow();
  expect(errors).toEqual([new Error("disk full")]);
  expect((await post("/v1/responses", { model: "m" })).status).toBe(401);
});

test.each([
  ["gpt-6.3-astra", { input: 100_000, cacheRead: 100_000, output: 1000 }, "", 0.88],
  ["gpt-6.3-astra", { input: 300_000, output: 1000 }, "", 4.86],
  ["gpt-6.2-sol-2026-11-02", { input: 100_000 }, "priority", 0.4],
  ["gpt-6-astra", { input: 100_000 }, "priority", 2],
  ["claude-opus-5-5", { cacheWrite: 200_000, cacheWriteLong: 100_000 }, "", 1.3],
  ["claude-opus-5-6", { cacheWrite: 200_000, cacheWriteLong: 100_000 }, "", 1.3],
  ["gemini-2.5-pro", { input: 100_000, cacheRead: 80_000 }, "", 0.135],
])("%s with %j at tier '%s' lists at $%d", async (model, tokens, tier, usd) => {
  const price = await priceOf({ models: [model], tier, tokens: { ...NO_TOKENS, ...tokens }, webSearches: 0 }, {});
  expect(price).toEqual({ basis: "list", usd: expect.closeTo(usd, 6) });
});

test("no event, however odd, gives a count that is negative or not whole", async () => {
  const names = ["usage", "usageMetadata", "message", "response", "input_tokens", "output_tokens", "prompt_tokens"];
  const more = ["input_tokens_details", "cached_tokens", "promptTokenCount", "cachedContentTokenCount", "candidates"];
  const { event } = fc.letrec((tie) => ({
    event: fc.dictionary(fc.constantFrom(...names, ...more), fc.oneof(fc.jsonValue(), fc.integer(), tie("event")), {
      maxKeys: 3,
    }),
  }));
  await fc.assert(
    fc.property(fc.constantFrom(readMessages, readResponses, readChat, readGemini), event, (read, value) => {
      const reading = newReading();
      read(value, reading);
      return Object.values(reading.tokens).every((count) => Number.isInteger(count) && count >= 0);
    }),
    { seed: 1, numRuns: 500 },
  );
});
