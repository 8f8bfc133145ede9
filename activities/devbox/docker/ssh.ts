import { spawn } from "node:child_process";
import { Agent } from "node:http";
import { Duplex } from "node:stream";
import { tail } from "../../../domain/text.ts";
import type { Env } from "../../../infra/paths.ts";

const OPTIONS = ["-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=30", "-o", "ServerAliveInterval=30"];
const MAX_CAUSE_CHARS = 1000;

/**
 * Reaches the engine at an `ssh://` address as Docker's own CLI does, so that the owner's keys, aliases and known
 * hosts apply. dockerode's way checks no host key, and builds an address that Node refuses.
 */
export function sshAgent(address: string, env: Env): Agent {
  return Object.assign(new Agent(), { createConnection: () => dial(address, env) });
}

/** Like a socket, it ends only once all has been read, and to destroy it is to hang up. execa's duplex does neither. */
function dial(address: string, env: Env): Duplex {
  const ssh = spawn("ssh", [...OPTIONS, "--", address, "docker", "system", "dial-stdio"], { env });
  const socket = new Duplex({
    read: () => void ssh.stdout.resume(),
    write: (chunk, _encoding, done) => void ssh.stdin.write(chunk, () => done()),
    final: (done) => void ssh.stdin.end(() => done()),
    destroy(error, done) {
      ssh.kill();
      ssh.stdout.destroy();
      done(error);
    },
  });
  let cause = "";
  // How ssh exits says more than a broken pipe does.
  ssh.stdin.on("error", () => {});
  ssh.stdout.on("data", (chunk) => socket.push(chunk) || ssh.stdout.pause());
  ssh.stderr.on("data", (chunk) => {
    cause = tail(cause + chunk, MAX_CAUSE_CHARS);
  });
  ssh.on("error", (error) => socket.destroy(error));
  ssh.on("close", (code, signal) =>
    code === 0 ? socket.push(null) : socket.destroy(new Error(cause.trim() || `ssh ended with ${signal ?? code}`)),
  );
  return socket.on("end", () => socket.destroy());
}
