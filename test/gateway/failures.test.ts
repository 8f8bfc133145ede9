import { expect, test } from "vitest";
import { classifyRefusal } from "../../activities/gateway/failures.ts";
import { openSession, sse, startStream } from "../support/gateway.ts";
import { until } from "../support/patience.ts";

const NOW = Date.UTC(2030, 0, 1);
const inSeconds = (seconds) => NOW / 1000 + seconds;
const plan = (status) => ({
  "anthropic-ratelimit-unified-status": status,
  "anthropic-ratelimit-unified-reset": `${inSeconds(7200)}`,
});

test.each([
  [401, {}, {}, "credential_refused", true],
  [402, {}, {}, "credential_refused", true],
  [429, {}, { code: "insufficient_quota" }, "credential_refused", true],
  [400, {}, { details: [{ reason: "API_KEY_INVALID" }] }, "credential_refused", true],
  [429, plan("rejected"), {}, "usage_limit", true, 7200],
  [429, { ...plan("allowed"), "retry-after": "3" }, {}, "usage_limit", false, 60],
  [429, {}, { type: "usage_limit_reached", resets_in_seconds: 30 }, "usage_limit", true, 30],
  [429, {}, { type: "usage_limit_reached", resets_at: inSeconds(-500) }, "usage_limit", true, 1],
  [429, {}, { type: "usage_limit_reached" }, "usage_limit", true, 900],
  [429, { "retry-after": "3600" }, {}, "usage_limit", true, 3600],
  [429, { "retry-after": new Date(NOW + 600_000).toUTCString() }, {}, "usage_limit", true, 600],
  [429, {}, { details: [{ retryDelay: "120s" }] }, "usage_limit", true, 120],
  [429, {}, {}, "usage_limit", false, 60],
  [529, {}, { type: "overloaded_error" }, "crashed", false],
  [400, {}, { message: "401 usage limit reached: invalid_api_key" }, "crashed", false],
])("HTTP %d with %j and %j is %s", (status, headers, error, end, final, waitSeconds) => {
  const failure = classifyRefusal({ status, headers, error }, { provider: "P", source: "KEY" }, NOW);
  expect(failure).toMatchObject({ final, end: { end, ...(waitSeconds && { resetsAt: NOW + waitSeconds * 1000 }) } });
});

test("an error inside a stream is classified, even when the client hangs up on it", async () => {
  const failed = { type: "response.failed", response: { error: { code: "insufficient_quota" } } };
  const { post, ends, meter } = await openSession("OpenAI", (reply) => startStream(reply).write(sse(failed)));
  const reader = (await post("/v1/responses", { stream: true })).body.getReader();
  await reader.read();
  await reader.cancel();
  await until(() => ends.length > 0);
  expect([ends[0].end, meter.charges]).toEqual(["credential_refused", []]);
});
