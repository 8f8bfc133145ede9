import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { messageOf } from "../../domain/errors.ts";
import { type Fields, fieldsOf, isFields, parseJson, textOf } from "../../domain/json.ts";
import { createRedactor, type Redactor } from "../../domain/redact.ts";
import { type Account, type Bill, estimateInputTokens, NO_BILL, openBill } from "./bill.ts";
import type { Credential, ProviderName } from "./credentials.ts";
import { type Route, unmeteredFeature } from "./endpoints.ts";
import { classifyRefusal, type Failure, outage, type Refusal } from "./failures.ts";
import { allInput } from "./prices.ts";
import { newReading } from "./protocols.ts";
import { errorIn, MAX_BODY_MB, readBody, relayEvents, relayWhole } from "./relay.ts";
import type { Post, UpstreamReply } from "./upstream.ts";

// Anything else stays behind, such as a header that picks another account, project or upstream.
const REQUEST_HEADERS =
  /^(accept|user-agent|version|originator|x-app|openai-beta|(session|thread)[-_]id|x-client-request-id|x-goog-api-client|anthropic-(version|beta|dangerous-direct-browser-access)|x-(stainless|claude-code|codex|openai)-.*)$/;
const REPLY_HEADERS =
  /^(content-type|retry-after(-ms)?|x-should-retry|(x-)?request-id|openai-model|x-reasoning-included|(anthropic-ratelimit|x-ratelimit|x-codex)-.*)$/;

/** What the calls of one turn share. */
export interface Line {
  provider: ProviderName;
  account: Account;
  post: Post;
  credential(): Credential;
  /** Called with what the model said, before the client has the whole reply. */
  onText(text: string): void;
}

interface Call {
  line: Line;
  route: Route;
  request: IncomingMessage;
  client: ServerResponse;
  /** The client has left, or the turn is over. */
  signal: AbortSignal;
}

/** `ok`: the provider answered in full. `dropped`: refused here or given up by the client, which says nothing of the provider. */
export type CallResult = Failure | "ok" | "dropped";

/** Answers in a shape that every provider's client can read. */
export function refuse(client: ServerResponse, status: number, message: string): "dropped" {
  const error = { type: status < 500 ? "invalid_request_error" : "api_error", message: `Pawl's gateway: ${message}` };
  client.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify({ type: "error", error }));
  return "dropped";
}

/** Serves one model call and settles its bill, however it ends. Rejects only if the meter fails. */
export async function serveCall(call: Call): Promise<CallResult> {
  const { line, route, client } = call;
  const admitted = await admit(call);
  if (admitted === "dropped") return admitted;
  const { meter } = line.account;
  if (meter.exhausted) return overBudget(client);
  const bill = route.read ? await openBill(line.account, admitted) : NO_BILL;
  // Another call may have used up the budget while this one was being reserved.
  if (meter.exhausted || call.signal.aborted) {
    await bill.release();
    return call.signal.aborted ? "dropped" : overBudget(client);
  }
  return exchange(call, admitted, bill);
}

function overBudget(client: ServerResponse): Failure {
  refuse(client, 400, "the budget is spent.");
  return { end: { end: "over_budget" }, final: true };
}

interface Admitted {
  model: string;
  body: Fields;
  /** Written out afresh, so that the provider cannot read it otherwise than it was checked. */
  text: string;
  inputTokens: number;
}

async function admit({ route, request, client }: Call): Promise<Admitted | "dropped"> {
  try {
    const text = await readBody(request.iterator({ destroyOnReturn: false }));
    if (text === null) {
      request.resume();
      return refuse(client, 413, `a request may be at most ${MAX_BODY_MB} MB.`);
    }
    const body = parseJson(text);
    if (!isFields(body)) return refuse(client, 400, "a request must be an uncompressed JSON object.");
    const feature = unmeteredFeature(body);
    if (feature) return refuse(client, 400, `${feature} cannot be metered.`);
    route.askForUsage?.(body);
    const model = route.model ?? textOf(body.model);
    return { model, body, text: JSON.stringify(body), inputTokens: estimateInputTokens(body) };
  } catch {
    return refuse(client, 400, "the request was cut off or is nested too deeply.");
  }
}

