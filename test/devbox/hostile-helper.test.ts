import { createServer, type ServerHttp2Stream } from "node:http2";
import { Duplex, PassThrough } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it, onTestFinished } from "vitest";
import { BoxDiedError } from "../../activities/devbox/box.ts";
import { Channel, type HelperStdio } from "../../activities/devbox/channel.ts";
import { FRAME, frame, MAX_CONNECTIONS } from "../../infra/helper/protocol.ts";
import { eventually } from "../support/patience.ts";

const pipes = () => ({ stdin: new PassThrough(), stdout: new PassThrough(), stderr: new PassThrough() });

async function helperThat(answer: (stream: ServerHttp2Stream, path: string, stdio: HelperStdio) => void) {
  const stdio = pipes();
  const server = createServer().on("stream", (stream, headers) => {
    stream.on("error", () => {}).resume();
    answer(stream, headers[":path"], stdio);
  });
  server.emit(
    "connection",
    Duplex.from({ readable: stdio.stdin, writable: stdio.stdout }).on("error", () => {}),
  );
  const channel = await Channel.open(stdio);
  onTestFinished(() => channel.close());
  return channel;
}

it("says what a helper that could not start printed, as plain text", async () => {
  const stdio = pipes();
  const opening = Channel.open(stdio);
  stdio.stderr.write(`${"x".repeat(100_000)} \x1b[31mno libstdc++`);
  stdio.stdout.end("this is not HTTP/2 at all");
  const error = await opening.catch((thrown) => thrown);
  expect(error).toBeInstanceOf(BoxDiedError);
  expect(error.message).toMatch(/^[^\n]{1,1300} no libstdc\+\+\)$/);
});

it.each([
  ["an unknown frame", Buffer.from("garbage!")],
  ["a huge exit frame", Buffer.from([FRAME.exit, 255, 255, 255, 255])],
  ["an exit that is not JSON", frame(FRAME.exit, Buffer.from("{"))],
  ["an exit with a guessed nonce", frame(FRAME.exit, Buffer.from('{"code":0,"signal":null,"nonce":"guess"}'))],
  ["no exit", frame(FRAME.stdout, Buffer.from("all good"))],
])("takes %s for a dead box", async (_name, reply) => {
  const channel = await helperThat((stream) => {
    stream.respond();
    stream.end(reply);
  });
  await expect(channel.run({ argv: ["true"] })).rejects.toThrow(BoxDiedError);
  expect(channel.alive).toBe(false);
});

it("takes bytes written across the channel for a dead box", async () => {
  const channel = await helperThat((_stream, _path, { stdin, stdout }) => {
    stdin.removeAllListeners("readable").removeAllListeners("data").resume();
    for (let sent = 0; sent < 20; sent++) stdout.write(Buffer.alloc(50_000, 0xff));
  });
  await expect(channel.run({ argv: ["true"] })).rejects.toThrow(BoxDiedError);
});

it("refuses a port that is not one", async () => {
  const channel = await helperThat((stream) => stream.respond({ port: "80@elsewhere" }));
  await expect(channel.forward(() => {})).rejects.toThrow(BoxDiedError);
});

it("opens a bounded number of connections, however many are announced", async () => {
  const channel = await helperThat((stream, path) => {
    stream.respond({ port: 1234 });
    if (path.startsWith("/listen")) stream.write(Buffer.alloc(1_000_000));
  });
  let opened = 0;
  await channel.forward(() => opened++);
  await eventually(() => expect(opened).toBeGreaterThan(0));
  await sleep(100);
  expect(opened).toBe(MAX_CONNECTIONS);
});
