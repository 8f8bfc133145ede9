import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { startScriptedModel } from "../../demo/scripted-model.ts";
import { boxProcesses } from "../support/box-processes.ts";
import { eventually } from "../support/patience.ts";
import { agent, block, COMMIT, DONE, GATES, hears, installation, outcomes, reaches, verdict } from "../support/pawl.ts";
import { standInPath } from "../support/stand-in.ts";

const inSeconds = (seconds) => ({
  status: 429,
  headers: {
    "anthropic-ratelimit-unified-status": "rejected",
    "anthropic-ratelimit-unified-reset": `${Date.now() / 1000 + seconds}`,
  },
});

/** By model and role, what the provider answers before it works again. */
const refusals = {};
let model;
const site = installation({
  settings: { restAfterMs: 200 },
  async env() {
    model = await startScriptedModel(({ body }) => {
      const refusal = refusals[`${body.model} ${body.role}`]?.shift();
      if (refusal) return refusal();
      return { text: body.wants === "command" ? DONE : block("report_verdict", verdict(GATES)) };
    });
    return {
      ANTHROPIC_BASE_URL: model.url,
      CLAUDE_CODE_OAUTH_TOKEN: "sk-ant-oat-dummy-token",
      PATH: standInPath(site.folder()),
    };
  },
});
afterAll(() => model.close());

const on = (name) => ({ maker: { engine: "claude", model: name }, verifier: { engine: "claude", model: name } });
const callsOf = (name) => model.calls.map(({ body }) => body).filter((body) => body.model === name);
const statuses = ({ timeline }) => timeline.flatMap(({ status }) => status ?? []);

describe.concurrent("a loop", () => {
  it("parks at a usage limit, and then carries on the same turn, or only the verification", async () => {
    const name = "claude-sonnet-4-5";
    refusals[`${name} maker`] = [() => inSeconds(1)];
    refusals[`${name} verifier`] = [() => inSeconds(1)];
    const record = await site.run({ ...on(name), budget: { maxIterations: 1 } });
    expect(outcomes(record)).toEqual(["verified"]);
    expect(statuses(record)).toEqual(["parked", "running", "parked", "running", "stopped"]);
    expect(callsOf(name).map(({ role, resumed }) => `${role} ${resumed}`.trim())).toEqual([
      ...["maker", "maker true", "maker true"],
      ...["verifier", "verifier"],
    ]);

    expect(record.costCaveats).toEqual({ subscriptionUsd: 0.0135, estimatedUsd: 0, unpricedUsd: 0 });
    expect((await site.cli(["show", record.id])).stdout).toContain("$0.0135 is the list-price equivalent");
  });

  it("waits for a person when its key is rejected, and takes an outage for an error iteration", async () => {
    refusals["refused maker"] = [() => ({ status: 401 }), () => ({ status: 503 })];
    const loop = await site.start(on("refused"));
    expect((await reaches(loop, "waiting")).reason).toMatch(/rejected the credential in CLAUDE_CODE_OAUTH_TOKEN/);
    await loop.decide({ decision: "approve" });
    const record = await loop.result();
    expect(record.iterations).toMatchObject([
      { outcome: "error", reason: expect.stringContaining("503"), costUsd: 0 },
      { outcome: "verified" },
    ]);
    expect(record.costCaveats.unpricedUsd).toBe(record.costUsd);
  });

  it("finishes a goal of doc comments that only the verifier can count", async () => {
    const ruling = { kind: "verifier-approves", passed: false, failing_reason: "Some functions have no doc comment." };
    const rejection = block("report_verdict", { per_gate: [{ ...ruling, failures: "LEFT" }], overall: "fail" });
    const record = await site.run({
      repo: site.repo({ "a.js": ["a", "b", "c", "d"].map((name) => `function ${name}() {}\n`).join("") }),
      gates: [],
      maker: agent(`awk '/^f/ && ++n == '$PAWL_ITERATION' { print "/** Does. */" } 1' a.js > b; mv b a.js; ${COMMIT}`),
      verifier: agent(`left=$((4 - $(grep -c Does a.js)))
        if [ $left = 0 ]; then echo '${block("report_verdict", verdict([]))}'; else echo '${rejection}' | sed s/'"LEFT"'/$left/; fi`),
    });
    expect(outcomes(record)).toEqual(["red", "red", "red", "verified"]);
    expect(record.timeline.filter(({ phase }) => phase === "replan")).toEqual([]);
  });
});

it("gives up its running boxes when it has waited a while, and finds its files again", async () => {
  const loop = await site.start({
    maker: agent(`[ -e ~/note ] && [ -e draft ] && { ${DONE}; exit; }; touch ~/note draft; echo ready; sleep 3000`),
  });
  await hears(loop, "ready");
  expect(boxProcesses([join(site.home, "boxes")])).not.toEqual([]);
  await loop.pause({ now: true });
  await eventually(() => expect(boxProcesses([join(site.home, "boxes")])).toEqual([]));
  await loop.resume();
  expect(outcomes(await loop.result())).toEqual(["verified"]);
});

it.runIf(existsSync("/proc/self"))("keeps memory and the record small when a gate prints 1 GB", async () => {
  const { workerPid } = JSON.parse((await site.cli(["status", "--json"])).stdout);
  const peakMb = () =>
    Number(/VmHWM:\s*(\d+)/.exec(readFileSync(join("/proc", `${workerPid}`, "status"), "utf8"))[1]) / 1024;
  const before = peakMb();
  const record = await site.run({
    gates: [{ kind: "tests-pass", command: "head -c 1000000000 /dev/zero; echo the end; exit 1" }],
    budget: { maxIterations: 1 },
  });
  expect(record.iterations[0].gates[0].output).toContain("the end");
  expect(JSON.stringify(record).length).toBeLessThan(200_000);
  expect(peakMb() - before).toBeLessThan(300);
});
