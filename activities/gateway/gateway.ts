import { randomBytes } from "node:crypto";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { Price } from "../../domain/settings.ts";
import type { Env } from "../../infra/paths.ts";
import { sameSecret } from "../../infra/same-secret.ts";
import type { Box } from "../devbox/box.ts";
import { Tail } from "../engines/lines.ts";
import type { Meter, TurnEnd } from "../engines/turn-types.ts";
import { chargeRecorded } from "./bill.ts";
import { type Line, refuse, serveCall } from "./call.ts";
import { findCredential, type ProviderName } from "./credentials.ts";
import { findRoute } from "./endpoints.ts";
import type { Tokens } from "./protocols.ts";
import { createPost } from "./upstream.ts";

/** Bounds how far a turn can overshoot its cap, and the memory that its requests hold. */
const MAX_CALLS_IN_FLIGHT = 16;

const REMEMBERED_CHARS = 2 * 1024 * 1024;

interface SessionRequest {
  box: Pick<Box, "forward">;
  provider: ProviderName;
  meter: Meter;
  /** The turn cannot go on: the budget is spent, a limit is reached or the credential is refused. */
  onEnd(end: TurnEnd): void;
  /** The meter failed. Nothing more is forwarded. */
  onError(error: unknown): void;
  /** The number of calls in flight has changed. */
  onCalls(inFlight: number): void;
  /** Called once for each message. */
  onNotice(message: string): void;
}

/** One turn's way to its provider. */
export interface Session {
  /** As seen from inside the box, with no path. */
  url: string;
  token: string;
  subscription: boolean;
  /** Why the latest call failed; null if it did not. */
  readonly lastFailure: TurnEnd | null;
  /** Whether the model said this lately, white space aside. */
  heard(text: string): boolean;
  /** Ends the token and cuts off the calls in flight. Resolves once they are charged. Safe to call twice. */
  close(): Promise<void>;
}

export interface Gateway {
  /** Null when the worker has no credential for the provider. */
  open(request: SessionRequest): Promise<Session | null>;
  /** Charges a call that a CLI made with its own login, at the same prices. */
  chargeUnseen(
    call: { model: string; tokens: Tokens },
    turn: Pick<SessionRequest, "meter" | "onNotice">,
  ): Promise<void>;
}

/** The gateway listens nowhere on the host: its only connections are those that a turn's box forwards. */
export function createGateway({ env, prices }: { env: Env; prices: () => Record<string, Price> }): Gateway {
  const post = createPost(env);
  return {
    chargeUnseen: (call, turn) => chargeRecorded({ ...turn, prices }, call),
    async open(request) {
      const { provider, meter } = request;
      const first = findCredential(provider, env);
      if (!first) return null;
      const noticed = new Set<string>();
      const onNotice = (message: string) => {
        if (!noticed.has(message)) request.onNotice(message);
        noticed.add(message);
      };
      const account = { meter, prices, subscription: first.subscription, onNotice };
      // Looked up for each call, because a login is renewed on disk.
      const credential = () => findCredential(provider, env) ?? first;
      return openSession(request, { provider, account, post, credential });
    },
  };
}

async function openSession(turn: SessionRequest, upstream: Omit<Line, "onText">): Promise<Session> {
  const said = new Tail(REMEMBERED_CHARS);
  const line = { ...upstream, onText: (text: string) => said.add(withoutSpace(text)) };
  const token = `pawl-${randomBytes(24).toString("hex")}`;
  const calls = new Map<AbortController, Promise<void>>();
  let closed = false;
  let lastFailure: TurnEnd | null = null;

  function handle(request: IncomingMessage, client: ServerResponse): unknown {
    if (closed || !carries(request, token)) return refuse(client, 401, "this is not the token of a running turn.");
    const route = findRoute(line.provider, request.method, request.url);
    if (!route) return refuse(client, 404, `only ${line.provider}'s model endpoints are served.`);
    if (calls.size >= MAX_CALLS_IN_FLIGHT) {
      return refuse(client.setHeader("retry-after", "5"), 429, `at most ${MAX_CALLS_IN_FLIGHT} calls may run at once.`);
    }
    const cutOff = new AbortController();
    client.on("close", () => cutOff.abort());
    const served = serveCall({ line, route, request, client, signal: cutOff.signal })
      .then((result) => {
        if (result === "dropped") return;
        lastFailure = result === "ok" ? null : result.end;
        if (result !== "ok" && result.final) turn.onEnd(result.end);
      })
      .catch((error) => {
        closed = true;
        client.destroy();
        turn.onError(error);
      })
      .finally(() => {
        calls.delete(cutOff);
        turn.onCalls(calls.size);
      });
    calls.set(cutOff, served);
    return turn.onCalls(calls.size);
  }

  const server = createServer({ keepAliveTimeout: 0 }, handle);
  const forward = await turn.box.forward((socket) => server.emit("connection", socket));
  return {
    url: `http://127.0.0.1:${forward.port}`,
    token,
    subscription: line.account.subscription,
    get lastFailure() {
      return lastFailure;
    },
    heard: (text) => said.text.includes(withoutSpace(text)),
    async close() {
      closed = true;
      for (const cutOff of calls.keys()) cutOff.abort();
      forward.close();
      await Promise.all(calls.values());
    },
  };
}

function withoutSpace(text: string): string {
  return text.replace(/\s+/g, "");
}

function carries({ headers }: IncomingMessage, token: string): boolean {
  const offered = [headers["x-api-key"], headers["x-goog-api-key"], headers.authorization?.replace(/^Bearer /i, "")];
  return offered.some((given) => sameSecret(given, token));
}
