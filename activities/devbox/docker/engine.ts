import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import type Docker from "dockerode";
import { InputError, messageOf } from "../../../domain/errors.ts";
import type { Env } from "../../../infra/paths.ts";
import { ifMissing, readJson } from "../host-files.ts";

const ANSWER_PATIENCE_MS = 15_000;

interface Endpoint {
  host: string;
  /** The folder of `ca.pem`, `cert.pem` and `key.pem`. */
  certificates?: string;
}

/** An engine that the owner has chosen is the only candidate: a box never lands on another by accident. */
async function candidates(env: Env): Promise<Endpoint[]> {
  const userHome = env.HOME || homedir();
  const config = env.DOCKER_CONFIG || join(userHome, ".docker");
  if (env.DOCKER_HOST) {
    return [{ host: env.DOCKER_HOST, certificates: env.DOCKER_CERT_PATH || (env.DOCKER_TLS_VERIFY && config) }];
  }

  const context =
    env.DOCKER_CONTEXT || (await readJson<{ currentContext?: string }>(join(config, "config.json")))?.currentContext;
  if (context && context !== "default") {
    const id = createHash("sha256").update(context).digest("hex");
    const meta = await readJson<{ Endpoints?: { docker?: { Host?: string } } }>(
      join(config, "contexts", "meta", id, "meta.json"),
    );
    const host = meta?.Endpoints?.docker?.Host;
    if (!host) throw new Error(`the Docker context "${context}" does not exist`);
    return [{ host, certificates: join(config, "contexts", "tls", id, "docker") }];
  }

  const runtime = env.XDG_RUNTIME_DIR || `/run/user/${process.getuid?.()}`;
  return [
    "/var/run/docker.sock",
    join(userHome, ".docker/run/docker.sock"),
    join(runtime, "docker.sock"),
    join(runtime, "podman/podman.sock"),
    "/run/podman/podman.sock",
  ]
    .filter((path) => existsSync(path))
    .map((path) => ({ host: `unix://${path}` }));
}

/** Names every option, because dockerode fills the missing ones from the process's own environment. */
async function optionsFor({ host, certificates }: Endpoint, env: Env): Promise<Docker.DockerOptions> {
  const [ca, cert, key] = await Promise.all(
    ["ca", "cert", "key"].map((name) =>
      certificates ? readFile(join(certificates, `${name}.pem`)).catch(ifMissing) : undefined,
    ),
  );
  const common = { ca, cert, key, timeout: undefined };
  if (host.startsWith("unix://")) {
    return { ...common, host: undefined, protocol: "http", socketPath: host.slice("unix://".length) };
  }
  if (host.startsWith("ssh://")) {
    const agent = (await import("./ssh.ts")).sshAgent(host, env);
    // The agent makes the connection, whatever the path is.
    return { ...common, host: undefined, protocol: "http", socketPath: "ssh", agent } as Docker.DockerOptions;
  }
  const url = new URL(host.includes("://") ? host : `tcp://${host}`);
  const secure = ca !== undefined || url.protocol === "https:" || url.port === "2376";
  return {
    ...common,
    protocol: secure ? "https" : "http",
    host: url.hostname,
    port: url.port || (secure ? 2376 : 2375),
  };
}

export async function connectEngine(env: Env): Promise<Docker> {
  const { default: Dockerode } = await import("dockerode");
  const causes: string[] = [];
  const endpoints = await candidates(env).catch((error) => void causes.push(messageOf(error)));
  for (const endpoint of endpoints ?? []) {
    try {
      const docker = new Dockerode(await optionsFor(endpoint, env));
      await docker.listContainers({ limit: 1, abortSignal: AbortSignal.timeout(ANSWER_PATIENCE_MS) });
      return docker;
    } catch (error) {
      causes.push(`${endpoint.host}: ${messageOf(error)}`);
    }
  }
  throw new InputError(
    `No Docker engine answers (${causes.join("; ") || "no socket in the usual places"}). ` +
      "Start Docker or set DOCKER_HOST, or set `devbox.kind: local`, which has no isolation.",
  );
}

/** For `catch`: an answer with one of these HTTP statuses is `undefined`, and any other failure stays one. */
export function ifStatus(...statuses: number[]): (error: { statusCode?: number }) => undefined {
  return (error) => {
    if (!statuses.includes(error.statusCode ?? 0)) throw error;
  };
}

/** dockerode puts names into URLs as they are. */
export function checkedName(setting: string, name: string): string {
  if (/^[a-z0-9][\w.:@/-]*$/i.test(name) && !name.includes("/.")) return name;
  throw new InputError(`devbox.${setting} is ${JSON.stringify(name)}, which is not a name that Docker accepts.`);
}

export async function removeContainer(container: Docker.Container): Promise<void> {
  await container.remove({ force: true, v: true }).catch(async (error) => {
    ifStatus(404, 409)(error);
    // 409: someone else is removing it.
    if (error.statusCode === 409) await container.wait({ condition: "removed" }).catch(ifStatus(404));
  });
}
