import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "@temporalio/client";
import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { UnavailableError } from "../../domain/errors.ts";
import { send } from "../../infra/helper/processes.ts";
import { builtFile } from "../../infra/paths.ts";
import { lockHolder } from "../../infra/stack/lock.ts";
import { identify } from "../../infra/stack/process-id.ts";
import { ensureStack, restartWorker, stackStatus, staleVariables, stopStack } from "../../infra/stack/stack.ts";
import { readState, stackDir, writeState } from "../../infra/stack/state.ts";
import { registerSearchAttributes, temporalSettings } from "../../infra/temporal.ts";
import { until } from "../support/patience.ts";
import { alive, connectTo, newStack } from "./support.ts";

const startWorkflow = (connection) =>
  new Client({ connection }).workflow.start("any", { workflowId: "kept", taskQueue: "nobody" });

const findWorkflow = (connection) => new Client({ connection }).workflow.getHandle("kept").describe();

/** Processes with the home's database on their command line. */
const serversOf = (home) =>
  execFileSync("ps", ["-axww", "-o", "command="], { encoding: "utf8" })
    .split("\n")
    .filter((line) => line.includes(join(home, "temporal")) && !line.startsWith("/bin/sh"));

async function expectSetUp(connection) {
  const { config } = await connection.workflowService.describeNamespace({ namespace: "default" });
  expect(Number(config.workflowExecutionRetentionTtl.seconds)).toBe(90 * 86_400);
  const { customAttributes } = await connection.operatorService.listSearchAttributes({ namespace: "default" });
  expect(customAttributes).toEqual({ PawlRepo: 2, PawlStatus: 2, PawlStopReason: 2 });
}

test("starts once for many callers, stops worker first, and comes back with its data and links", async () => {
  const stack = await newStack();
  expect(await stackStatus(stack.home)).toBeNull();
  const [first, ...others] = await Promise.all([1, 2, 3, 4].map(() => ensureStack(stack)));
  expect(others).toEqual([first, first, first]);
  expect(serversOf(stack.home)).toHaveLength(1);
  expect(statSync(stack.home).mode & 0o777).toBe(0o700);
  expect((await fetch(`${first.temporalUiUrl}/api/v1/namespaces`)).status).toBe(200);
  const connection = await connectTo(first);
  await expectSetUp(connection);
  await startWorkflow(connection);

  await stopStack(stack.home);
  expect(alive(first)).toEqual([]);
  expect(readFileSync(join(stack.dir, "server-at-stop"), "utf8")).toBe("up");
  expect(await stackStatus(stack.home)).toBeNull();

  const second = await ensureStack(stack);
  expect(second).toMatchObject({ temporalAddress: first.temporalAddress, temporalUiUrl: first.temporalUiUrl });
  expect((await findWorkflow(await connectTo(second))).type).toBe("any");
});

test("keeps two homes apart, and a stack whose home is deleted exits", async () => {
  const [a, b] = [await newStack(), await newStack()];
  const [statusA, statusB] = await Promise.all([ensureStack(a), ensureStack(b)]);
  await startWorkflow(await connectTo(statusA));
  await expect(findWorkflow(await connectTo(statusB))).rejects.toThrow(/not found/);

  const [copy, link] = [join(b.dir, "copy"), join(b.dir, "link")];
  cpSync(b.home, copy, { recursive: true });
  symlinkSync(b.home, link);
  expect(await stackStatus(copy)).toBeNull();
  await stopStack(copy);
  expect(await stackStatus(link)).toEqual(statusB);

  rmSync(a.home, { recursive: true, maxRetries: 5 });
  await until(() => alive(statusA).length === 0);
  expect(existsSync(a.home)).toBe(false);
  expect(await stackStatus(b.home)).toEqual(statusB);
});

test("outlives the programs that started it, whether they end or get Ctrl-C half way", async () => {
  const stack = await newStack();
  const caller = join(stack.dir, "lib", "caller.mjs");
  for (const folder of ["dist", "node_modules"]) symlinkSync(builtFile(`../${folder}`), join(stack.dir, folder));
  await build({
    stdin: {
      contents: `import { ensureStack } from "../../infra/stack/stack.ts"; await ensureStack(${JSON.stringify(stack)});`,
      resolveDir: fileURLToPath(new URL(".", import.meta.url)),
    },
    bundle: true,
    platform: "node",
    format: "esm",
    packages: "external",
    outfile: caller,
  });
  const interrupted = spawn(process.execPath, [caller], { detached: true });
  const supervisor = await until(() => lockHolder(stack.home));
  process.kill(-interrupted.pid, "SIGINT");
  await until(() => stackStatus(stack.home));
  expect(lockHolder(stack.home)).toEqual(supervisor);

  await stopStack(stack.home);
  const ends = await Promise.all([1, 2].map(() => once(spawn(process.execPath, [caller]), "close")));
  expect(ends.map(([code]) => code)).toEqual([0, 0]);
  expect(await stackStatus(stack.home)).not.toBeNull();
  expect(serversOf(stack.home)).toHaveLength(1);
});

