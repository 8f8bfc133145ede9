import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { isRunning } from "../support/agents.ts";
import { eventually } from "../support/patience.ts";
import {
  agent,
  awaits,
  byIteration,
  COMMIT,
  DONE,
  git,
  hears,
  installation,
  outcomes,
  reaches,
  spends,
} from "../support/pawl.ts";

const site = installation();

describe.concurrent("a loop", () => {
  it("finishes its iteration when paused, starts nothing new, and carries on when resumed", async () => {
    const go = join(site.folder(), "go");
    const loop = await site.start({
      maker: byIteration(`${awaits(go)}; touch first.txt; ${COMMIT}`, `test -f first.txt && ${DONE}`),
    });
    await hears(loop, "ready");
    expect((await loop.pause()).status).toBe("running");
    writeFileSync(go, "");
    await reaches(loop, "paused");
    expect(outcomes(await loop.record())).toEqual(["red"]);
    await loop.resume();
    expect(outcomes(await loop.result())).toEqual(["red", "verified"]);
  });

  it("kills its turn when paused now, and carries on the same iteration with its work and its spend", async () => {
    const marks = site.folder();
    const first = `${spends(0.5)}; echo half > draft.txt; echo $$ > ${marks}/pid; echo ready; sleep 3000`;
    const loop = await site.start({
      maker: agent(`if [ -f draft.txt ]; then ${spends(0.25)}; ${DONE}; else ${first}; fi`),
    });
    await hears(loop, "ready");
    expect((await loop.pause({ now: true })).status).toBe("paused");
    expect(isRunning(readFileSync(join(marks, "pid"), "utf8"))).toBe(false);
    expect(outcomes(await loop.record())).toEqual([null]);
    await loop.resume();
    expect((await loop.result()).iterations).toMatchObject([{ outcome: "verified", costUsd: 0.75, fileCount: 2 }]);
  });

  it("does not run the maker again after a pause during the gates", async () => {
    const marks = site.folder();
    const loop = await site.start({
      maker: agent(`${spends(1)}; ${DONE}`),
      gates: [{ kind: "tests-pass", command: `[ -e ${marks}/seen ] || { touch ${marks}/seen; sleep 3000; }` }],
    });
    await eventually(() => expect(existsSync(join(marks, "seen"))).toBe(true));
    await loop.pause({ now: true });
    await loop.resume();
    expect(await loop.result()).toMatchObject({ stopReason: "verified", costUsd: 1, iteration: 1 });
  });

  it("parks at the daily cap instead of stopping, and can be cancelled there", async () => {
    const repo = site.repo();
    const loop = await site.start({
      repo,
      maker: agent(`${spends(3)}; touch a; ${COMMIT}`),
      budget: { maxCostUsdDaily: 2 },
    });
    expect(await reaches(loop, "parked")).toMatchObject({
      iteration: 1,
      stopReason: null,
      reason: expect.stringContaining("midnight UTC"),
    });
    const { stopReason, branch, sha } = await loop.cancel();
    expect([stopReason, git(repo, "rev-parse", branch)]).toEqual(["user_cancelled", sha]);
  });

  it("backs off after an error, for five minutes unless told otherwise", async () => {
    const loop = await site.start({ maker: agent("exit 1"), budget: { errorBackoffMs: undefined } });
    expect(await reaches(loop, "parked")).toMatchObject({
      iteration: 1,
      reason: expect.stringContaining("Backing off"),
    });
    expect((await loop.terms()).budget.errorBackoffMs).toBe(300_000);

    const { iterations } = await site.run({ maker: byIteration("exit 1", DONE), budget: { errorBackoffMs: 1500 } });
    expect(Date.parse(iterations[1].startedAt) - Date.parse(iterations[0].startedAt)).toBeGreaterThan(1500);
  });

  it("is created once for one id", async () => {
    const spec = site.spec({ maker: agent(`${spends(1)}; ${DONE}`) });
    const loops = await Promise.all([1, 2].map(() => site.pawl.create(spec, { id: "only-once" })));
    await loops[0].result();
    const again = await site.pawl.create(spec, { id: "only-once" });
    expect(await again.result()).toMatchObject({ stopReason: "verified", iteration: 1, costUsd: 1 });
  });
});

it("parks loops past the installation's limit, and serves them in order", async () => {
  for (const { id } of await site.pawl.list({ status: ["parked"] })) await site.pawl.loop(id).cancel();
  writeFileSync(join(site.home, "settings.yaml"), "maxConcurrentRuns: 1\n");
  const marks = site.folder();
  const maker = (name) => agent(`echo ${name} >> ${marks}/order; ${awaits(`${marks}/go`)}; ${DONE}`);
  const loops = [await site.start({ maker: maker("a") })];
  await hears(loops[0], "ready");
  for (const name of ["b", "c"]) {
    loops.push(await site.start({ maker: maker(name) }));
    expect(await reaches(loops.at(-1), "parked")).toMatchObject({
      iteration: 0,
      reason: expect.stringContaining("slot"),
    });
  }
  writeFileSync(join(marks, "go"), "");
  for (const loop of loops) expect(outcomes(await loop.result())).toEqual(["verified"]);
  expect(readFileSync(join(marks, "order"), "utf8")).toBe("a\nb\nc\n");
});
