import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { readRecord } from "../../infra/store/record.ts";
import { openStore } from "../../infra/store/store.ts";
import { hasPostgres, startPostgres } from "../support/postgres.ts";

const AWKWARD = "a\0b 'quoted' \\ 𝄞 \ud800";
const TOKENS = { inputTokens: 1, cacheReadTokens: 2, cacheWriteTokens: 3, outputTokens: 4 };
const charge = (id, microUsd, rest = {}) => ({
  id,
  model: "m",
  microUsd,
  ...TOKENS,
  estimated: false,
  basis: "list",
  ...rest,
});

describe.each(["SQLite", ...(hasPostgres ? ["Postgres"] : [])])("the record on %s", (database) => {
  const home = mkdtempSync(join(tmpdir(), "pawl-store-"));
  let postgres, store, onA, onB;

  beforeAll(async () => {
    postgres = database === "Postgres" ? await startPostgres() : undefined;
    const open = (holder) => openStore(home, { PAWL_DATABASE_URL: postgres?.url }, { holder });
    // SQLite waits for a lock without yielding, so one process cannot race itself for it.
    if (postgres) [store, onA, onB] = await Promise.all([open(), open("a"), open("b")]);
    else [store, onA, onB] = [await open(), await open("a"), await open("b")];
  });

  afterAll(async () => {
    await Promise.all([store, onA, onB].map((each) => each.close()));
    await postgres?.remove();
    rmSync(home, { recursive: true });
  });

  const termsOf = (id) => ({ name: id, repo: "/repo", branch: `pawl/${id}`, goal: AWKWARD, devbox: { kind: "local" } });
  async function loop(id, holdouts = []) {
    await store.loops.create(id, termsOf(id), holdouts);
    return id;
  }

  it("is one record, whoever opens it", async () => {
    expect(await onA.hosts.recordId()).toBe(await onB.hosts.recordId());
  });

  it("keeps any text and bytes, and takes every write twice as once", async () => {
    const file = { id: "set", path: "held/é", executable: true, content: Buffer.from([0, 255]) };
    const id = await loop("twice", [file]);
    for (const decision of ["approve", "reject"]) {
      expect(await store.loops.create(id, { ...termsOf(id), goal: "another" }, [])).toBe(false);
      await store.iterations.open(id, 1, { brief: AWKWARD });
      await store.iterations.close(id, 1, "red", { reason: AWKWARD });
      await store.timeline.add(id, 1, { type: "notice", message: AWKWARD }, "once");
      await store.ledger.write({ loopId: id, n: 1, role: "maker" }, charge("call", 1_500_000), "settled");
      await store.decisions.ask(id, { id: "q", summary: AWKWARD });
      await store.decisions.answer(id, "q", { decision, note: AWKWARD });
      await store.edits.add(id, "e", { note: AWKWARD });
      await store.diffs.set(id, "own", { n: 1, text: AWKWARD });
      await store.grading.setBaseline(id, "key", [AWKWARD]);
      await store.loops.setStatus(id, "stopped", AWKWARD, "error");
    }
    expect(await readRecord(store, id)).toMatchObject({
      costUsd: 1.5,
      terms: { goal: AWKWARD },
      notices: [AWKWARD],
      pendingEdits: [{ note: AWKWARD }],
      iterations: [{ n: 1, outcome: "red", brief: AWKWARD, reason: AWKWARD, costUsd: 1.5 }],
    });
    expect(await store.decisions.all(id)).toMatchObject([{ decision: "approve", note: AWKWARD }]);
    expect(await store.grading.holdouts(id, "set")).toEqual([file]);
    expect([await store.grading.baseline(id, "key"), (await store.diffs.get(id, "own")).text]).toEqual([
      [AWKWARD],
      AWKWARD,
    ]);
  });

  it("sums the ledger past 32 bits, and counts a reservation only once it is abandoned", async () => {
    const id = await loop("ledger");
    const payer = (n) => ({ loopId: id, n, role: "maker" });
    await store.ledger.write(payer(1), charge("big", 2 ** 40, { basis: "subscription" }), "settled");
    for (const name of ["answered", "refused", "abandoned"]) {
      await store.ledger.write(payer(2), charge(name, 500, { estimated: true }), "reserved");
    }
    await store.ledger.write(payer(2), charge("answered", 7), "settled");
    await store.ledger.release(id, "refused");
    expect(await store.ledger.sums(id, 2, Date.now())).toMatchObject({ total: 2 ** 40 + 7, iteration: 7, tokens: 20 });

    await store.ledger.settleReservations(id);
    expect(await store.ledger.sums(id, 2, Date.now() + 86_400_000)).toMatchObject({ today: 0, iteration: 507 });
    expect(await store.ledger.caveats(id)).toEqual({
      subscriptionUsd: 2 ** 40 / 1e6,
      estimatedUsd: 0.0005,
      unpricedUsd: 0,
    });
  });

  it("lists by page and by prefix, where _ and % are plain characters", async () => {
    for (const id of ["p_1", "p_2", "px3"]) await loop(id);
    const ids = async (filter) => (await store.loops.list(filter)).map(({ id }) => id);
    expect(await ids({ idPrefix: "p_" })).toEqual(["p_2", "p_1"]);
    expect(await ids({ idPrefix: "p", after: "px3", limit: 1 })).toEqual(["p_2"]);
  });

  it("never gives out more slots than the limit, and serves the rest in order", async () => {
    const ids = await Promise.all([..."abcdefgh"].map((name) => loop(`slot-${name}`)));
    const taken = await Promise.all(ids.slice(0, 6).map((id) => store.slots.take(id, 2)));
    expect(taken.filter(Boolean)).toHaveLength(2);
    for (const id of [ids[7], ids[6]]) {
      await store.slots.take(id, 2);
      await store.loops.setStatus(id, "parked", null, null);
    }
    for (const id of ids.slice(0, 6)) await store.slots.leave(id);
    expect(await store.slots.due(1)).toEqual([ids[7]]);
  });

  it("lets a follower miss no line while many are written at once", async () => {
    const id = await loop("followed");
    let writing = true;
    const lines = Array.from({ length: 60 }, (_, at) => `${at}`);
    const written = Promise.all(
      lines.map((text) => store.timeline.addTranscript(id, 1, "maker", [{ kind: "text", text }])),
    );
    void written.finally(() => (writing = false));
    const seen = [];
    for (let last = false; !last;) {
      last = !writing;
      seen.push(...(await onA.timeline.transcript(id, seen.at(-1)?.cursor ?? 0, 100)));
    }
    expect(seen.map(({ text }) => text).sort()).toEqual(lines.sort());
  });

  it("takes no more work from a worker once its loop has moved, and remembers the box left there", async () => {
    const id = await loop("moved");
    await store.iterations.open(id, 1, {});
    expect(await onA.hosts.takeOver(id, "a", 0)).toBe(true);
    await onA.loops.setMakerBox(id, "box");
    expect(await onB.hosts.takeOver(id, "b", 1)).toBe(true);
    expect(await onA.hosts.takeOver(id, "a", 0)).toBe(false);

    await onB.loops.setSha(id, "new");
    for (const write of [
      () => onA.loops.setSha(id, "old"),
      () => onA.loops.setMakerBox(id, "box"),
      () => onA.iterations.update(id, 1, { sha: "old" }),
      () => onA.iterations.setTurn(id, 1, {}),
    ]) {
      await expect(write()).rejects.toThrow("moved to another worker");
    }
    expect(await store.loops.position(id)).toMatchObject({ host: "b", epoch: 1, sha: "new", makerBox: null });
    expect(await store.hosts.leftOn("a")).toEqual([{ loopId: id, box: "box" }]);
  });

  it("gives a standing loop's day, with what only its running loops may yet spend", async () => {
    const budget = { maxCostUsdDaily: 5, maxCostUsdPerIteration: 2, maxCostUsdTotal: 9 };
    const parent = { kind: "standing", id: "watch" };
    await store.loops.create("watch", { ...termsOf("watch"), budget }, [], "standing");
    for (const status of ["running", "waiting", "stopped"]) {
      const loopId = `watch-${status}`;
      await store.loops.create(loopId, { ...termsOf(loopId), repo: "/watched", budget, parent }, []);
      await store.iterations.open(loopId, 1, {});
      await store.ledger.write({ loopId, n: 1, role: "maker" }, charge("call", 500_000), "settled");
      await store.loops.setStatus(loopId, status, null, status === "stopped" ? "verified" : null);
    }
    const today = { used: 1_500_000, limit: 5_000_000 };
    expect(await store.ledger.shared("watch", Date.now())).toEqual({ today, total: null, promised: 1_500_000 });
    expect((await store.ledger.shared("watch", Date.now() + 86_400_000)).today.used).toBe(0);
    expect(await store.standing.verifiedRuns()).toContainEqual({ repo: "/watched", runs: 1 });
  });
});
