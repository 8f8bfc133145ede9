import { Agent } from "node:http";
import { execa } from "execa";
import type { Env } from "../../../infra/paths.ts";

/**
 * Reaches the engine at an `ssh://` address as Docker's own CLI does, so that the owner's keys, aliases and known
 * hosts apply. dockerode's way checks no host key, and builds an address that Node refuses.
 */
export function sshAgent(address: string, env: Env): Agent {
  const agent = new Agent();
  const args = ["-T", "-o", "BatchMode=yes", "--", address, "docker", "system", "dial-stdio"];
  agent.createConnection = () => execa("ssh", args, { env, extendEnv: false, buffer: { stdout: false } }).duplex();
  return agent;
}