test("replaces a killed worker, server or supervisor, and loses nothing", async () => {
  const stack = await newStack();
  let status = await ensureStack(stack);
  await startWorkflow(await connectTo(status));
  for (const part of ["workerPid", "serverPid"]) {
    const before = status;
    process.kill(before[part], "SIGKILL");
    status = await until(async () => {
      const now = await stackStatus(stack.home);
      return now?.[part] !== before[part] && now;
    });
    expect(status).toEqual({ ...before, [part]: status[part] });
  }

  process.kill(status.supervisorPid, "SIGKILL");
  await until(() => alive(status).length === 0);
  status = await ensureStack(stack);
  expect(serversOf(stack.home)).toHaveLength(1);
  expect((await findWorkflow(await connectTo(status))).type).toBe("any");

  // A frozen server's watcher cannot act, so only stopStack can end it.
  process.kill(-status.serverPid, "SIGSTOP");
  onTestFinished(() => void send(-status.serverPid, "SIGCONT"));
  process.kill(status.supervisorPid, "SIGKILL");
  await stopStack(stack.home);
  expect(alive(status)).toEqual([]);
});

test("waits for a frozen supervisor's stack, as after a laptop's sleep, and starts no second one", async () => {
  const stack = await newStack();
  const status = await ensureStack(stack);
  process.kill(status.supervisorPid, "SIGSTOP");
  process.kill(status.workerPid, "SIGKILL");
  await until(async () => !(await stackStatus(stack.home)));
  const waking = ensureStack(stack);
  setTimeout(() => process.kill(status.supervisorPid, "SIGCONT"), 300);
  expect(await waking).toMatchObject({ supervisorPid: status.supervisorPid, serverPid: status.serverPid });
});

test("after a reboot, leaves alone whatever has its old pids and ports", async () => {
  const stack = await newStack();
  const before = await ensureStack(stack);
  await stopStack(stack.home);
  const state = readState(stack.home);
  const bystander = spawn("sleep", ["600"]);
  const listener = createServer().listen(state.ports.grpc, "127.0.0.1");
  await once(listener, "listening");
  onTestFinished(() => {
    bystander.kill();
    listener.close();
  });
  const reused = { pid: bystander.pid, started: state.server.started };
  writeState(stack.home, { ...state, phase: "ready", supervisor: reused, server: reused, worker: reused });
  writeFileSync(join(stackDir(stack.home), "supervisor-lock", `${reused.pid}@${reused.started}`), "");

  expect(await stackStatus(stack.home)).toBeNull();
  await stopStack(stack.home);
  const after = await ensureStack(stack);
  expect(identify(bystander.pid)).toBeDefined();
  expect(after.temporalAddress).not.toBe(before.temporalAddress);
  expect(after.temporalUiUrl).toBe(before.temporalUiUrl);
  expect(stack.workerEnv().TEMPORAL_ADDRESS).toBe(after.temporalAddress);
  await startWorkflow(await connectTo(after));
});

test("makes the database again when its first start was killed half way", async () => {
  const stack = await newStack();
  const halfWay = join(stack.dir, "half-way");
  writeFileSync(halfWay, '#!/bin/sh\n: > "$4"\nexec sleep 3000\n', { mode: 0o755 });
  const killed = ensureStack({ ...stack, env: { ...stack.env, PAWL_TEMPORAL_BIN: halfWay } });
  await until(() => existsSync(join(stack.home, "temporal", "temporal.db")));
  process.kill(lockHolder(stack.home).pid, "SIGKILL");
  await expect(killed).rejects.toThrow(UnavailableError);
  await expectSetUp(await connectTo(await ensureStack(stack)));
});

test.each([
  ["worker", /worker could not start: it exited with 3.*worker\.log:\nthe worker is broken/s],
  ["server", /server could not start: it exited with 1.*temporal\.log:\nthe server is broken$/s],
])("quotes the log of a %s that cannot start, and leaves nothing running", async (part, message) => {
  const stack = await newStack();
  const broken = join(stack.dir, part === "worker" ? "broken" : "temporal");
  writeFileSync(broken, "#!/bin/sh\necho the server is broken >&2\nexit 1\n", { mode: 0o755 });
  if (part === "server") stack.env.PAWL_TEMPORAL_BIN = broken;
  const error = await ensureStack(stack).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UnavailableError);
  expect(error.message).toMatch(message);
  const { supervisor, server, worker } = readState(stack.home);
  expect([supervisor, server, worker].filter((id) => id && identify(id.pid))).toEqual([]);
});

