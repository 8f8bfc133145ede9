import { type Duplex, PassThrough, type Readable } from "node:stream";
import { text } from "node:stream/consumers";
import type Docker from "dockerode";
import type { HelperStdio } from "../channel.ts";

/** dockerode's demultiplexer neither ends its outputs nor waits for them. */
function stdioOf(container: Docker.Container, socket: Duplex): HelperStdio {
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  container.modem.demuxStream(socket, stdout, stderr);
  socket.on("data", () => (stdout.writableNeedDrain || stderr.writableNeedDrain) && socket.pause());
  socket.on("error", () => {});
  for (const output of [stdout, stderr]) {
    output.on("error", () => {}).on("drain", () => socket.resume());
    socket.on("end", () => output.end()).on("close", () => output.end());
  }
  return { stdin: socket, stdout, stderr };
}

export async function exec(container: Docker.Container, argv: string[], env: string[] = []): Promise<HelperStdio> {
  const attach = { AttachStdin: true, AttachStdout: true, AttachStderr: true };
  const created = await container.exec({ ...attach, Cmd: argv, Env: env, WorkingDir: "/" });
  return stdioOf(container, await created.start({ hijack: true, stdin: true }));
}

export interface Output {
  stdout: string;
  stderr: string;
}

async function outputOf(stdio: HelperStdio): Promise<Output> {
  const [stdout, stderr] = await Promise.all([text(stdio.stdout), text(stdio.stderr)]);
  stdio.stdin.destroy();
  return { stdout, stderr };
}

/** Runs one of Pawl's own short commands in a running container. */
export async function execOutput(container: Docker.Container, argv: string[], input?: Readable): Promise<Output> {
  const stdio = await exec(container, argv);
  input?.on("error", (error) => stdio.stdout.destroy(error)).pipe(stdio.stdin);
  return outputOf(stdio).finally(() => stdio.stdin.destroy());
}

/** Starts a container, and waits for all that its command prints. */
export async function startOutput(container: Docker.Container): Promise<Output> {
  const socket = (await container.attach({ hijack: true, stream: true, stdout: true, stderr: true })) as Duplex;
  const [output] = await Promise.all([outputOf(stdioOf(container, socket)), container.start()]).finally(() =>
    socket.destroy(),
  );
  return output;
}
