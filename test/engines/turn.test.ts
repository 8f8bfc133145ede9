import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { BoxDiedError } from "../../activities/devbox/box.ts";
import { LineBuffer } from "../../activities/engines/lines.ts";
import { startScriptedModel } from "../../demo/scripted-model.ts";
import { HOUR_MS } from "../../domain/time.ts";
import { agentBox, isRunning, memoryMeter } from "../support/agents.ts";
import { until } from "../support/patience.ts";

const spend = (usd) => `echo '{"pawl":"usage","costUsd":${usd}}'`;
const CHILD = "sleep 3000 & echo $! > p; mv p pid";

async function commandBox() {
  const { box, kind, turn } = await agentBox("command");
  return {
    box,
    kind,
    run: (command, request = {}) => turn({ agent: { engine: "command", command }, ...request }),
    appears: (file) => until(() => existsSync(join(box.checkout, file))),
    childRuns: () => isRunning(readFileSync(join(box.checkout, "pid"), "utf8")),
  };
}

describe("a command engine", () => {
  test("gets the prompt, role and iteration, and its usage lines are charged and kept out of the answer", async () => {
    const { run, childRuns } = await commandBox();
    const bad = ["-1", "1e999", '"3"'].map(spend).join("; ");
    const last = `printf '{"pawl":"usage","costUsd":0.2}'`;
    const script = `wc -c | tr -d ' '; ${spend(0.1)}; ${bad}; ${CHILD}; echo $PAWL_ROLE $PAWL_ITERATION; ${last}`;
    const result = await run(script, { prompt: "x".repeat(300_000), role: "verifier", iteration: 3 });
    expect(result).toMatchObject({ end: "finished", answer: "300000\nverifier 3" });
    expect(result.meter.charges).toMatchObject([100_000, 200_000].map((microUsd) => ({ microUsd, basis: "reported" })));
    expect(childRuns()).toBe(false);
  });

  test("is retried with the first prompt, its answer and the correction", async () => {
    const { run } = await commandBox();
    const { conversation } = await run("exec 0<&-; echo First answer", { prompt: "First prompt" });
    const { answer } = await run(["cat"], { prompt: "Correction", resume: conversation });
    expect(answer).toBe("First prompt\n\nFirst answer\n\nCorrection");
  });

  test.each([
    ["echo half; echo 7 >&2; echo broken >&2; exit 3", /code 3: 7\nbroken$/],
    [["no-such-agent"], /code 127.*no-such-agent/],
    ["kill -9 $$", /SIGKILL/],
  ])("crashes on %j", async (command, reason) => {
    const { run } = await commandBox();
    expect(await run(command)).toMatchObject({ end: "crashed", answer: "", reason: expect.stringMatching(reason) });
  });

  test("keeps the end of a flood, in entries of bounded size", async () => {
    const { run } = await commandBox();
    let longest = 0;
    const onTranscript = ({ text }) => (longest = Math.max(longest, text.length));
    const flood = "yes | head -c 20000000; head -c 60000000 /dev/zero | tr '\\0' x; echo; echo The end";
    const { answer } = await run(flood, { onTranscript });
    expect([answer.slice(-9), answer.length <= 2 ** 20, longest]).toEqual(["x\nThe end", true, 65_536]);
  });

  test("may be silent, and outlives a transcript that cannot be written", async () => {
    const { run } = await commandBox();
    const onTranscript = () => Promise.reject(new Error("disk full"));
    expect(await run("sleep 0.2; echo ok", { silenceMs: 10, onTranscript })).toMatchObject({ answer: "ok" });
  });
});

