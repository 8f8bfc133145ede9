import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@temporalio/client";
import { type ActivityInterceptors, NativeConnection, Worker } from "@temporalio/worker";
import { type Logger, pino } from "pino";
import { controlActivities } from "../activities/control.ts";
import { createGateway } from "../activities/gateway/gateway.ts";
import { type Host, machineAt, redactorFor } from "../activities/host.ts";
import { hostActivities, sharedActivities } from "../activities/index.ts";
import { claimActivities } from "../activities/moving.ts";
import { planActivities } from "../activities/plan/control.ts";
import { redactFailures } from "../activities/redaction.ts";
import { standingActivities } from "../activities/standing/index.ts";
import { steeringActivities } from "../activities/steering.ts";
import { HEARTBEAT_MS } from "../activities/steps/step.ts";
import { sweep } from "../activities/sweep.ts";
import { Workspaces } from "../activities/workspace/workspace.ts";
import { TASK_QUEUE } from "../domain/control/names.ts";
import { InputError, messageOf } from "../domain/errors.ts";
import { noteListenerProblem } from "../infra/listener-problem.ts";
import { builtFile, type Env } from "../infra/paths.ts";
import { fetchThroughProxy } from "../infra/proxy.ts";
import { requireSameRecord, workerIdentity } from "../infra/same-record.ts";
import { readSettings } from "../infra/settings.ts";
import { lockHolder, takeLock } from "../infra/stack/lock.ts";
import { identify } from "../infra/stack/process-id.ts";
import { openStore, type Store } from "../infra/store/store.ts";
import { registerSearchAttributes, temporalSettings } from "../infra/temporal.ts";
import { listen } from "./listener.ts";
import { installRuntime, measureInstallation, observeLoops } from "./telemetry.ts";

const SWEEP_EVERY_MS = 60_000;

/** Activities mostly wait on boxes. A host that seemed full would be taken for one that is gone. */
const MAX_ACTIVITIES = 5000;

/** The native client gives no status code. These are its words for a refused key, a lack of rights and a bad certificate. */
const REFUSED = /valid authentication credentials|does not have permission|InvalidCertificate/;

/** Serves the shared queue and this home's own, until SIGINT or SIGTERM. */
export async function runWorker(home: string, env: Env, onReady: () => void): Promise<void> {
  const machine = machineAt(home, env);
  const redactor = redactorFor(machine);
  // A full disk costs log lines, not the worker.
  const output = process.stdout.on("error", () => {});
  const log = pino({ level: env.PAWL_LOG_LEVEL ?? "info", hooks: { streamWrite: redactor.text } }, output);
  occupy(home);
  const metrics = installRuntime(log, env);

  const queue = hostQueue(home);
  const { connectionOptions, namespace } = temporalSettings(env);
  const [store, connection] = await Promise.all([
    openStore(home, env, { syncOnRequest: true, holder: queue }),
    connectPatiently(connectionOptions, log),
    fetchThroughProxy(env),
  ]);
  const gateway = createGateway({ env, prices: () => readSettings(home).prices });
  const temporal = new Client({ connection, namespace });
  const host: Host = { ...machine, queue, store, temporal, gateway, log };
  const workspaces = new Workspaces(host);
  const recordId = await store.hosts.recordId();
  const [searchable] = await Promise.all([
    registerSearchAttributes(connection, namespace),
    requireSameRecord(temporal, recordId),
  ]);

  const common = {
    connection,
    namespace,
    identity: workerIdentity(recordId),
    maxConcurrentActivityTaskExecutions: MAX_ACTIVITIES,
    maxHeartbeatThrottleInterval: HEARTBEAT_MS,
    interceptors: {
      activity: [observeLoops(log), () => redactFailures(() => redactorFor(machine)), () => durably(store)],
    },
  };
  const workers = await Promise.all([
    Worker.create({
      ...common,
      taskQueue: TASK_QUEUE,
      workflowBundle: { codePath: builtFile("workflows.bundle.js") },
      activities: {
        ...controlActivities(host),
        ...claimActivities(host, workspaces),
        ...steeringActivities(host),
        ...planActivities(host),
        ...sharedActivities(host, searchable),
        ...standingActivities(host, searchable),
      },
      // How long a loop waits for a worker that has died before another may take it.
      stickyQueueScheduleToStartTimeout: "2s",
    }),
    Worker.create({ ...common, taskQueue: host.queue, activities: hostActivities(host, workspaces) }),
  ]);

  // Loops must go on without it.
  noteListenerProblem(home, null);
  const stopListening = await listen(host).catch((error) => {
    log.error({ error: messageOf(error) }, "no webhooks");
    if (error instanceof InputError) noteListenerProblem(home, error.message);
  });
  const running = Promise.all(workers.map((worker) => worker.run()));
  log.info({ queue: host.queue, namespace, metrics }, "worker ready");
  onReady();
  void keepSweeping(host, workspaces);
  await running;
  stopListening?.();
  await workspaces.closeAll();
}

/** Temporal hears that an activity has ended only once what the activity wrote is on disk. */
function durably(store: Store): ActivityInterceptors {
  return { inbound: { execute: (input, next) => next(input).finally(store.sync) } };
}

/** Two workers on one home would share its queue, and each take the other's boxes for its own. */
function occupy(home: string): void {
  const self = identify(process.pid);
  if (self && takeLock(home, self, "worker")) return;
  const holder = lockHolder(home, "worker")?.pid;
  throw new InputError(`A worker (pid ${holder}) already runs on ${home}. Give each worker a PAWL_HOME of its own.`);
}

/** The server may still be starting, or be down for a while. */
async function connectPatiently(options: Parameters<typeof NativeConnection.connect>[0], log: Logger) {
  for (let tries = 1; ; tries++) {
    try {
      return await NativeConnection.connect(options);
    } catch (error) {
      if (REFUSED.test(messageOf(error))) {
        throw new InputError(`Cannot join Temporal: ${messageOf(error)}. Check TEMPORAL_API_KEY and TEMPORAL_TLS*.`);
      }
      if (tries % 100 === 0) log.warn({ error: messageOf(error) }, "cannot reach Temporal; still trying");
      await sleep(tries < 100 ? 25 : 250);
    }
  }
}

/** The same after every restart, so that work for this home's boxes finds its way back here. */
function hostQueue(home: string): string {
  const file = join(home, "host-id");
  mkdirSync(home, { recursive: true, mode: 0o700 });
  if (!existsSync(file)) writeFileSync(file, randomUUID());
  return `${TASK_QUEUE}-host-${readFileSync(file, "utf8")}`;
}

async function keepSweeping(host: Host, workspaces: Workspaces): Promise<never> {
  // Not at once: a person is usually waiting for the loop that this worker was started for.
  for (await sleep(5000); ; await sleep(SWEEP_EVERY_MS)) {
    await Promise.all([sweep(host, workspaces), measureInstallation(host)]).catch((error) =>
      host.log.warn({ error: messageOf(error) }, "sweep failed"),
    );
  }
}
