// `npm run histories`: runs loops, a plan and a standing loop down each path, and keeps what Temporal recorded for replay.test.ts.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { hostname, userInfo } from "node:os";
import { join } from "node:path";
import { historyToJSON } from "@temporalio/common/proto-utils";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { connectTemporal } from "../../client/connection.ts";
import { TASK_QUEUE } from "../../domain/control/names.ts";
import { stackStatus } from "../../infra/stack/stack.ts";
import { byTask, loopOf, OWN_FILE, planSpec, statuses, tasksNamed } from "../plan/support.ts";
import { addStanding, loopOf as loopOfTick } from "../standing/support.ts";
import { eventually } from "../support/patience.ts";
import {
  agent,
  awaits,
  byIteration,
  COMMIT,
  DONE,
  hears,
  installation,
  NEW_WORK,
  reaches,
  says,
} from "../support/pawl.ts";
import { receiver } from "../trust/support.ts";
import { steerAcrossContinueAsNew } from "./long-history.ts";

const FOLDER = new URL("recorded", import.meta.url).pathname;
const ALIKE = ["preflight", "notice"];
const STALLS = "touch draft; echo ready; sleep 600";

const hooks = await receiver();
afterAll(() => hooks.close());
const site = installation({ settings: { notify: [{ kind: "slack", url: hooks.url }] } });
let temporal;
beforeAll(async () => {
  temporal = await connectTemporal({}, (await stackStatus(site.home)).temporalAddress);
  return () => temporal.connection.close();
});

const start = (id, spec) => site.pawl.create(site.spec(spec), { id });
const ends = async (loop, stopReason) => expect(await loop.result()).toMatchObject({ stopReason });

describe.concurrent("runs", () => {
  it("red, replanned, error, verified, published again", async () => {
    const loop = await start("red-error-verified", { maker: byIteration(NEW_WORK, "true", "exit 1", DONE) });
    await ends(loop, "verified");
    await loop.publish();
  });

  it("held by a pause, then by a decision", async () => {
    const loop = await start("hold-decision", {
      maker: agent(`if [ -e draft ]; then touch guarded; ${DONE}; else ${STALLS}; fi`),
      policy: { denylist: ["guarded"] },
    });
    await hears(loop, "ready");
    await loop.pause({ now: true });
    await loop.resume();
    await reaches(loop, "waiting");
    await loop.decide({ decision: "approve" });
    await ends(loop, "verified");
  });

  it("blocked, steered, cancelled", async () => {
    const asks = `touch a; ${COMMIT}; ${says("report_blocked", { reason: "Unclear.", question: "Which?" })}`;
    const loop = await start("steer-cancel", { maker: byIteration(asks, STALLS) });
    await reaches(loop, "waiting");
    await loop.steer({ goal: "Add another file." });
    await loop.decide({ decision: "approve" });
    await hears(loop, "ready");
    await loop.cancel();
  });

  it("continued as new", async () => {
    const loop = await start("continue-as-new", {
      maker: byIteration("exit 1", DONE),
      budget: { errorBackoffMs: "1h" },
    });
    await steerAcrossContinueAsNew(loop, temporal);
    await loop.steer({ budget: { errorBackoffMs: 1 } });
    await ends(loop, "verified");
  });

  it("broken, then continued", async () => {
    const loop = await start("continued", { maker: byIteration("false", "false", "false", DONE) });
    await ends(loop, "circuit_broken");
    await loop.steer({ note: "Try again." });
    await ends(loop, "verified");
  });

  it("a plan that is edited while it runs, and has a merge to grade", async () => {
    const go = join(site.folder(), "go");
    const spec = planSpec(site, {
      gates: [{ kind: "tests-pass", command: "true" }],
      maxParallel: 2,
      maker: agent(byTask({ slow: `${awaits(go)}; ${OWN_FILE}` }, OWN_FILE)),
      tasks: tasksNamed("slow"),
    });
    const plan = await site.pawl.plans.create(spec, { id: "plan" });
    await hears(await loopOf(site, plan, "slow"), "ready");
    await plan.edit({ add: tasksNamed("added") });
    await eventually(async () => expect(statuses(await plan.record()).added).toBe("done"));
    writeFileSync(go, "");
    const record = await plan.result();
    expect([record.status, record.tasks.flatMap(({ loopIds }) => loopIds).length]).toEqual(["done", 3]);
  });

  it("a tick that starts a loop, and the digests", async () => {
    const standing = await addStanding(site, "standing", { autonomy: "assisted" });
    standing.finds({ key: "item", version: "1", goal: "Add done.txt." });
    const loop = loopOfTick(site, await standing.tick());
    await reaches(loop, "waiting");
    await loop.decide({ decision: "approve" });
    await ends(loop, "verified");
    await site.pawl.standing.digest();
    const args = [standing.added.id];
    await temporal.workflow.execute("weeklyDigest", { workflowId: "weekly-digest", taskQueue: TASK_QUEUE, args });
  });
});

it("runs one whose worker is killed", async () => {
  const loop = await start("worker-lost", { maker: agent(`if [ -e draft ]; then ${DONE}; else ${STALLS}; fi`) });
  await hears(loop, "ready");
  process.kill((await stackStatus(site.home)).workerPid, "SIGKILL");
  await ends(loop, "verified");
});

it("keeps the histories", async () => {
  const runs = await eventually(async () => {
    const all = [];
    for await (const run of temporal.workflow.list()) all.push(run);
    expect(all.filter(({ status }) => status.name === "RUNNING")).toEqual([]);
    return all.sort((a, b) => a.startTime - b.startTime);
  });
  // Every loop has some of these, and one of each says it all.
  const isAnother = (run) => ALIKE.includes(run.type) && run !== runs.find(({ type }) => type === run.type);
  rmSync(FOLDER, { recursive: true, force: true });
  mkdirSync(FOLDER);
  for (const [at, { workflowId, runId }] of runs.entries()) {
    if (isAnother(runs[at])) continue;
    const history = JSON.parse(historyToJSON(await temporal.workflow.getHandle(workflowId, runId).fetchHistory()));
    const earlier = runs.slice(0, at).filter((run) => run.workflowId === workflowId).length;
    writeFileSync(join(FOLDER, `${workflowId}@${earlier + 1}.json`), `${JSON.stringify(history, anonymous)}\n`);
  }
});

/** Takes this machine's names out, also from payloads, which are JSON in base64. */
function anonymous(key, value) {
  const clean = (text) =>
    text
      .replaceAll(site.dir, "/scratch")
      .replaceAll(`${userInfo().username}@${hostname()}`, "owner@host")
      .replaceAll(`@${hostname()}`, "@host");
  if (key === "stackTrace" || key === "workerVersion" || key === "binaryChecksum") return undefined;
  if (typeof value !== "string") return value;
  return key === "data" ? Buffer.from(clean(Buffer.from(value, "base64").toString())).toString("base64") : clean(value);
}
