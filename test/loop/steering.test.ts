import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@temporalio/client";
import { beforeAll, describe, expect, it } from "vitest";
import { connectTemporal } from "../../client/connection.ts";
import { connect, RefusedError } from "../../client/index.ts";
import { stackStatus } from "../../infra/stack/stack.ts";
import { eventually } from "../support/patience.ts";
import {
  awaits,
  byIteration,
  COMMIT,
  DONE,
  git,
  hears,
  installation,
  NEW_WORK,
  outcomes,
  reaches,
  spends,
} from "../support/pawl.ts";

const GH_TOKEN = "dummy-key-of-the-worker";
const site = installation({ env: async () => ({ GH_TOKEN }) });
const editsOf = ({ timeline }, state) => timeline.filter((event) => event.type === "edit" && event.state === state);

/** What a script reaches with no SDK. */
let raw;
beforeAll(async () => {
  const { connection } = await connectTemporal({}, (await stackStatus(site.home)).temporalAddress);
  raw = new Client({ connection, identity: "cron-job" }).workflow;
  return () => connection.close();
});

/** A loop whose first maker waits until the test lets it go. */
async function heldLoop(first, rest, spec = {}) {
  const go = join(site.folder(), "go");
  const loop = await site.start({ maker: byIteration(`${awaits(go)}; ${first}`, rest), ...spec });
  await hears(loop, "ready");
  return { loop, release: () => writeFileSync(go, "") };
}

