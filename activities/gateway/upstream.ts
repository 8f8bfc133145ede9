import type { Dispatcher } from "undici";
import type { Env } from "../../infra/paths.ts";
import { dispatcherFor } from "../../infra/proxy.ts";

/** A model may think for minutes before its first byte. */
const IDLE_TIMEOUT_MS = 10 * 60_000;

export type UpstreamReply = Dispatcher.ResponseData;

/** Posts JSON. Never follows a redirect, which would carry the credential elsewhere. */
export type Post = (
  url: string,
  request: { headers: Record<string, string>; body: string; signal: AbortSignal; onSend?(): void },
) => Promise<UpstreamReply>;

/** Keeps connections alive between calls, and uses the proxy that `env` names. */
export function createPost(env: Env): Post {
  let dispatcher: Promise<Dispatcher> | undefined;
  return async (url, { headers, body, signal, onSend = () => {} }) => {
    dispatcher ??= dispatcherFor(env, {
      // Long enough to outlast the tool run between two calls.
      keepAliveTimeout: 30_000,
      // Each call gets a connection of its own, so that one that drops cuts off no other loop's reply.
      allowH2: false,
    });
    const { request } = await import("undici");
    return request(url, {
      method: "POST",
      headers: { ...headers, "content-type": "application/json", "accept-encoding": "identity" },
      body,
      signal,
      dispatcher: (await dispatcher).compose(whenConnected(onSend)),
      headersTimeout: IDLE_TIMEOUT_MS,
      bodyTimeout: IDLE_TIMEOUT_MS,
    });
  };
}

/** Calls `listener` once a request has its connection, just before it is written. */
function whenConnected(listener: () => void): Dispatcher.DispatcherComposeInterceptor {
  return (dispatch) => (options, handler) => {
    const start = handler.onRequestStart?.bind(handler);
    handler.onRequestStart = (...args) => {
      listener();
      start?.(...args);
    };
    return dispatch(options, handler);
  };
}
