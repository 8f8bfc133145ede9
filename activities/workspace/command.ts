import type { Redactor } from "../../domain/redact.ts";
import { argvOf, type Command } from "../../domain/spec.ts";
import { formatDuration, tail } from "../../domain/text.ts";
import type { Box } from "../devbox/box.ts";

const KEPT_OUTPUT_CHARS = 16_000;
const NEWLINE = 10;

export interface CommandResult {
  /** Why it did not pass; null after exit 0. */
  failure: string | null;
  exitCode: number | null;
  /** The redacted end of stdout and stderr together. */
  output: string;
  /** Of all the output, kept or not. */
  lines: number;
  durationMs: number;
}

interface CommandOptions {
  timeoutMs: number;
  signal: AbortSignal;
  redactor: Redactor;
  env?: Record<string, string>;
}

/** Runs one of the owner's commands and kills what it leaves behind. Rejects if `signal` aborts. */
export async function runCommand(box: Box, command: Command, options: CommandOptions): Promise<CommandResult> {
  const { timeoutMs, signal, redactor, env } = options;
  signal.throwIfAborted();
  // Enough bytes that a secret across the cut is still whole when it is redacted.
  const keptBytes = KEPT_OUTPUT_CHARS * 4 + redactor.longest;
  const chunks: Buffer[] = [];
  let size = 0;
  let lines = 0;
  const keep = (chunk: Buffer) => {
    for (let at = chunk.indexOf(NEWLINE); at !== -1; at = chunk.indexOf(NEWLINE, at + 1)) lines++;
    chunks.push(chunk);
    size += chunk.length;
    while (size - (chunks[0]?.length ?? 0) >= keptBytes) size -= chunks.shift()?.length ?? 0;
  };

  const started = Date.now();
  const stop = new AbortController();
  const abort = () => stop.abort();
  const timer = setTimeout(abort, timeoutMs);
  signal.addEventListener("abort", abort);
  const exit = await box
    .run({ argv: argvOf(command), env, signal: stop.signal, sweep: true, onStdout: keep, onStderr: keep })
    .finally(() => {
      clearTimeout(timer);
      signal.removeEventListener("abort", abort);
    });
  signal.throwIfAborted();

  const timedOut = stop.signal.aborted;
  return {
    failure: timedOut ? `timed out after ${formatDuration(timeoutMs)}` : failureOf(exit.code, exit.signal),
    exitCode: timedOut ? null : exit.code,
    output: tail(redactor.text(Buffer.concat(chunks).toString()), KEPT_OUTPUT_CHARS),
    lines,
    durationMs: Date.now() - started,
  };
}

export function failureOf(code: number | null, signal: string | null): string | null {
  if (code === 0) return null;
  if (code !== null) return `exited ${code}`;
  return signal ? `was killed by ${signal}` : "ended with an unknown status";
}
