import { spawn } from "node:child_process";
import { once } from "node:events";
import { InputError } from "../../domain/errors.ts";
import { listenerProblem } from "../../infra/listener-problem.ts";
import { builtFile, demoHome, homeDir } from "../../infra/paths.ts";
import { workerVariables } from "../../infra/secrets.ts";
import { readSettings } from "../../infra/settings.ts";
import {
  ensureStack,
  restartWorker,
  type StackStatus,
  stackStatus,
  staleVariables,
  stopStack,
} from "../../infra/stack/stack.ts";
import { LIVE_STATUSES } from "../../infra/store/loops.ts";
import { isEmbedded, temporalSettings } from "../../infra/temporal.ts";
import { type Common, openPawl } from "./loop-commands.ts";
import { answer, dim, onProgress, say, table } from "./terminal.ts";

const { env } = process;

function report(json: boolean | undefined, stack: Partial<StackStatus> | null): void {
  const { temporalAddress = null, temporalUiUrl = null, workerPid = null } = stack ?? {};
  const webhookProblem = stack && listenerProblem(homeDir(env));
  if (webhookProblem) say(webhookProblem);
  answer(json, { running: stack !== null, ...stack, temporalAddress, temporalUiUrl, workerPid }, () =>
    stack
      ? table([
          [dim("Temporal"), temporalAddress ?? ""],
          ...(temporalUiUrl ? [[dim("Web UI"), temporalUiUrl]] : []),
          ...(workerPid ? [[dim("Worker"), `pid ${workerPid}`]] : []),
          [dim("Home"), homeDir(env)],
        ])
      : ["The stack is down. `pawl up` starts it, and carries on every loop."],
  );
}

export async function status({ json }: Common): Promise<void> {
  if (isEmbedded(env)) report(json, await stackStatus(homeDir(env)));
  else report(json, { temporalAddress: temporalSettings(env).connectionOptions.address });
}

/** Also how a running worker gets new keys. Turns in flight carry on after the restart. */
export async function up({ json }: Common): Promise<void> {
  if (!isEmbedded(env))
    throw new InputError("TEMPORAL_* names a cluster, so there is no stack to start. Run `pawl worker`.");
  const home = homeDir(env);
  const { notify, listen } = readSettings(home);
  await ensureStack({ home, env, onProgress });

  const pawl = await openPawl();
  const names = new Set(workerVariables());
  for (const kind of ["loop", "plan", "standing"] as const) {
    for (const { id } of await pawl.list({ kind, status: LIVE_STATUSES })) {
      const { devbox, maker } = await pawl.loop(id).terms();
      for (const name of workerVariables(devbox, maker)) names.add(name);
    }
  }
  for (const channel of notify) names.add(channel.kind === "webhook" ? channel.secretEnv : (channel.urlEnv ?? ""));
  if (listen) names.add(listen.secretEnv);
  const stale = await staleVariables(home, env, [...names]);
  if (stale.length > 0) {
    say(`Restarting the worker with this shell's environment, which differs in ${stale.join(", ")}.`);
    await restartWorker({ home, env });
  }
  report(json, await stackStatus(home));
}

export async function down({ json }: Common): Promise<void> {
  await Promise.all([stopStack(homeDir(env)), stopStack(demoHome(env))]);
  report(json, null);
}

/** A worker in the foreground, for a team's cluster. */
export async function worker(): Promise<number> {
  if (isEmbedded(env))
    throw new InputError("Set TEMPORAL_ADDRESS to the cluster to join. On one machine, `pawl up` runs the worker.");
  readSettings(homeDir(env));
  const child = spawn(process.execPath, [builtFile("worker.js")], { stdio: ["ignore", 2, 2, "ipc"] });
  for (const signal of ["SIGINT", "SIGTERM"] as const) process.on(signal, () => child.kill("SIGTERM"));
  const [code] = await once(child, "exit");
  return code ?? 1;
}
