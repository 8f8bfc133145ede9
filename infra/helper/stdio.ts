// Node gives a child sockets for stdio, and Linux cannot open a socket by name: `echo > /dev/stderr` and
// `cat /dev/stdin` would fail in a box, though they work in every shell. So commands get FIFOs and files.
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { closeSync, constants, openSync, unlinkSync, writeSync } from "node:fs";
import { join } from "node:path";
import type { Readable } from "node:stream";

/** Starting `mkfifo` costs as much as a command, so it is done for many at once. */
const FIFO_BATCH = 32;

export interface Fifo {
  read: number;
  write: number;
}

/** Returns a function that hands out FIFOs, or nothing where none is needed or none can be made. */
export function fifoSupply(tmp: string): () => Fifo | undefined {
  const spare: Fifo[] = [];
  return () => {
    if (process.platform !== "linux") return undefined;
    if (spare.length > 0) return spare.pop();
    const paths = Array.from({ length: FIFO_BATCH }, () => join(tmp, randomUUID()));
    try {
      execFileSync("mkfifo", paths, { stdio: "ignore", env: { PATH: "/usr/bin:/bin" } });
      for (const path of paths) {
        spare.push({ read: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), write: openSync(path, "w") });
        unlinkSync(path);
      }
    } catch {
      // With a full disk or process table, the command that would mend it must still run.
    }
    return spare.pop();
  };
}

/** Saves `input` to a file with no name, and returns a descriptor that reads it. */
export async function spool(input: Readable, tmp: string): Promise<number> {
  const path = join(tmp, randomUUID());
  const fd = openSync(path, "wx+", 0o600);
  try {
    unlinkSync(path);
    let size = 0;
    for await (const chunk of input.iterator({ destroyOnReturn: false })) {
      for (let done = 0; done < chunk.length;) done += writeSync(fd, chunk, done, chunk.length - done, size + done);
      size += chunk.length;
    }
    return fd;
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}
