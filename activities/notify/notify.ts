import type { Settings } from "../../domain/settings.ts";
import type { Env } from "../../infra/paths.ts";
import type { Message, Notice } from "./notice.ts";
import { slackMessage } from "./slack.ts";
import { SECRET_PREFIX, webhookMessage } from "./webhook.ts";

type Channel = Settings["notify"][number];

const TIMEOUT_MS = 15_000;

/** Slack's tokens have 24 characters. A short last segment is an ordinary word. */
const SLACK_TOKEN = /\/([A-Za-z\d]{20,})$/;

/** One try. An error names a URL's host and nothing more of it. */
export async function sendNotice(channel: Channel, notice: Notice, env: Env): Promise<void> {
  const variable = (name = "") => {
    const value = env[name]?.trim();
    if (!value) throw new Error(`The ${channel.kind} notice needs ${name}. Set it in the worker's environment.`);
    return value;
  };
  if (channel.kind === "slack") await post(channel, channel.url ?? variable(channel.urlEnv), slackMessage(notice));
  else await post(channel, channel.url, webhookMessage(notice, variable(channel.secretEnv)));
}

/** The signing secrets, and Slack's URLs, which are all that it takes to post there. */
export function notifySecrets(channels: Channel[], env: Env): string[] {
  const secrets = channels.flatMap((channel) => {
    if (channel.kind === "webhook") {
      const secret = env[channel.secretEnv]?.trim();
      return [secret, secret?.replace(SECRET_PREFIX, "")];
    }
    const url = channel.url ?? env[channel.urlEnv ?? ""]?.trim();
    return [url, url?.match(SLACK_TOKEN)?.[1]];
  });
  return [...new Set(secrets.flatMap((secret) => secret || []))];
}

async function post({ kind }: Channel, address: string, { headers, body }: Message): Promise<void> {
  const url = /^https?:/i.test(address) && URL.canParse(address) ? new URL(address) : null;
  if (!url || url.username || url.password) {
    throw new Error(`The ${kind} notice needs an http or https URL with no user name or password in it.`);
  }
  const failure = (why: string) => new Error(`The ${kind} notice to ${url.host} failed: ${why}.`);
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", "user-agent": "pawl", ...headers },
    body,
    redirect: "manual",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch((error: Error & { cause?: { code?: string } }) => {
    // The error's own message may quote the URL.
    throw failure(error.name === "TimeoutError" ? "it timed out" : (error.cause?.code ?? "it could not be sent"));
  });
  await response.body?.cancel();
  const isRedirect = response.status >= 300 && response.status < 400;
  if (!response.ok) throw failure(`HTTP ${response.status}${isRedirect ? ", and redirects are not followed" : ""}`);
}
