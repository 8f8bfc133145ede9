import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { expect, test } from "vitest";
import { KEY, openSession, sendJson, serve, sse, startStream } from "../support/gateway.ts";
import { until } from "../support/patience.ts";

const ok = (reply) => sendJson(reply, 200, {});

test("the real credential goes upstream in the token's place, and no header picks another account", async () => {
  const { post, upstream, session } = await openSession("Anthropic", ok);
  await post("/v1/messages", {}, { headers: { "anthropic-beta": "b", "openai-project": "p", cookie: "c" } });
  const { headers } = upstream.requests[0];
  expect(headers).toMatchObject({ "x-api-key": KEY, "anthropic-beta": "b" });
  expect(JSON.stringify(headers)).not.toMatch(new RegExp(`${session.token}|project|cookie`));
});

test("only the turn's token works, and only until the turn ends", async () => {
  const { post, upstream, session } = await openSession("Anthropic", ok);
  const other = await openSession("Anthropic", ok);
  expect((await post("/v1/messages", {}, { headers: { authorization: other.session.token } })).status).toBe(401);
  await session.close();
  expect((await post("/v1/messages", {})).status).toBe(401);
  expect(upstream.requests).toEqual([]);
});

test.each([
  ["Anthropic", "POST", "/v1/messages/batches"],
  ["Anthropic", "POST", "/v1/messages/../files"],
  ["Anthropic", "POST", "/v1/messages%2fbatches"],
  ["Anthropic", "POST", "/v1/messages?beta=true&x=1"],
  ["Anthropic", "POST", "/v1/responses"],
  ["Anthropic", "POST", "UPSTREAM/v1/messages"],
  ["OpenAI", "GET", "/v1/responses"],
  ["OpenAI", "POST", "/v1/images/generations"],
  ["Google", "POST", "/v1beta/models/../files/m:generateContent"],
  ["Google", "POST", "/v1beta/models/m:batchGenerateContent"],
])("for %s, %s %s is not forwarded", async (provider, method, target) => {
  const { session, upstream } = await openSession(provider, ok);
  const path = target.replace("UPSTREAM", upstream.url);
  const sent = request(session.url, { method, path, agent: false, headers: { "x-api-key": session.token } }).end();
  const [reply] = await once(sent, "response");
  expect([reply.resume().statusCode, upstream.requests]).toEqual([404, []]);
});

test.each([
  ["a background response", { background: true }, 400],
  ["a hosted image tool", { tools: [{ type: "image_generation" }] }, 400],
  ["a hosted tool among the input", { input: [{ tools: [{ type: "code_interpreter" }] }] }, 400],
  ["what is not JSON", "model=m", 400],
  ["deep nesting", `{"a":${"[".repeat(100_000)}${"]".repeat(100_000)}}`, 400],
  ["more than 64 MB", "x".repeat(65 * 1024 * 1024), 413],
])("%s is refused", async (_name, body, status) => {
  const { post, upstream, meter } = await openSession("OpenAI", ok);
  const reply = await post("/v1/responses", body, { headers: { connection: "keep-alive" } });
  expect([reply.status, upstream.requests, meter.reserved.size]).toEqual([status, [], 0]);
});

test("a redirect is neither followed nor passed on", async () => {
  const elsewhere = await serve(ok);
  const { post } = await openSession("OpenAI", (reply) => sendJson(reply, 307, {}, { location: elsewhere.url }));
  expect([(await post("/v1/responses", {})).status, elsewhere.requests]).toEqual([502, []]);
});

test("a key that the provider echoes does not reach the box, even split between chunks", async () => {
  const { post, ends } = await openSession("OpenAI", (reply, { body }) => {
    const error = { message: `Bad key ${KEY}` };
    if (!body.stream) return sendJson(reply, 401, { error }, { "x-request-id": KEY, "x-echo": KEY });
    const event = sse({ type: "error", error });
    const cut = event.indexOf(KEY) + 10;
    startStream(reply).write(event.slice(0, cut), () => setTimeout(() => reply.end(event.slice(cut)), 20));
  });
  for (const stream of [false, true]) {
    const reply = await post("/v1/responses", { stream });
    const seen = JSON.stringify([await reply.text(), [...reply.headers], ends]);
    expect(seen).toContain("Bad key [redacted]");
    expect(seen).not.toContain(KEY);
  }
});

test("a turn has at most 16 calls in flight", async () => {
  const held = [];
  const { post } = await openSession("OpenAI", (reply) => held.push(reply));
  const calls = Array.from({ length: 16 }, () => post("/v1/responses", {}));
  await until(() => held.length === 16);
  expect((await post("/v1/responses", {})).status).toBe(429);
  held.forEach(ok);
  await Promise.all(calls);
});

test.each([
  ["", 1],
  ["127.0.0.1", 0],
])("with NO_PROXY '%s', two calls use %d connections of the worker's proxy", async (NO_PROXY, expected) => {
  const proxy = await serve(ok);
  let connections = 0;
  proxy.server.on("connection", () => connections++);
  proxy.server.on("connect", ({ url }, socket) => {
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(connect(Number(url.split(":")[1]), "127.0.0.1").on("error", () => {})).pipe(socket);
  });
  const { post } = await openSession("OpenAI", ok, { env: { HTTP_PROXY: proxy.url, NO_PROXY } });
  for (const _ of [1, 2]) expect((await post("/v1/responses", {})).status).toBe(200);
  expect(connections).toBe(expected);
});
