import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

export const images = { bare: "pawl-test-bare", node: "pawl-test-node", python: "pawl-test-python" };

/** Stand-ins for the images that .ci/install/docker.sh builds, for a machine that can reach a registry. */
const apt =
  "RUN apt-get update && apt-get install -y --no-install-recommends git ca-certificates procps make libatomic1";
const dockerfiles = {
  [images.bare]: `FROM debian:bookworm-slim\n${apt}`,
  [images.node]: `FROM node:26-bookworm-slim\n${apt}`,
  [images.python]: `FROM node:26-bookworm-slim\n${apt} python3 python3-venv python3-pip python3-setuptools python3-wheel python3-pytest`,
};

function docker(args: string[], input?: string): string {
  return execFileSync("docker", args, { input, encoding: "utf8", stdio: "pipe" }).trim();
}

function answers(args: string[]): string | undefined {
  try {
    return docker(args);
  } catch {
    return undefined;
  }
}

function findEngine(): string | undefined {
  const ciSocket = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "pawl-ci", "docker.sock");
  const candidates = process.env.DOCKER_HOST
    ? [process.env.DOCKER_HOST]
    : [
        existsSync(ciSocket) ? `unix://${ciSocket}` : undefined,
        answers(["context", "inspect", "--format", "{{.Endpoints.docker.Host}}"]),
      ];
  return candidates.find((host) => host && answers(["-H", host, "version"]) !== undefined);
}

export const dockerHost = findEngine();
export const hasDocker = dockerHost !== undefined;

if (dockerHost) {
  const present = docker(["-H", dockerHost, "images", "--format", "{{.Repository}}", "pawl-test-*"]).split("\n");
  for (const [image, dockerfile] of Object.entries(dockerfiles)) {
    if (!present.includes(image)) docker(["-H", dockerHost, "build", "--quiet", "--tag", image, "-"], dockerfile);
  }
} else if (process.env.CI) {
  throw new Error("CI never skips the Docker tests, and no engine answers. Source .ci/install/docker.sh first.");
} else {
  process.stderr.write("No Docker engine answers, so the Docker tests are skipped.\n");
}
