import { fork } from "node:child_process";
import { join } from "node:path";
import type { Launch } from "./control.ts";
import type { Attempt } from "./keeper.ts";
import { withLog } from "./logs.ts";
import { addressOf, type Ports } from "./ports.ts";
import { stackDir } from "./state.ts";

/** Otherwise glibc's allocator and V8's young heap each keep what the busiest moment needed. */
const LEAN = {
  env: { MALLOC_ARENA_MAX: "2", MALLOC_MMAP_THRESHOLD_: "131072" },
  execArgv: ["--max-semi-space-size=4"],
};

/** The worker waits for the server by itself, sends `"ready"` when it polls, and exits when its channel closes. */
export function startWorker({ home, workerFile, env: given }: Launch, ports: Ports): Attempt {
  const env = {
    ...LEAN.env,
    ...Object.fromEntries(Object.entries(given).filter(([name]) => !name.startsWith("TEMPORAL_"))),
    PAWL_HOME: home,
    PAWL_METRICS_ADDRESS: given.PAWL_METRICS_ADDRESS || "off",
    TEMPORAL_ADDRESS: addressOf(ports),
    // No such file, so that the owner's temporal.toml stays out.
    TEMPORAL_CONFIG_FILE: join(stackDir(home), "no-profiles.toml"),
  };
  const { started: child, tail } = withLog(home, "worker", (log) =>
    fork(workerFile, { env, execArgv: LEAN.execArgv, stdio: ["ignore", log, log, "ipc"] }),
  );
  const ready = new Promise<void>((resolve) => child.on("message", (message) => message === "ready" && resolve()));
  return { child, ready, logTail: tail };
}
