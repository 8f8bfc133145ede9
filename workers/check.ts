// The worker's checks as a process of their own, for when no worker runs: bad input then leaves nothing started.
import { once } from "node:events";
import { connectEngine } from "../activities/devbox/docker/engine.ts";
import { diagnose } from "../activities/diagnose.ts";
import type { DryRunInput } from "../activities/dry-run.ts";
import { machineAt } from "../activities/host.ts";
import { preflight } from "../activities/preflight.ts";
import { messageOf } from "../domain/errors.ts";
import type { PreflightRequest } from "../domain/preflight.ts";
import { homeDir } from "../infra/paths.ts";
import { fetchThroughProxy } from "../infra/proxy.ts";

const { env } = process;

const machine = machineAt(homeDir(env), env);
const onProgress = (progress: string) => process.connected && process.send?.({ progress });

/** What to do when whoever asked has gone. */
let leave: () => void = () => process.exit();

const checks = {
  preflight: (request: PreflightRequest) => preflight(machine, request, onProgress),

  openIssues: async ({ repo, labels }: { repo: string; labels: string[] }) =>
    (await import("../activities/plan/issues.ts")).openIssues(repo, labels, env),

  diagnose: (request: PreflightRequest) => diagnose(machine, request, onProgress),

  /** It has boxes to remove, so it outlives a Ctrl-C for that long. */
  async dryRun(loop: DryRunInput) {
    const { dryRun } = await import("../activities/dry-run.ts");
    const stop = new AbortController();
    const running = dryRun(machine, loop, onProgress, stop.signal);
    leave = () => {
      stop.abort();
      running.catch(() => {}).finally(() => process.exit());
    };
    process.on("SIGINT", () => {});
    return running;
  },

  /** Whether an engine answers and has the image, without pulling it. */
  async imageAtHand(image: string): Promise<"yes" | "no image" | "no engine"> {
    const docker = await connectEngine(env).catch(() => null);
    if (!docker) return "no engine";
    return docker
      .getImage(image)
      .inspect()
      .then(
        () => "yes",
        () => "no image",
      );
  },
};

export type Checks = typeof checks;

const [{ name, input }] = (await once(process, "message")) as [{ name: keyof Checks; input: never }];
process.once("disconnect", () => leave());
await fetchThroughProxy(env);
checks[name](input).then(
  (result) => process.connected && process.send?.({ result }),
  (error) => process.connected && process.stderr.write(messageOf(error), () => process.exit(1)),
);