describe("the watchdog", () => {
  test.each([
    ["maker", `${CHILD}; ${spend(2)}; wait`, "over_budget", ""],
    ["maker", `${CHILD}; echo done; ${spend(2)}`, "over_budget", ""],
    ["maker", `${CHILD}; echo done; ${spend(1)}`, "finished", "done"],
    ["verifier", `${CHILD}; echo verdict; ${spend(2)}`, "finished", "verdict"],
    ["verifier", `${CHILD}; echo verdict; ${spend(2)}; wait`, "over_budget", ""],
  ])("under a one-dollar cap, a %s that runs `%s` is %s", async (role, script, end, answer) => {
    const { run, childRuns } = await commandBox();
    expect(await run(script, { role, meter: memoryMeter(1) })).toMatchObject({ end, answer });
    expect(childRuns()).toBe(false);
  });

  test("starts nothing once aborted or out of money", async () => {
    const { run, box } = await commandBox();
    expect((await run("touch ran", { signal: AbortSignal.abort() })).end).toBe("aborted");
    expect((await run("touch ran", { meter: memoryMeter(0) })).end).toBe("over_budget");
    expect(existsSync(join(box.checkout, "ran"))).toBe(false);
  });

  test("at the wall clock, lets the agent tidy up, and does not take that for an answer", async () => {
    const { run, box } = await commandBox();
    const result = await run("trap 'touch tidied; echo bye; exit 0' TERM; sleep 3000 & wait", { wallClockMs: 3000 });
    expect(result).toMatchObject({ end: "timed_out", answer: "" });
    expect(existsSync(join(box.checkout, "tidied"))).toBe(true);
  });

  test("cuts the wall clock's grace short when the cap is crossed in it", async () => {
    const { run, box } = await commandBox();
    const script = `stop() { ${spend(2)}; sleep 4; touch late; }; trap stop TERM; sleep 3000 & wait`;
    expect((await run(script, { wallClockMs: 3000, meter: memoryMeter(1) })).end).toBe("over_budget");
    expect(existsSync(join(box.checkout, "late"))).toBe(false);
  });

  test("kills an agent that ignores the request to stop", async () => {
    const { run, appears, childRuns } = await commandBox();
    const stop = new AbortController();
    const running = run(`trap '' TERM INT; ${CHILD}; wait`, { signal: stop.signal });
    await appears("pid");
    stop.abort();
    expect([(await running).end, childRuns()]).toEqual(["aborted", false]);
  });

  test("kills the agent and rejects when the meter fails", async () => {
    const { run, childRuns } = await commandBox();
    const meter = Object.assign(memoryMeter(), { charge: () => Promise.reject(new Error("disk full")) });
    await expect(run(`${CHILD}; ${spend(1)}; wait`, { meter })).rejects.toThrow("disk full");
    expect(childRuns()).toBe(false);
  });

  test("rejects when the box dies", async () => {
    const { run, appears, kind, box } = await commandBox();
    const outcome = run(`${CHILD}; wait`).catch((error) => error);
    await appears("pid");
    await kind.suspend(box);
    expect(await outcome).toBeInstanceOf(BoxDiedError);
  });

  test.each([
    ['{"type":"result","subtype":"success","result":"Done."}', HOUR_MS, { end: "finished", answer: "Done." }],
    ['{"type":"system"}', 100, { end: "stalled", answer: "" }],
  ])("stops a CLI that hangs after %s", async (event, silenceMs, expected) => {
    const { box, turn } = await agentBox("command", { ANTHROPIC_API_KEY: "dummy-key", ANTHROPIC_BASE_URL: "unused" });
    box.agentArgv = () => ["sh", "-c", `echo '${event}'; sleep 3000`];
    expect(await turn({ agent: { engine: "claude" }, silenceMs })).toMatchObject(expected);
  });

  test.each(["claude", "codex"])("does not count a slow model or a slow tool as silence in %s", async (engine) => {
    const slow = "touch hush; sleep 4; rm hush";
    const model = await startScriptedModel(async ({ toolResults }) => {
      if (toolResults.length === 0) return { shell: slow };
      await box.run({ argv: ["sh", "-c", slow] });
      return { text: "Done." };
    });
    onTestFinished(model.close);
    const { box, turn } = await agentBox(engine, model.env);
    // On a busy machine a CLI really is silent for seconds, so blank lines fill all but the two slow steps.
    const argv = [
      "sh",
      "-c",
      'while sleep 0.2; do [ -e hush ] || echo; done & exec "$@"',
      "sh",
      ...box.agentArgv(engine),
    ];
    box.agentArgv = () => argv;
    expect((await turn({ silenceMs: 3000 })).end).toBe("finished");
  });

  test("waits for a person when the credential has gone", async () => {
    const { turn } = await agentBox("command");
    expect(await turn({ agent: { engine: "codex" } })).toMatchObject({ end: "credential_refused", conversation: null });
  });
});

test("lines come out whole wherever the bytes are cut", async () => {
  const text = fc.array(fc.string({ unit: "binary" })).map((lines) => lines.join("\n"));
  await fc.assert(
    fc.property(text, fc.integer({ min: 1, max: 9 }), (input, step) => {
      const [bytes, buffer, blocks] = [Buffer.from(input), new LineBuffer(1000), []];
      for (let at = 0; at < bytes.length; at += step) blocks.push(buffer.push(bytes.subarray(at, at + step)));
      expect(blocks.filter((block) => block && !block.endsWith("\n"))).toEqual([]);
      expect(blocks.join("") + buffer.end()).toBe(input);
    }),
    { seed: 1 },
  );
});
