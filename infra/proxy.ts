import type { Agent, Dispatcher } from "undici";
import type { Env } from "./paths.ts";

function proxiesIn(env: Env) {
  return {
    httpProxy: env.http_proxy ?? env.HTTP_PROXY ?? "",
    httpsProxy: env.https_proxy ?? env.HTTPS_PROXY ?? "",
    noProxy: env.no_proxy ?? env.NO_PROXY ?? "",
  };
}

/** Connects through the proxy that `env` names, or directly when it names none. */
export async function dispatcherFor(env: Env, options: Agent.Options = {}): Promise<Dispatcher> {
  const { EnvHttpProxyAgent } = await import("undici");
  return new EnvHttpProxyAgent({ ...proxiesIn(env), ...options });
}

/** Node's `fetch`, which reaches forges and notice channels, ignores the proxy variables until this is called. */
export async function fetchThroughProxy(env: Env): Promise<void> {
  const { httpProxy, httpsProxy } = proxiesIn(env);
  if (httpProxy || httpsProxy) (await import("undici")).setGlobalDispatcher(await dispatcherFor(env));
}
