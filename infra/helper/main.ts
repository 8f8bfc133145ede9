// The program that runs in every box and serves the worker over its stdio. See protocol.ts.
import { mkdirSync } from "node:fs";
import { createServer, type ServerHttp2Stream } from "node:http2";
import type { Readable } from "node:stream";
import { createCommands } from "./commands.ts";
import { linkOver } from "./link.ts";
import { createPorts } from "./ports.ts";
import { type HelperConfig, SESSION_OPTIONS, SESSION_WINDOW_BYTES } from "./protocol.ts";
import { seal } from "./seal.ts";

const config: HelperConfig = JSON.parse(process.argv.at(-1) ?? "");
const commands = createCommands(config);
const ports = createPorts();

/** Reads one line of JSON, and leaves the rest in the stream. */
function readRequest<T>(stream: Readable): Promise<T> {
  return new Promise((resolve) => {
    const chunks: Buffer[] = [];
    stream.on("data", function collect(chunk: Buffer) {
      const end = chunk.indexOf("\n");
      chunks.push(end < 0 ? chunk : chunk.subarray(0, end));
      if (end < 0) return;
      stream.pause().off("data", collect);
      stream.unshift(chunk.subarray(end + 1));
      resolve(JSON.parse(Buffer.concat(chunks).toString()));
    });
  });
}

async function serve(stream: ServerHttp2Stream, path: string): Promise<void> {
  const [, action, id = ""] = path.split("/");
  if (action === "listen") return ports.listen(id, stream);
  if (action === "accept") return ports.accept(id, stream);
  if (action === "run") {
    stream.respond();
    return commands.run(id, readRequest(stream), stream);
  }
  if (action === "drop") ports.drop(id);
  if (action === "stop") commands.stop(id, await readRequest(stream));
  if (action === "seal") seal(await readRequest(stream));
  stream.resume().respond({}, { endStream: true });
}

function exit(): void {
  void commands.killOwn().finally(() => process.exit());
}

async function main(): Promise<void> {
  // An agent that tidies up with `pkill node` should not hit the helper.
  process.title = "pawl-helper";
  // With no listener, this signal opens Node's inspector to every process in the box.
  process.on("SIGUSR1", () => {});
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, exit);
  process.on("uncaughtException", (error) => {
    process.stderr.write(`${error.message}\n`);
    exit();
  });

  await commands.killInherited();
  for (const folder of [config.checkout, config.home, config.tmp]) mkdirSync(folder, { recursive: true });

  const server = createServer(SESSION_OPTIONS);
  server.on("session", (session) => session.on("close", exit).setLocalWindowSize(SESSION_WINDOW_BYTES));
  server.on("stream", (stream: ServerHttp2Stream, headers) => {
    stream.on("error", () => {});
    serve(stream, headers[":path"] ?? "").catch((error: Error) => {
      if (stream.headersSent || stream.destroyed) throw error;
      stream.respond({ ":status": 500, cause: encodeURIComponent(error.message) }, { endStream: true });
    });
  });
  process.stdin.on("end", exit);
  server.emit("connection", linkOver(process.stdin, process.stdout).on("error", exit));
}

void main();
