import { join } from "node:path";
import { execa } from "execa";
import { LABEL } from "../activities/devbox/docker/place.ts";
import { boxProcesses } from "../test/support/box-processes.ts";
import { dockerHost } from "../test/support/docker.ts";

export const boxesOf = ({ home }) => join(home, "boxes");

const docker = (...args) => execa("docker", ["-H", dockerHost, ...args], { reject: false });

export async function containers(workers) {
  if (!dockerHost) return [];
  const listed = workers.map(({ home }) => docker("ps", "-aq", "--filter", `label=${LABEL.home}=${home}`));
  return (await Promise.all(listed)).flatMap(({ stdout }) => stdout.split("\n")).filter(Boolean);
}

/** Kills a `local` box's helper or removes a container, files and all. Says which, or false when there was none. */
export async function killBox(workers, pick) {
  const helpers = boxProcesses(workers.map(boxesOf)).filter(({ isHelper }) => isHelper);
  const victim = pick([...helpers, ...(await containers(workers))]);
  if (typeof victim === "string") return !(await docker("rm", "-f", victim)).failed && "container";
  try {
    return process.kill(victim.pid, "SIGKILL") && "helper";
  } catch {
    return false;
  }
}
