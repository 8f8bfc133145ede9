import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { onTestFinished } from "vitest";
import { createLocalKind } from "../../activities/devbox/local.ts";
import { runTurn } from "../../activities/engines/turn.ts";
import { createGateway } from "../../activities/gateway/gateway.ts";
import { HOUR_MS } from "../../domain/time.ts";
import { agentCliPath } from "../../infra/agent-clis.ts";
import { cacheDir } from "../../infra/paths.ts";

/** A worker's environment with the pinned CLIs first on PATH, and no credential or settings of this machine. */
export async function agentEnv(scratchHome: string, engines?) {
  return {
    PATH: [await agentCliPath(process.env, undefined, engines), process.env.PATH].join(delimiter),
    HOME: scratchHome,
    PAWL_CACHE_DIR: cacheDir(process.env),
  };
}

/** The scripted model's variables for all three providers. */
export const modelEnv = ({ env, url }) => ({ ...env, GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: "gemini-dummy-key" });

/** What a loop would have chosen for the engines that need a model named. */
export const MODELS = { copilot: "gpt-4-turbo", opencode: "anthropic/claude-sonnet-4-5" };

/** A ledger in memory, with one cap in dollars. */
export function memoryMeter(capUsd = Infinity) {
  const crossed = new AbortController();
  const meter = {
    reserved: new Map(),
    charges: [],
    crossed: crossed.signal,
    get microUsd() {
      return meter.charges.reduce((sum, charge) => sum + charge.microUsd, 0);
    },
    get exhausted() {
      return meter.microUsd >= capUsd * 1e6;
    },
    reserve: async (estimate) => void meter.reserved.set(estimate.id, estimate),
    release: async (id) => void meter.reserved.delete(id),
    async charge(charge) {
      meter.reserved.delete(charge.id);
      meter.charges.push(charge);
      if (meter.microUsd > capUsd * 1e6) crossed.abort();
    },
  };
  return meter;
}

/** A local box with an empty repository, for the running test. The CLIs' own traffic goes to a proxy that drops it. */
export async function agentBox(engine, workerEnv = {}, handed = {}) {
  const home = mkdtempSync(join(tmpdir(), "pawl-agents-"));
  const strayTraffic = [];
  const sink = createServer((socket) =>
    socket
      .on("error", () => {})
      .once("data", (data) => socket.destroy() && strayTraffic.push(`${data}`.split("\r")[0])),
  );
  await once(sink.listen(0, "127.0.0.1"), "listening");
  const proxy = `http://127.0.0.1:${sink.address().port}`;
  const machine = engine === "command" ? { PATH: process.env.PATH } : await agentEnv(home, [engine]);
  const kind = createLocalKind({
    home,
    env: { ...machine, ...handed, HTTPS_PROXY: proxy, HTTP_PROXY: proxy },
  });
  const spec = { kind: "local", env: Object.keys(handed), installEnv: [], allowHosts: [] };
  const box = await kind.create({ spec, loopId: "agents", purpose: "maker", engines: [engine] });
  onTestFinished(async () => {
    await kind.destroy(box);
    sink.close();
    rmSync(home, { recursive: true, force: true });
  });
  await box.run({ argv: ["git", "init", "-q"] });

  // Spares each test the seconds in which Copilot unpacks itself and Node compiles Gemini.
  const cache = join(cacheDir(process.env), "agents", `${engine}-test-cache`);
  const warm = { copilot: `COPILOT_CACHE_HOME=${cache}`, gemini: `NODE_COMPILE_CACHE=${cache}` }[engine];
  const argv = warm && ["env", warm, ...box.agentArgv(engine)];
  if (argv) box.agentArgv = () => argv;
  return { box, kind, turn: turnsIn(box, engine, workerEnv), strayTraffic };
}

/** Runs turns of an engine in a box, through a gateway that has `workerEnv`. */
function turnsIn(box, engine, workerEnv) {
  const gateway = createGateway({ env: workerEnv, prices: () => ({}) });
  return async (overrides = {}) => {
    const transcript = [];
    const request = {
      agent: { engine, model: MODELS[engine] },
      role: "maker",
      iteration: 1,
      prompt: "Do the task.",
      meter: memoryMeter(),
      wallClockMs: HOUR_MS,
      silenceMs: HOUR_MS,
      signal: new AbortController().signal,
      onTranscript: (entry) => transcript.push(entry),
      ...overrides,
    };
    return { ...(await runTurn(box, gateway, request)), transcript, meter: request.meter };
  };
}

/** A zombie counts as dead. */
export function isRunning(pid) {
  try {
    return !execFileSync("ps", ["-o", "stat=", "-p", `${pid}`.trim()], { encoding: "utf8" }).includes("Z");
  } catch (error) {
    if (error.status === 1) return false;
    throw error;
  }
}
