// Keeps one home's Temporal server and worker running. `ensureStack` starts it, in a session of its own.
import { once } from "node:events";
import { messageOf } from "../domain/errors.ts";
import { type Launch, type Launched, serveControl } from "../infra/stack/control.ts";
import { Keeper } from "../infra/stack/keeper.ts";
import { holdsLock, takeLock } from "../infra/stack/lock.ts";
import { trimLogs } from "../infra/stack/logs.ts";
import { choosePorts } from "../infra/stack/ports.ts";
import { identify, type ProcessId } from "../infra/stack/process-id.ts";
import { startServer } from "../infra/stack/server.ts";
import { endLeftovers, readState, SERVER_GRACE_MS, WORKER_GRACE_MS, writeState } from "../infra/stack/state.ts";
import { startWorker } from "../infra/stack/worker.ts";

const TICK_MS = 1000;
const FAILING_AFTER_STARTS = 3;

/** Returns once the stack is up. When it throws, nothing that it started is running. */
async function supervise(launch: Launch, self: ProcessId): Promise<void> {
  const { home } = launch;
  const previous = readState(home);
  await endLeftovers(previous);
  let ports = await choosePorts(previous?.ports);
  let isStopping = false;
  let isPublished = false;

  const worker = new Keeper({
    title: "Pawl's worker",
    graceMs: WORKER_GRACE_MS,
    onChange: keepHouse,
    start: async () => startWorker(whileHomeExists(), ports),
  });
  const server = new Keeper({
    title: "The Temporal server",
    graceMs: SERVER_GRACE_MS,
    onChange: keepHouse,
    async start() {
      const before = ports.grpc;
      ports = await choosePorts(ports);
      if (ports.grpc !== before) worker.start().catch(() => {});
      return startServer(whileHomeExists(), ports);
    },
  });
  const control = await serveControl({
    staleVariables: async (env) => Object.keys(env).filter((name) => env[name] !== launch.env[name]),
    async restartWorker(env) {
      const working = launch.env;
      launch.env = env;
      await worker.start().catch((failure) => {
        launch.env = working;
        throw failure;
      });
      return null;
    },
  });

  /** A start would make the deleted home again. */
  function whileHomeExists(): Launch {
    if (!holdsLock(home, self)) throw new Error(`${home} was deleted.`);
    return launch;
  }

  function phase() {
    if (isStopping) return "stopping";
    if (server.isReady && worker.isReady) return "ready";
    return Math.max(server.failedStarts, worker.failedStarts) >= FAILING_AFTER_STARTS ? "failing" : "starting";
  }

  function publish(): void {
    isPublished = false;
    writeState(home, { supervisor: self, server: server.id, worker: worker.id, phase: phase(), ports, control });
    isPublished = true;
  }

  /** A full disk must not end the stack: what could not be written is tried again at the next tick. */
  function keepHouse(hasChanged = true): void {
    if (!holdsLock(home, self)) return;
    try {
      trimLogs(home);
      if (hasChanged || !isPublished) publish();
    } catch (error) {
      isPublished = false;
      console.error(messageOf(error));
    }
  }

  async function stop(): Promise<void> {
    isStopping = true;
    keepHouse();
    await worker.stop();
    await server.stop();
  }

  const leave = () => isStopping || stop().then(() => process.exit(0));
  process.on("SIGTERM", leave).on("SIGINT", leave);
  let endsAt = Number.POSITIVE_INFINITY;
  setInterval(() => (holdsLock(home, self) && Date.now() < endsAt ? keepHouse(false) : leave()), TICK_MS);

  try {
    // The server gets a second try, since another program may take a port between its choice and its use.
    await Promise.all([server.start().catch(() => server.start()), worker.start()]);
    publish();
  } catch (error) {
    await stop();
    throw error;
  }
  // The demo sets this, since nobody expects it to leave a server running.
  endsAt = Date.now() + (Number(launch.env.PAWL_STACK_LIFETIME_MS) || Number.POSITIVE_INFINITY);
}

/** Whoever asked may have gone, by Ctrl-C say. That changes nothing. */
function answer(launched: Launched): Promise<unknown> {
  return new Promise((resolve) => process.send?.(launched, resolve));
}

// Nobody is left to tell when the log itself cannot be written.
process.stderr.on("error", () => {});
const [launch] = (await once(process, "message")) as [Launch];
try {
  const self = identify(process.pid);
  if (!self) throw new Error("The embedded stack needs Linux (WSL on Windows) or macOS.");
  const isOurs = takeLock(launch.home, self);
  if (isOurs) await supervise(launch, self);
  await answer({});
  if (!isOurs) process.exit(0);
} catch (error) {
  await answer({ failure: messageOf(error) });
  process.exit(1);
}
