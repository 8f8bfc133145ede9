// The worker's end of the channel to a box's helper. The other end may be hostile.
import { randomUUID } from "node:crypto";
import { type ClientHttp2Session, type ClientHttp2Stream, connect, type IncomingHttpHeaders } from "node:http2";
import { type Duplex, Readable, type Writable } from "node:stream";
import * as z from "zod";
import { messageOf } from "../../domain/errors.ts";
import { oneLine } from "../../domain/text.ts";
import { linkOver } from "../../infra/helper/link.ts";
import {
  FRAME,
  MAX_CONNECTIONS,
  type RunRequest,
  SESSION_OPTIONS,
  SESSION_WINDOW_BYTES,
  type SealRequest,
  type StopRequest,
} from "../../infra/helper/protocol.ts";
import { type Box, BoxDiedError, type Exit, type RunOptions } from "./box.ts";
import { Connection } from "./connection.ts";
import { frameReader } from "./frames.ts";

const START_PATIENCE_MS = 60_000;
/** A helper that has not reported an exit this long after the kill is frozen, or no longer ours. */
const STOP_PATIENCE_MS = 10_000;
const STALL_CHECK_MS = 250;
const MAX_TIMER_MS = 2 ** 31 - 1 - STOP_PATIENCE_MS;
const INPUT_CHUNK_BYTES = 128 * 1024;
const MAX_STDERR_CHARS = 1000;
const MAX_OPEN_STREAMS = 8 * MAX_CONNECTIONS;

const exitFrame = z.object({
  code: z.int().min(0).max(255).nullable(),
  signal: z
    .string()
    .regex(/^SIG[A-Z0-9]{1,12}$/)
    .nullable(),
  nonce: z.string(),
});

export interface HelperStdio {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
}

/** Bytes only, in pieces that stay within the session's memory limit. */
async function* chunksOf(input: string | Uint8Array | Readable): AsyncGenerator<Uint8Array> {
  for await (const piece of input instanceof Readable ? input : [input]) {
    const bytes: Uint8Array = typeof piece === "string" ? Buffer.from(piece) : piece;
    for (let at = 0; at < bytes.length; at += INPUT_CHUNK_BYTES) yield bytes.subarray(at, at + INPUT_CHUNK_BYTES);
  }
}

/**
 * After a malformed frame, Node's HTTP/2 stops reading and raises nothing. It also pauses for as long as a write
 * takes, so only a pause that outlasts every write counts.
 */
function onStall(link: Duplex, report: () => void): void {
  let timer: NodeJS.Timeout | undefined;
  const check = (wasIdle: boolean) => {
    const idle = link.writableLength === 0;
    if (!link.isPaused() || link.destroyed) return;
    if (idle && wasIdle) report();
    else timer = setTimeout(check, STALL_CHECK_MS, idle).unref();
  };
  link.on("pause", () => {
    clearTimeout(timer);
    timer = setTimeout(check, STALL_CHECK_MS, false).unref();
  });
}

export class Channel {
  /** Resolves when the channel has dropped, for whatever reason. */
  readonly dropped: Promise<void>;
  readonly #session: ClientHttp2Session;
  readonly #stdin: Writable;
  #cause: string | undefined;
  #stderr = "";
  #openStreams = 0;
  #onDrop = () => {};

  private constructor({ stdin, stdout, stderr }: HelperStdio) {
    const link = linkOver(stdout, stdin);
    this.#stdin = stdin;
    this.#session = connect("http://box", { ...SESSION_OPTIONS, createConnection: () => link });
    this.dropped = new Promise((resolve) => {
      this.#onDrop = () => {
        for (const stream of [link, stdin, stdout]) stream.destroy();
        resolve();
      };
    });
    for (const emitter of [link, stdin, stdout, this.#session]) {
      emitter.on("error", (error: Error) => this.close(messageOf(error)));
      emitter.on("close", () => this.close("its helper ended"));
    }
    stdout.on("end", () => this.close("its helper ended"));
    this.#session.on("goaway", () => this.close("its helper ended"));
    onStall(link, () => this.close("its helper sent something that is not HTTP/2"));
    stderr.on("error", () => {});
    stderr.on("data", (chunk) => {
      this.#stderr = (this.#stderr + chunk).slice(-MAX_STDERR_CHARS);
    });
  }

