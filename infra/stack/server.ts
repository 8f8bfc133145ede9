import { spawn } from "node:child_process";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Launch, post } from "./control.ts";
import type { Attempt } from "./keeper.ts";
import { withLog } from "./logs.ts";
import { LOOPBACK, type Ports } from "./ports.ts";
import { SEARCH_ATTRIBUTES } from "./search-attributes.ts";

const RETENTION_DAYS = 90;

/** The server's HTTP API cannot be switched off. It can be kept from web pages, which cannot choose a Host header. */
const HTTP_HOST = "pawl.invalid";

const DYNAMIC_CONFIG = {
  // By default the queue of activities and child workflows is read 20 times a second.
  "history.transferProcessorMaxPollRPS": 1000,
  "system.enableActivityEagerExecution": true,
  // By default a timer fires no sooner than a second after it was set.
  "history.timerProcessorMaxTimeShift": "50ms",
  "history.timerProcessorMaxPollRPS": 1000,
  // By default each queue is four, to spread it over a cluster's machines.
  "matching.numTaskqueueReadPartitions": 1,
  "matching.numTaskqueueWritePartitions": 1,
  "frontend.enableServerVersionCheck": false,
  "frontend.httpAllowedHosts": [HTTP_HOST],
};

/**
 * Becomes the server, and leaves a watcher in its process group. The watcher's input closes when the supervisor dies,
 * however that happens, and it then kills the group.
 */
const TETHER = 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-';

/** The caller holds the home's lock, and no earlier server is running. */
export function startServer({ home, temporal, env }: Launch, ports: Ports): Attempt {
  const dir = join(home, "temporal");
  const database = join(dir, "temporal.db");
  // The server writes its schema only into a file that it creates, so one that it left half made is made again.
  const unfinished = join(dir, "first-start-unfinished");
  if (existsSync(unfinished)) {
    for (const suffix of ["-journal", "-wal", "-shm", ""]) rmSync(database + suffix, { force: true });
  }
  const isFirstStart = !existsSync(database);
  if (isFirstStart) {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    writeFileSync(unfinished, "");
  }

  const args = [
    ...["server", "start-dev", "--db-filename", database, "--sqlite-pragma", "journal_mode=WAL"],
    ...["--ip", LOOPBACK, "--port", `${ports.grpc}`, "--ui-port", `${ports.ui}`, "--http-port", `${ports.http}`],
    // No such file, so that the owner's presets for the CLI stay out.
    ...["--env-file", join(dir, "no-presets.yaml")],
    ...SEARCH_ATTRIBUTES.flatMap((name) => ["--search-attribute", `${name}=Keyword`]),
    ...Object.entries(DYNAMIC_CONFIG).flatMap(([key, value]) => [
      "--dynamic-config-value",
      `${key}=${JSON.stringify(value)}`,
    ]),
  ];
  const { started: child, tail } = withLog(home, "temporal", (log) =>
    spawn("/bin/sh", ["-c", TETHER, "sh", temporal, ...args], {
      // Enough for a version manager's shim, and no keys. By default Go lets a heap double before it collects.
      env: { PATH: env.PATH, HOME: env.HOME, TMPDIR: env.TMPDIR, GOGC: "40" },
      stdio: ["pipe", "pipe", log],
      detached: true,
    }),
  );

  // It prints its address once it serves. A probe of the port could be answered by another program.
  const serving = new Promise<void>((resolve) => {
    let banner = "";
    child.stdout?.on("data", (chunk) => {
      banner = banner.slice(-100) + chunk;
      if (banner.includes(`:${ports.grpc}`)) resolve();
    });
  });
  const ready = serving.then(async () => {
    if (!isFirstStart) return;
    const config = { workflowExecutionRetentionTtl: `${RETENTION_DAYS * 86_400}s` };
    await post(ports.http, "/api/v1/namespaces/default/update", { host: HTTP_HOST }, { config });
    rmSync(unfinished);
  });
  return { child, ready, logTail: tail };
}
