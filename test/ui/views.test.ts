import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { openStore } from "../../infra/store/store.ts";
import { installation } from "../support/pawl.ts";
import { hasPostgres, startPostgres } from "../support/postgres.ts";
import { storeLoop } from "./support.ts";

describe.for(["SQLite", ...(hasPostgres ? ["Postgres"] : [])])("reading a screenful of a record in %s", (kind) => {
  let postgres;
  let store;
  afterAll(() => postgres?.remove());
  const site = installation({
    up: false,
    async env() {
      if (kind === "Postgres") postgres = await startPostgres();
      return postgres ? { PAWL_DATABASE_URL: postgres.url } : {};
    },
  });
  beforeAll(async () => {
    store = await openStore(site.home, site.env);
    await storeLoop(store, "one", { name: "Cut 100% of the Retries" });
    await storeLoop(store, "two", { stopReason: "no_progress" });
  });
  afterAll(() => store.close());

  it("counts, and searches for words as they are typed", async () => {
    const found = async (search) => (await site.pawl.list({ search })).map(({ id }) => id);
    expect(await site.pawl.counts()).toEqual({ verified: 1, no_progress: 1 });
    expect(await Promise.all(["RETRIES 0%", "pawl/tw", "%", "t_o", "'"].map(found))).toEqual([
      ["one"],
      ["two"],
      ["one"],
      [],
      [],
    ]);
    expect(await site.pawl.budgets(["two"])).toEqual({ two: expect.objectContaining({ maxIterations: 10 }) });
  });

  it("outlines iterations, and picks events by type", async () => {
    const loop = site.pawl.loop("one");
    const gates = [{ passed: false, output: "\0" }, { passed: true }];
    await store.iterations.open("one", 1, { gates, tamper: ["a.test.js"], replan: { approach: "Anew." } });
    await store.iterations.open("one", 2, {});
    expect(await loop.outline()).toMatchObject([
      { n: 1, failingGates: 1, flagged: true, replanned: true, costUsd: 0 },
      { n: 2, failingGates: null, flagged: false, replanned: false },
    ]);
    expect(await loop.outline({ from: 2 })).toHaveLength(1);

    await store.timeline.add("one", 1, { type: "notice", message: "Heed this." });
    await store.timeline.add("one", 2, { type: "controller", message: '"type":"notice"' });
    expect(await loop.timeline({ types: ["notice"], last: 1 })).toMatchObject([{ message: "Heed this." }]);
    expect(await loop.timeline({ iteration: 2 })).toMatchObject([{ type: "controller" }]);
  });

  it("names the iteration that a repeat repeats, by its whole change or its own step", async () => {
    const attempts = ["A 1", "B 2", "A 3 repeat", "C 3 repeat", "D 4"].map((text) => text.split(" "));
    for (const [at, [diff, step, repeat]] of attempts.entries()) {
      await store.iterations.open("two", at + 1, { fingerprint: { diff, step, gates: "tests" } });
      await store.iterations.close("two", at + 1, "red", { reason: "Red.", repeat: Boolean(repeat) });
    }
    const outline = await site.pawl.loop("two").outline({ from: 2 });
    expect(outline.map(({ repeatOf }) => repeatOf)).toEqual([null, 1, 3, null]);
  });

  it("ends a transcript's page early when its lines are large", async () => {
    const loop = site.pawl.loop("one");
    await store.timeline.addTranscript("one", 1, "maker", Array(3).fill({ kind: "text", text: "x".repeat(300_000) }));
    const page = await loop.transcriptPage({ iteration: 1 });
    const rest = await loop.transcriptPage({ iteration: 1, before: page.lines[0].cursor });
    expect([page.lines.length, page.earlier, rest.lines.length, rest.earlier]).toEqual([2, true, 1, false]);
  });
});