  /** Resolves once the helper answers, which it does after killing what earlier helpers left. */
  static async open(stdio: HelperStdio): Promise<Channel> {
    const channel = new Channel(stdio);
    const timer = setTimeout(() => channel.close("its helper did not answer"), START_PATIENCE_MS);
    await Promise.race([channel.dropped, new Promise((resolve) => channel.#session.once("remoteSettings", resolve))]);
    clearTimeout(timer);
    if (!channel.alive) throw channel.#died();
    channel.#session.setLocalWindowSize(SESSION_WINDOW_BYTES);
    return channel;
  }

  get alive(): boolean {
    return this.#cause === undefined && !this.#session.closed && !this.#session.destroyed;
  }

  /** The helper answers this by killing its processes and exiting. */
  close(cause = "it was closed"): void {
    if (this.#cause !== undefined) return;
    this.#cause = cause;
    this.#session.destroy();
    this.#onDrop();
  }

  /** Closes the channel once the helper has exited. */
  async retire(): Promise<void> {
    const timer = setTimeout(() => this.close(), STOP_PATIENCE_MS);
    this.#stdin.end();
    await this.dropped;
    clearTimeout(timer);
  }

  async run(options: RunOptions): Promise<Exit> {
    const { argv, env = {}, stdin, signal, sweep = false } = options;
    if (signal?.aborted && this.alive) return { code: null, signal: options.stopSignal ?? "SIGKILL" };
    const id = randomUUID();
    const nonce = randomUUID();
    const mode = stdin === undefined ? "none" : stdin instanceof Readable ? "stream" : "whole";
    const stream = this.#request(`/run/${id}`, { argv, env, sweep, nonce, stdin: mode } satisfies RunRequest);

    let patience: NodeJS.Timeout | undefined;
    const stop = (request: StopRequest) => {
      if (!this.alive || patience) return;
      this.#request(`/stop/${id}`, request).end().resume();
      patience = setTimeout(() => this.close("its helper did not stop a command"), request.graceMs + STOP_PATIENCE_MS);
    };
    const kill = () => stop({ signal: "SIGKILL", graceMs: 0 });
    const onAbort = () => {
      const graceMs = Math.min(Math.max(options.graceMs?.() ?? 0, 0), MAX_TIMER_MS);
      stop({ signal: options.stopSignal ?? "SIGKILL", graceMs });
    };
    signal?.addEventListener("abort", onAbort);

    const input = stdin === undefined ? undefined : Readable.from(chunksOf(stdin), { objectMode: false });
    if (stdin instanceof Readable) stdin.on("error", kill);
    // A command must not take input that broke off for the whole of it.
    if (input) input.on("error", kill).pipe(stream);
    else stream.end();

    try {
      return await this.#readReply(stream, nonce, options, kill);
    } finally {
      signal?.removeEventListener("abort", onAbort);
      clearTimeout(patience);
      input?.unpipe(stream).destroy();
      if (stdin instanceof Readable) stdin.destroy();
      stream.end().resume();
    }
  }

  /** A listener that throws has its command killed, and its error is thrown once the command is gone. */
  async #readReply(stream: Readable, nonce: string, options: RunOptions, kill: () => void): Promise<Exit> {
    const read = frameReader();
    let failure: { error: unknown } | undefined;
    let exit: Exit | undefined;
    try {
      reading: for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
        for (const { type, bytes } of read(chunk)) {
          if (type === FRAME.exit) {
            const reported = exitFrame.safeParse(JSON.parse(bytes.toString())).data;
            if (reported?.nonce !== nonce) throw new Error("something forged an exit status");
            exit = { code: reported.code, signal: reported.signal };
            break reading;
          }
          if (failure) continue;
          try {
            await (type === FRAME.stdout ? options.onStdout?.(bytes) : options.onStderr?.(bytes));
          } catch (error) {
            failure = { error };
            kill();
          }
        }
      }
    } catch (error) {
      this.close(messageOf(error));
    }
    if (!exit) throw this.#died();
    if (failure) throw failure.error;
    return exit;
  }

  async forward(onConnection: (socket: Duplex) => void): ReturnType<Box["forward"]> {
    const id = randomUUID();
    const listener = this.#request(`/listen/${id}`);
    const port = Number((await this.#response(listener)).port);
    if (!Number.isInteger(port) || port < 1 || port > 65535) throw this.#died("its helper named no port");

    const sockets = new Set<Duplex>();
    let waiting = 0;
    const accept = () => {
      for (; waiting > 0 && sockets.size < MAX_CONNECTIONS && this.alive && !listener.destroyed; waiting--) {
        const stream = this.#request(`/accept/${id}`);
        const socket = new Connection(stream, () => this.alive && this.#request(`/drop/${stream.id}`).end().resume());
        sockets.add(socket);
        socket.on("close", () => {
          sockets.delete(socket);
          accept();
        });
        onConnection(socket);
      }
    };
    listener.on("data", (chunk: Buffer) => {
      waiting += chunk.length;
      accept();
    });
    return {
      port,
      close() {
        listener.destroy();
        for (const socket of sockets) socket.destroy();
      },
    };
  }

  async seal(request: SealRequest): Promise<void> {
    const { cause } = await this.#response(this.#request("/seal", request).end().resume());
    if (cause) throw new Error(`The box's files could not be saved: ${oneLine(decodeURIComponent(`${cause}`), 500)}`);
  }

  #request(path: string, body?: object): ClientHttp2Stream {
    if (!this.alive) throw this.#died();
    const stream = this.#session.request({ ":method": "POST", ":path": path }).on("error", () => {});
    stream.on("close", () => this.#openStreams--);
    if (++this.#openStreams > MAX_OPEN_STREAMS) setImmediate(() => this.close("its helper leaves requests open"));
    if (body) stream.write(Buffer.from(`${JSON.stringify(body)}\n`));
    return stream;
  }

  #response(stream: ClientHttp2Stream): Promise<IncomingHttpHeaders> {
    return new Promise((resolve, reject) => {
      const fail = () => reject(this.#died());
      stream.once("close", fail).once("response", (headers) => {
        stream.off("close", fail);
        resolve(headers);
      });
    });
  }

  #died(cause = "its helper ended"): BoxDiedError {
    this.close(cause);
    const said = oneLine(this.#stderr, MAX_STDERR_CHARS);
    return new BoxDiedError(`The box is gone: ${oneLine(`${this.#cause}`, 200)}${said && ` (${said})`}`);
  }
}
