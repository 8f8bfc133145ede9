import { Duplex, type Readable, type Writable } from "node:stream";

/**
 * Has `stream` send a batch of writes as one. HTTP writes a chunk in four pieces and HTTP/2 a frame in two, and each
 * piece would otherwise wake the next process on its way.
 */
export function joinWrites<Stream extends Duplex>(stream: Stream): Stream {
  stream._writev = (pieces, done) => stream._write(Buffer.concat(pieces.map(({ chunk }) => chunk)), "binary", done);
  return stream;
}

/** What either end runs HTTP/2 over. */
export function linkOver(readable: Readable, writable: Writable): Duplex {
  // @ts-expect-error Node documents a pair of its own streams here, and its types know only the web's.
  return joinWrites(Duplex.from({ readable, writable }));
}
