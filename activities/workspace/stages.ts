import type { Redactor } from "../../domain/redact.ts";
import type { DevBoxSpec } from "../../domain/spec.ts";
import type { Box } from "../devbox/box.ts";
import { exclude, inBox, patternFor, untrackedPaths } from "../git/checkout.ts";
import { type CommandResult, runCommand } from "./command.ts";

const STAGE_TIMEOUT_MS = 30 * 60_000;

/** What lets a piece of work be stopped, and keeps secrets out of what it reports. */
export interface Run {
  signal: AbortSignal;
  redactor: Redactor;
  /** Told when something slow begins. */
  onProgress?(message: string): unknown;
}

/** `install` or `setup` did not exit 0. */
export class StageError extends Error {
  override readonly name = "StageError";

  constructor(
    stage: "install" | "setup",
    readonly result: CommandResult,
  ) {
    super(`devbox.${stage} ${result.failure}`);
  }
}

/** Runs the stage, if the loop has one. Throws StageError when it fails. */
export async function runStage(
  box: Box,
  stage: "install" | "setup",
  devbox: DevBoxSpec,
  { signal, redactor }: Run,
  env?: Record<string, string>,
): Promise<void> {
  const command = devbox[stage];
  if (!command) return;
  const result = await runCommand(box, command, { signal, redactor, env, timeoutMs: STAGE_TIMEOUT_MS });
  if (result.failure) throw new StageError(stage, result);
}

/** A base that does not build may be the very thing to fix, and `setup` runs again on every graded commit. */
export async function trySetup(box: Box, devbox: DevBoxSpec, run: Run): Promise<void> {
  await runStage(box, "setup", devbox, run).catch((error) => {
    if (!(error instanceof StageError)) throw error;
  });
}

/** Leaves the checkout clean after a stage: what it made is ignored, and tracked files are as committed. */
export async function ignoreLitter(box: Box): Promise<void> {
  await exclude(box, (await untrackedPaths(box)).map(patternFor));
  await inBox(box, ["git", "checkout", "-q", "-f"]);
}
