// Short by default, as in CI. `npm run chaos` sets the full size. The seed fixes the scripts, the order of the kills
// and the gaps between them; what each one hits depends on the machine's timing too.
import { existsSync, readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { afterAll, describe, expect, it } from "vitest";
import { startScriptedModel } from "../demo/scripted-model.ts";
import { boxProcesses } from "../test/support/box-processes.ts";
import { dockerHost } from "../test/support/docker.ts";
import { startGitHub } from "../test/support/github.ts";
import { eventually } from "../test/support/patience.ts";
import { git } from "../test/support/pawl.ts";
import { hasPostgres } from "../test/support/postgres.ts";
import { standInPath } from "../test/support/stand-in.ts";
import { team } from "../test/support/team.ts";
import { PROJECT, replyTo, SCRIPTS, specOf } from "./scripts.ts";
import { boxesOf, containers, killBox } from "./victims.ts";

const SEED = Number(process.env.CHAOS_SEED ?? 1);
const LOOPS = Number(process.env.CHAOS_LOOPS ?? 5);
const KILLS = Number(process.env.CHAOS_KILLS ?? 10);

/** Both are dealt out again and again, shuffled. */
const SCRIPT_DECK = ["finishes", "finishes", "overspends", "idles", dockerHost ? "contained" : "finishes"];
const KILL_DECK = ["server", "worker", "worker", ...Array(7).fill("box")];
const MAX_GAP_MS = 1500;
/** Every so often a worker stays down for long enough that its loops move to the other. */
const HOST_LOSS = { everyKills: 15, ms: 50_000 };

const draws = await fc.sample(fc.noBias(fc.nat(2 ** 30 - 1)), { seed: SEED, numRuns: 20_000 });
const pick = (items) => items[draws.push(draws.shift()) && draws[0] % items.length];

function deal(deck, count) {
  const dealt = [];
  for (let left = []; dealt.length < count; dealt.push(...left.splice(pick([...left.keys()]), 1))) {
    if (left.length === 0) left = [...deck];
  }
  return dealt;
}

describe.runIf(hasPostgres && process.platform === "linux")(`${LOOPS} loops under ${KILLS} kills`, () => {
  const ids = deal(SCRIPT_DECK, LOOPS).map((script, at) => `${script}-${at}`);
  const plan = deal(KILL_DECK, KILLS).map((kind) => ({ kind, gapMs: pick([...Array(MAX_GAP_MS).keys()]) }));
  const kills = { server: 0, worker: 0, helper: 0, container: 0 };
  /** Each call reports its own number of output tokens, which is how the ledger's entry for it is found. */
  const served = [];
  let model, github, remote, workers, records, ledgers;
  let continued = 0;

  afterAll(() => Promise.all([model?.close(), github?.close()]));
  const site = team({
    async env() {
      github = await startGitHub();
      model = await startScriptedModel(async (call) => {
        const output = served.push({ model: call.model, output: served.length + 1 });
        await sleep(300);
        return { text: replyTo(call), usage: { output } };
      });
      return {
        ...model.env,
        ...github.env,
        PATH: standInPath(site.folder()),
        ...(dockerHost && { DOCKER_HOST: dockerHost }),
      };
    },
  });

  /** As an owner would: a create that a kill cut off is made again, and a loop that three kills broke is continued. */
  async function drive(id) {
    const spec = site.spec(specOf(id, remote.cloneUrl));
    const loop = await eventually(() => site.pawl.create(spec, { id }));
    for (;;) {
      const { status, stopReason } = await loop.summary();
      if (stopReason === "circuit_broken")
        await loop.steer({ note: "Carry on." }).then(
          () => continued++,
          () => {},
        );
      else if (status === "stopped") return;
      await sleep(500);
    }
  }

  const restarts = [];
  /** Returns what it hit, or false. */
  async function kill(kind) {
    if (kind === "box") return killBox(workers, pick);
    const victim = kind === "server" ? site.server : pick(workers);
    if (!victim.isUp) return false;
    await victim.kill();
    const isLost = kind === "worker" && (kills.worker + 1) % HOST_LOSS.everyKills === 0;
    restarts.push(sleep(isLost ? HOST_LOSS.ms : 0).then(victim.start));
    return kind;
  }

  it("all reach the stop that their script allows", { timeout: 900_000 + KILLS * 15_000 }, async () => {
    const began = Date.now();
    remote = await github.createRepo("acme", "chaos", site.repo(PROJECT));
    git(remote.dir, "config", "core.logAllRefUpdates", "true");
    workers = ["a", "b"].map((name) => site.worker(name));
    await Promise.all(workers.map((worker) => worker.start()));

    // Loops start all through the run, and the last with a quarter of the kills still to come.
    const driven = [];
    let live = 0;
    for (const [at, { kind, gapMs }] of plan.entries()) {
      while (driven.length < Math.min(LOOPS, ((at + 1) * LOOPS) / (KILLS * 0.75))) {
        live++;
        driven.push(drive(ids[driven.length]).finally(() => live--));
      }
      await sleep(gapMs);
      // With no box to kill, wait for one; with none to come, a worker takes its place.
      let hit = await kill(kind);
      for (let tries = 0; !hit; tries++) {
        await sleep(250);
        hit = await kill(live === 0 || tries >= 80 ? "worker" : kind);
      }
      kills[hit]++;
    }
    await Promise.all([...driven, ...restarts]);

    records = await Promise.all(ids.map((id) => site.pawl.loop(id).record()));
    ledgers = (await Promise.all(ids.map((id) => site.pawl.loop(id).ledger()))).flat();
    const remarks = records.flatMap(({ timeline }) => timeline.map(({ message }) => message ?? ""));
    const iterations = records.flatMap((record) => record.iterations);
    const figures = {
      seed: SEED,
      seconds: Math.round((Date.now() - began) / 1000),
      kills,
      iterations: iterations.length,
      errorIterations: iterations.filter(({ outcome }) => outcome === "error").length,
      stepsCarriedOn: remarks.filter((text) => text.includes("middle of a step")).length,
      hostsGivenUp: remarks.filter((text) => text.includes("does not answer")).length,
      continuedAfterBreaker: continued,
      callsServed: served.length,
      exactCharges: ledgers.filter(({ estimated }) => !estimated).length,
      estimates: ledgers.filter(({ estimated }) => estimated).length,
      pullRequests: github.pulls.length,
    };
    process.stdout.write(`${JSON.stringify(figures)}\n`);
    const strayed = records.filter(({ id, stopReason }) => stopReason !== SCRIPTS[id.split("-")[0]].stop);
    expect(strayed.map(({ id, stopReason, reason }) => [id, stopReason, reason])).toEqual([]);
    expect(kills.helper).toBeGreaterThan(0);
  });

  it("have each call in the ledger once, exactly or as a marked estimate", () => {
    for (const id of ids) {
      const calls = served.filter((call) => call.model === id).map(({ output }) => output);
      const entries = ledgers.filter((entry) => entry.model === id);
      const exact = entries.filter(({ estimated }) => !estimated).map(({ outputTokens }) => outputTokens);
      expect(
        calls.filter((output) => exact.includes(output)),
        id,
      ).toEqual(exact.toSorted((a, b) => a - b));
      expect(entries.length, id).toBeGreaterThanOrEqual(calls.length);
    }
  });

  it("double no iteration, agent or pull request", () => {
    for (const { id, branch, sha, stopReason, iterations, timeline, pullRequestUrl } of records) {
      const ended = timeline.filter(({ type }) => type === "iteration_ended").map(({ n }) => n);
      expect(ended, id).toEqual(iterations.map((_, at) => at + 1));
      const pulls = github.pulls.filter(({ head }) => head === branch).map((pull) => [pull.url, pull.sha]);
      expect(pulls, id).toEqual(stopReason === "verified" ? [[pullRequestUrl, iterations.at(-1).sha]] : []);
      if (sha) expect(git(remote.dir, "ls-tree", "--name-only", sha), id).not.toContain("two-agents");
    }
  });

  it("lose no pushed commit", () => {
    for (const { id, branch, sha } of records.filter((record) => record.sha)) {
      const history = git(remote.dir, "rev-list", branch).split("\n");
      expect(history, id).toEqual(
        expect.arrayContaining([sha, ...git(remote.dir, "rev-list", "-g", branch).split("\n")]),
      );
    }
  });

  it("leave no process, container or box, once each worker has swept", async () => {
    const boxes = workers.map(boxesOf).filter(existsSync);
    await eventually(async () => {
      expect([
        ...boxProcesses(boxes),
        ...(await containers(workers)),
        ...boxes.flatMap((dir) => readdirSync(dir)),
      ]).toEqual([]);
    });
  });
});
