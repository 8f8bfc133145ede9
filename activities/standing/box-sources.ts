import { InputError } from "../../domain/errors.ts";
import { argvOf, type Command, commandText } from "../../domain/spec.ts";
import { parseTriage } from "../../domain/standing/findings.ts";
import { pipFindings, readRequirements } from "../../domain/standing/pip.ts";
import type { Finding } from "../../domain/standing/record.ts";
import { formatDuration, oneLine, tail } from "../../domain/text.ts";
import type { Box } from "../devbox/box.ts";
import { failureOf } from "../workspace/command.ts";
import type { Run } from "../workspace/stages.ts";

const MAX_OUTPUT_BYTES = 16 * 2 ** 20;
const REQUIREMENTS = [":(glob)*requirements*.txt", ":(glob)requirements/*.txt"];
/** The project's own pip knows which releases its Python can take. */
const PIP = ["sh", "-c", 'PATH=.venv/bin:$PATH exec python3 -m pip "$@"', "pip"];

/** Runs a command in a box on the base. */
export type Shell = (command: Command) => ReturnType<typeof outputOf>;

export async function commandItems(shell: Shell, command: Command): Promise<Finding[]> {
  const { stdout, stderr, failure } = await shell(command);
  if (failure) throw new InputError(`Its command ${failure}. ${stderr}`.trim());
  return parseTriage(stdout);
}

/** npm exits 1 both when it finds something and when it fails, so only what it prints can tell. */
export async function npmItems(shell: Shell, verb: string, read: (printed: unknown) => Finding[] | null) {
  const { stdout, stderr } = await shell(["npm", verb, "--json"]);
  const findings = await Promise.resolve(stdout)
    .then(JSON.parse)
    .then(read, () => null);
  if (findings) return findings;
  throw new InputError(`npm ${verb} failed: ${oneLine(`${stderr} ${stdout}`, 1000)}`);
}

/** `pip list --outdated` names only the latest release, which hides the patches of an older line. */
export async function pipItems(shell: Shell): Promise<Finding[]> {
  const { pins, indexOptions } = readRequirements(
    (await shell(["git", "grep", "-h", "", "--", ...REQUIREMENTS])).stdout,
  );
  if (pins.length === 0) throw new InputError("No requirements file at the repository's top pins a package with ==.");
  const findings: Finding[] = [];
  for (const pin of pins) {
    const { stdout, stderr } = await shell([...PIP, "index", "versions", ...indexOptions, pin.name]);
    const found = pipFindings(pin, stdout);
    if (!found) throw new InputError(`pip lists no versions of ${pin.name}: ${oneLine(stderr, 1000)}`);
    findings.push(...found);
  }
  return findings;
}

export async function outputOf(box: Box, command: Command, timeoutMs: number, { signal, redactor }: Run) {
  const streams = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(`timed out after ${formatDuration(timeoutMs)}`), timeoutMs);
  let size = 0;
  const keep = (chunks: Buffer[]) => (chunk: Buffer) => {
    size += chunk.length;
    if (size > MAX_OUTPUT_BYTES) stop.abort("printed more than the limit of 16 MiB");
    else chunks.push(chunk);
  };
  const exit = await box
    .run({
      argv: argvOf(command),
      signal: AbortSignal.any([signal, stop.signal]),
      sweep: true,
      onStdout: keep(streams.stdout),
      onStderr: keep(streams.stderr),
    })
    .finally(() => clearTimeout(timer));
  signal.throwIfAborted();
  if (stop.signal.aborted) throw new InputError(`${oneLine(commandText(command), 100)} ${stop.signal.reason}.`);
  const text = (chunks: Buffer[]) => redactor.text(new TextDecoder().decode(Buffer.concat(chunks)));
  return {
    stdout: text(streams.stdout),
    stderr: tail(text(streams.stderr), 2000),
    failure: failureOf(exit.code, exit.signal),
  };
}