async function exchange(call: Call, admitted: Admitted, bill: Bill): Promise<CallResult> {
  const { line, route, client, signal } = call;
  const reading = newReading();
  const secrets: string[] = [];
  let billable = false;
  let settled: Promise<void> | undefined;
  const settle = () => (settled ??= settleOnce());

  const classify = (refusal: Refusal) =>
    classifyRefusal(refusal, { provider: line.provider, source: line.credential().source }, Date.now());
  const outcome = () => (reading.error ? classify({ status: 200, headers: {}, error: reading.error }) : "ok");

  function settleOnce(): Promise<void> {
    line.onText(reading.text);
    const refusedInStream = reading.error && reading.outputChars === 0 && allInput(reading.tokens) === 0;
    return billable && !refusedInStream ? bill.charge(reading) : bill.release();
  }

  async function send(): Promise<UpstreamReply> {
    const { baseUrl, headers, secret } = line.credential();
    secrets.push(secret);
    signal.throwIfAborted();
    const reply = await line.post(baseUrl.replace(/\/$/, "") + route.path, {
      headers: { ...pick(call.request.headers, REQUEST_HEADERS), ...headers },
      body: admitted.text,
      signal,
      // However it fails from here on, only the provider's own refusal makes it free.
      onSend() {
        billable = true;
      },
    });
    billable = reply.statusCode < 300;
    return reply;
  }

  try {
    const reply = await withRenewal(call, send);
    const redactor = createRedactor(secrets);
    const headers = redactor.json(pick(reply.headers, REPLY_HEADERS));
    if (!billable) return classify(await relayRefusal({ reply, headers, redactor, client, settle }));

    client.statusCode = reply.statusCode;
    for (const [name, value] of Object.entries(headers)) client.setHeader(name, value);
    const type = headers["content-type"] ?? "";
    const streamed = type.includes("event-stream") || (admitted.body.stream && !type.includes("json"));
    const relay = { source: reply.body, client, read: route.read, reading, redactor, settle, signal };
    await (streamed ? relayEvents(relay) : relayWhole(relay));
    return streamed && reading.stage === "open" ? outage(`${line.provider}'s reply was cut off`) : outcome();
  } catch (error) {
    await settle();
    // A client may hang up as soon as it has the last event.
    if (reading.stage === "done") {
      client.end();
      return outcome();
    }
    if (signal.aborted) return "dropped";
    const cause = messageOf(error) || (error as NodeJS.ErrnoException).code;
    const reason = createRedactor(secrets).text(`The call to ${line.provider} failed: ${cause}`);
    if (client.headersSent) client.destroy();
    else refuse(client, 502, reason);
    return outage(reason);
  }
}

/** Renews a login that is about to expire, or that the provider turns down. */
async function withRenewal({ line, signal }: Call, send: () => Promise<UpstreamReply>): Promise<UpstreamReply> {
  const { renewal, secret } = line.credential();
  // A renewal that is broken off would lose the login, so a call that ends only stops waiting for it.
  const renew = () => Promise.race([renewal?.run(line.post), signal.aborted || once(signal, "abort")]);
  if (renewal?.due) await renew();
  const reply = await send();
  if (reply.statusCode !== 401 || !renewal || renewal.due) return reply;
  await renew();
  if (line.credential().secret === secret) return reply;
  await reply.body.dump();
  return send();
}

async function relayRefusal(refused: {
  reply: UpstreamReply;
  headers: Record<string, string>;
  redactor: Redactor;
  client: ServerResponse;
  settle(): Promise<void>;
}): Promise<Refusal> {
  const { reply, headers, client } = refused;
  const status = reply.statusCode;
  const text = refused.redactor.text((await readBody(reply.body)) ?? "");
  await refused.settle();
  // Codex retries a 429 only when it is told how long to wait.
  const passedOn = status === 429 ? { "retry-after": "2", ...headers } : headers;
  if (status < 400) refuse(client, 502, `the provider redirected the call (HTTP ${status}). Check its base URL.`);
  else client.writeHead(status, passedOn).end(text);
  return { status, headers, error: errorIn(fieldsOf([parseJson(text)].flat()[0])) ?? {} };
}

function pick(headers: Record<string, string | string[] | undefined>, names: RegExp): Record<string, string> {
  const kept = Object.entries(headers).filter(([name]) => names.test(name));
  return Object.fromEntries(kept.map(([name, value]) => [name, String(value)]));
}
