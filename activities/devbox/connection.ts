import type { ClientHttp2Stream } from "node:http2";
import { Duplex } from "node:stream";
import { joinWrites } from "../../infra/helper/link.ts";

/** A forwarded connection, with enough of a socket's surface for an HTTP server. It sends each batch of writes as one. */
export class Connection extends Duplex {
  /** proxy-chain takes a socket with no remote address for one that has closed. */
  readonly remoteAddress = "127.0.0.1";
  readonly #stream: ClientHttp2Stream;

  readonly #drop: () => void;

  /** `drop` asks the helper to close the stream. */
  constructor(stream: ClientHttp2Stream, drop: () => void) {
    super();
    this.#stream = stream;
    this.#drop = drop;
    joinWrites(this).on("error", () => {});
    stream.on("data", (chunk) => this.destroyed || this.push(chunk) || stream.pause());
    stream.on("end", () => this.push(null));
    stream.on("timeout", () => this.emit("timeout"));
    stream.on("close", () => {
      const hasUnread = stream.readableEnded && this.readableLength > 0;
      if (hasUnread) this.once("end", () => this.destroy());
      else setImmediate(() => this.destroy());
    });
  }

  setTimeout(ms: number, onTimeout?: () => void): this {
    this.#stream.setTimeout(ms, undefined);
    return onTimeout ? this.once("timeout", onTimeout) : this;
  }

  override _read(): void {
    this.#stream.resume();
  }

  override _write(chunk: Buffer, _encoding: string, done: (error?: Error | null) => void): void {
    this.#stream.write(chunk, done);
  }

  override _final(done: () => void): void {
    this.#stream.end(done);
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    if (!this.#stream.closed && !this.#stream.destroyed) {
      this.#stream.end().resume();
      this.#drop();
    }
    done(error);
  }
}
