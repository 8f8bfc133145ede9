import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { accessProblem } from "../../activities/engines/access.ts";
import { credentialSecrets } from "../../activities/gateway/credentials.ts";
import { openSession, sendJson, serve } from "../support/gateway.ts";
import { until } from "../support/patience.ts";

const jwt = (secondsLeft) =>
  `dummy.${Buffer.from(JSON.stringify({ exp: Math.floor(Date.now() / 1000) + secondsLeft })).toString("base64url")}.x`;

function codexHome(accessToken) {
  const home = mkdtempSync(join(tmpdir(), "pawl-login-"));
  onTestFinished(() => rmSync(home, { recursive: true }));
  const tokens = { access_token: accessToken, refresh_token: "refresh-1", id_token: "id-1", account_id: "account" };
  writeFileSync(join(home, "auth.json"), JSON.stringify({ OPENAI_API_KEY: null, auth_mode: "chatgpt", tokens }));
  return home;
}

async function withLogin(accessToken, handleRefresh) {
  const home = codexHome(accessToken);
  const tokenEndpoint = await serve(handleRefresh);
  const env = { OPENAI_API_KEY: "", CODEX_HOME: home, CODEX_REFRESH_TOKEN_URL_OVERRIDE: tokenEndpoint.url };
  const provider = (reply, { headers }) =>
    sendJson(reply, headers.authorization === "Bearer access-2" ? 200 : 401, { usage: { input_tokens: 10 } });
  return { home, tokenEndpoint, open: () => openSession("OpenAI", provider, { env }) };
}

const renewed = (reply) => sendJson(reply, 200, { access_token: "access-2", refresh_token: "refresh-2" });

test("credentials are found only where the given environment says", () => {
  const home = codexHome("access-1");
  const hasCredential = (engine, env) => accessProblem({ engine }, env) === null;
  expect(["claude", "codex", "command"].map((engine) => hasCredential(engine, {}))).toEqual([false, false, true]);
  expect(hasCredential("claude", { ANTHROPIC_API_KEY: " " })).toBe(false);
  expect(hasCredential("claude", { CLAUDE_CODE_OAUTH_TOKEN: "t" })).toBe(true);
  expect(hasCredential("codex", { CODEX_HOME: home })).toBe(true);
  expect(hasCredential("codex", { HOME: home })).toBe(false);
  const env = { CODEX_HOME: home, ANTHROPIC_API_KEY: "a", CLAUDE_CODE_OAUTH_TOKEN: "b", OPENAI_API_KEY: "c" };
  expect(credentialSecrets(env).sort()).toEqual(["a", "access-1", "b", "c", "id-1", "refresh-1"]);
});

test.each([
  ["about to expire", jwt(60)],
  ["turned down", jwt(3600)],
])("a ChatGPT login that is %s is refreshed once, by however many workers", async (_name, accessToken) => {
  const { home, tokenEndpoint, open } = await withLogin(accessToken, renewed);
  const turns = await Promise.all([open(), open(), open()]);
  const replies = await Promise.all(turns.map(({ post }) => post("/v1/responses", { model: "gpt-6.3-astra" })));

  expect(replies.map(({ status }) => status)).toEqual([200, 200, 200]);
  expect(tokenEndpoint.requests).toMatchObject([{ body: { grant_type: "refresh_token", refresh_token: "refresh-1" } }]);
  expect(turns[0].upstream.requests.at(-1).headers["chatgpt-account-id"]).toBe("account");
  expect(turns[0].meter.charges).toMatchObject([{ basis: "subscription", microUsd: 80 }]);
  expect(JSON.parse(readFileSync(join(home, "auth.json"), "utf8"))).toMatchObject({
    auth_mode: "chatgpt",
    tokens: { access_token: "access-2", refresh_token: "refresh-2", id_token: "id-1", account_id: "account" },
  });
  expect(statSync(join(home, "auth.json")).mode & 0o777).toBe(0o600);
  expect(readdirSync(home)).toEqual(["auth.json"]);
});

test.each([
  [401, "credential_refused"],
  [503, "crashed"],
])("a refresh that gets HTTP %d is %s", async (status, end) => {
  const { post, session } = await (await withLogin(jwt(-60), (reply) => sendJson(reply, status, {}))).open();
  await post("/v1/responses", {});
  await session.close();
  expect(session.lastFailure.end).toBe(end);
});

test("a turn can end during a refresh, which is still saved", async () => {
  let pending = null;
  const { home, open } = await withLogin(jwt(-60), (reply) => (pending = reply));
  const { post, session, meter } = await open();
  post("/v1/responses", {}).catch(() => {});
  await until(() => pending);
  await session.close();
  expect([meter.charges, meter.reserved.size]).toEqual([[], 0]);
  renewed(pending);
  await until(() => readdirSync(home).length === 1);
  expect(readFileSync(join(home, "auth.json"), "utf8")).toContain("refresh-2");
});
