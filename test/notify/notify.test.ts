import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished, test } from "vitest";
import { notifySecrets, sendNotice } from "../../activities/notify/notify.ts";
import { settingsSchema } from "../../domain/settings.ts";
import { loop } from "../prompts/samples.ts";

const TOKEN = "a1B2c3D4e5F6g7H8i9J0k1L2";
const KEY = btoa("thirty-two bytes of signing key!");
const env = { HOOK_SECRET: `whsec_${KEY}` };

const request = {
  id: "1",
  kind: "policy",
  n: 1,
  summary: "The change touches a migration.",
  hits: [{ rule: "denylist", path: "migrations/1.sql", detail: "a folder named migrations" }],
  choices: { approve: "Pushes it.", reject: "Drops it." },
  diff: "+DROP TABLE",
};
const waiting = {
  id: "retries.1/waiting",
  event: "waiting",
  loop: loop({ status: "waiting", stopReason: null, repo: "https://me:hunter2@example.com/shop", waitingFor: request }),
  request,
};

async function receiver(respond = (response) => response.end("ok")) {
  const received = [];
  const server = createServer(async (request, response) => {
    received.push({ headers: request.headers, body: await text(request) });
    respond(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/services/${TOKEN}`;
  return { received, url, webhook: { kind: "webhook", url, secretEnv: "HOOK_SECRET" }, slack: { kind: "slack", url } };
}

test("the reference library verifies a webhook, whose id holds across tries", async () => {
  const { received, webhook } = await receiver();
  await sendNotice(webhook, waiting, env);
  await sendNotice(webhook, waiting, { HOOK_SECRET: "a plain secret" });
  const [first, second] = received;
  expect(new Webhook(env.HOOK_SECRET).verify(first.body, first.headers)).toMatchObject({
    type: "loop.waiting",
    data: { loop: { id: "retries-1a2b", costUsd: 1.25 }, request: { hits: request.hits } },
  });
  expect(new Webhook(btoa("a plain secret")).verify(second.body, second.headers).type).toBe("loop.waiting");
  expect(first.headers["webhook-id"]).toBe(second.headers["webhook-id"]);
  expect(first.headers["webhook-id"]).not.toContain(".");
  expect(first.body).not.toMatch(/DROP TABLE|hunter2/);
});

test("Slack is told what waits and how to answer, or where the pull request is", async () => {
  const { received, url, slack } = await receiver();
  await sendNotice({ kind: "slack", urlEnv: "SLACK" }, { ...waiting, event: "reminder" }, { SLACK: url });
  const stopped = loop({ pullRequestUrl: "https://example.com/pull/1" });
  await sendNotice(slack, { id: "2", event: "stopped", loop: stopped, request: null }, {});
  expect(JSON.parse(received[0].body).text).toMatch(
    /still waiting.*migrations\/1\.sql.*pawl decide retries-1a2b approve/s,
  );
  expect(received[0].body).not.toContain("DROP TABLE");
  expect(JSON.parse(received[1].body).text).toMatch(/stopped: verified.*\$1\.25.*<https:\/\/example\.com\/pull\/1>/s);
});

test("agent text in Slack mentions nobody, links nowhere and fits a section", async () => {
  const { received, slack } = await receiver();
  const summary = "<!channel> <@U1> @here <https://example.com|click> www.example.com & ".repeat(500);
  await sendNotice(slack, { ...waiting, request: { ...request, summary, hits: [] } }, {});
  expect(received[0].body).not.toMatch(/[<>]|@here|:\/\/|www\./);
  for (const { text } of JSON.parse(received[0].body).blocks) {
    expect(text).toMatchObject({ type: "plain_text", text: expect.stringMatching(/^.{1,3000}$/s) });
  }
});

test.each([
  ["HTTP 500", (response) => response.writeHead(500).end(TOKEN)],
  ["redirects are not followed", (response) => response.writeHead(307, { location: "/elsewhere" }).end()],
  ["failed", (response) => response.destroy()],
])("one try fails with '%s', and keeps the path secret", async (why, respond) => {
  const { received, slack } = await receiver(respond);
  const error = await sendNotice(slack, waiting, env).catch((error) => error);
  expect(error.message).toContain(why);
  expect(`${error.stack} ${error.cause}`).not.toContain(TOKEN);
  expect(received).toHaveLength(1);
});

test("a missing secret or a bad URL is explained, and nothing is sent", async () => {
  const { received, webhook } = await receiver();
  await expect(sendNotice(webhook, waiting, {})).rejects.toThrow("needs HOOK_SECRET");
  const sending = sendNotice({ kind: "slack", urlEnv: "SLACK" }, waiting, { SLACK: TOKEN });
  await expect(sending).rejects.toThrow(/^The slack notice needs an http or https URL[a-z ]+\.$/);
  expect(received).toEqual([]);
});

test("signing keys and Slack's URLs are secrets", () => {
  const url = `https://example.com/services/${TOKEN}`;
  const channels = [
    { kind: "webhook", url: "https://example.com/hook", secretEnv: "HOOK_SECRET" },
    { kind: "slack", urlEnv: "SLACK" },
    { kind: "slack", urlEnv: "UNSET" },
  ];
  expect(notifySecrets(channels, { ...env, SLACK: url })).toEqual([env.HOOK_SECRET, KEY, url, TOKEN]);
});

test("settings take both kinds of channel, and none by default", () => {
  const notify = [
    { kind: "webhook", url: "http://localhost:8080/hook", secretEnv: "HOOK_SECRET" },
    { kind: "slack", urlEnv: "SLACK" },
  ];
  expect([settingsSchema.parse({ notify }).notify, settingsSchema.parse({}).notify]).toEqual([notify, []]);
});

test.each([
  { kind: "webhook", url: "https://example.com" },
  { kind: "webhook", url: "file:///hook", secretEnv: "A" },
  { kind: "slack" },
  { kind: "slack", url: "https://example.com", urlEnv: "A" },
  { kind: "slack", urlEnv: "https://example.com" },
])("settings refuse %j", (channel) => expect(settingsSchema.safeParse({ notify: [channel] }).success).toBe(false));