test("reports a worker that can no longer start, instead of waiting for it", async () => {
  const stack = await newStack();
  const status = await ensureStack(stack);
  writeFileSync(join(stack.dir, "broken"), "");
  process.kill(status.workerPid, "SIGKILL");
  await until(async () => !(await stackStatus(stack.home)));
  await expect(ensureStack(stack)).rejects.toThrow(/the worker is broken/);
  expect(alive(status)).toEqual([]);
});

test("knows which variables the worker lacks, restarts it with them, and writes none to disk", async () => {
  const stack = await newStack({ SAME: "1", CHANGED: "first-secret", DROPPED: "1" });
  const env = { ...stack.env, CHANGED: "second-secret", ADDED: "1", DROPPED: undefined };
  const names = ["SAME", "CHANGED", "ADDED", "DROPPED", "UNSET"];
  expect(await staleVariables(stack.home, env, names)).toEqual([]);
  const before = await ensureStack(stack);
  expect(await staleVariables(stack.home, env, names)).toEqual(["CHANGED", "ADDED"]);

  const after = await restartWorker({ ...stack, env });
  expect(after).toEqual({ ...before, workerPid: after.workerPid });
  expect(identify(before.workerPid)).toBeUndefined();
  expect(stack.workerEnv()).toMatchObject({ CHANGED: "second-secret", ADDED: "1" });
  expect(stack.workerEnv()).not.toHaveProperty("DROPPED");
  expect(await staleVariables(stack.home, env, names)).toEqual([]);
  expect(() => execFileSync("grep", ["-rqE", "(first|second)-secret", stack.home])).toThrow(
    expect.objectContaining({ status: 1 }),
  );

  await expect(restartWorker({ ...stack, env: { ...env, BREAK: "1" } })).rejects.toThrow(/the worker is broken/);
  expect(await ensureStack(stack)).toMatchObject({ serverPid: before.serverPid });
  expect(stack.workerEnv().CHANGED).toBe("second-secret");
});

test("ignores the owner's Temporal settings, answers only its owner, and bounds its logs", async () => {
  const stack = await newStack({ TEMPORAL_NAMESPACE: "theirs", TEMPORAL_API_KEY: "key", TEMPORAL_TLS: "true" });
  const config = join(stack.dir, ".config", "temporalio");
  mkdirSync(config, { recursive: true });
  writeFileSync(join(config, "temporal.toml"), '[profile.default]\nnamespace = "theirs"\napi_key = "key"\n');
  writeFileSync(join(config, "temporal.yaml"), 'env:\n  default:\n    headless: "true"\n');
  const status = await ensureStack(stack);
  expect(temporalSettings(stack.workerEnv())).toEqual({
    connectionOptions: { address: status.temporalAddress },
    namespace: "default",
  });
  expect((await fetch(status.temporalUiUrl)).status).toBe(200);

  const { ports, control } = readState(stack.home);
  expect((await fetch(`http://127.0.0.1:${ports.http}/api/v1/namespaces`)).status).toBe(403);
  const stranger = await fetch(`http://127.0.0.1:${control.port}/restartWorker`, { method: "POST", body: "{}" });
  expect(stranger.status).toBe(403);

  // Nothing else writes to this log now, and one short write takes it past the limit.
  const log = join(stack.home, "logs", "supervisor.log");
  writeFileSync(log, "x".repeat(5 * 1024 * 1024));
  appendFileSync(log, "the end");
  await until(() => statSync(`${log}.1`, { throwIfNoEntry: false })?.size === 5 * 1024 * 1024);
  expect(statSync(log).size).toBe(0);
  expect(readFileSync(`${log}.1`, "utf8").endsWith("the end")).toBe(true);
});

test("registers the search attributes in a team's namespace, again and again", async () => {
  const connection = await connectTo(await ensureStack(await newStack()));
  const namespace = "team";
  await connection.workflowService.registerNamespace({
    namespace,
    workflowExecutionRetentionPeriod: { seconds: 86_400 },
  });
  await until(() => registerSearchAttributes(connection, namespace).catch(() => false));
  expect(await registerSearchAttributes(connection, namespace)).toBe(true);
  const { customAttributes } = await connection.operatorService.listSearchAttributes({ namespace });
  expect(customAttributes).toEqual({ PawlRepo: 2, PawlStatus: 2, PawlStopReason: 2 });
});
