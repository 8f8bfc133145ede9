import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { plant, runThen, setUp } from "./support.ts";

const rawEvents = (...events) => ({
  status: 200,
  headers: { "content-type": "text/event-stream" },
  body: events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""),
});

const inAnHour = () => Math.floor(Date.now() / 1000) + 3600;

const planLimit = (reset) => ({ status: 429, body: { error: { type: "usage_limit_reached", resets_at: reset } } });
const anthropicLimit = (reset) => ({
  status: 429,
  headers: { "anthropic-ratelimit-unified-status": "rejected", "anthropic-ratelimit-unified-reset": `${reset}` },
});

const REFUSALS = {
  claude: { limit: anthropicLimit, key: "ANTHROPIC_API_KEY" },
  codex: { limit: planLimit, key: "OPENAI_API_KEY" },
};

// The gateway ends these turns, in the same way for every engine.
describe.each(["claude", "codex"])("when its provider refuses, %s", (engine) => {
  const { limit, key } = REFUSALS[engine];

  test("waits for a person when the key is rejected, without showing the key", async () => {
    const { turn, model } = await setUp(engine, () => ({
      status: 401,
      body: { error: { message: `Bad key ${model.env[key]}` } },
    }));
    const result = await turn();
    expect(result).toMatchObject({
      end: "credential_refused",
      reason: expect.stringMatching(/_API_KEY.*401: Bad key/),
    });
    expect(JSON.stringify(result)).not.toContain("dummy-key");
    expect([result.meter.charges, [...result.meter.reserved]]).toEqual([[], []]);
  });

  test("reports a usage limit with its reset, and then carries on the same conversation", async () => {
    const reset = inAnHour();
    let limited = true;
    const { turn, model } = await setUp(engine, ({ toolResults }) => {
      if (!limited) return { text: "Back." };
      return toolResults.length > 0 ? limit(reset) : { shell: "true" };
    });
    const result = await turn();
    expect(result).toMatchObject({ end: "usage_limit", resetsAt: reset * 1000 });
    limited = false;
    expect(await turn({ prompt: "Carry on.", resume: result.conversation })).toMatchObject({ answer: "Back." });
    expect(model.calls.at(-1).prompt).toContain("Do the task.");
  });

  test("rides out a short rate limit", async () => {
    const { turn, model } = await setUp(engine, () =>
      model.calls.length === 1 ? { status: 429, headers: { "retry-after": "1" } } : { text: "Done." },
    );
    expect(await turn()).toMatchObject({ end: "finished", answer: "Done." });
  });
});

test("Claude Code's empty credit waits for a person", async () => {
  const message = "Your credit balance is too low to access the Anthropic API.";
  const body = { type: "error", error: { type: "invalid_request_error", message } };
  const { turn } = await setUp("claude", () => ({ status: 400, body }));
  expect(await turn()).toMatchObject({ end: "credential_refused", reason: expect.stringMatching(/credit/i) });
});

test("an outage is a crash with the provider's status", async () => {
  const { turn } = await setUp("claude", () => ({ status: 503, headers: { "x-should-retry": "false" } }));
  expect(await turn()).toMatchObject({ end: "crashed", reason: expect.stringContaining("HTTP 503") });
});

test("Claude Code's sub-agents are metered, and do not give the answer", async () => {
  const input = { description: "Look", prompt: "Sub-task.", subagent_type: "general-purpose" };
  const delegate = rawEvents(
    { type: "message_start", message: { id: "m", role: "assistant", content: [], usage: { input_tokens: 10 } } },
    { type: "content_block_start", index: 0, content_block: { type: "tool_use", id: "t", name: "Agent", input: {} } },
    { type: "content_block_delta", index: 0, delta: { type: "input_json_delta", partial_json: JSON.stringify(input) } },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: "tool_use" }, usage: { output_tokens: 10 } },
    { type: "message_stop" },
  );
  const { turn } = await setUp("claude", ({ lastPrompt, toolResults }) => {
    if (lastPrompt.includes("Sub-task.")) return { text: "From the sub-agent.", usage: { output: 777 } };
    return toolResults.length > 0 ? { text: "Done." } : delegate;
  });
  const { answer, meter } = await turn({ role: "verifier" });
  expect([answer, meter.charges.map((charge) => charge.outputTokens)]).toEqual(["Done.", [10, 777, 100]]);
});

test("Codex runs commands through the JavaScript tool that its current models use", async () => {
  const input = 'text((await tools.exec_command({ cmd: "echo ran-$((6 * 7))" })).output)';
  const exec = rawEvents(
    { type: "response.output_item.done", item: { type: "custom_tool_call", call_id: "c", name: "exec", input } },
    { type: "response.completed", response: { id: "r" } },
  );
  const { turn } = await setUp("codex", ({ toolResults }) => (toolResults.length ? { text: toolResults[0] } : exec));
  const { answer, transcript } = await turn();
  expect(answer).toContain("ran-42");
  expect(transcript).toContainEqual({ kind: "tool_result", text: "ran-42\n" });
});

test("Codex works on a ChatGPT login, with an older model and its other tools", async () => {
  const home = mkdtempSync(join(tmpdir(), "pawl-login-"));
  onTestFinished(() => rmSync(home, { recursive: true }));
  plant(home, { "auth.json": { tokens: { access_token: "dummy-access-token" } } });
  const { turn } = await setUp("codex", runThen("true"), { OPENAI_API_KEY: "", CODEX_HOME: home });
  const { answer, meter } = await turn({ agent: { engine: "codex", model: "gpt-5.5" } });
  expect([answer, meter.charges[0].basis]).toEqual(["Done.", "subscription"]);
});

test.each([
  ["a key", {}, undefined, "list"],
  ["a key and an older model", {}, "claude-sonnet-4-5", "list"],
  [
    "a subscription",
    { ANTHROPIC_API_KEY: "", CLAUDE_CODE_OAUTH_TOKEN: "dummy-oauth-token" },
    undefined,
    "subscription",
  ],
])("the meter agrees with Claude Code's own total, with %s", async (_name, env, modelName, basis) => {
  const usage = { input: 12_345, cacheRead: 67_890, cacheWrite: 4320, output: 987 };
  const { box, turn } = await setUp("claude", (call) => ({ ...runThen("true")(call), usage }), env);
  const [claude] = box.agentArgv("claude");
  const copy = join(box.home, "stdout");
  box.agentArgv = () => ["sh", "-c", `"$@" | tee ${copy}`, "sh", claude];
  const { end, meter } = await turn({ agent: { engine: "claude", model: modelName } });
  const { total_cost_usd } = JSON.parse(readFileSync(copy, "utf8").trim().split("\n").at(-1));
  expect(end).toBe("finished");
  expect(meter.charges).toMatchObject([{ basis }, { basis }]);
  expect(Math.abs(meter.microUsd - total_cost_usd * 1e6)).toBeLessThan(2);
});
