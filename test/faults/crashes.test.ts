import { existsSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { connectTemporal } from "../../client/connection.ts";
import { startScriptedModel } from "../../demo/scripted-model.ts";
import { stackStatus } from "../../infra/stack/stack.ts";
import { agentEnv, isRunning } from "../support/agents.ts";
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
  spends,
  writeFiles,
} from "../support/pawl.ts";

let model;
const site = installation({
  async env() {
    model = await startScriptedModel(({ prompt, lastPrompt, toolResults }) => {
      if (toolResults.length > 0) return { text: "Done." };
      const first = `touch draft.txt; echo $$ > ${site.dir}/claude-pid; sleep 3000`;
      return { shell: prompt === lastPrompt ? first : `test -f draft.txt && ${DONE}` };
    });
    return { ...model.env, PATH: (await agentEnv(site.dir)).PATH };
  },
});
afterAll(() => model.close());

const read = (file) => eventually(() => readFileSync(file, "utf8").match(/.+/)[0]);

it("after a kill -9, the agent is dead and a new worker carries on; without its box, the iteration errs", async () => {
  const marks = site.folder();
  const resumed = await site.start({ maker: { engine: "claude", model: "claude-sonnet-4-5" } });
  const lost = await site.start({
    maker: byIteration(
      `touch a; ${COMMIT}`,
      `${spends(2)}; pwd > ${marks}/box; echo ready; sleep 3000`,
      `test -f a && ${DONE}`,
    ),
  });
  const [pid, checkout] = await Promise.all([
    read(join(site.dir, "claude-pid")),
    read(join(marks, "box")),
    hears(lost, "ready"),
  ]);

  process.kill((await stackStatus(site.home)).workerPid, "SIGKILL");
  await eventually(() => expect(isRunning(pid)).toBe(false));
  rmSync(dirname(checkout), { recursive: true, maxRetries: 3 });

  const { iterations, costUsd } = await resumed.result();
  expect(iterations).toMatchObject([{ outcome: "verified", fileCount: 2 }]);
  expect(costUsd).toBeCloseTo(model.calls.length * 0.0045, 6);
  expect((await lost.result()).iterations).toMatchObject([
    { outcome: "red" },
    { outcome: "error", costUsd: 2, reason: expect.stringContaining("box was lost") },
    { outcome: "verified" },
  ]);
});

it("carries on through a killed server and a restart of the stack, and sweeps up after a terminated workflow", async () => {
  const marks = site.folder();
  const repo = site.repo();
  const survivor = await site.start({ maker: agent(`${spends(1)}; ${awaits(`${marks}/go`)}; ${DONE}`) });
  const terminated = await site.start({
    repo,
    maker: agent(`touch a; ${COMMIT}; touch draft; pwd > ${marks}/box; echo ready; sleep 3000`),
  });
  await Promise.all([hears(survivor, "ready"), hears(terminated, "ready")]);
  await survivor.steer({ note: "Sent before the restart." });

  const { serverPid, temporalAddress } = await stackStatus(site.home);
  const temporal = await connectTemporal({}, temporalAddress);
  await temporal.workflow.getHandle(terminated.id).terminate();
  await temporal.connection.close();
  process.kill(serverPid, "SIGKILL");
  await eventually(async () => expect((await stackStatus(site.home)).serverPid).not.toBe(serverPid));
  await site.cli(["down"]);
  writeFileSync(join(marks, "go"), "");
  // As a power cut would leave it.
  for (const mirror of readdirSync(join(site.home, "mirrors"))) {
    const lock = `refs/pawl/${terminated.id}/work.lock`;
    utimesSync(join(writeFiles(join(site.home, "mirrors", mirror), { [lock]: "" }), lock), 0, 0);
  }
  await site.cli(["up"]);

  const record = await survivor.result();
  expect([outcomes(record), record.costUsd]).toEqual([["verified"], 2]);
  expect(record.timeline.filter(({ state }) => state === "applied")).toMatchObject([
    { note: "Sent before the restart." },
  ]);
  expect(await terminated.result()).toMatchObject({ stopReason: "error", iterations: [{ outcome: "error" }] });
  const [, saved, mirror] = await eventually(async () => {
    const said = (await terminated.record()).timeline.map(({ message }) => message).join("\n");
    return [.../Uncommitted work is saved as commit (\w+) in (.+)\./.exec(said)];
  });
  expect(git(mirror, "ls-tree", "--name-only", saved)).toContain("draft");
  expect(git(repo, "ls-tree", "--name-only", `pawl/${terminated.id}`)).toBe("README.md\na");
  expect(existsSync(await read(join(marks, "box")))).toBe(false);
});