describe.concurrent("an edit", () => {
  it("waits for the boundary, applies in order, and is told to the next maker and the timeline", async () => {
    const { loop, release } = await heldLoop(NEW_WORK, "true", { budget: { maxIterations: 1 } });
    await loop.steer({ goal: "Second goal.", budget: { maxIterations: 9, maxCostUsdTotal: "$7" }, sender: "ops" });
    await loop.steer({
      goal: "Third goal.",
      gates: [{ kind: "tests-pass", command: "test -f file-1.txt" }],
      note: "Mind the gap.",
    });
    expect(await loop.record()).toMatchObject({
      terms: { goal: "Add done.txt." },
      pendingEdits: [{ sender: "ops" }, { note: "Mind the gap." }],
    });
    release();

    const record = await loop.result();
    expect(outcomes(record)).toEqual(["red", "verified"]);
    expect(record).toMatchObject({
      pendingEdits: [],
      terms: { goal: "Third goal.", budget: { maxIterations: 9, maxCostUsdTotal: 7, maxCostUsdDaily: 50 } },
    });
    expect(record.terms.gates.at(-1).kind).toBe("verifier-approves");
    expect(record.iterations[1].brief).toMatch(
      /Third goal\.[\s\S]*The goal has changed[\s\S]*tests-pass was changed[\s\S]*Mind the gap\./,
    );
    const [first, second] = editsOf(record, "applied");
    expect(first).toMatchObject({
      sender: "ops",
      changes: [
        { field: "goal", before: "Add done.txt.", after: "Second goal." },
        { field: "budget.maxIterations", before: 1, after: 9 },
        { field: "budget.maxCostUsdTotal", before: 100, after: 7 },
      ],
    });
    expect(second).toMatchObject({
      sender: expect.stringContaining("@"),
      changes: [{ before: "Second goal." }, { field: "gates" }],
    });
  });

  it("with new gates keeps a green iteration from ending the loop; only the SDK can bring held-out files", async () => {
    const { loop, release } = await heldLoop(DONE, `touch extra.txt; ${COMMIT}`);
    const holdout = join(site.folder({ "held/check.sh": "test -f extra.txt" }), "held");
    const gates = [
      { kind: "tests-pass", command: "true" },
      { kind: "eval-script", command: "sh held/check.sh", holdout },
    ];
    await raw.getHandle(loop.id).signal("steer", { gates });
    await eventually(async () => expect(editsOf(await loop.record(), "rejected")).toHaveLength(1));
    await loop.steer({ gates });
    release();
    const record = await loop.result();
    expect(outcomes(record)).toEqual(["verified", "verified"]);
    expect(record.timeline.filter(({ phase }) => phase === "publish").map(({ n }) => n)).toEqual([2]);
    expect(editsOf(record, "rejected")).toMatchObject([{ problem: expect.stringContaining("held-out files") }]);
    expect(record.iterations[1].gates[1]).toMatchObject({ heldOut: true, passed: true });
  });

  it("with a new goal resets the ladder", async () => {
    const go = join(site.folder(), "go");
    const loop = await site.start({ maker: byIteration("true", awaits(go), "true"), budget: { maxIterations: 3 } });
    await hears(loop, "ready");
    await loop.steer({ goal: "Something else." });
    writeFileSync(go, "");
    expect((await loop.result()).iterations.map(({ repeat }) => repeat)).toEqual([false, true, false]);
  });

  it("of the caps winds a loop down, continues it, parks it and wakes it, until it is verified", async () => {
    const { loop, release } = await heldLoop(`${spends(2)}; ${NEW_WORK}`, DONE);
    await loop.steer({ budget: { maxCostUsdTotal: 1 } });
    release();
    expect(await loop.result()).toMatchObject({ stopReason: "budget_exhausted", iterations: [{ outcome: "red" }] });
    await expect(loop.steer({ note: "More." })).rejects.toThrow(/stop again at once.*maxCostUsdTotal/);

    await loop.steer({ budget: { maxCostUsdTotal: 9, maxCostUsdDaily: 1 } });
    await reaches(loop, "parked");
    await loop.steer({ budget: { maxCostUsdDaily: 3 } });
    const record = await loop.result();
    expect(outcomes(record)).toEqual(["red", "verified"]);
    expect(git(record.repo, "ls-tree", "--name-only", record.branch)).toBe("README.md\ndone.txt\nfile-1.txt");
    await expect(loop.steer({ note: "More." })).rejects.toThrow(RefusedError);
  });

  it("that raises a cap saves a loop whose turn was halted under the old one", async () => {
    const { loop, release } = await heldLoop(`${spends(2)}; sleep 3000`, DONE, {
      budget: { maxCostUsdPerIteration: 1 },
    });
    await loop.steer({ budget: { maxCostUsdPerIteration: 5 } });
    release();
    expect(outcomes(await loop.result())).toEqual(["halted", "verified"]);
  });

  it.for([
    ["no_progress", byIteration(NEW_WORK, "true", "true", DONE)],
    ["circuit_broken", byIteration(`${NEW_WORK}; false`, "false", "false", DONE)],
  ])("continues a loop that stopped %s, unless the worker refuses it", async ([stopReason, maker], test) => {
    const loop = await site.start({ maker });
    const { timeline, updatedAt: _, ...stopped } = await loop.result();
    const keyless = await connect({ env: { ...site.env, GH_TOKEN: undefined } });
    test.onTestFinished(() => keyless.close());
    await expect(keyless.loop(loop.id).steer({ note: `Use ${GH_TOKEN}.` })).rejects.toThrow(/holds the value of a key/);

    const run = raw.getHandle(loop.id);
    expect(await run.result()).toEqual({ stopReason, reason: stopped.reason });
    expect((await run.describe()).searchAttributes.PawlStopReason).toEqual([stopReason]);
    expect(await loop.record()).toMatchObject({ ...stopped, timeline: [...timeline, { state: "rejected" }] });

    expect((await loop.steer({ note: "Create done.txt." })).stopReason).toBeNull();
    const record = await loop.result();
    expect([record.stopReason, record.iterations.length]).toEqual(["verified", 4]);
    expect(git(record.repo, "ls-tree", "--name-only", record.branch)).toBe("README.md\ndone.txt\nfile-1.txt");
  });

  it("comes as a raw signal or from the CLI; a malformed one is refused, and harms nothing", async () => {
    const { loop, release } = await heldLoop(DONE, NEW_WORK);
    const run = raw.getHandle(loop.id);
    const bad = [
      [],
      [null],
      ["text"],
      [{ budget: { maxIterations: 0 } }],
      [{ gates: [{ kind: "verifier-approves", required: false }] }],
      [{ verifier: null }],
      [{ budget: { maxIterations: `${"x".repeat(40)}${GH_TOKEN}` } }],
    ];
    for (const args of bad) await run.signal("steer", ...args);
    await run.signal("decide", { decision: "approve" });
    await run.signal("steer", { note: "From a script." });
    await eventually(async () => expect(editsOf(await loop.record(), "pending")).toHaveLength(1));
    expect(await run.query("status")).toMatchObject({ status: "running", iteration: 1 });

    const steer = (edit, ...flags) => site.cli(["steer", loop.id, "--edit", JSON.stringify(edit), ...flags]);
    const refused = await steer({ budget: { maxIteration: 3 } });
    expect([refused.exitCode, refused.stderr]).toEqual([2, expect.stringMatching(/maxIteration.*maxIterations/)]);
    const flags = ["--budget", "maxCostUsdTotal=$5", "wallClockMsPerIteration=45m", "--note", "Hello."];
    expect((await steer({ budget: { maxIterations: 4 } }, ...flags)).exitCode).toBe(0);
    release();

    // Notes and caps leave the target as it was, so the green iteration ends the loop.
    const record = await loop.result();
    expect(outcomes(record)).toEqual(["verified"]);
    expect(record.terms.budget).toMatchObject({
      maxIterations: 4,
      maxCostUsdTotal: 5,
      wallClockMsPerIteration: 2_700_000,
    });
    expect(editsOf(record, "rejected").map(({ sender }) => sender)).toEqual(bad.map(() => "cron-job"));
    expect(JSON.stringify(record)).not.toContain(GH_TOKEN.slice(0, 15));
    expect(editsOf(record, "applied")).toMatchObject([
      { sender: "cron-job", note: "From a script." },
      { note: "Hello." },
    ]);
    expect(record.timeline).toContainEqual(
      expect.objectContaining({ message: "Rejected a decide signal: no question is open." }),
    );
  });
});
