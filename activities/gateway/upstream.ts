import type { Dispatcher } from "undici";
import type { Env } from "../../infra/paths.ts";
import { dispatcherFor } from "../../infra/proxy.ts";

/** A model may think for minutes before its first byte. */
const IDLE_TIMEOUT_MS = 10 * 60_000;

export type UpstreamReply = Dispatcher.ResponseData;

/** Posts JSON. Never follows a redirect, which would carry the credential elsewhere. */
export type Post = (
  url: string,
  request: { headers: Record<string, string>; body: string; signal: AbortSignal },
) => Promise<UpstreamReply>;

/** Keeps connections alive between calls, and uses the proxy that `env` names. */
export function createPost(env: Env): Post {
  let dispatcher: Promise<Dispatcher> | undefined;
  return async (url, { headers, body, signal }) => {
    dispatcher ??= dispatcherFor(env, {
      // Long enough to outlast the tool run between two calls.
      keepAliveTimeout: 30_000,
      // `mayHaveArrived` knows how HTTP/1.1 fails. Over HTTP/2, a call that was reset would pass for one never sent.
      allowH2: false,
    });
    const { request } = await import("undici");
    return request(url, {
      method: "POST",
      headers: { ...headers, "content-type": "application/json", "accept-encoding": "identity" },
      body,
      signal,
      dispatcher: await dispatcher,
      headersTimeout: IDLE_TIMEOUT_MS,
      bodyTimeout: IDLE_TIMEOUT_MS,
    });
  };
}

/** Whether a call that failed like this may have reached the provider, and so may be billed. */
export function mayHaveArrived(error: unknown): boolean {
  const { code = "", syscall } = error as NodeJS.ErrnoException;
  return syscall === "read" || syscall === "write" || /^(UND_ERR_(SOCKET|HEADERS_)|HPE_)/.test(code);
}
